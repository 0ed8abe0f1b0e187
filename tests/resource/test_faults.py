import itertools
import logging
import threading

import pytest
from botocore.exceptions import ReadTimeoutError

from pinned_secrets._internal.aws.errors import AwsError
from tests.support.account import open_account, refusal
from tests.support.stack import Stack, current, task

CANARY = "canary-7f3a9c"
FAULTS = {
    "lost reply": lambda: ReadTimeoutError(endpoint_url="http://127.0.0.1"),
    "refusal": lambda: refusal("InvalidParameterException"),
    "bug": lambda: KeyError(CANARY),
}


def properties(version):
    secret = {"ValueFrom": "login::password", "Type": "SecretsManager"}
    return task(
        {"DB": f"/shop/db:{version}", "URL": {"Parts": [{"Text": "u:"}, secret]}}, settings={"KeepRevisions": "1"}
    )


def values(version):
    return {"DB": f"{CANARY}-{version}", "URL": f"u:{CANARY}"}


def prepare(account):
    account.role()
    account.secret("login", f'{{"password": "{CANARY}"}}')
    for version in (1, 2):
        account.put("/shop/db", f"{CANARY}-{version}")
    account.service("unrelated", Stack(account).deploy(task({}, Family="x")))
    return account.active()


def is_read(call):
    return call.action.partition(":")[2].startswith(("Describe", "Get", "List"))


def fault_at(account, position, when, error, *, writes_only):
    """Fails that call alone. Returns a list that holds it once it has been reached."""
    numbers, hit = itertools.count(), []

    def hook(call, *_):
        if not (writes_only and is_read(call)) and next(numbers) == position:
            hit.append(call)
            raise error

    getattr(account, when).append(hook)
    return hit


@pytest.mark.parametrize("operation", ["Create", "Update", "Delete"])
@pytest.mark.parametrize(
    ("when", "fault"), [("before", "lost reply"), ("after", "lost reply"), ("before", "refusal"), ("after", "bug")]
)
def test_a_fault_at_each_call_in_turn(account, logs, caplog, operation, when, fault):
    others = prepare(account)
    caplog.set_level(logging.DEBUG)
    # A read changes nothing, so losing its request is the same as losing its reply.
    writes_only = (when, fault) == ("before", "lost reply")
    for position in itertools.count():
        stack = Stack(account)
        if operation != "Create":
            stack.deploy(properties(1))
        hit = fault_at(account, position, when, FAULTS[fault](), writes_only=writes_only)

        reply = stack.delete() if operation == "Delete" else stack.attempt(properties(2))

        getattr(account, when).clear()
        assert reply.ok or fault != "lost reply", hit
        for revision in set(account.active()) - set(others):
            assert account.receives(revision) in (values(1), values(2)), hit
            assert CANARY not in str(account.tags(revision))
        if operation != "Delete":
            if not reply.ok:
                assert set(account.active()) - set(others) == {stack.revision} - {None}, hit
                stack.deploy(properties(2))
            assert account.receives(stack.revision) == values(2)
            if fault == "lost reply":
                assert set(account.active()) - set(others) == {stack.revision}, hit
        if stack.revision:
            assert stack.delete().ok
        if fault == "lost reply" or operation != "Delete":
            assert (account.active(), account.snapshots()) == (others, []), hit
        for revision in set(account.active()) - set(others):  # Kept in doubt.
            account.ecs.deregister_task_definition(taskDefinition=revision)
        for name in account.snapshots():
            account.ssm.delete_parameter(Name=name)
        if not hit:
            break
    assert position > (1 if writes_only else 7)
    assert CANARY not in f"{logs()} {caplog.text} {account.inbox.replies}"


def test_no_value_or_signed_url_is_logged_at_debug(logs, caplog, capfd):
    with open_account() as account:
        prepare(account)
        caplog.clear()
        for name in ("", "botocore", "botocore.endpoint", "botocore.parsers", "urllib3", "pinned-secrets"):
            caplog.set_level(logging.DEBUG, name)
        stack = Stack(account)
        stack.deploy(properties(1))

        account.fail("ssm:PutParameter", refusal("ValidationException", f"Value '{CANARY}-2' failed a constraint"))
        reason = stack.refused(properties(2))

    assert "ValidationException" in reason
    everything = f"{reason} {logs()} {caplog.text} {capfd.readouterr()}"
    assert CANARY not in everything
    assert "SIGNED" not in everything


