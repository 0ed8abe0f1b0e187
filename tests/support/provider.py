"""The provider as `template.yaml` defines it."""

import functools

from pinned_secrets.access import Policy, Role
from pinned_secrets.reference import Location
from pinned_secrets_tools import template_file
from tests.support import ROOT
from tests.support.evaluator import Evaluator

HOME = Location("aws", "us-east-1", "123456789012")
ROLE_ARN = HOME.role_arn("pinned-secrets-us-east-1")
SERVICE_TOKEN = HOME.arn("lambda", "function:pinned-secrets-task-definition")


@functools.cache
def template():
    return template_file.read(ROOT / "template.yaml").template


def properties(logical_id, parameters=(), **attributes):
    evaluator = Evaluator(
        template(), dict(parameters), attributes={key.replace("_", "."): value for key, value in attributes.items()}
    )
    return evaluator.value(template()["Resources"][logical_id]["Properties"])


def key_policy():
    return properties("SnapshotKey")["KeyPolicy"]


def role(logical_id, key_arn="", **parameters):
    documents = [
        properties("CommonPolicy", parameters)["PolicyDocument"],
        *(each["PolicyDocument"] for each in properties(logical_id, parameters, SnapshotKey_Arn=key_arn)["Policies"]),
    ]
    arn = ROLE_ARN if logical_id == "ProviderRole" else HOME.role_arn(logical_id)
    return Role(arn, Policy("trust", None), tuple(Policy(logical_id, document) for document in documents))


def environment(provider_role, key_arn):
    attributes = {
        "ProviderRole_Arn": provider_role.arn,
        "ProviderRole_RoleId": provider_role.id,
        "SnapshotKey_Arn": key_arn,
        "TaskDefinitionFunction_Arn": SERVICE_TOKEN,
    }
    functions = (properties(name, **attributes) for name in ("MacroFunction", "TaskDefinitionFunction"))
    return {key: value for function in functions for key, value in function["Environment"]["Variables"].items()}
