"""A revocation or a cancellation at each moment of a deploy."""

import itertools
import threading

import pytest

from tests.support.stack import Stack, task

MOMENTS = ("ssm:PutParameter", "ecs:ListTaskDefinitions", "ecs:RegisterTaskDefinition", "ecs:TagResource")


def just_before(account, action, do):
    first = itertools.count()
    account.before.append(lambda call: do() if call.action == action and next(first) == 0 else None)


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_revocation_wins_whenever_it_comes(account, stack, moment):
    first = stack.deploy(task())
    account.put("/shop/db", "leaked")
    before = account.snapshots()

    def revoke():
        thread = threading.Thread(target=account.cli, args=("revoke", "/shop/db:2", "--yes"))
        thread.start()
        thread.join()

    just_before(account, moment, revoke)
    stack.status = "UPDATE_IN_PROGRESS"
    reply = stack.send("Update", task({"DB": "/shop/db:2"}), first, task())

    assert "has been revoked" in reply.reason
    assert (account.active(), account.snapshots()) == ([first], before)


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_cancelled_update_leaves_no_revision(account, stack, moment):
    first = stack.deploy(task())
    account.put("/shop/db", "two")
    just_before(account, moment, lambda: setattr(stack, "status", "UPDATE_ROLLBACK_IN_PROGRESS"))
    stack.status = "UPDATE_IN_PROGRESS"

    assert "given up" in stack.send("Update", task({"DB": "/shop/db:2"}), first, task()).reason
    assert (account.active(), account.receives(first)) == ([first], {"DB": "one"})


@pytest.mark.parametrize("status", ["ROLLBACK_IN_PROGRESS", "ROLLBACK_COMPLETE", "DELETE_IN_PROGRESS"])
@pytest.mark.parametrize("moment", MOMENTS[::2])
def test_a_cancelled_create_leaves_nothing(account, stack, moment, status):
    just_before(account, moment, lambda: setattr(stack, "status", status))
    stack.status = "CREATE_IN_PROGRESS"

    assert not stack.send("Create", task()).ok
    assert account.active() == account.snapshots() == []


@pytest.mark.parametrize("status", ["CREATE_COMPLETE", "CREATE_FAILED"])
def test_a_slow_duplicate_doesnt_undo_the_revision_that_the_stack_has(account, stack, status):
    revision = stack.deploy(task())
    just_before(account, "ecs:ListTaskDefinitions", lambda: setattr(stack, "status", status))
    stack.status = "CREATE_IN_PROGRESS"

    stack.send("Create", task())

    assert (account.active(), account.receives(revision)) == ([revision], {"DB": "one"})


def test_another_type_is_refused_unless_an_earlier_release_made_it(account, stack):
    revision = stack.deploy(task())
    create = {**stack.sent[0], "ResourceType": "Custom::Other"}
    other = Stack(account)
    other.status = stack.status = "UPDATE_IN_PROGRESS"

    assert "serves Custom::PinnedTaskDefinition, not Custom::Other" in other.deliver(create).reason
    assert stack.deliver({**create, "RequestType": "Update", "PhysicalResourceId": revision}).id == revision
