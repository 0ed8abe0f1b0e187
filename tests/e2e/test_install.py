"""`install` and `package`."""

import copy
import json
import os
import re
import tomllib
import zipfile

import pytest
from cfnlint.api import lint
from typer.testing import CliRunner

from pinned_secrets._internal.aws import change_sets, cloudformation, kms
from pinned_secrets._internal.aws.s3 import Bucket
from pinned_secrets._internal.model.references import Location
from pinned_secrets_tools._internal.cli.app import app
from pinned_secrets_tools._internal.demo.stacks import Stack
from pinned_secrets_tools._internal.demo.story import with_failing_resource
from pinned_secrets_tools._internal.provider import source
from pinned_secrets_tools._internal.templates import preview
from tests.support import ROOT, provider
from tests.support.account import refusal
from tests.support.installing import Operator, raising

ACCOUNT = "0" * 12
VERSION = source.version_of(provider.template())


@pytest.fixture(scope="module")
def regions(aws):
    """Each test has a region of its own, which is quicker than an emulator of its own."""
    return iter(aws._session.get_available_regions("cloudformation"))


@pytest.fixture
def operator(regions):
    return Operator(next(regions))


@pytest.fixture
def template(monkeypatch):
    """What the command takes for `template.yaml`, to change."""
    written = copy.deepcopy(provider.template())
    monkeypatch.setattr(source, "template", lambda: written)
    return written


def bucket_of(operator):
    return Bucket(operator.aws, Location("aws", operator.region, ACCOUNT))


def test_the_package_the_stack_and_the_changelog_have_one_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

    assert project["version"] == VERSION == re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]


def test_it_installs_then_changes_nothing_then_keeps_the_parameters(operator):
    first = operator.install("AllowedSources=/shop/*,/billing/*", "EditRoles=false")
    outputs = operator.stack.outputs
    again, writes = operator.install("EditRoles=false"), operator.writes
    changed = operator.run("install", "--yes", "--parameter-overrides", "LogRetentionDays=30")

    assert (first["state"], first["previous"], outputs["Version"]) == ("installed", None, VERSION)
    assert (again["state"], writes) == ("current", [])
    assert "Modify MacroLogs (AWS::Logs::LogGroup)" in changed.stdout
    assert "LogRetentionDays=30 (was 90)" in changed.stdout
    kept = {"AllowedSources": "/shop/*,/billing/*", "EditRoles": "false", "LogRetentionDays": "30"}
    assert operator.stack.parameters.items() >= kept.items()
    assert operator.stack.outputs == outputs


def test_without_confirmation_it_shows_the_change_set_and_leaves_nothing(operator):
    result = operator.run("install")

    assert result.exit_code == 4
    assert "Add SnapshotKey (AWS::KMS::Key)" in result.stdout
    assert operator.stack is None
    assert not any(action.startswith("s3:") for action, _ in operator.calls)

    operator.install()

    assert operator.run("install", "--parameter-overrides", "EditRoles=false").exit_code == 4
    assert operator.stack.parameters["EditRoles"] == "true"
    waiting = operator.aws.call("cloudformation:ListChangeSets", StackName="pinned-secrets")["Summaries"]
    assert [each for each in waiting if each["ExecutionStatus"] == "AVAILABLE"] == []


def test_a_downgrade_is_refused(operator, template):
    template["Outputs"]["Version"]["Value"] = "0.10.0"
    operator.install()
    template["Outputs"]["Version"]["Value"] = "0.9.0"

    result = operator.run("install", "--yes")

    assert (result.exit_code, operator.writes) == (1, [])
    assert "The stack has 0.10.0, and 0.9.0 would be a downgrade" in result.stderr


def test_a_failed_first_install_says_why_leaves_no_key_and_can_be_run_again(operator, template):
    template |= with_failing_resource(template, after="SnapshotKeyAlias")
    failed = operator.run("install", "--yes")
    keys = [each["KeyId"] for each in operator.aws.call("kms:ListKeys")["Keys"]]
    states = {kms.describe(operator.aws, key, operator.region)["KeyState"] for key in keys}
    del template["Resources"]["Failure"]

    assert failed.exit_code == 1
    assert re.search("ROLLBACK_COMPLETE. Failure: .*pinned-secrets-absent", failed.stderr)
    assert states <= {"PendingDeletion"}
    assert operator.run("install").exit_code == 4
    assert operator.stack.status == "ROLLBACK_COMPLETE"
    assert operator.install()["state"] == "installed"


def test_a_failed_update_gives_its_own_reason_and_not_an_earlier_ones(operator, template):
    operator.install()
    failing = with_failing_resource(template, after="Macro")["Resources"]["Failure"]
    for name in ("First", "Second"):
        template["Resources"][name] = failing
        result = operator.run("install", "--yes")
        del template["Resources"][name]

        assert result.exit_code == 1
        assert f"UPDATE_ROLLBACK_COMPLETE. {name}: " in result.stderr


