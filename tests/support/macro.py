"""Running the macro without AWS."""

from pinned_secrets._internal.macro import Provider, Request, expand
from pinned_secrets._internal.model.onboarding import ProviderRole
from pinned_secrets._internal.model.references import Current
from tests.support.provider import HOME, ROLE_ARN, SERVICE_TOKEN

PROVIDER = Provider(SERVICE_TOKEN, ProviderRole(ROLE_ARN, "AROAPROVIDER"))


def lookup(parameters):
    """Every parameter is a SecureString at version 7, unless its name says otherwise."""
    return {
        each.arn: Current("7", "1700000000000", "plain" not in each.name)
        for each in parameters
        if "missing" not in each.name
    }


def run(template, values=None, *, home=HOME, provider=PROVIDER, look=lookup):
    return expand(Request(template, home, values or {}), provider, look)


def template_with(container, **sections):
    properties = {"ExecutionRoleArn": "exec", "ContainerDefinitions": [{"Name": "web", "Image": "web:1", **container}]}
    return {
        **sections,
        "Resources": {
            "Task": {"Type": "AWS::ECS::TaskDefinition", "Properties": properties},
            **sections.get("Resources", {}),
        },
    }
