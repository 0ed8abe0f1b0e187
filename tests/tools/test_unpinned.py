"""Other resources take secrets too. The macro leaves them, and `check` and the lint rule say so."""

import pytest
from cfnlint.helpers import create_rules
from cfnlint.template import Template

from pinned_secrets_tools import lint
from tests.support.macro import run
from tests.support.templates import resource, secure


def secrets(value_from):
    return [{"Name": "DB", "ValueFrom": value_from}]


def app_runner(value_from):
    image = {"ImageConfiguration": {"RuntimeEnvironmentSecrets": [{"Name": "DB", "Value": value_from}]}}
    return resource("AppRunner::Service", SourceConfiguration={"ImageRepository": image})


RESOURCES = {
    "batch": lambda each: resource("Batch::JobDefinition", ContainerProperties={"Secrets": secrets(each)}),
    "daemon": lambda each: resource("ECS::DaemonTaskDefinition", ContainerDefinitions=[{"Secrets": secrets(each)}]),
    "express": lambda each: resource("ECS::ExpressGatewayService", PrimaryContainer={"Secrets": secrets(each)}),
    "app runner": app_runner,
    "service": lambda each: resource(
        "ECS::Service", ServiceConnectConfiguration={"LogConfiguration": {"SecretOptions": secrets(each)}}
    ),
}
ARN = "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/shop/db"


def with_job(job, **sections):
    return {"Transform": "PinnedSecrets", "Resources": {"Job": job}, **sections}


def linted(written):
    (rule,) = (each for each in create_rules(lint) if each.id == "W9702")
    return [match.message for match in rule.match(Template("template.json", written))]


@pytest.mark.parametrize("kind", RESOURCES)
@pytest.mark.parametrize("value", ["/shop/db:3", "/shop/db:prod", {"Fn::Sub": f"{ARN}:3"}, secure("/shop/db:3")])
def test_an_expected_pin_is_named_and_the_template_is_left_alone(kind, value):
    written = with_job(RESOURCES[kind](value))

    (message,) = linted(written)
    assert message.startswith("Job: this secret isn't pinned")
    assert written["Resources"]["Job"]["Type"] in message
    assert run(written) == written


@pytest.mark.parametrize("kind", RESOURCES)
@pytest.mark.parametrize(
    "value", ["/shop/db", {"Fn::Sub": ARN}, "arn:aws:secretsmanager:us-east-1:111122223333:secret:db-AbCdEf:key::"]
)
def test_a_plain_secret_is_named_only_under_pin_all(kind, value):
    job, pin_all = RESOURCES[kind](value), {"PinnedSecrets": {"PinAll": True}}

    assert linted(with_job(job)) == []
    assert len(linted(with_job(job, Metadata=pin_all))) == 1
    assert linted(with_job({**job, "Metadata": {"PinnedSecrets": {"Enabled": False}}}, Metadata=pin_all)) == []
