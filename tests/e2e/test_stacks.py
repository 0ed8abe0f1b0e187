"""Whole stacks through the provider's own template, macro and function."""

import pytest

from pinned_secrets._internal.aws import ecs
from pinned_secrets_tools._internal.demo import agent
from pinned_secrets_tools._internal.demo.stacks import Stack, install_provider
from pinned_secrets_tools._internal.demo.story import with_failing_resource
from pinned_secrets_tools._internal.templates import preview, template_file
from tests.support import ROOT
from tests.support.emulated import onboarded_role, push, put, snapshots
from tests.support.evaluator import Evaluator

SUBNETS = {"Subnets": "subnet-00000001"}
RECEIVED = {
    "fargate-service": {"STAGE": "prod", "API_KEY": "key", "DB_PASSWORD": "one"},
    "pin-all": {"API_KEY": "key", "DB_PASSWORD": "one"},
    "pinned-image": {"DB_PASSWORD": "one"},
    "shared-role": {"DATABASE_URL": "postgres://shop:one@db.internal/shop"},
    "without-macro": {"DB_PASSWORD": "one"},
}


def example(name):
    return template_file.read(ROOT / f"examples/{name}.yaml").template


def deployed(stack, template, parameters=None):
    outcome = stack.deploy(template, parameters)
    assert outcome.status in ("CREATE_COMPLETE", "UPDATE_COMPLETE"), outcome.failure
    return outcome.outputs.get("TaskDefinition")


@pytest.fixture(scope="module")
def provider(aws):
    stack = Stack(aws, "pinned-secrets")
    assert install_provider(aws, stack=stack).status == "CREATE_COMPLETE"
    put(aws, "/shop/prod/api-key", "key")
    push(aws, "shop/web", "prod")
    return stack


@pytest.fixture
def stack(aws, provider):
    put(aws, "/shop/prod/db-password", "one")
    stack = Stack(aws, "shop")
    yield stack
    if stack.id:
        assert stack.delete().status == "DELETE_COMPLETE"
        assert snapshots(aws, stack.id) == []


def password(aws, revision):
    return agent.launch(aws.client, revision)["web"]["DB_PASSWORD"]


@pytest.mark.parametrize("name", sorted({path.stem for path in ROOT.glob("examples/*.yaml")} - {"declared-secret"}))
def test_each_example_outlasts_a_rotation(aws, stack, name):
    template = example(name)
    given = {**SUBNETS, "ExecutionRoleArn": onboarded_role(aws, name, preview.installed_provider(aws).role)}

    revision = deployed(stack, template, {key: given[key] for key in given.keys() & template.get("Parameters", {})})
    put(aws, "/shop/prod/db-password", "two")

    assert agent.launch(aws.client, revision)["web"] == RECEIVED[name]
    # The emulator would resolve a reference that the macro left behind, to the same value in plain text.
    copies = [name for name in snapshots(aws, stack.id) if "/text." not in name]
    assert sorted(ecs.describe(aws, revision).snapshots) == copies != []


def image(aws, revision):
    return ecs.describe(aws, revision).images["web"]


@pytest.mark.parametrize("known_to_the_macro", [True, False])
def test_a_moved_tag_makes_a_revision_and_a_failed_deploy_returns_to_the_earlier_image(aws, stack, known_to_the_macro):
    template = example("pinned-image")
    (container,) = template["Resources"]["Task"]["Properties"]["ContainerDefinitions"]
    if not known_to_the_macro:
        container["Image"]["Fn::Sub"] = container["Image"]["Fn::Sub"].replace("shop/web", "${AWS::StackName}/web")
    one = push(aws, "shop/web", "prod")
    first = deployed(stack, template)
    two = push(aws, "shop/web", "prod")
    second = deployed(stack, template)
    push(aws, "shop/web", "prod")

    outcome = stack.deploy(with_failing_resource(template, after="Task"))

    assert (outcome.status, outcome.outputs["TaskDefinition"]) == ("UPDATE_ROLLBACK_COMPLETE", second)
    assert [image(aws, each).rpartition("/shop/")[2] for each in (first, second)] == [f"web@{one}", f"web@{two}"]


def test_a_rotation_keeps_the_image_that_a_pipeline_released(aws, stack):
    template = example("fargate-service")
    template["Resources"]["Task"]["Metadata"] = {"PinnedSecrets": {"ImagesFrom": "Service"}}
    clone = ecs.describe(aws, deployed(stack, template, SUBNETS)).definition
    clone["containerDefinitions"][0]["image"] = "web:released"
    released = ecs.register(aws, {key: clone[key] for key in ("family", "containerDefinitions")}, {})
    (service,) = ecs.services(aws, "shop", ["web"])
    ecs.switch(aws, service, released)
    put(aws, "/shop/prod/db-password", "two")

    deployed(stack, template, SUBNETS)

    (service,) = ecs.services(aws, "shop", ["web"])
    assert (image(aws, service.revision), password(aws, service.revision)) == ("web:released", "two")
    assert image(aws, deployed(stack, template, {**SUBNETS, "Image": "web:2"})) == "web:2"
    ecs.deregister(aws, released)  # It would keep its snapshots.


