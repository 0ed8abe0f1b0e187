"""The packed CDK library in users' apps: synthesis, `check`, the macro, the emulator and the agent model."""

import copy
import json
import shutil

import pytest
from typer.testing import CliRunner

from pinned_secrets_tools._internal.cli.app import app
from pinned_secrets_tools._internal.demo import agent
from pinned_secrets_tools._internal.demo.stacks import Stack, install_provider
from tests.support import ROOT
from tests.support.emulated import put
from tests.support.evaluator import Evaluator
from tests.support.programs import run, set_up

STACKS = ["service", "schedule", "database", "versions", "declared", "images"]
PASSWORD = "/shop/password"
KEY = "arn:aws:kms:us-east-1:111122223333:key/1234"
NOT_EMULATED = {
    "AWS::EC2::EIP",
    "AWS::EC2::NatGateway",
    "AWS::EC2::SecurityGroupEgress",
    "AWS::EC2::SecurityGroupIngress",
    "AWS::SecretsManager::ResourcePolicy",
    "AWS::SecretsManager::RotationSchedule",
    "AWS::Serverless::Application",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The TypeScript project, compiled."""
    folder = shutil.copytree(ROOT / "tests/cdk/typescript", tmp_path_factory.mktemp("cdk") / "shop")
    (folder / "node_modules").symlink_to(set_up("cdk-typescript", "Node") / "node_modules")
    run("node_modules/.bin/tsc", cwd=folder)
    return folder


def in_new_project(project, *command, **environment):
    """Runs an app as the CDK's command line would, with the feature flags that `cdk init` sets."""
    flags = json.loads((project / "node_modules/aws-cdk-lib/recommended-feature-flags.json").read_text())
    # This one adds a function of CDK's own, which would have to be uploaded.
    del flags["@aws-cdk/aws-ec2:restrictDefaultSecurityGroup"]
    context = json.dumps(flags | {"aws:cdk:version-reporting": False})
    return run(*command, cwd=project, environment={"CDK_CONTEXT_JSON": context, **environment})


def synthesise(project, folder, *command):
    in_new_project(project, *command, CDK_OUTDIR=folder, JSII_RUNTIME_PACKAGE_CACHE="disabled")
    return {name: json.loads((project / folder / f"{name}.template.json").read_text()) for name in STACKS}


@pytest.fixture(scope="module")
def templates(project):
    return synthesise(project, "cdk.out", "node", "app.js")


@pytest.fixture(scope="module")
def cases(project):
    return json.loads(in_new_project(project, "node", "cases.js").stdout)


@pytest.fixture(scope="module")
def provider(aws):
    assert install_provider(aws, {"WritableNames": "/shop/*"}).status == "CREATE_COMPLETE"
    aws.call("ssm:PutParameter", Name="/cdk-bootstrap/hnb659fds/version", Value="30", Type="String")
    for value in ("first", "second"):
        put(aws, PASSWORD, value)


@pytest.fixture
def deploy(aws, provider, project, templates):
    """Checks one of the app's stacks, deploys it, and then rotates the password. Gives its outputs."""

    def deploy(name, unread=0):
        put(aws, PASSWORD, "current")
        checked = CliRunner().invoke(app, ["check", str(project / f"cdk.out/{name}.template.json"), "--json"])
        report = json.loads(checked.stdout)
        assert {each["verdict"] for each in report["variables"]} <= {"allow"}, checked.stdout
        assert [each["code"] for each in report["errors"] + report["doubts"]] == ["not-read"] * unread
        outputs = deployed(aws, Stack(aws, name), templates[name])
        put(aws, PASSWORD, "rotated")
        return outputs

    return deploy


def deployed(aws, stack, template):
    outcome = stack.deploy(with_stand_ins(processed(aws, template)))
    assert outcome.status in ("CREATE_COMPLETE", "UPDATE_COMPLETE"), outcome.failure
    return outcome.outputs


def processed(aws, template):
    """By the installed macro. It is called here so that it sees the resources that the emulator lacks."""
    event = {
        "region": aws.region,
        "accountId": "000000000000",
        "requestId": "request",
        "fragment": {key: value for key, value in template.items() if key != "Transform"},
        "templateParameterValues": {},
    }
    reply = json.load(
        aws.call("lambda:Invoke", FunctionName="pinned-secrets-macro", Payload=json.dumps(event))["Payload"]
    )
    assert reply["status"] == "success", reply
    return reply["fragment"]


def with_stand_ins(template):
    """Each resource that the emulator can't make becomes one that does nothing."""
    resources = {
        name: {"Type": "AWS::CloudFormation::WaitConditionHandle"} if resource["Type"] in NOT_EMULATED else resource
        for name, resource in template["Resources"].items()
    }
    return {**template, "Resources": resources}


def of_type(template, kind):
    return [resource for resource in template["Resources"].values() if resource["Type"] == kind]


def settings(template):
    """Each task definition's, by its logical id."""
    return {
        name: resource.get("Metadata", {}).get("PinnedSecrets")
        for name, resource in template.get("Resources", {}).items()
        if resource["Type"] == "AWS::ECS::TaskDefinition"
    }


def test_python_gives_the_same_templates(project, templates):
    python = set_up("cdk", "Node") / "bin/python"

    assert synthesise(project, "python.out", python, ROOT / "tests/cdk/python/app.py") == templates


def test_a_load_balanced_service_keeps_its_secrets(aws, deploy):
    outputs = deploy("service")
    revision = outputs["Revision"]

    (service,) = aws.call("ecs:DescribeServices", cluster=outputs["Cluster"], services=[outputs["Service"]])["services"]
    assert service["taskDefinition"] == revision
    assert agent.launch(aws.client, revision) == {
        "web": {"CURRENT": "current", "FIRST": "first", "FLOATING": "rotated"}
    }


def test_a_scheduled_task_keeps_its_secrets(aws, deploy):
    deploy("schedule")

    (rule,) = aws.call("events:ListRules")["Rules"]
    (target,) = aws.call("events:ListTargetsByRule", Rule=rule["Name"])["Targets"]
    revision = target["EcsParameters"]["TaskDefinitionArn"]
    assert agent.launch(aws.client, revision) == {"ScheduledContainer": {"CURRENT": "current"}}


def test_a_databases_rotating_password_floats(aws, deploy):
    revision = deploy("database", unread=1)["Revision"]  # Its rotation is an application from AWS's repository.
    (secret,) = aws.call("secretsmanager:ListSecrets")["SecretList"]
    aws.call("secretsmanager:PutSecretValue", SecretId=secret["ARN"], SecretString='{"password": "by the schedule"}')

    assert agent.launch(aws.client, revision) == {"web": {"ROTATING": "by the schedule", "CURRENT": "current"}}


def test_exact_versions_stand_side_by_side_without_enable(aws, deploy):
    outputs = deploy("versions")

    assert agent.launch(aws.client, outputs["Revision"]) == {
        "web": {"A": "first", "B": "second", "FLOATING": "rotated", "log:splunk-token": "second"},
        "sidecar": {"A": "second"},
    }
    assert agent.launch(aws.client, outputs["OtherRevision"]) == {"web": {"B": "first"}}


def test_a_hotswap_gets_the_latest_value(aws, provider, templates):
    """It registers the synthesised containers as they are."""
    put(aws, PASSWORD, "latest")
    definition = of_type(templates["versions"], "AWS::ECS::TaskDefinition")[0]["Properties"]
    containers = [
        {
            "name": each["Name"],
            "image": each["Image"],
            "secrets": [{"name": entry["Name"], "valueFrom": entry["ValueFrom"]} for entry in each["Secrets"]],
        }
        for each in Evaluator(templates["versions"]).value(definition["ContainerDefinitions"])
    ]

    registered = aws.call("ecs:RegisterTaskDefinition", family="hotswap", containerDefinitions=containers)

    assert agent.launch(aws.client, registered["taskDefinition"]["taskDefinitionArn"]) == {
        "web": {"A": "latest", "B": "latest", "FLOATING": "latest"},
        "sidecar": {"A": "latest"},
    }


def test_a_deploy_keeps_the_image_that_a_pipeline_gave_the_service(aws, provider, templates):
    template, stack = copy.deepcopy(templates["images"]), Stack(aws, "images")
    outputs = deployed(aws, stack, template)
    where = {"cluster": outputs["Cluster"], "service": outputs["Service"]}
    family = of_type(template, "AWS::ECS::TaskDefinition")[0]["Properties"]["Family"]
    clone = aws.call(
        "ecs:RegisterTaskDefinition", family=family, containerDefinitions=[{"name": "web", "image": "nginx:1.29"}]
    )
    aws.call("ecs:UpdateService", **where, taskDefinition=clone["taskDefinition"]["taskDefinitionArn"])

    of_type(template, "AWS::ECS::TaskDefinition")[0]["Properties"]["Memory"] = "1024"
    revision = deployed(aws, stack, template)["Revision"]

    registered = aws.call("ecs:DescribeTaskDefinition", taskDefinition=revision)["taskDefinition"]
    assert (registered["memory"], registered["containerDefinitions"][0]["image"]) == ("1024", "nginx:1.29")


def test_one_deploy_creates_and_pins_a_declared_secret_without_enable(aws, deploy, templates):
    revision = deploy("declared")["Revision"]
    generated = aws.call("ssm:GetParameter", Name="/shop/session-key", WithDecryption=True)["Parameter"]["Value"]
    put(aws, "/shop/session-key", "by hand")

    assert (len(generated), generated.isalnum()) == (40, True)
    assert agent.launch(aws.client, revision) == {"web": {"KEY": generated}}
    (definition,) = of_type(processed(aws, templates["declared"]), "Custom::PinnedTaskDefinition")
    assert "WrittenAt" in definition["Properties"]["ContainerDefinitions"][0]["Secrets"][0]


def test_a_declared_secret_has_its_properties(templates, cases):
    (generated,) = of_type(templates["declared"], "PinnedSecrets::SecureString")
    encrypted = cases["encrypted"]["Shop"]

    assert generated["Properties"] == {
        "Name": "/shop/session-key",
        "Generate": {"Length": 40, "ExcludePunctuation": True, "Serial": 1},
        "Description": "Signs cookies",
        "Tags": [{"Key": "team", "Value": "shop"}],
    }
    assert encrypted["Resources"]["Key"] == {
        "Type": "PinnedSecrets::SecureString",
        "Properties": {"Name": "/shop/key", "Encrypted": "AQICAHh", "KeyId": KEY},
        "DeletionPolicy": "Retain",
        "UpdateReplacePolicy": "Retain",
    }
    (policy,) = of_type(encrypted, "AWS::IAM::Policy")
    decrypt = {"Action": "kms:Decrypt", "Effect": "Allow", "Resource": KEY}
    assert decrypt in policy["Properties"]["PolicyDocument"]["Statement"]


def test_each_property_becomes_its_setting(templates):
    resources = templates["images"]["Resources"]
    (service,) = (name for name, resource in resources.items() if resource["Type"] == "AWS::ECS::Service")
    (definition,) = of_type(templates["images"], "AWS::ECS::TaskDefinition")

    assert "DependsOn" not in definition
    assert definition["Metadata"]["PinnedSecrets"] == {
        "Enabled": True,
        "PinAll": False,
        "Exclude": ["A"],
        "Unchecked": ["B"],
        "KeepRevisions": 3,
        "EditRole": False,
        "AnalyzePolicies": False,
        "NamespacePrefix": "shop-",
        "ImagesFrom": service,
        "ImagesFromFamily": True,
        "AutoRepin": True,
        "PinImages": True,
        "ExcludeImages": ["sidecar"],
    }


ALL = {"Enabled": True, "PinAll": True}
THIRD = {"Versions": {"web": {"A": 3}}}
SETTINGS = {
    "nested scopes": {
        "Inner": {"Enabled": True, "PinAll": False, "KeepRevisions": 2},
        "Outer": {"Enabled": True, "PinAll": False, "KeepRevisions": 7},
    },
    "one of two": {"Task": ALL, "Native": None},
    "opted out": {"Task": ALL | {"Enabled": False}},
    "whole app": {"Task": ALL},
    "nested stack": {"Task": THIRD},
    "parameter of another stack": {"Task": THIRD},
    "added by an aspect": {"Task": ALL | THIRD},
    "low level": {"Task": THIRD},
    "renamed service": {"Task": ALL | {"ImagesFrom": "Renamed"}},
    "declared in another stack": {"Task": ALL},
    "encrypted": {"Task": {"Versions": {"web": {"A": {"Fn::GetAtt": ["Key", "Version"]}}}}},
}
REFUSALS = {
    "version 0": "Shop/Password: version must be a whole number from 1, not 0.",
    "version 1.5": "not 1.5.",
    "version of a template parameter": "not a value known only at deploy time.",
    "no revisions": "Shop: keepRevisions must be a whole number",
    "container named at deploy time": "needs its container's name",
    "override": "Shop/Task/Resource: a pinned secret would lose its version here.",
    "service connect": "Shop/Service/Service: a pinned secret would lose its version here.",
    "enabled on a service": "found no task definition here",
    "enabled above a stage": "can't reach Prod/Shop/Task/Resource",
    "images for two": "to several task definitions",
    "images from another stack": "must be a service in the same stack",
    "declared in another stack, without pinAll": "only pinAll can pin it",
    "no value": "Shop/Key: give exactly one of generate and encrypted.",
    "two values": "Shop/Key: give exactly one of generate and encrypted.",
    "secret named at deploy time": "parameterName must start with a slash",
    # CDK's own refusal, which shows that its validation is on in these tests.
    "dynamic reference": "ValidationFailed",
}


@pytest.mark.parametrize("name", SETTINGS)
def test_the_settings_and_the_transform_reach_the_definitions_own_template(cases, name):
    (template,) = (each for each in cases[name].values() if settings(each))

    assert template["Transform"] == "PinnedSecrets"
    assert settings(template) == SETTINGS[name]


@pytest.mark.parametrize("name", REFUSALS)
def test_a_mistake_stops_the_synthesis(cases, name):
    assert REFUSALS[name] in cases[name]["error"]
