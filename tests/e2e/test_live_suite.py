"""The live suite, on the emulator: it passes, it fails when something is broken, and it leaves nothing behind."""

import functools
import json
import signal
import subprocess
import sys
from unittest import mock

import pytest

from pinned_secrets._internal.aws import ecs, ssm
from pinned_secrets._internal.model.documents import policy_of
from pinned_secrets_tools._internal.demo.stacks import Stack
from pinned_secrets_tools._internal.provider import archives
from tests.live import suite
from tests.live.emulated import StandIns
from tests.live.sandbox import Sandbox
from tests.support import ROOT
from tests.support.account import FakeClock
from tests.support.iam.evaluator import needs_evaluator
from tests.support.iam.guard import refusal

ACCOUNT = "0" * 12


@pytest.fixture(scope="module", autouse=True)
def surroundings(aws):
    """The emulator's functions have the layer's dependencies already. Someone else has a snapshot here."""
    aws.call("ssm:PutParameter", Name="/ecs-pin/someone/else/Task/db", Value="x", Type="String")
    with mock.patch.object(archives, "build", functools.partial(archives.build, with_dependencies=False)):
        yield


def contents(aws):
    stacks = aws.call("cloudformation:DescribeStacks")["Stacks"]
    keys = (
        aws.call("kms:DescribeKey", KeyId=each["KeyId"])["KeyMetadata"] for each in aws.call("kms:ListKeys")["Keys"]
    )
    return {
        "stacks": [each["StackName"] for each in stacks if each["StackStatus"] != "DELETE_COMPLETE"],
        "revisions": ecs.list_revisions(aws) + ecs.list_revisions(aws, None, "INACTIVE"),
        "parameters": ssm.times(aws, "/"),
        "secrets": aws.call("secretsmanager:ListSecrets", IncludePlannedDeletion=True)["SecretList"],
        "repositories": aws.call("ecr:DescribeRepositories")["repositories"],
        "buckets": aws.call("s3:ListBuckets")["Buckets"],
        "roles": aws.call("iam:ListRoles")["Roles"],
        "functions": aws.call("lambda:ListFunctions")["Functions"],
        "keys": [each["Arn"] for each in keys if each["KeyState"] == "Enabled"],
        "aliases": aws.call("kms:ListAliases")["Aliases"],
    }


@pytest.fixture
def stand_ins(aws):
    return StandIns(aws)


@pytest.fixture
def box(aws, stand_ins):
    """The account must hold afterwards just what it held before."""
    before = contents(aws)
    yield Sandbox(stand_ins.session, FakeClock(), poll_seconds=0.02)
    assert contents(aws) == before


@pytest.fixture
def differing(box, capsys):
    """Runs checks that must fail, and gives what was observed in each row that differs."""

    def run(*names):
        code = suite.run(box, ACCOUNT, names)
        printed = capsys.readouterr().out
        print(printed)
        assert code == 1
        assert "All of it is removed." in printed
        return flagged(printed, "DIFFERS")

    return run


def flagged(printed, verdict):
    rows = (line.split(" | ") for line in printed.splitlines() if line.endswith(f"| {verdict} |"))
    return {row[1]: row[3].partition(": ")[0] for row in rows}


def editing_templates(stand_ins, edit):
    def hook(request):
        edit(template := json.loads(request["TemplateBody"]))
        request["TemplateBody"] = json.dumps(template)

    stand_ins.before["CreateChangeSet"] = hook


@needs_evaluator
def test_every_check_runs(box, capsys):
    code = suite.run(box, ACCOUNT, suite.CHECKS)

    printed = capsys.readouterr().out
    print(printed)
    assert flagged(printed, "DIFFERS") == {
        "The mode that the stack reports": "none",  # It has no Express mode.
        "Another function with the provider's role": "allowed",  # Its functions run without IAM.
    }
    assert (code, flagged(printed, "NOT RUN")) == (1, {})
    assert all(f"\n| {name} |" in printed for name in suite.CHECKS)
    assert "NOT REMOVED" not in printed
    assert printed.index("this creates") < printed.index("Running")
    assert ACCOUNT not in printed.partition("| Check |")[2]
    assert not any(value in printed for value in box.labels)


@needs_evaluator
def test_the_quick_form_passes(box, capsys):
    assert suite.run(box, ACCOUNT, suite.QUICK) == 0
    assert "about 5 minutes" in capsys.readouterr().out


@needs_evaluator
def test_a_key_that_admits_every_namespace(stand_ins, differing):
    def edit(template):
        if key := template["Resources"].get("SnapshotKey"):
            del key["Properties"]["KeyPolicy"]["Statement"][-1]["Condition"]["StringLike"]

    editing_templates(stand_ins, edit)

    assert differing(*suite.QUICK) == {"That role decrypts it": "allowed"}


@needs_evaluator
def test_a_key_that_admits_nobody(aws, box, stand_ins, differing):
    """The policy changes after the deploy, whose own analysis would have refused it."""

    def close_the_key(_):
        policy = policy_of({"Effect": "Allow", "Principal": {"AWS": "*"}, "Action": "kms:List*", "Resource": "*"})
        aws.call(
            "kms:PutKeyPolicy", KeyId=box.provider["SnapshotKeyArn"], PolicyName="default", Policy=json.dumps(policy)
        )

    stand_ins.before["RunTask"] = close_the_key

    assert differing(*suite.QUICK) == {
        "After a rotation, its task gets": "no start",
        "A role with the same namespace reads the snapshot": "refused by KMS",
    }


