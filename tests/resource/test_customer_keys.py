"""A schedule, a pipe or a rule under a customer key can be listed, but not read without kms:Decrypt."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support import quirks
from tests.support.stack import task
from tests.support.users import pipe, rule, schedule

CLUSTER = "arn:aws:ecs:us-east-1:123456789012:cluster/main"
READS = {schedule: "scheduler:GetSchedule", pipe: "pipes:DescribePipe", rule: "events:ListTargetsByRule"}


def release(stack, number):
    return stack.deploy(task(image=f"web:{number}", settings={"KeepRevisions": "1"}))


def register_an_hour_later(account, after):
    def hook(call, reply):
        if call.action == "ecs:DescribeTaskDefinition" and reply["taskDefinition"]["taskDefinitionArn"] != after:
            reply["taskDefinition"]["registeredAt"] = datetime.now(UTC) + timedelta(hours=1)

    account.after.append(hook)


@pytest.mark.parametrize("make", READS)
def test_what_it_might_start_is_kept_and_the_right_is_named(account, stack, logs, make):
    first = release(stack, 1)
    make(account, first)
    quirks.under_customer_key(account, READS[make])

    second = release(stack, 2)

    assert account.active() == [first, second]
    (users,) = (line["users"] for line in logs() if line["message"] == "Kept a revision that is in use")
    assert users[0].startswith(f"{make.__name__} ")
    assert "kms:Decrypt" in users[0]


@pytest.mark.parametrize("make", [schedule, pipe])
def test_a_revision_registered_since_its_last_change_goes_unless_it_is_the_latest(account, stack, make):
    first = release(stack, 1)
    make(account, first)
    quirks.under_customer_key(account, READS[make])
    register_an_hour_later(account, first)

    *_, last = (release(stack, number) for number in (2, 3))
    assert account.active() == [first, last]

    assert stack.delete().ok  # It may name the family alone.
    assert (account.active(), account.receives(last)) == ([first, last], {"DB": "one"})


@pytest.mark.parametrize(
    "target", ["arn:aws:scheduler:::aws-sdk:ecs:stopTask", "arn:aws:ecs:eu-west-1:123456789012:cluster/main"]
)
def test_one_that_can_start_no_task_here_blocks_nothing(account, stack, target):
    release(stack, 1)
    listed = {"Schedules": [{"Name": "nightly", "GroupName": "jobs", "Target": {"Arn": target}}]}
    account.before.append(lambda call: listed if call.action == "scheduler:ListSchedules" else None)
    quirks.under_customer_key(account, "scheduler:GetSchedule")

    assert stack.delete().ok
    assert (account.active(), account.snapshots()) == ([], [])


def test_where_names_it_and_still_finds_the_others(account, stack):
    revision = release(stack, 1)
    listed = [{"Name": name, "GroupName": "jobs", "Target": {"Arn": CLUSTER}} for name in ("open", "keyed")]
    opened = {"Target": {"EcsParameters": {"TaskDefinitionArn": revision}}}
    account.before.append(lambda call: {"Schedules": listed} if call.action == "scheduler:ListSchedules" else None)
    account.before.append(lambda call: opened if call.parameters.get("Name") == "open" else None)
    quirks.under_customer_key(account, "scheduler:GetSchedule")

    result = account.cli("where", "/shop/db")

    assert "This report is incomplete" in result.output
    assert "jobs/open" in result.output
    assert "schedule jobs/keyed can't be read without kms:Decrypt" in result.output
