"""`refresh` takes the stacks that teams really have, and moves no code, not even when it fails."""

import json
import re
import shlex
from unittest import mock

import pytest

from pinned_secrets._internal.aws import ecs
from pinned_secrets_tools._internal.demo.stacks import Stack
from pinned_secrets_tools._internal.demo.story import push_image, with_pinned_image
from pinned_secrets_tools._internal.templates.preview import installed_provider
from tests.support.account import refusal
from tests.support.emulated import onboarded_role
from tests.support.emulator import CIRCUIT_BREAKER, Deployments
from tests.support.templates import ref, resource, sub

MIGRATE = """
import json, urllib.request
def handler(event, context):
    reply = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
    body = json.dumps(reply | {"Status": "SUCCESS", "PhysicalResourceId": "migrated"}).encode()
    urllib.request.urlopen(urllib.request.Request(event["ResponseURL"], body, method="PUT"))
"""
PLACEHOLDER = {"Handle": resource("CloudFormation::WaitConditionHandle")}


def updated(told):
    return sorted(re.findall(r"^  updates (\S+)", told, re.MULTILINE))


def latest(shop, family=None):
    return ecs.describe(shop.aws, ecs.list_revisions(shop.aws, family or shop.name)[0])


def register(shop, image, family=None):
    """As the pipeline of a scheduled task does."""
    found = latest(shop, family).definition
    request = {key: found[key] for key in ("family", "cpu", "memory", "networkMode", "executionRoleArn")}
    return ecs.register(
        shop.aws, request | {"containerDefinitions": [found["containerDefinitions"][0] | {"image": image}]}, {}
    )


def keeping(shop, **settings):
    shop.resources["Task"]["Metadata"] = {"PinnedSecrets": settings}


def second_definition(shop):
    shop.resources["Job"] = json.loads(json.dumps(shop.resources["Task"] | {"Metadata": {}}))
    shop.resources["Job"]["Properties"]["Family"] = f"{shop.name}-job"


def test_an_autoscaled_service(aws, cli, shop):
    scaled = {"ServiceNamespace": "ecs", "ScalableDimension": "ecs:service:DesiredCount"}
    dimensions = [{"Name": "ServiceName", "Value": {"Fn::GetAtt": ["Service", "Name"]}}]
    metric = {"Namespace": "AWS/ECS", "MetricName": "CPUUtilization", "ComparisonOperator": "GreaterThanThreshold"}
    metric |= {"Threshold": 80, "EvaluationPeriods": 1, "Period": 60, "Statistic": "Average"}
    shop.resources |= {
        "Target": resource(
            "ApplicationAutoScaling::ScalableTarget", ResourceId=sub("service/${Cluster}/${Service.Name}"), **scaled
        ),
        "Policy": resource("ApplicationAutoScaling::ScalingPolicy", ScalingTargetId=ref("Target")),
        "Alarm": resource("CloudWatch::Alarm", Dimensions=dimensions, AlarmActions=[ref("Policy")], **metric),
    }
    second_definition(shop)
    shop.environment.append({"Name": "JOB", "Value": ref("Job")})

    assert updated(shop.deploy().rotate().refreshed(cli)) == ["Job", "Service", "Task"]
    assert (shop.password, shop.receives["JOB"].endswith("-job:2")) == ("two", True)

    aws.call("ecs:UpdateService", cluster=shop.name, service="web", desiredCount=0)
    assert "scaled to 0, and an update would set it back to 1" in shop.rotate("three").refused(cli)