@needs_evaluator
def test_a_refused_reference_and_a_refusal_that_is_not_the_keys(stand_ins, differing):
    def edit(template):
        if "ssm-secure" in json.dumps(template["Resources"].get("Task")):
            raise refusal("ValidationError", "SSM Secure reference is not supported")
        if outsider := template["Resources"].get("Outsider"):
            outsider["Properties"]["Policies"][0]["PolicyDocument"]["Statement"][0]["Action"] = "kms:Decrypt"

    editing_templates(stand_ins, edit)

    assert differing(*suite.QUICK) == {
        "A change set with `ssm-secure` in Environment": "change set failed",
        "A role with another namespace fetches it undecrypted": "refused by IAM",
        "That role decrypts it": "refused by IAM",
    }


def test_aws_that_is_not_as_the_product_assumes(stand_ins, differing):
    """IAM refuses nothing, tags don't read back, and ECR answers with another digest."""
    stand_ins.iam.enforced = False
    stand_ins.after["ListTagsForResource"] = lambda reply: reply.pop("TagList")
    stand_ins.after["DescribeTaskDefinition"] = lambda reply: reply.pop("tags", None)
    stand_ins.after["BatchGetImage"] = lambda reply: reply["images"][0]["imageId"].update(imageDigest="a child's")

    assert differing("provider_role", "writer_role", "version_stage", "service_role", "images", "tags") == {
        "It asks for a source, undecrypted": "allowed",
        "It asks for a snapshot, undecrypted": "allowed",
        "It reads the markers by path": "allowed",
        "It writes outside them": "allowed",
        "It asks for the same version by id": "allowed",
        "The deploying role invokes the macro itself": "allowed",
        "BatchGetImage on a multi-platform image gives": "a child's",
        "GetDownloadUrlForLayer for a digest that is no layer's, without it": "allowed",
        "Writes of a parameter's tags that read back at once": "0 of 10",
        "A deregistered revision is": "INACTIVE, without its tags",
    }


def test_tasks_that_get_the_latest_value(box, stand_ins, differing):
    def latest(reply):
        for each in reply.get("Parameters", ()):
            source = box.labels.get(each["Value"], "").partition(":")[0]
            versions = [value for value, label in box.labels.items() if label.startswith(f"{source}:")]
            each["Value"] = [each["Value"], *versions][-1]

    stand_ins.after["GetParameters"] = latest
    stand_ins.before["GetSecretValue"] = lambda request: request.pop("VersionId")

    found = differing("secrets_manager", "advanced_tier", "exact_grant", "nested", "refresh")

    assert list(found.values()) == ["json:2", "large:2", "exact:2", "nested:2", "refresh:3"]


def test_snapshots_that_stay_where_no_search_finds_them(box, stand_ins, differing, monkeypatch):
    """The stack retains them, and `revoke` only says that it has worked. The suite must still remove them."""

    def blind(reply):
        reply["Parameters"] = [each for each in reply["Parameters"] if not each["Name"].startswith("/ecs-pin/")]

    stand_ins.after["DescribeParameters"] = blind
    editing_templates(stand_ins, lambda template: template["Resources"].get("Task", {}).update(DeletionPolicy="Retain"))
    monkeypatch.setattr(box, "command", lambda *words, exits: {})

    assert differing("rotation", "revoke") == {
        "Those left after the stack is deleted": "2 of 2",
        "Snapshots left after `revoke`": "1 of 1",
        "That revision's task": "leak:1",
        "A new stack that pins the version": "CREATE_COMPLETE",
    }


def test_it_cleans_up_after_a_failure_and_after_ctrl_c_in_install(box, stand_ins, capsys, monkeypatch):
    def failing(box):
        box.stack("never-made")
        box.secret("left")
        raise RuntimeError("a fault")

    def ctrl_c(_):
        signal.raise_signal(signal.SIGINT)

    def arming(box):
        stand_ins.after["ExecuteChangeSet"] = stand_ins.before["DeleteStack"] = ctrl_c
        return ()

    monkeypatch.setattr(suite, "CHECKS", {**suite.CHECKS, "failing": failing, "arming": arming})
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.

    with pytest.raises(KeyboardInterrupt):
        suite.run(box, ACCOUNT, ["failing", "arming", "install"])

    signal.signal(signal.SIGINT, handler)
    printed = capsys.readouterr().out
    assert "| failing | The check | finishes | RuntimeError: a fault | DIFFERS |" in printed
    assert "All of it is removed." in printed


def test_it_leaves_a_real_provider_alone(aws, box, capsys):
    real = Stack(aws, "pinned-secrets")
    real.deploy({"Resources": {"Handle": {"Type": "AWS::CloudFormation::WaitConditionHandle"}}})

    code = suite.run(box, ACCOUNT, ["install"])

    assert real.settled().status == "CREATE_COMPLETE"
    real.delete()
    assert (code, flagged(capsys.readouterr().out, "NOT RUN")) == (3, {"`install`, `doctor` and `plan`": "not run"})


@pytest.mark.parametrize(("given", "expected"), [("", "Name the account"), ("1" * 12, f"are for account {ACCOUNT}")])
def test_it_runs_only_in_the_account_that_was_named(box, given, expected):
    command = [sys.executable, "-m", "tests.live", "--account", given, "--quick"]

    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert (result.returncode, result.stdout) == (2, "")
    assert expected in result.stderr


def test_it_says_what_each_check_asks_without_an_account():
    listed = subprocess.check_output([sys.executable, "-m", "tests.live", "--list"], cwd=ROOT, text=True)

    assert [name for name in suite.CHECKS if f"{name}\n    " not in listed] == []
