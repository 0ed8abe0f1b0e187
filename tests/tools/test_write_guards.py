"""What `rollback`, `revoke` and `prune` must leave as it is."""

import pytest

from tests.support.stack import task
from tests.tools.test_operate import ROLLBACK
from tests.tools.test_scale import LargeAccount


@pytest.mark.parametrize(
    ("described", "words", "code", "reason"),
    [
        ({}, ["--to", "2"], 0, "already runs shop:2"),
        ({}, ["--service", "wbe"], 2, "no service main/wbe"),
        ({"deploymentController": {"type": "EXTERNAL"}}, [], 1, "aws ecs create-task-set"),
        ({"taskDefinition": None, "deployments": []}, [], 2, "has no task set"),
    ],
)
def test_rollback_switches_nothing(account, stack, described, words, code, reason):
    stack.deploy(task())
    account.service("web", stack.deploy(task(image="web:2")))
    account.after.append(lambda _, reply: [each.update(described) for each in reply.get("services", ())])

    result = account.cli(*ROLLBACK, "--yes", *words)

    assert (result.exit_code, reason in result.output, account.count("ecs:UpdateService")) == (code, True, 0)


def test_bad_input_deletes_and_marks_nothing(account, stack):
    account.ecs.deregister_task_definition(taskDefinition=stack.deploy(task()))
    account.calls.clear()

    for words, reason in (
        (["revoke", "/shop/db"], "takes one version"),
        (["revoke", "/shop/db:live"], "a label or a stage can move"),
        (["prune", "--min-age", "-1"], "--min-age"),
    ):
        result = account.cli(*words, "--yes")
        assert (result.exit_code, reason in result.stderr) == (2, True), result.output
    assert account.count("ssm:PutParameter") == account.count("ssm:DeleteParameters") == 0


def test_revoking_again_never_takes_back_the_earlier_marker(account):
    account.put("/shop/gone", "leaked")
    account.cli("revoke", "/shop/gone:1", "--yes")
    account.ssm.delete_parameter(Name="/shop/gone")
    large = LargeAccount(200, scanning=True)
    account.before.append(lambda call: None if call.action == "ssm:DeleteParameters" else large(call))

    assert account.cli("revoke", "/shop/gone:1", "--yes").exit_code == 0
    assert len(account.ssm.describe_parameters()["Parameters"]) == 1
