"""The live suite, on the emulator. It has no Fargate, so a shell runs each task with what the agent model fetches."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from pinned_secrets.aws import ecs, ssm
from pinned_secrets.aws.session import Aws, named_session
from pinned_secrets_tools.demo import agent
from tests.live import suite
from tests.live.sandbox import succeeded
from tests.live.templates import pinned
from tests.support import ROOT, tool
from tests.support.account import FakeClock

ACCOUNT = "0" * 12


class Fargate:
    def __init__(self, aws):
        self._aws, self._tasks, self._streams = aws, {}, {}

    def answer(self, model, context, **_):
        given = context["given"]
        match model.name:
            case "RunTask":
                reply = {"tasks": [self._run(given["taskDefinition"])]}
            case "DescribeTasks":
                reply = {"tasks": [self._tasks[arn] for arn in given["tasks"]]}
            case "GetLogEvents":
                reply = {"events": [{"message": self._streams[given["logGroupName"], given["logStreamName"]]}]}
            case _:
                return None
        return SimpleNamespace(status_code=200), reply

    def _run(self, revision):
        (container,) = ecs.describe(self._aws, revision).definition["containerDefinitions"]
        assert not container.get("environment"), "the emulator resolved a reference that AWS would have refused"
        number = len(self._tasks)
        task = self._tasks[f"task/{number}"] = {"taskArn": f"task/{number}", "lastStatus": "STOPPED"}
        try:
            variables = agent.launch(self._aws.client, revision)[container["name"]]
        except agent.LaunchFailed as error:
            task.update(containers=[{}], stoppedReason=str(error))
            return task
        result = subprocess.run(container["command"], env=os.environ | variables, capture_output=True, text=True)
        options = container["logConfiguration"]["options"]
        stream = f"{options['awslogs-stream-prefix']}/{container['name']}/{number}"
        self._streams[options["awslogs-group"], stream] = result.stdout
        task.update(containers=[{"exitCode": result.returncode}])
        return task


@pytest.fixture
def account(aws):
    """It must hold afterwards just what it held before."""
    tool("sam", "sam")
    session = named_session(None, aws.region)
    session.events.register("before-parameter-build", lambda params, context, **_: context.update(given=params))
    session.events.register("before-call", Fargate(aws).answer)
    aws.call("ssm:PutParameter", Name="/ecs-pin/someone/else/Task/db", Value="x", Type="String", Overwrite=True)
    before = contents(aws)
    yield Aws(session, aws.region, FakeClock())
    assert contents(aws) == before


def contents(aws):
    stacks = aws.call("cloudformation:DescribeStacks")["Stacks"]
    keys = (
        aws.call("kms:DescribeKey", KeyId=each["KeyId"])["KeyMetadata"] for each in aws.call("kms:ListKeys")["Keys"]
    )
    return {
        "stacks": [each["StackName"] for each in stacks if each["StackStatus"] != "DELETE_COMPLETE"],
        "revisions": ecs.list_revisions(aws) + ecs.list_revisions(aws, None, "INACTIVE"),
        "parameters": ssm.times(aws, "/"),
        "buckets": aws.call("s3:ListBuckets")["Buckets"],
        "roles": aws.call("iam:ListRoles")["Roles"],
        "functions": aws.call("lambda:ListFunctions")["Functions"],
        "keys": [each["Arn"] for each in keys if each["KeyState"] == "Enabled"],
    }


def test_every_check_runs(account, capsys):
    passed = suite.run(account, ACCOUNT, suite.CHECKS, poll_seconds=0.1)

    printed = capsys.readouterr().out
    print(printed)
    differing = [line.split("|")[1].strip() for line in printed.splitlines() if "DIFFERS" in line]
    # The emulator enforces no key policy.
    assert differing == ["Another role, with rights to a snapshot and its key"]
    assert not passed
    assert "NOT REMOVED" not in printed
    assert printed.index("this creates") < printed.index("Running")
    assert ACCOUNT not in printed.partition("| Check |")[2]


def test_it_cleans_up_after_a_failure_and_an_interrupt(account, capsys, monkeypatch):
    def failing(box):
        stack = box.stack("left")
        written = pinned(box, stack, box.parameter("left"))
        written["Resources"]["Task"]["DeletionPolicy"] = "Retain"
        succeeded(stack.deploy(written))
        raise RuntimeError("a fault")

    def interrupted(box):
        box.stack("never-made")
        raise KeyboardInterrupt

    monkeypatch.setattr(suite, "CHECKS", {"failing": failing, "interrupted": interrupted})

    with pytest.raises(KeyboardInterrupt):
        suite.run(account, ACCOUNT, suite.CHECKS, poll_seconds=0.1)

    assert "| The check failing | finishes | RuntimeError: a fault | DIFFERS |" in capsys.readouterr().out


@pytest.mark.parametrize(("given", "expected"), [("", "Name the account"), ("1" * 12, f"are for account {ACCOUNT}")])
def test_it_runs_only_in_the_account_that_was_named(account, given, expected):
    command = [sys.executable, "-m", "tests.live", "--account", given]

    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert (result.returncode, result.stdout) == (2, "")
    assert expected in result.stderr
