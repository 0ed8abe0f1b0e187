"""`refresh` on the public templates, each with a reference added to every container."""

import json

import pytest

from pinned_secrets._internal.aws import cloudformation, ecs
from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.documents import listed
from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets._internal.template.branches import Place, call, objects
from pinned_secrets_tools._internal.demo import agent
from pinned_secrets_tools._internal.demo.emulator import REGION
from pinned_secrets_tools._internal.demo.stacks import Stack
from pinned_secrets_tools._internal.templates import preview, template_file
from tests.support import SHARED, needs_shared
from tests.support.account import new_session
from tests.support.docs import page
from tests.support.emulated import onboarded_role, put
from tests.support.emulator import emulator

pytestmark = needs_shared
PATHS = sorted(path for path in SHARED.glob("templates/*/*") if path.suffix in (".json", ".yaml", ".yml"))
NOT_DEPLOYABLE = {"workloads-svc-nlb-prod.stack.yml"}
"""It has `!Ref:` for `!Ref`."""
NEED_THE_FILE = {
    "ECS-ECS_Schedule_Example.json",
    "website-service-service.yaml",
    "service-service.yaml",
    "module.yml",
    "cloudformation-metaflow-cfn-template.yml",
}
"""Each has a `?` in a parameter's declaration."""
NESTING = ("AWS::CloudFormation::Stack", "AWS::Serverless::Application")


@pytest.fixture(scope="module")
def aws():
    with emulator("inert"):
        yield Aws(new_session(), REGION, Clock())


@pytest.fixture(scope="module")
def role(aws, provider):
    aws.call("s3:CreateBucket", Bucket="public")
    return onboarded_role(aws, "public", preview.installed_provider(aws).role)


def without_imports(node):
    if call(node)[0] == "Fn::ImportValue":
        return "imported"
    if isinstance(node, dict):
        return {key: without_imports(each) for key, each in node.items()}
    return [without_imports(each) for each in node] if isinstance(node, list) else node


def prepared(path, name, role):
    """Its definitions use one prepared role and the stack's own secret, and its other needs are stood in for."""
    template = without_imports(template_file.read(path).template)
    template["Transform"] = [*listed(template.get("Transform", [])), "PinnedSecrets"]
    for logical_id, resource in template["Resources"].items():
        properties = resource.get("Properties", {})
        properties.update(dict.fromkeys(properties.keys() & {"CodeUri", "DefinitionUri"}, "s3://public/packaged"))
        if properties.get("PackageType") == "Image":
            properties["ImageUri"] = "packaged"
        if resource["Type"] in NESTING:  # The child's template isn't among them.
            resource["Type"] = "AWS::Absent::Stack"
        if resource["Type"] == "AWS::ECS::Service":
            properties.update(Cluster=name, ServiceName=logical_id, DesiredCount=0)
        if resource["Type"] == "AWS::ECS::TaskDefinition":
            properties.pop("TaskRoleArn", None)
            properties.update(ExecutionRoleArn=role, Family=f"{name}-{logical_id}")
            for container, _ in objects(properties["ContainerDefinitions"], Place()):
                for key in ("Secrets", "RepositoryCredentials"):
                    container.pop(key, None)
                added = {"Name": "ADDED", "Value": f"{{{{resolve:ssm-secure:/{name}}}}}"}
                container.setdefault("Environment", []).append(added)
    return template


def values(aws, template):
    for name, parameter in template.get("Parameters", {}).items():
        for constraint in ("MinLength", "MinValue"):
            parameter.pop(constraint, None)
        made_up = "1,1,1" if "List" in parameter["Type"] else "arn:aws:s3:::1" if name.endswith("BucketArn") else "1"
        value = str(parameter.get("Default", parameter.get("AllowedValues", [made_up])[0]))
        if parameter["Type"].startswith("AWS::SSM::Parameter::Value"):
            aws.call("ssm:PutParameter", Name=(value := f"/typed/{name}"), Value=made_up, Type="String", Overwrite=True)
        yield {"ParameterKey": name, "ParameterValue": value}


def test_the_manual_has_the_counts():
    deployable = len(PATHS) - len(NOT_DEPLOYABLE)
    counts = f"Of {len(PATHS)} public templates, {deployable - len(NEED_THE_FILE)} go through"

    assert counts in page("rotation")


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.name)
def test_a_public_template(aws, cli, role, path, tmp_path):
    stack = Stack(aws, f"inert{PATHS.index(path)}", poll_seconds=0.03)
    template = prepared(path, stack.name, role)
    parameters = list(values(aws, template))
    put(aws, f"/{stack.name}", "one")
    aws.call("ecs:CreateCluster", clusterName=stack.name)
    (file := tmp_path / "template.json").write_text(json.dumps(template, ensure_ascii=False))
    aws.call("s3:PutObject", Bucket="public", Key=stack.name, Body=file.read_bytes())
    stack.id = aws.call(
        "cloudformation:CreateStack",
        StackName=stack.name,
        TemplateURL=f"{aws.client('s3').meta.endpoint_url}/public/{stack.name}",
        Parameters=parameters,
        Capabilities=["CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"],
    )["StackId"]
    try:
        ended = stack.settled()
        assert (ended.status != "CREATE_COMPLETE") == (path.name in NOT_DEPLOYABLE), ended.failure
        if path.name in NOT_DEPLOYABLE:
            return
        put(aws, f"/{stack.name}", "two")

        result = cli("refresh", stack.name, "--yes")

        if path.name in NEED_THE_FILE:
            assert (result.exit_code, "has a ? at Parameters/" in result.stdout) == (1, True), result.output
            result = cli("refresh", stack.name, "--yes", "--template", file)
        assert (result.exit_code, f"{stack.name}: refreshed" in result.stdout) == (0, True), result.output
        held = [
            each.physical_id for each in cloudformation.resources(aws, stack.id).values() if each.type == RESOURCE_TYPE
        ]
        running = {each.revision for each in ecs.services(aws, stack.name) if each.revision.startswith("arn:")}
        received = [each for arn in {*held, *running} for each in agent.launch(aws.client, arn).values()]
        assert {each["ADDED"] for each in received} == {"two"}
    finally:
        for service in ecs.services(aws, stack.name):  # Each later command would otherwise look at them.
            aws.call("ecs:DeleteService", cluster=stack.name, service=service.name, force=True)
        aws.call("ecs:DeleteCluster", cluster=stack.name)
