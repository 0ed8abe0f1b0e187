"""`uninstall`."""

import json
import shlex

import pytest

from pinned_secrets._internal.aws import cloudformation, kms, ssm
from pinned_secrets._internal.aws.s3 import Bucket
from pinned_secrets._internal.model.references import Location
from pinned_secrets_tools._internal.provider.dependents import reason_in
from tests.support.account import refusal
from tests.support.installing import Operator, raising
from tests.support.shop import Shop

ACCOUNT = "0" * 12
DECLARED = {
    "Type": "PinnedSecrets::SecureString",
    "DeletionPolicy": "Retain",
    "Properties": {"Name": "/shop/kept", "Generate": {}},
}


@pytest.fixture(scope="module")
def regions(aws):
    return iter(aws._session.get_available_regions("cloudformation"))


@pytest.fixture
def operator(regions):
    return Operator(next(regions))


def bucket_of(operator):
    return Bucket(operator.aws, Location("aws", operator.region, ACCOUNT))


def layer_versions(operator):
    layers = operator.aws.call("lambda:ListLayers")["Layers"]
    listed = (operator.aws.call("lambda:ListLayerVersions", LayerName=each["LayerName"]) for each in layers)
    return [each["LayerVersionArn"] for reply in listed for each in reply["LayerVersions"]]


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ("Transform: [AWS::LanguageExtensions, PinnedSecrets]", True),
        ('{"Transform": {"Name": "PinnedSecrets"}}', True),
        ("Resources: {A: {Fn::Transform: {Name: PinnedSecrets}}}", True),
        ("Resources: {A: {Type: Custom::PinnedTaskDefinition}}", True),
        ("Transform: PinnedSecrets\n?: [", True),
        ("Metadata: {PinnedSecrets: {PinAll: true}}\nDescription: Once on PinnedSecrets", False),
        ("Transform: NotPinnedSecrets", False),
    ],
)
def test_which_template_needs_the_provider(text, needs):
    assert bool(reason_in(text)) is needs


def test_it_waits_for_the_last_stack_then_removes_only_what_is_ours_and_unused(operator, regions):
    aws, other = operator.aws, Operator(next(regions))
    operator.install("WritableNames=/shop/*")
    bucket_of(other).prepare()
    ssm.create(aws, "/shop/prod/api-key", "key", key_id="alias/aws/ssm", description="", tags={})
    shop = Shop(aws)
    shop.resources["Kept"] = DECLARED
    shop.deploy()
    keys = [operator.stack.outputs[name] for name in ("SnapshotKeyArn", "EncryptionKeyArn")]

    refused = operator.run("uninstall", "--yes", "--regions", f"{other.region},{operator.region}")
    assert (refused.exit_code, operator.writes) == (1, [])
    assert f"  {shop.name}: it has a " in refused.stdout

    first = shop.running
    shop.rotate().deploy()
    (unused,) = first.snapshots - shop.running.snapshots
    held = sorted(shop.running.snapshots)
    shop.release("web:2", family="clone")
    left = aws.call("ssm:DescribeParameters")["Parameters"]
    shop.stack.delete()
    description = next(each["Description"] for each in left if each["Name"] == unused)
    ssm.create_secure(aws, unused, "left", keys[0], description, advanced=False)
    (ours,) = layer_versions(operator)
    code = {"ZipFile": b"PK\x05\x06" + bytes(18)}
    theirs = aws.call("lambda:PublishLayerVersion", LayerName=ours.split(":")[-2], Content=code)["LayerVersionArn"]

    asked = operator.run("uninstall")
    assert (asked.exit_code, operator.writes) == (4, [])
    assert f"account {ACCOUNT}, {operator.region}" in asked.stderr
    assert "aws ssm delete-parameter --name /shop/kept --region" in asked.stdout

    done = operator.run("uninstall", "--yes", "--json")
    assert all(operator.asked.values())
    (report,) = json.loads(done.stdout)["regions"]
    assert (done.exit_code, report["state"], operator.stack) == (0, "removed", None)
    assert sorted(ssm.times(aws, "/ecs-pin/")) == held
    assert (layer_versions(operator), bucket_of(operator).keys()) == ([theirs], None)
    assert [kms.describe(aws, key, operator.region)["KeyState"] for key in keys] == ["Enabled"] * 2
    named = [shlex.split(each["command"])[-3] for each in report["stays"]]
    assert sorted(named) == sorted(["0", *keys, "/shop/kept"])
    assert "nothing to remove" in operator.run("uninstall", "--yes").stdout


def test_a_second_run_finishes_the_work_and_a_strangers_file_keeps_the_bucket(operator):
    operator.install()
    bucket_of(operator).put("notes.txt", b"mine")
    operator.hooks["s3:DeleteObject"] = raising(refusal())

    assert (operator.run("uninstall", "--yes").exit_code, operator.stack) == (2, None)
    operator.hooks.clear()
    again = operator.run("uninstall", "--yes")

    assert (again.exit_code, bucket_of(operator).keys(), layer_versions(operator)) == (0, ["notes.txt"], [])
    assert "aws kms schedule-key-deletion" in again.stdout
    assert "aws s3 rb" in again.stdout


def test_what_it_refuses(operator):
    def create(name, template):
        operator.aws.call("cloudformation:CreateStack", StackName=name, TemplateBody=json.dumps(template))

    def keep_no_key(reply):
        reply["TemplateText"] = reply["TemplateText"].replace("RetainExceptOnCreate", "Delete")

    def deploy_meanwhile(_):
        operator.edits["cloudformation:GetTemplate"] = lambda reply: reply.update(
            TemplateText="Transform: PinnedSecrets"
        )

    operator.install()
    create("plain", {"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}})

    operator.edits["cloudformation:GetTemplate"] = keep_no_key
    result = operator.run("uninstall", "--yes")
    assert (result.exit_code, operator.writes, "would delete its key" in result.stdout) == (1, [], True)

    operator.edits.clear()
    operator.hooks["s3:ListObjectsV2"] = deploy_meanwhile
    result = operator.run("uninstall", "--yes")
    assert (result.exit_code, operator.writes, "plain began to need" in result.stderr) == (1, [], True)

    operator.hooks["cloudformation:ListStackResources"] = raising(refusal())
    assert (operator.run("uninstall", "--yes").exit_code, operator.writes) == (2, [])
    assert cloudformation.stack(operator.aws, "pinned-secrets")


def test_a_stack_that_only_shares_the_name_stays(operator):
    template = {"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}}
    operator.aws.call("cloudformation:CreateStack", StackName="pinned-secrets", TemplateBody=json.dumps(template))

    assert (operator.run("uninstall", "--yes").exit_code, operator.writes) == (1, [])