def test_another_stacks_outputs(aws, cli, shop):
    def publish(**values):
        outputs = {name: {"Value": value} for name, value in values.items()}
        assert base.deploy({"Resources": PLACEHOLDER, "Outputs": outputs}).status.endswith("E_COMPLETE")

    def output(name):
        return {"Fn::GetStackOutput": {"StackName": base.name, "Region": aws.region, "OutputName": name}}

    def forget_properties(reply):
        for event in reply["StackEvents"]:
            event.pop("ResourceProperties", None)

    base = Stack(aws, f"{shop.name}-base", poll_seconds=0.03)
    publish(Host="v10", Subnet="subnet-00000001")
    shop.environment.append({"Name": "HOST", "Value": {"Fn::Join": ["", ["db.", output("Host")]]}})
    shop.resources["Service"]["Properties"]["NetworkConfiguration"]["AwsvpcConfiguration"]["Subnets"] = [
        output("Subnet")
    ]
    shop.deploy().rotate()
    cli.edits["cloudformation:DescribeStackEvents"] = forget_properties
    assert cli("refresh", shop.name, "--dry-run").exit_code == 0

    publish(Host="v1", Subnet="subnet-00000002")
    told = shop.refused(cli)
    assert f"the output Host of {base.name}, which has changed" in told
    assert f"Service takes the output Subnet of {base.name}, which has changed" in told

    publish(Subnet="subnet-00000001")
    assert "which is gone" in shop.refused(cli)

    publish(Host="v10", Subnet="subnet-00000001", Other="new")
    cli.edits["cloudformation:DescribeStackEvents"] = forget_properties
    told = shop.refused(cli)
    assert (f"Subnet of {base.name}, which may have changed" in told, "output Host" in told) == (True, False)

    shop.refreshed(cli)
    assert (shop.password, shop.receives["HOST"]) == ("two", "db.v10")


def test_a_family_keeps_its_release(cli, shop):
    del shop.resources["Service"]
    shop.deploy().rotate()
    register(shop, "web:released")

    result = cli("refresh", shop.name, "--yes")
    assert (result.exit_code, "ImagesFromFamily: true on Task" in result.stdout) == (1, True)
    assert latest(shop).images == {"web": "web:released"}

    keeping(shop, ImagesFromFamily=True)
    register(shop.deploy().rotate("three"), "web:next")
    shop.refreshed(cli)
    assert (latest(shop).images, latest(shop).name) == ({"web": "web:next"}, f"{shop.name}:5")


def test_a_failed_update_loses_no_release(aws, cli, shop):
    def fail():
        Deployments(aws, shop.name, "web").fail()
        result = cli("refresh", shop.name, "--yes")
        assert result.exit_code == 1
        return result.stdout.partition(": failed.\n")[2].splitlines()

    keeping(shop, ImagesFrom="Service")
    shop.resources["Service"]["Properties"]["DeploymentConfiguration"] = CIRCUIT_BREAKER
    shop.deploy().rotate().release("web:9")
    released = shop.running

    assert f"put back on {released.name}" in fail()[1]
    assert (shop.running.arn, latest(shop).arn) == (released.arn, released.arn)

    cli.before["ecs:UpdateService"] = mock.Mock(side_effect=refusal())
    words = shlex.split(re.search("`aws ecs update-service (.*)`", fail()[0])[1])
    assert words == ["--cluster", shop.name, "--service", "web", "--task-definition", released.name]
    assert shop.running.images != released.images


def test_a_second_service_doesnt_take_the_first_ones_release(cli, shop):
    keeping(shop, ImagesFrom="Service")
    shop.resources["Worker"] = resource(
        "ECS::Service", **shop.resources["Service"]["Properties"] | {"ServiceName": "worker"}
    )
    shop.deploy().rotate().release("web:9")

    assert f"{shop.name}/worker runs {shop.name}:1, with the image nginx" in shop.refused(cli)


def test_a_migration_isnt_run_on_old_code(cli, shop):
    second_definition(shop)
    keeping(shop, ImagesFrom="Service")
    code = {"Runtime": "python3.13", "Handler": "index.handler", "Code": {"ZipFile": MIGRATE}}
    shop.resources["Function"] = resource("Lambda::Function", Role=sub("${ExecutionRole.Arn}"), **code)
    migration = {"ServiceToken": sub("${Function.Arn}"), "Task": ref("Job")}
    shop.resources["Migration"] = {"Type": "Custom::Migration", "Properties": migration}

    assert "updates Migration (Custom::Migration, which runs your code)" in shop.deploy().rotate().refreshed(cli)

    shop.rotate("three").release("web:9")
    assert "would run Migration again" in shop.refused(cli)
    assert "would run Migration again" in shop.deploy().rotate("four").refused(cli)  # Now the stack's own has web:9.


