"""The README's own commands, with the real SAM CLI."""

import json
import subprocess

import pytest

from pinned_secrets._internal.aws import cloudformation, ecs
from pinned_secrets_tools._internal.demo import agent
from pinned_secrets_tools._internal.demo.story import with_failing_resource
from pinned_secrets_tools._internal.templates import preview, template_file
from tests.support import ROOT, SHARED, needs_shared, tool
from tests.support.account import READ_ALL, policy
from tests.support.emulated import create_through, onboarded_role, put, snapshots
from tests.support.macro import template_with
from tests.support.releases import names_not_served
from tests.support.runtime import start_function
from tests.support.sam import build, sam
from tests.support.stack import task

EXAMPLE = ROOT / "examples/fargate-service.yaml"


@pytest.fixture(scope="module")
def built(aws, tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    folder = build(project)
    sam(project, "deploy")
    return folder


def own_example():
    return template_file.read(EXAMPLE).template, "Task", ["Subnets=subnet-00000001"]


def public_example():
    """With the Transform, two references and the right to read them, less what the emulator lacks."""
    template = template_file.read(SHARED / "templates/1Strategy+fargate-cloudformation-example/fargate.yaml").template
    resources = template["Resources"]
    for lacking in ("AutoScalingTarget", "AutoScalingPolicy", "DNSRecord"):
        del resources[lacking]
    resources["TaskDefinition"]["Properties"]["ContainerDefinitions"][0]["Environment"] = [
        {"Name": "API_KEY", "Value": "{{resolve:ssm-secure:/shop/prod/api-key:1}}"},
        {"Name": "DB_PASSWORD", "Value": "{{resolve:ssm-secure:/shop/prod/db-password}}"},
    ]
    resources["ExecutionRole"]["Properties"]["Policies"] = [{"PolicyName": "read", "PolicyDocument": policy(READ_ALL)}]
    template |= {"Transform": "PinnedSecrets", "Outputs": {"TaskDefinition": {"Value": {"Ref": "TaskDefinition"}}}}
    return template, "TaskDefinition", ["VPC=vpc-00000001", "SubnetA=subnet-00000001", "SubnetB=subnet-00000002"]


@pytest.mark.parametrize("example", [own_example, pytest.param(public_example, marks=needs_shared)])
def test_deploy_rotate_fail_and_delete(aws, built, tmp_path, example):
    template, logical_id, overrides = example()
    name = example.__name__.replace("_", "-")

    def deploy(written):
        (tmp_path / "template.json").write_text(json.dumps(written))
        options = ["--stack-name", name, "--capabilities", "CAPABILITY_NAMED_IAM", "--parameter-overrides", *overrides]
        result = sam(tmp_path, "deploy", "--template-file", "template.json", *options, check=False)
        stack = cloudformation.stack(aws, name)
        assert stack, result.stdout
        (service,) = ecs.all_services(aws)
        assert service.revision == stack.outputs.get("TaskDefinition"), result.stdout
        return stack.status, service.revision

    def receives(revision):
        (variables,) = agent.launch(aws.client, revision).values()
        return variables["API_KEY"], variables["DB_PASSWORD"]

    def rotate(value):
        for parameter in ("api-key", "db-password"):
            put(aws, f"/shop/prod/{parameter}", f"{parameter}-{value}")

    rotate("one")
    created, first = deploy(template)
    rotate("two")
    updated, second = deploy(template)
    rotate("three")

    assert (created, updated) == ("CREATE_COMPLETE", "UPDATE_COMPLETE")
    assert deploy(with_failing_resource(template, after="Service")) == ("UPDATE_ROLLBACK_COMPLETE", second)
    assert receives(first) == ("api-key-one", "db-password-one")
    assert receives(second) == ("api-key-one", "db-password-two")
    assert cloudformation.physical_id(aws, name, f"{logical_id}Pinned") == second
    assert ecs.list_revisions(aws, second.split("/")[1].split(":")[0]) == [second, first]
    stack_id = aws.call("cloudformation:DescribeStacks", StackName=name)["Stacks"][0]["StackId"]
    assert len(snapshots(aws, stack_id)) == 4

    sam(tmp_path, "delete", "--stack-name", name, "--no-prompts", "--region", aws.region)

    assert snapshots(aws, stack_id) == []
    assert ecs.list_revisions(aws) == []


def test_the_provider_validates_and_has_its_outputs(aws, built):
    outputs = cloudformation.stack(aws, "pinned-secrets").outputs

    functions = {"ServiceToken", "MacroFunctionArn", "RepinFunctionArn"}
    assert outputs.keys() == {"Version", "ProviderRoleArn", "SnapshotKeyArn", *functions}
    assert "is a valid SAM Template" in sam(built.parents[1], "validate", "--lint").stdout


def test_sam_validate_takes_a_template_as_the_docs_say(tmp_path):
    (tmp_path / "template.yaml").write_text(EXAMPLE.read_text())
    assert "E1027" in sam(tmp_path, "validate", "--lint", check=False).stdout

    excuse = "    Metadata: {cfn-lint: {config: {ignore_checks: [E1027]}}}\n"
    (tmp_path / "template.yaml").write_text(EXAMPLE.read_text().replace("  Task:\n", "  Task:\n" + excuse))

    assert sam(tmp_path, "validate", "--lint", check=False).returncode == 0


def test_the_layer_and_the_runtime_hold_nothing_else(built):
    held = {path.name.lower() for path in (built / "CoreLayer/python").iterdir()}
    installed = json.loads(subprocess.check_output([tool("runtime", "pip"), "list", "--format", "json"]))

    assert held >= {"pinned_secrets", "boto3", "aws_lambda_powertools"}
    assert not held & {"pinned_secrets_tools", "typer", "click", "rich", "cfnlint"}
    assert {each["name"].lower() for each in installed} <= {"pip", "awslambdaric", "simplejson", "snapshot-restore-py"}


def test_the_built_layer_serves_the_released_names(built):
    assert names_not_served(tool("runtime", "python"), built / "CoreLayer/python") == []


def test_both_built_functions_run_under_awslambdaric(aws, built):
    def started(logical_id, name):
        variables = aws.call("lambda:GetFunctionConfiguration", FunctionName=name)["Environment"]["Variables"]
        return start_function(built / logical_id, built / "CoreLayer", variables)

    put(aws, "/runtime/db", "one")
    role = onboarded_role(aws, "runtime", preview.installed_provider(aws).role)
    fragment = template_with({"Environment": [{"Name": "DB", "Value": "{{resolve:ssm-secure:/runtime/db}}"}]})
    with started("MacroFunction", "pinned-secrets-macro") as macro:
        reply = macro.invoke({"requestId": "1", "region": aws.region, "accountId": "0" * 12, "fragment": fragment})
    (entry,) = reply["fragment"]["Resources"]["TaskPinned"]["Properties"]["ContainerDefinitions"][0]["Secrets"]

    with started("TaskDefinitionFunction", "pinned-secrets-task-definition") as resource:
        answer = create_through(resource, aws, task({"DB": entry}, ExecutionRoleArn=role))

    assert entry["ValueFrom"] == "/runtime/db:1"
    assert agent.launch(aws.client, answer["PhysicalResourceId"]) == {"web": {"DB": "one"}}
    ecs.deregister(aws, answer["PhysicalResourceId"])
