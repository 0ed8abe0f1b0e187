"""Clean-up spares what is in use, and gives up in an account that is too large to search."""

import pytest

from pinned_secrets._internal.model.revisions import family_of
from tests.support.account import HOME
from tests.support.stack import task
from tests.support.users import pipe, rule, running_task, schedule, service

STARTERS = {
    "rule": rule,
    "rule on a busy bus": lambda account, revision: rule(account, revision, "shop", others=11),
    "schedule": schedule,
    "universal schedule": lambda account, revision: schedule(account, revision, universal=True),
    "pipe": pipe,
}
USERS = {**STARTERS, "service": service, "task": running_task}


def release(stack, number, **more):
    return stack.deploy(task(image=f"web:{number}", settings={"KeepRevisions": "1"}, **more))


def add_clones(account, revision, count):
    """In the listing only: a clean-up must not describe them."""

    def listed(call, reply):
        if call.action == "ecs:ListTaskDefinitions" and call.parameters.get("familyPrefix") in (None, "shop"):
            start = int(call.parameters.get("nextToken", 0))
            clones = [f"{revision.rpartition(':')[0]}:{9000 - number}" for number in range(count)]
            everything = clones + reply["taskDefinitionArns"][::-1]
            reply["taskDefinitionArns"] = everything[start : start + 100]
            reply.update({"nextToken": str(start + 100)} if start + 100 < len(everything) else {})

    account.after.append(listed)


@pytest.mark.parametrize("make", USERS.values(), ids=USERS)
def test_a_revision_with_a_user_stays_until_it_has_none(account, stack, make):
    first = release(stack, 1)
    remove = make(account, first)
    second = release(stack, 2)
    assert (account.active(), account.receives(first)) == ([first, second], {"DB": "one"})

    remove()
    assert [release(stack, 3)] == account.active()


def test_a_spared_revision_is_found_again_among_thousands_of_clones(account, stack):
    first = release(stack, 1)
    remove = schedule(account, first)
    add_clones(account, first, 2000)
    release(stack, 2)
    third = release(stack, 3, Family="renamed")
    assert account.active() == [first, third]

    remove()
    account.calls.clear()
    assert [release(stack, 4, Family="renamed")] == account.active()
    assert len(account.calls) < 60


def test_a_target_that_names_only_the_family_keeps_its_latest_revision(account, stack):
    first = release(stack, 1)
    rule(account, first.rpartition(":")[0])
    second = release(stack, 2)
    assert account.active() == [second]

    third = release(stack, 3, Family="renamed")
    assert account.active() == [second, third]


@pytest.mark.parametrize("make", [rule, schedule, pipe])
def test_deleting_a_stack_spares_what_an_outside_job_will_start(account, stack, make):
    revision = release(stack, 1)
    make(account, revision)

    assert stack.delete().ok
    assert (account.active(), account.receives(revision)) == ([revision], {"DB": "one"})


def test_a_failed_create_goes_even_if_a_job_follows_its_family(account, stack):
    schedule(account, HOME.arn("ecs", "task-definition/shop"))

    stack.attempt(task(), then_fail=True)

    assert account.active() == []


@pytest.mark.parametrize("holder", ["clone in another family", "task"])
def test_deleting_a_stack_spares_a_snapshot_that_is_held(account, stack, holder):
    revision = release(stack, 1)
    used = revision if holder == "task" else account.clone(revision, family="elsewhere")
    if holder == "task":
        running_task(account, revision)

    assert stack.delete().ok
    assert account.receives(used) == {"DB": "one"}
    assert [family_of(each) for each in account.active()] == ([] if holder == "task" else ["elsewhere"])


def test_deleting_a_stack_in_a_large_account_gives_up_early(account, stack, logs):
    add_clones(account, release(stack, 1), 10_000)
    account.calls.clear()

    assert stack.delete().ok
    assert (account.active(), len(account.snapshots())) == ([], 1)
    assert len(account.calls) < 30
    assert any("pinned-secrets prune" in line["message"] for line in logs())


@pytest.mark.parametrize("action", ["scheduler:ListSchedules", "events:ListRules", "pipes:ListPipes", "ecs:ListTasks"])
def test_without_a_newer_right_it_keeps_the_revision_and_names_the_right(account, stack, logs, action):
    account.ecs.create_cluster(clusterName="main")
    account.withhold("ProviderRole", action)

    assert [release(stack, 1), release(stack, 2)] == account.active()
    assert any(f"Allow the provider {action}" in line["message"] for line in logs())


def test_a_revision_in_a_later_format_is_neither_updated_nor_deleted(account, stack, logs):
    revision = release(stack, 1)
    state = account.tags(revision)["pinned-secrets:state"].replace("format=1", "format=99")
    account.ecs.tag_resource(resourceArn=revision, tags=[{"key": "pinned-secrets:state", "value": state}])

    assert "stored format 99, and this Pinned Secrets is too old" in stack.refused(task(image="web:2"))
    assert stack.delete().ok
    assert (account.active(), account.receives(revision)) == ([revision], {"DB": "one"})
    assert any("too old" in line.get("error", "") for line in logs())


def test_a_snapshot_in_a_later_format_is_not_deleted(account, stack):
    release(stack, 1)
    (name,) = account.snapshots()
    account.put(name, "one", Description='{"format":99}')

    assert stack.delete().ok
    assert account.snapshots() == [name]
