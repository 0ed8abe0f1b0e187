import pytest

from pinned_secrets._internal.resources import macro
from tests.support.account import refusal
from tests.support.macro import template_with


def invoke(account, value, image="web:1"):
    container = {"Image": image, "Environment": [{"Name": "DB", "Value": value}]}
    fragment = template_with(container, Metadata={"PinnedSecrets": {"PinImages": True}})
    event = {"region": "us-east-1", "accountId": "123456789012", "requestId": "r1", "fragment": fragment, "params": {}}
    reply = macro.handle(event, None, session=account.session_as("MacroRole"), clock=account.clock)
    assert reply["requestId"] == "r1"
    return reply


@pytest.mark.parametrize(("stored", "written"), [("/shop/db", "/shop/db"), ("flat", "/flat"), ("/flat", "flat")])
def test_it_pins_the_current_version_from_metadata_alone(account, stored, written):
    for value in ("one", "two"):
        account.put(stored, value)

    reply = invoke(account, f"{{{{resolve:ssm-secure:{written}}}}}")

    (secret,) = reply["fragment"]["Resources"]["TaskPinned"]["Properties"]["ContainerDefinitions"][0]["Secrets"]
    assert (reply["status"], secret["ValueFrom"]) == ("success", f"{written}:2")
    assert [call.action for call in account.calls] == ["ssm:DescribeParameters", "ssm:ListTagsForResource"]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (None, "parameter /nope doesn't exist"),
        ("refusal", "ssm:DescribeParameters failed"),
        (KeyError("canary"), "unexpected KeyError"),
    ],
)
def test_a_failure_is_an_answer_and_never_an_exception(account, logs, fault, expected):
    if fault:
        account.fail("ssm:DescribeParameters", None if fault == "refusal" else fault)

    reply = invoke(account, "{{resolve:ssm-secure:/nope}}")

    assert reply["status"] == "failure"
    assert expected in reply["errorMessage"]
    assert "canary" not in f"{reply} {logs()}"


def test_metadata_that_doesnt_come_in_time_leaves_the_version_to_the_resource(account):
    account.put("/shop/db", "one")
    account.fail("ssm:DescribeParameters", refusal("ThrottlingException"))
    start = account.clock.now()

    reply = invoke(account, "{{resolve:ssm-secure:/shop/db}}")

    properties = reply["fragment"]["Resources"]["TaskPinned"]["Properties"]
    assert properties["ContainerDefinitions"][0]["Secrets"][0]["ValueFrom"] == "/shop/db"
    assert properties["PinnedSecrets"]["Deploy"] == "r1"
    assert account.clock.now() - start <= 8
