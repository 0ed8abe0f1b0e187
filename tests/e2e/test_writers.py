"""Stacks that write the secret that they read. Each test ends with what the container gets."""

import json

import pytest

from pinned_secrets._internal.model.references import Location
from pinned_secrets_tools._internal.demo import agent
from pinned_secrets_tools._internal.demo.stacks import Stack, install_provider
from pinned_secrets_tools._internal.templates import preview
from tests.e2e.test_stacks import deployed, example
from tests.macro.test_writers import attachment, join, parameter, ref, resource, schedule, secret, sub
from tests.support.account import READ_ALL, policy
from tests.support.emulated import put
from tests.support.macro import run

SECRET_ARN = "arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:"


@pytest.fixture(scope="module")
def provider(aws):
    assert install_provider(aws).status == "CREATE_COMPLETE"


@pytest.fixture
def stack(aws, provider):
    stack = Stack(aws, "shop")
    yield stack
    assert stack.delete().status == "DELETE_COMPLETE"


def reading(value_from, settings=None, **resources):
    """The writers wait for the policy and sort after the definition, so that only a dependency puts them first."""
    template = example("pin-all")
    template["Metadata"]["PinnedSecrets"] = {"PinAll": True, **(settings or {})}
    written = template["Resources"]
    written["ReadSecrets"]["Properties"]["PolicyDocument"] = policy(READ_ALL)
    written["Task"]["Properties"]["ContainerDefinitions"][0]["Secrets"] = [{"Name": "V", "ValueFrom": value_from}]
    written |= {name: {"DependsOn": "ReadSecrets", **each} for name, each in resources.items()}
    return template


def received(aws, revision):
    return agent.launch(aws.client, revision)["web"]["V"]


@pytest.mark.parametrize(
    ("value_from", "hidden"), [(sub("/${AWS::StackName}/url"), False), ("/shop/url", True)], ids=["same", "maybe"]
)
def test_each_revision_holds_the_value_that_its_deploy_wrote(aws, stack, value_from, hidden):
    template = reading(value_from, Url=parameter(sub("/${AWS::StackName}/url"), ref("Value")))
    template["Parameters"] = {"Value": {"Type": "String", "NoEcho": hidden}}

    first, second, again = (deployed(stack, template, {"Value": value}) for value in ("one", "two", "two"))

    assert (received(aws, first), received(aws, second), again) == ("one", "two", second)


def test_a_value_from_another_resources_attribute(aws, stack):
    def with_queue(name):
        url = parameter("/shop/queue", {"Fn::GetAtt": ["Queue", "QueueName"]})
        return reading("/shop/queue", Url=url, Queue=resource("AWS::SQS::Queue", QueueName=name))

    revisions = [deployed(stack, with_queue(name)) for name in ("one", "two")]

    assert [received(aws, each) for each in revisions] == ["one", "two"]


def test_a_secret_is_pinned_with_the_host_that_its_attachment_adds(aws, stack):
    attached = attachment(ref("Value"))
    attached["Properties"] |= {"TargetId": ref("Db"), "TargetType": "AWS::RDS::DBCluster"}
    database = resource(
        "AWS::RDS::DBCluster", Engine="aurora-postgresql", MasterUsername="a", MasterUserPassword="b" * 8
    )
    value = secret("shop/login", SecretString=json.dumps({"password": "one"}))
    # The emulator's Ref of a secret is its name, where AWS gives the ARN.
    template = reading(join(sub(SECRET_ARN), "shop/login:host::"), Value=value, Db=database, WithHost=attached)

    revision = deployed(stack, template)

    stored = json.loads(aws.call("secretsmanager:GetSecretValue", SecretId="shop/login")["SecretString"])
    assert received(aws, revision) == stored["host"]


def test_a_secret_with_a_rotation_schedule_floats(aws, stack):
    value = secret("shop/rotated", SecretString="one")
    template = reading(sub(SECRET_ARN + "shop/rotated"), Value=value, WithRotation=schedule(ref("Value")))
    # The emulator has no RotationSchedule, so the macro runs here, and the test rotates the secret itself.
    processed = run(template, home=Location.in_region(aws.region, ""), provider=preview.installed_provider(aws))
    del processed["Transform"]
    processed["Resources"]["WithRotation"] = {"Type": "AWS::CloudFormation::WaitConditionHandle"}

    revision = deployed(stack, processed)
    aws.call("secretsmanager:PutSecretValue", SecretId="shop/rotated", SecretString="two")

    assert received(aws, revision) == "two"


def test_an_unchecked_secret_can_be_filled_in_after_the_deploy(aws, stack):
    revision = deployed(stack, reading("/shop/later", {"Unchecked": ["V"]}))
    put(aws, "/shop/later", "filled")

    assert received(aws, revision) == "filled"


def test_a_live_stack_whose_policy_both_reads_and_names_the_definition_keeps_deploying(aws, stack):
    put(aws, "/shop/live", "one")
    template = reading("/shop/live")
    deployed(stack, template)
    runs = {"Effect": "Allow", "Action": "ecs:RunTask", "Resource": ref("Task")}
    template["Resources"]["ReadSecrets"]["Properties"]["PolicyDocument"] = policy(READ_ALL, runs)
    put(aws, "/shop/live", "two")

    assert received(aws, deployed(stack, template)) == "two"