def test_a_lost_reply_to_the_execution_is_no_failure(operator):
    def lose(_):
        operator.edits.clear()
        raise refusal("InternalFailure", status=500)

    operator.edits["cloudformation:ExecuteChangeSet"] = lose

    assert operator.install()["state"] == "installed"
    assert operator.writes.count("cloudformation:ExecuteChangeSet") == 2


def test_a_reinstall_keeps_the_old_key_with_its_alias(operator):
    operator.install()
    old = operator.stack.outputs["SnapshotKeyArn"]
    stack_id = operator.aws.call("cloudformation:DescribeStacks", StackName="pinned-secrets")["Stacks"][0]["StackId"]
    change_sets.delete_stack(operator.aws, stack_id)
    operator.install()

    for key in (old, operator.stack.outputs["SnapshotKeyArn"]):
        assert kms.describe(operator.aws, key, operator.region)["KeyState"] == "Enabled"
        assert kms.aliases(operator.aws, key) == (f"alias/pinned-secrets/{key.rpartition('/')[2]}",)


def test_a_function_and_a_key_that_the_template_gains_are_installed_and_examined(operator, template):
    properties = {"FunctionName": "third", "CodeUri": "functions/macro", "Role": {"Fn::GetAtt": ["MacroRole", "Arn"]}}
    template["Resources"]["Third"] = {"Type": "AWS::Serverless::Function", "Condition": "HasBoundary"}
    template["Resources"]["Third"]["Properties"] = properties
    template["Resources"]["ThirdKey"] = template["Resources"]["SnapshotKey"] | {"Condition": "HasBoundary"}

    operator.install()
    assert "third" not in operator.run("doctor").stdout.lower()
    operator.install("PermissionsBoundary=arn:aws:iam::aws:policy/PowerUserAccess")
    operator.aws.call("kms:DisableKey", KeyId=cloudformation.physical_id(operator.aws, "pinned-secrets", "ThirdKey"))
    assert re.search("third is active.*broken  key +ThirdKey.*enable-key", operator.run("doctor").stdout, re.DOTALL)


def test_the_bucket_is_made_private_and_every_call_names_its_owner(operator):
    name = bucket_of(operator).name
    operator.install()
    used = [given for action, given in operator.calls if action.startswith("s3:") and action != "s3:CreateBucket"]
    operator.aws.call("s3:PutPublicAccessBlock", Bucket=name, PublicAccessBlockConfiguration={"BlockPublicAcls": False})
    operator.install("EditRoles=false")

    assert {given["ExpectedBucketOwner"] for given in used} == {ACCOUNT}
    blocks = operator.aws.call("s3:GetPublicAccessBlock", Bucket=name)["PublicAccessBlockConfiguration"]
    assert list(blocks.values()) == [True] * 4


def test_nothing_goes_to_a_bucket_of_another_owner(operator):
    operator.hooks["s3:GetPublicAccessBlock"] = raising(refusal("AccessDenied", status=403))

    result = operator.run("install", "--yes")

    assert result.exit_code == 2
    assert f"doesn't belong to account {ACCOUNT}" in result.stderr
    assert "s3:PutObject" not in operator.writes
    assert operator.stack is None


def test_a_region_that_fails_doesnt_stop_the_next(operator, regions):
    def refuse_the_first(_):
        del operator.hooks["cloudformation:CreateChangeSet"]
        raise refusal("AccessDenied")

    operator.hooks["cloudformation:CreateChangeSet"] = refuse_the_first
    denied = next(regions)

    result = operator.run("install", "--yes", "--json", "--regions", f"{denied}, {operator.region},{denied}")

    states = [(each["region"], each["state"]) for each in json.loads(result.stdout)["regions"]]
    assert (result.exit_code, states) == (2, [(denied, "error"), (operator.region, "installed")])


@pytest.mark.parametrize(
    ("status", "remedy"),
    [
        ("CREATE_COMPLETE", "it is some other stack"),
        ("UPDATE_IN_PROGRESS", "Wait until"),
        ("UPDATE_ROLLBACK_FAILED", "continue-update-rollback"),
        ("DELETE_FAILED", "delete-stack"),
    ],
)
def test_a_stack_that_cant_be_updated_is_left_alone(operator, status, remedy):
    Stack(operator.aws, "pinned-secrets").deploy({"Resources": {"Logs": {"Type": "AWS::Logs::LogGroup"}}})
    operator.edits["cloudformation:DescribeStacks"] = lambda reply: reply["Stacks"][0].update(StackStatus=status)

    result = operator.run("install", "--yes")

    assert (result.exit_code, operator.writes) == (1, [])
    assert remedy in result.stderr
    assert remedy in operator.run("doctor").stdout


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--parameter-overrides", "EditRole=false"], 2, "has no parameter EditRole. It has AllowedRoles"),
        (["--parameter-overrides", "EditRoles=no"], 2, "EditRoles"),
        (["--parameter-overrides", f"ExistingKeyArn=arn:aws:kms:us-west-2:{ACCOUNT}:key/1"], 1, "a key of us-west-2"),
        (["--regions", ","], 2, "takes names with commas between them"),
        (["--regions", "eu-west-1 us-east-1"], 2, "is no region's name"),
    ],
)
def test_bad_input_changes_nothing(aws, arguments, code, message):
    operator = Operator("us-east-1")

    result = operator.run("install", "--yes", *arguments)

    assert (result.exit_code, operator.stack) == (code, None)
    assert message in result.stderr


