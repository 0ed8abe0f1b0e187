"""The provider as `template.yaml` defines it."""

import functools

from pinned_secrets._internal.access import Policy, Role
from pinned_secrets._internal.model.references import Location
from pinned_secrets_tools._internal.templates import template_file
from tests.support import ROOT
from tests.support.evaluator import Evaluator

HOME = Location("aws", "us-east-1", "123456789012")
ROLE_ARN = HOME.role_arn("pinned-secrets-us-east-1")
ROLE_ID = "AROAPROVIDER"
STACK_ID = HOME.arn("cloudformation", "stack/pinned-secrets/0000-2222")
SERVICE_TOKEN = HOME.arn("lambda", "function:pinned-secrets-task-definition")


@functools.cache
def template():
    return template_file.read(ROOT / "template.yaml").template


def properties(logical_id, parameters=(), **attributes):
    evaluator = Evaluator(
        template(), dict(parameters), attributes={key.replace("_", "."): value for key, value in attributes.items()}
    )
    return evaluator.value(template()["Resources"][logical_id]["Properties"])


class Installed:
    """The provider's stack, deployed with those parameters."""

    def __init__(self, key_arn="", **parameters):
        declared = template()["Parameters"]
        assert parameters.keys() <= declared.keys()
        self.parameters = {name: str(parameters.get(name, each.get("Default"))) for name, each in declared.items()}
        self.attributes = {"SnapshotKey.Arn": key_arn}
        """What `Fn::GetAtt` gives. A test may add to it."""
        self._evaluator = Evaluator(template(), self.parameters, self.attributes)
        for name, each in self._resources("AWS::IAM::Role"):
            self.attributes[f"{name}.Arn"] = HOME.role_arn(self._evaluator.value(each.get("RoleName", name)))
            self.attributes[f"{name}.RoleId"] = f"AROA{name.removesuffix('Role').upper()}"
        for name, each in self._resources("AWS::Serverless::Function"):
            function = self._evaluator.value(each.get("FunctionName", name))
            self.attributes[f"{name}.Arn"] = HOME.arn("lambda", f"function:{function}")
        for name, _ in self._resources("AWS::Logs::LogGroup"):
            self.attributes[f"{name}.Arn"] = HOME.arn("logs", f"log-group:{name}:*")

    def properties(self, logical_id):
        return self._evaluator.value(template()["Resources"][logical_id]["Properties"])

    def arn(self, logical_id):
        return self.attributes[f"{logical_id}.Arn"]

    def policies(self, role):
        """The documents of a role's managed and inline policies."""
        own = self.properties(role)
        apart = (self.properties(name) for name, _ in self._resources("AWS::IAM::Policy", "AWS::IAM::ManagedPolicy"))
        holders = (
            *map(self.properties, own.get("ManagedPolicyArns", ())),
            *own.get("Policies", ()),
            *(each for each in apart if role in each.get("Roles", ())),
        )
        return tuple(each["PolicyDocument"] for each in holders)

    def environment(self):
        """Every function's variables."""
        functions = (each.get("Environment", {}) for _, each in self._resources("AWS::Serverless::Function"))
        return {
            key: value for each in functions for key, value in self._evaluator.value(each.get("Variables", {})).items()
        }

    def description(self):
        """As DescribeStacks gives it."""
        outputs = {name: each for name, each in template()["Outputs"].items() if self._exists(each)}
        return {
            "StackId": STACK_ID,
            "StackName": "pinned-secrets",
            "StackStatus": "CREATE_COMPLETE",
            "Description": template()["Description"],
            "Parameters": [{"ParameterKey": key, "ParameterValue": value} for key, value in self.parameters.items()],
            "Outputs": [
                {"OutputKey": name, "OutputValue": self._evaluator.value(each["Value"])}
                for name, each in outputs.items()
            ],
            "Tags": [],
        }

    def _resources(self, *types):
        resources = template()["Resources"].items()
        return [(name, each["Properties"]) for name, each in resources if each["Type"] in types and self._exists(each)]

    def _exists(self, entry):
        return "Condition" not in entry or self._evaluator.condition(entry["Condition"])


def key_policy():
    return Installed().properties("SnapshotKey")["KeyPolicy"]


def role(logical_id, key_arn="", **parameters):
    installed = Installed(key_arn, **parameters)
    policies = tuple(Policy(logical_id, document) for document in installed.policies(logical_id))
    return Role(installed.arn(logical_id), Policy("trust", None), policies)


def environment(provider_role, key_arn):
    role = {"PROVIDER_ROLE_ARN": provider_role.arn, "PROVIDER_ROLE_ID": provider_role.id}
    return Installed(key_arn).environment() | role