def before_and_after_adoption(family):
    """The native one has no secrets: the emulator stores those in a shape that ECS doesn't have."""
    native, pinned = example("pin-all"), example("pin-all")
    for template in (native, pinned):
        template["Resources"]["Task"]["Properties"]["Family"] = family
    del native["Transform"], native["Resources"]["Task"]["Properties"]["ContainerDefinitions"][0]["Secrets"]
    return native, pinned


def test_adopting_on_a_live_stack_and_leaving(aws, stack):
    native, pinned = before_and_after_adoption("adopted")

    deployed(stack, native)
    during = deployed(stack, pinned)
    put(aws, "/shop/prod/db-password", "two")
    assert (ecs.list_revisions(aws, "adopted"), password(aws, during)) == ([during], "one")
    after = deployed(stack, native)

    assert ecs.list_revisions(aws, "adopted") == [after] != [during]
    assert snapshots(aws, stack.id) == []


def test_a_failed_adoption_leaves_the_native_revision(aws, stack):
    native, pinned = before_and_after_adoption("unadopted")
    revision = deployed(stack, native)

    assert stack.deploy(with_failing_resource(pinned, after="Task")).status == "UPDATE_ROLLBACK_COMPLETE"

    assert ecs.list_revisions(aws, "unadopted") == [revision]
    assert snapshots(aws, stack.id) == []


@pytest.mark.parametrize("other", ["AWS::Serverless-2016-10-31", "AWS::LanguageExtensions"])
@pytest.mark.parametrize("step", [1, -1], ids=["before", "after"])
def test_beside_another_transform(aws, stack, other, step):
    template = {**example("pin-all"), "Transform": ["PinnedSecrets", other][::step]}
    if "Serverless" in other:
        properties = {"Runtime": "python3.13", "Handler": "index.handler", "InlineCode": "handler = print"}
        properties["Environment"] = {"Variables": {"TASK": {"Ref": "Task"}}}
        template["Resources"]["Starter"] = {"Type": "AWS::Serverless::Function", "Properties": properties}

    revision = deployed(stack, template)
    put(aws, "/shop/prod/db-password", "two")

    assert password(aws, revision) == "one"


def test_an_upgrade_and_a_reinstall_keep_the_token_the_key_and_the_snapshots(aws, provider, stack):
    template = example("pin-all")
    first = deployed(stack, template)

    upgraded = install_provider(aws, {"LogRetentionDays": "30"}, provider).outputs
    assert provider.delete().status == "DELETE_COMPLETE"
    provider.id = ""
    reinstalled = install_provider(aws, stack=provider).outputs
    put(aws, "/shop/prod/db-password", "two")
    second = deployed(stack, template)

    assert reinstalled["ServiceToken"] == upgraded["ServiceToken"]
    assert aws.call("kms:DescribeKey", KeyId=upgraded["SnapshotKeyArn"])["KeyMetadata"]["KeyState"] == "Enabled"
    assert (password(aws, first), password(aws, second)) == ("one", "two")


@pytest.mark.parametrize(
    ("bound", "expected"),
    [
        ({"AllowedSources": "/other/*,/more/*"}, "add it to the provider's AllowedSources"),
        ({"AllowedRoles": "arn:aws:iam::*:role/other-*"}, "add it to the provider's AllowedRoles"),
        ({"EditRoles": "false"}, "Add to the role's trust policy"),
    ],
)
def test_a_bound_on_the_provider_stops_a_deploy(aws, provider, stack, bound, expected):
    assert install_provider(aws, bound, provider).status == "UPDATE_COMPLETE"
    try:
        outcome = stack.deploy(example("pin-all"))
    finally:
        install_provider(aws, stack=provider)

    assert outcome.status == "ROLLBACK_COMPLETE"
    assert expected in outcome.failure


def test_the_provider_takes_a_network_a_boundary_and_a_key(aws, provider, stack):
    key = aws.call("kms:CreateKey")["KeyMetadata"]["Arn"]
    network = {"SubnetIds": "subnet-00000001,subnet-00000002", "SecurityGroupIds": "sg-00000001"}
    boundary = "arn:aws:iam::aws:policy/PowerUserAccess"

    outcome = install_provider(aws, {**network, "ExistingKeyArn": key, "PermissionsBoundary": boundary}, provider)
    function = aws.call("lambda:GetFunctionConfiguration", FunctionName="pinned-secrets-task-definition")
    processed = aws.call("cloudformation:GetTemplate", StackName=provider.id, TemplateStage="Processed")["TemplateBody"]
    install_provider(aws, stack=provider)

    assert outcome.outputs["SnapshotKeyArn"] == function["Environment"]["Variables"]["SNAPSHOT_KEY_ARN"] == key
    # The emulator's functions have no network, so this looks at what the SAM transform made of Globals.
    vpc = Evaluator(processed, network).value(processed["Resources"]["MacroFunction"]["Properties"]["VpcConfig"])
    assert vpc == {"SubnetIds": ["subnet-00000001", "subnet-00000002"], "SecurityGroupIds": ["sg-00000001"]}