def test_a_change_set_that_fails_validation_gives_what_was_found(operator, monkeypatch):
    failed = {"Status": "FAILED", "StatusReason": "[AWS::EarlyValidation::ResourceExistenceCheck] failed."}
    operator.edits["cloudformation:DescribeChangeSet"] = lambda reply: reply.update(failed)
    events = {"OperationEvents": [{}, {"ValidationStatusReason": "The role already exists."}]}
    real = type(operator.aws)._once
    monkeypatch.setattr(
        type(operator.aws),
        "_once",
        lambda aws, action, *rest: events if action == "cloudformation:DescribeEvents" else real(aws, action, *rest),
    )

    result = operator.run("install", "--yes")

    assert (result.exit_code, operator.stack) == (1, None)
    assert "failed. The role already exists." in result.stderr


def test_without_an_index_it_says_what_it_needs(tmp_path):
    no_index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path), "PIP_CONFIG_FILE": os.devnull}

    result = CliRunner().invoke(app, ["package", str(tmp_path / "out")], env=no_index, catch_exceptions=False)

    assert result.exit_code == 2
    assert re.search("aws-lambda-powertools==.*PIP_INDEX_URL", result.stderr, re.DOTALL)
    assert list(tmp_path.iterdir()) == []


def upload_package(operator, folder, bucket, prefix=""):
    packaged = json.loads(operator.run("package", folder, "--json").stdout)
    place = {"LocationConstraint": operator.region}
    operator.aws.call("s3:CreateBucket", Bucket=bucket, CreateBucketConfiguration=place)
    for path in folder.glob("*.zip"):
        assert str(path) in packaged["archives"]
        assert not any("pycache" in name for name in zipfile.ZipFile(path).namelist())
        operator.aws.call("s3:PutObject", Bucket=bucket, Key=prefix + path.name, Body=path.read_bytes())
    return json.loads((folder / "template.json").read_text())


def test_install_upgrades_a_stack_that_a_pipeline_made_from_the_package(operator, tmp_path):
    written = upload_package(operator, tmp_path, "pipeline", "provider/")
    parameters = {"ArtifactBucket": "pipeline", "ArtifactPrefix": "provider/", "EditRoles": "false"}
    made = Stack(operator.aws, "pinned-secrets").deploy(written, parameters)

    assert "Transform" not in written
    assert [str(match) for match in lint(json.dumps(written)) if match.rule.severity == "error"] == []
    assert operator.run("doctor").exit_code == 0
    assert operator.install()["state"] == "updated"
    assert (operator.stack.outputs, operator.stack.parameters["EditRoles"]) == (made.outputs, "false")


def test_a_stack_sets_provider_is_found_and_left_to_it(operator, tmp_path):
    written = upload_package(operator, tmp_path, f"rollout-{operator.region}")
    name = "StackSet-pinned-secrets-1234"
    Stack(operator.aws, name).deploy(written, {"ArtifactBucket": "rollout", "ArtifactBucketPerRegion": "true"})

    examined, refused = operator.run("doctor"), operator.run("install", "--yes")

    assert preview.installed_provider(operator.aws).role.arn.endswith(f"pinned-secrets-{operator.region}")
    assert cloudformation.stack(operator.aws, name).outputs["Version"] == VERSION
    assert (examined.exit_code, refused.exit_code, operator.writes) == (0, 1, [])
    assert f"Stack {name} holds the provider" in refused.stderr
    assert "WritableNames is empty" in operator.run("encrypt", "/shop/key").stderr

    operator.withheld.add("lambda:ListTags")
    assert "lambda:ListTags" in operator.run("install", "--yes").stderr
    assert operator.writes == []


def test_package_replaces_only_its_own_template(aws, tmp_path):
    operator = Operator("us-east-1")
    (tmp_path / "template.json").write_text("mine")

    assert operator.run("package", tmp_path).exit_code == 2
    assert operator.run("package", tmp_path / "template.json").exit_code == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("template.json", "mine")]
    assert [operator.run("package", tmp_path / "out").exit_code for _ in range(2)] == [0, 0]
    assert operator.calls == []