def test_the_log_says_which_role_read_which_version_for_which_stack(stack, logs):
    stack.deploy(task())

    first = next(line for line in logs() if line["message"] == "Read as the execution role")
    assert first["role"].endswith("role/exec")
    assert (first["source"].rpartition(":")[2], first["version"], first["stack_id"]) == (
        "parameter/shop/db",
        "1",
        stack.id,
    )


@pytest.mark.parametrize(
    ("action", "error"),
    [
        ("ssm:PutParameter", refusal("ThrottlingException")),
        ("ssm:DescribeParameters", refusal("ThrottlingException")),
        ("ssm:GetParameters", refusal("AccessDeniedException")),
        ("sts:AssumeRole", refusal("AccessDenied")),
        (
            "ecs:RegisterTaskDefinition",
            refusal("ClientException", "Too many concurrent attempts to create a new revision"),
        ),
        ("ecs:RegisterTaskDefinition", refusal("ClientException", "Role is not valid")),
    ],
)
def test_passing_refusals_are_waited_out(account, stack, action, error):
    account.fail(action, error, times=8)

    assert [stack.deploy(task())] == account.active()
    assert account.receives(stack.revision) == {"DB": "one"}


def test_a_read_just_after_a_create_may_miss(account, stack):
    def miss(call):
        if call.action == "ssm:GetParameters" and account.count("ssm:PutParameter") and account.clock.slept < 2:
            return {"Parameters": [], "InvalidParameters": call.parameters["Names"]}
        return None

    account.before.append(miss)

    assert account.receives(stack.deploy(task({"DB": current("/shop/db")}))) == {"DB": "one"}


def test_a_lost_registration_that_is_listed_late_leaves_no_stray(account, stack):
    def lose_then_hide(call, reply):
        registered = account.count("ecs:RegisterTaskDefinition")
        if call.action == "ecs:RegisterTaskDefinition" and registered == 1:
            raise FAULTS["lost reply"]()
        if call.action == "ecs:ListTaskDefinitions" and registered == 1:
            reply["taskDefinitionArns"] = []

    account.after.append(lose_then_hide)

    assert [stack.deploy(task())] == account.active()
    assert account.count("ecs:RegisterTaskDefinition") == 2


def test_endless_throttling_gets_an_answer_before_the_timeout(account, stack):
    account.fail("ssm:PutParameter", refusal("ThrottlingException"))
    stack.status = "CREATE_IN_PROGRESS"

    assert "Ran out of time calling ssm:PutParameter" in stack.send("Create", task()).reason
    assert 800 < account.clock.slept < 890


def test_a_call_that_hangs_still_gets_an_answer(account, stack):
    release = threading.Event()

    def hang(call):
        release.wait()
        raise refusal()

    account.before.append(hang)
    stack.status, stack.seconds = "CREATE_IN_PROGRESS", 0.3
    try:
        assert "Ran out of time" in stack.send("Create", task()).reason
    finally:
        release.set()


def test_the_reply_is_retried(account, stack):
    account.inbox.statuses += [500, 503]

    assert stack.attempt(task()).ok
    assert account.inbox.statuses == []


def test_a_reply_that_cant_be_delivered_raises_and_lambdas_retry_converges(account, stack):
    stack.status, stack.seconds = "CREATE_IN_PROGRESS", 30
    account.inbox.statuses += [500] * 100
    with pytest.raises(AwsError, match=r"^The reply to CloudFormation failed with HTTP 500$"):
        stack.send("Create", task())

    account.inbox.statuses.clear()
    assert [stack.send("Create", task()).id] == account.active()


def test_a_malformed_event_is_answered(stack):
    stack.id = "not-an-arn"

    assert not stack.send("Create", task()).ok
    assert stack.send("Delete", task(), "anything").ok
