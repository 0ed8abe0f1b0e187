"""What must stay as it is when a deploy is undone, a search fails, or an event comes late."""

import pytest

from tests.resource.test_races import just_before
from tests.support.account import refusal
from tests.support.stack import task

ROLLING_BACK = "UPDATE_ROLLBACK_IN_PROGRESS"


def cancel_before(account, stack, action):
    stack.status = "UPDATE_IN_PROGRESS"
    just_before(account, action, lambda: setattr(stack, "status", ROLLING_BACK))


def test_a_deploy_that_is_cancelled_in_time_never_becomes_its_familys_latest(account, stack):
    cancel_before(account, stack, "ssm:PutParameter")

    assert not stack.send("Create", task()).ok
    assert account.count("ecs:RegisterTaskDefinition") == 0


def test_a_cancelled_update_keeps_what_it_had_even_if_the_stack_names_nothing(account, stack):
    first = stack.deploy(task())
    stack.named = None
    cancel_before(account, stack, "ecs:TagResource")

    assert not stack.send("Update", task(Tags=[{"Key": "a", "Value": "b"}]), first, task()).ok
    assert (account.active(), account.receives(first)) == ([first], {"DB": "one"})


def test_a_revocation_during_a_deploy_that_fails_ends_its_own_copy_and_no_other(account, stack):
    first = stack.deploy(task())
    before = account.snapshots()
    account.put("/shop/key", "leaked")
    just_before(account, "ssm:PutParameter", lambda: account.cli("revoke", "/shop/key:1", "--yes") and None)
    account.fail("ecs:RegisterTaskDefinition")

    assert "has been revoked" in stack.refused(task({"DB": "/shop/db:1", "KEY": "/shop/key:1"}))
    assert (account.snapshots(), account.receives(first)) == (before, {"DB": "one"})


def test_a_delete_while_the_stack_is_being_created_ends_nothing(account, stack):
    revision = stack.deploy(task())
    stack.status = "CREATE_IN_PROGRESS"

    assert stack.send("Delete", task(), revision).ok
    assert (account.active(), len(account.snapshots())) == ([revision], 1)


@pytest.mark.parametrize(("status", "ours"), [("UPDATE_IN_PROGRESS", True), ("DELETE_IN_PROGRESS", False)])
def test_after_a_failed_search_only_a_deleted_stacks_own_revision_goes(account, stack, status, ours):
    revision = stack.deploy(task())
    clone = account.clone(revision)
    stack.status = status
    account.fail("cloudformation:DescribeStackResource")

    assert stack.send("Delete", task(), revision if ours else clone).ok
    assert account.active() == [revision, clone]


def test_a_parameter_whose_name_only_contains_a_snapshots_stays(account, stack):
    stack.deploy(task())
    account.put(backup := f"/backup{account.snapshots()[0]}", "theirs")

    assert stack.delete().ok
    assert [each["Name"] for each in account.ssm.describe_parameters()["Parameters"]] == ["/shop/db", backup]


def test_a_revision_that_cant_be_deregistered_keeps_its_snapshot(account, stack):
    revision = stack.deploy(task())
    account.fail("ecs:DeregisterTaskDefinition")

    assert not stack.delete().ok
    assert account.receives(revision) == {"DB": "one"}


def test_a_late_copy_of_a_rollback_spares_the_deploy_that_succeeded_since(account, stack):
    first = stack.deploy(task())
    second = stack.deploy(task(image="web:2"))
    stack.status = ROLLING_BACK

    assert stack.send("Update", task(), first, task(image="web:2")).id == first
    assert account.active() == [first, second]


def test_a_rollback_spares_a_revision_that_another_update_made(account, stack):
    first = stack.deploy(task())
    stack.status = "UPDATE_IN_PROGRESS"
    other = stack.send("Update", task(image="web:2"), first, task()).id
    stack.status = ROLLING_BACK

    assert stack.send("Update", task(), first, task(image="web:3")).id == first
    assert account.active() == [first, other]


def test_what_an_unheard_update_registered_doesnt_answer_for_another_secret(account, stack):
    first = stack.deploy(task())
    stack.status, following = "UPDATE_IN_PROGRESS", task({"DB": {"ValueFrom": "/shop/db", "Type": "SecureString"}})
    for value in ("two", "three"):
        account.put("/shop/db", value)

        assert account.receives(stack.send("Update", following, first, task()).id) == {"DB": value}


def test_a_failed_duplicate_spares_the_revision_that_the_first_event_finished(account, stack):
    revision = stack.deploy(task())
    stack.status = "CREATE_IN_PROGRESS"
    account.fail("ecs:ListTaskDefinitions", refusal(), times=1)

    assert not stack.send("Create", task()).ok
    assert account.active() == [revision]
