"""An event that comes twice or late changes nothing, and neither does a stack's status that is out of date."""

import pytest

from tests.resource.test_races import just_before
from tests.support.declared import generated, latest, read
from tests.support.operations import AWS, MINISTACK, OLDER_BOUNDARY, STATUS_ALONE, UNSIGNED, Evidence, Operations
from tests.support.stack import task

EVIDENCE = {"AWS": AWS, "older boundary": OLDER_BOUNDARY, "unsigned": UNSIGNED, "ministack": MINISTACK}
with_evidence = pytest.mark.parametrize("evidence", EVIDENCE.values(), ids=EVIDENCE)
with_any = pytest.mark.parametrize("evidence", [AWS, MINISTACK, STATUS_ALONE], ids=["AWS", "ministack", "status alone"])


def again_at(stack, event, *places):
    """Returns the replies so far."""
    replies = []
    stack.pause = lambda where: where in places and replies.append(stack.deliver(event))
    return replies


@with_evidence
def test_the_delete_of_a_secrets_earlier_life(account, evidence):
    stack = Operations(account, evidence, retain=False)
    for template in ({"Key": generated()}, {}):
        stack.deploy(template)
    assert read(account) is None
    replies = again_at(stack, stack.last("Delete", "Key"), "Service", "clean-up", "rollback", "deletion")

    stack.deploy({"Key": generated()})
    value, stack.retain = read(account), True
    stack.deploy({"Key": generated()})
    stack.deploy({"Key": generated()}, then_fail=True)
    stack.delete()

    assert read(account) == value is not None
    assert {each["Status"] for each in replies} == {"SUCCESS"}


def test_without_events_a_secret_outlives_a_delete_in_the_update_that_made_it(account):
    stack = Operations(account, Evidence(signed=False, events=False))
    for template in ({"Key": generated()}, {}):
        stack.deploy(template)
    again_at(stack, stack.last("Delete", "Key"), "clean-up")

    stack.deploy({"Key": generated()})

    assert read(account) is not None


def test_with_the_status_alone_a_secret_outlives_a_delete_before_the_clean_up(account):
    stack = Operations(account, STATUS_ALONE)
    for template in ({"Key": generated()}, {}):
        stack.deploy(template)
    again_at(stack, stack.last("Delete", "Key"), "Service")

    stack.deploy({"Key": generated()})

    assert read(account) is not None


@with_any
def test_the_update_of_a_rollback(account, evidence):
    stack = Operations(account, evidence)
    stack.deploy({"Key": generated()})
    stack.deploy({"Key": generated(2)}, then_fail=True)
    again_at(stack, stack.last("Update", "Key"), "Update Key", "Update Key answered", "Service")

    stack.deploy({"Key": generated()})
    assert latest(account) == "2"
    stack.deploy({"Key": generated(2)})
    assert latest(account) == stack.resources["Key"].data["Version"] == "3"


@with_any
def test_an_old_update_as_a_later_deploy_starts_to_roll_back(account, evidence):
    stack = Operations(account, evidence)
    for image in ("web:1", "web:2"):
        stack.deploy({"Task": task(image=image)})
    old, before = stack.last("Update", "Task"), account.active()

    def late(where):
        if where == "Service":
            just_before(account, "ecs:ListTaskDefinitions", lambda: setattr(stack, "status", "UPDATE_ROLLBACK_FAILED"))
            stack.deliver(old)

    stack.pause = late
    stack.deploy({"Task": task(image="web:3")}, then_fail=True)

    assert account.active() == before


@with_any
@pytest.mark.parametrize("failure", [{"then_fail": True}, {"cancel": ("Task", "ecs:RegisterTaskDefinition")}])
def test_the_update_of_a_deploy_that_was_rolled_back(account, evidence, failure):
    stack = Operations(account, evidence)
    stack.deploy({"Task": task()})
    stack.deploy({"Task": task(image="bad")}, **failure)
    failed = next(each for each in stack.sent if each["RequestType"] == "Update")
    again_at(stack, failed, "Update Task", "Service")

    stack.deploy({"Task": task()})
    stack.deploy({"Task": task(image="web:2")})

    assert account.count("ecs:RegisterTaskDefinition") == 3


@with_any
def test_a_deploy_that_is_tried_again_with_the_same_request_id_is_not_late(account, evidence):
    stack = Operations(account, evidence)
    stack.request_id = "reused"
    stack.deploy({"Key": generated(), "Task": task()})
    second = {"Key": generated(2), "Task": task(image="web:2")}

    assert [stack.deploy(second, then_fail=True), stack.deploy(second)] == [False, True]
    assert stack.resources["Task"].id == account.active()[-1]
    assert stack.resources["Key"].data["Version"] == latest(account)


@pytest.mark.parametrize("evidence", [AWS, STATUS_ALONE], ids=["AWS", "status alone"])
@pytest.mark.parametrize("truthful", range(2), ids=["first reading", "second reading"])
def test_one_stale_status_in_every_event(account, evidence, truthful):
    stack = Operations(account, evidence)

    def go_stale(where):
        stack.stale[:] = [None] * truthful + [stack.earlier]
        if where.startswith("Delete") and "CLEANUP" in stack.status:
            stack.stale[-1] = {"StackStatus": "UPDATE_IN_PROGRESS" if "ROLLBACK" in stack.status else "UPDATE_COMPLETE"}

    stack.pause = go_stale
    assert stack.deploy({"Key": generated(), "Task": task()})
    first = stack.resources["Task"].id

    assert not stack.deploy({"Key": generated(2), "Task": task(image="web:2")}, then_fail=True)
    assert (latest(account), account.active()) == ("2", [first])

    stack.pause = lambda where: stack.stale.extend([None] * truthful + [{"StackStatus": "UPDATE_ROLLBACK_IN_PROGRESS"}])
    assert stack.deploy({"Key": generated(3), "Task": task(image="web:3")})
    assert account.definition(stack.resources["Task"].id)["containerDefinitions"][0]["image"] == "web:3"
    assert stack.resources["Key"].data["Version"] == "3"

    stack.pause = go_stale
    stack.deploy({})
    assert (read(account), account.active(), account.snapshots()) == (None, [], [])


def test_the_stacks_events_outweigh_a_status_that_stays_stale(account):
    stack = Operations(account)
    stack.deploy({"Key": generated()})
    stack.pause = lambda where: where == "rollback" and stack.stale.extend([stack.earlier] * 100)

    stack.deploy({"Key": generated(2)}, then_fail=True)

    assert latest(account) == "2"


def test_events_that_lag_dont_make_a_signed_request_late(account):
    stack = Operations(account)
    stack.deploy({"Key": generated()})
    stack.pause = lambda where: where == "Update Key" and stack.history.pop(0)

    assert stack.deploy({"Key": generated(2)})


@pytest.mark.parametrize("name", ["Key", "Task"])
def test_a_stack_that_is_really_idle_is_refused_in_bounded_time(account, name):
    stack = Operations(account)
    stack.deploy({"Key": generated(), "Task": task()})
    before = account.clock.slept

    assert "only for a stack operation that is in progress" in stack.deliver(stack.last("Create", name))["Reason"]
    assert 5 < account.clock.slept - before < 15


def test_without_the_right_to_read_events_the_log_names_it(account, logs):
    account.fail("cloudformation:DescribeStackResource")

    assert Operations(account, OLDER_BOUNDARY).deploy({"Key": generated(), "Task": task()})
    assert any("Allow the provider cloudformation:DescribeStackEvents" in line["message"] for line in logs())