def test_a_service_under_code_deploy(cli, shop):
    service = shop.resources["Service"]["Properties"]
    service["DeploymentController"] = {"Type": "CODE_DEPLOY"}

    assert "Service is under CodeDeploy" in shop.deploy().rotate().refused(cli)


def test_a_service_that_names_only_the_family_is_still_behind(cli, shop):
    shop.resources["Service"]["DependsOn"] = "Task"
    shop.resources["Service"]["Properties"] |= {
        "DeploymentController": {"Type": "CODE_DEPLOY"},
        "TaskDefinition": shop.name,
    }
    shop.deploy().rotate()

    assert cli("refresh", shop.name, "--dry-run").exit_code == 1
    result = cli("refresh", shop.name, "--yes")

    assert (result.exit_code, shop.password, latest(shop).name) == (1, "one", f"{shop.name}:2")
    assert result.stdout.endswith(f"Run `pinned-secrets repin {shop.name}`\n")
    again = shop.refused(cli)
    assert ("doesn't refer to Task" in again, "rolled back" in again) == (True, False)


@pytest.mark.parametrize("kept", [5, 1], ids=["the old revision is kept", "it is deregistered"])
def test_a_tag_that_moves_during_the_update_is_put_back(aws, cli, shop, kept):
    uri, _ = push_image(aws, shop.name, "old code")
    keeping(shop, KeepRevisions=kept)
    shop.resources["Uri"] = resource("SSM::Parameter", Type="String", Value=uri)
    # The macro can't tell this image, so the tag is looked up only as the update runs.
    shop.resources["Task"]["Properties"]["ContainerDefinitions"][0]["Image"] = sub("${Uri.Value}")
    shop.template = with_pinned_image(shop.template, uri)
    before = shop.deploy().rotate().running.images
    cli.before["cloudformation:ExecuteChangeSet"] = lambda: push_image(aws, shop.name, "new code")

    result = cli("refresh", shop.name, "--yes")

    assert (result.exit_code, "web's image" in result.stdout) == (1, True), result.output
    assert (shop.running.images, shop.running.active, latest(shop).images) == (before, True, before)


def test_a_release_that_the_update_overtakes(cli, shop):
    shop.deploy().rotate()
    cli.before["cloudformation:ExecuteChangeSet"] = lambda: shop.release("web:9")

    result = cli("refresh", shop.name, "--yes")

    assert (result.exit_code, f"{shop.name}:2 during the update" in result.stdout) == (1, True)
    assert (shop.running.images, latest(shop).images) == ({"web": "web:9"},) * 2


def test_an_export_that_is_imported(aws, cli, shop):
    shop.template["Outputs"]["TaskDefinition"]["Export"] = {"Name": sub("${AWS::StackName}-task")}
    shop.deploy().rotate().refreshed(cli)
    importer = {"Resources": PLACEHOLDER, "Outputs": {"Seen": {"Value": {"Fn::ImportValue": f"{shop.name}-task"}}}}
    Stack(aws, f"{shop.name}-importer", poll_seconds=0.03).deploy(importer)

    assert f"while {shop.name}-importer imports it" in shop.rotate("three").refused(cli)


def test_a_deploy_that_plan_refuses(aws, cli, shop):
    role = shop.name
    shop.resources["Task"]["Properties"]["ExecutionRoleArn"] = onboarded_role(aws, role, installed_provider(aws).role)
    shop.deploy().rotate()
    deny = {"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Action": "ssm:*", "Resource": "*"}]}
    aws.call("iam:PutRolePolicy", RoleName=role, PolicyName="added", PolicyDocument=json.dumps(deny))

    assert "the deploy would be refused" in shop.refused(cli)

    cli.before["cloudformation:GetTemplate"] = lambda: cli.before.update(
        {"cloudformation:GetTemplate": mock.Mock(side_effect=refusal())}
    )
    assert "not checked: whether the deploy would pass" in cli("refresh", shop.name).stdout
