"""Building small templates, and deploying them in the test account through the real macro and resource."""

import graphlib
import json
import uuid
from functools import partial

from pinned_secrets._internal.aws import ecr, ssm
from pinned_secrets._internal.macro import Provider, Request, expand
from pinned_secrets._internal.model.problems import Refusal
from pinned_secrets._internal.template.rename import depends_on, referenced
from tests.support.account import ECS_TRUST, HOME, policy, refusal
from tests.support.evaluator import Evaluator
from tests.support.provider import SERVICE_TOKEN
from tests.support.stack import Stack

OWN_ROLE = {"Fn::GetAtt": ["Role", "Arn"]}


def template(environment=None, secrets=None, *, role="exec", settings=None, container=None, task=None, **resources):
    """One definition, `Task`, with one container, `web`."""
    lists = {
        "Environment": [{"Name": name, "Value": value} for name, value in (environment or {}).items()],
        "Secrets": [{"Name": name, "ValueFrom": value} for name, value in (secrets or {}).items()],
    }
    web = {"Name": "web", "Image": "web:1.0.0", "Memory": 128, **{key: each for key, each in lists.items() if each}}
    properties = {"Family": "shop", "ExecutionRoleArn": role, "ContainerDefinitions": [web | (container or {})]}
    definition = resource("ECS::TaskDefinition", **properties | (task or {}))
    metadata = {"Metadata": {"PinnedSecrets": settings}} if settings else {}
    return {"Transform": "PinnedSecrets", "Resources": {**resources, "Task": definition | metadata}}


def resource(kind, **properties):
    return {"Type": f"AWS::{kind}", "Properties": properties}


def role(*statements, **more):
    inline = {"Policies": [{"PolicyName": "own", "PolicyDocument": policy(*statements)}]} if statements else {}
    return resource("IAM::Role", **{"AssumeRolePolicyDocument": policy(ECS_TRUST), **inline, **more})


def allow(action, on="*", **more):
    return {"Effect": "Allow", "Action": action, "Resource": on, **more}


def secure(name):
    return "{{resolve:ssm-secure:" + name + "}}"


def ref(name):
    return {"Ref": name}


def sub(text):
    return {"Fn::Sub": text}


def run_cli(account, folder, command, written, *arguments):
    (folder / "t.json").write_text(json.dumps(written, indent=1))
    return account.cli(command, folder / "t.json", *arguments)


class TemplateStack:
    """As much of CloudFormation as the templates of these tests need. It answers the command line's calls too."""

    def __init__(self, account):
        self.account, self.stack = account, Stack(account, logical_id="TaskPinned")
        self.stack.id = HOME.arn("cloudformation", "stack/shop/0000-1111")
        account.stacks[self.stack.id] = self.stack
        self.attributes, self.made, self.output, self.parameters = {}, {}, {}, {}
        account.before.append(self._answer)

    def deploy(self, written, **parameters):
        """Returns why it was refused, or nothing."""
        aws = self.account.aws
        lookups = partial(ssm.current_versions, aws), partial(ecr.known_digests, aws)
        request = Request(written, HOME, parameters, str(uuid.uuid4()))
        try:
            output = expand(request, Provider(SERVICE_TOKEN, self.account.provider), lookups[0], images=lookups[1])
        except Refusal as error:
            return "\n".join(f"{each.where}: {each.message}" for each in error.problems)
        resources = output["Resources"]
        needs = {name: {*referenced(each), *depends_on(each)} & resources.keys() for name, each in resources.items()}
        for name in graphlib.TopologicalSorter(needs).static_order():
            evaluator = Evaluator(output, parameters, self.attributes)
            kind, properties = resources[name]["Type"], evaluator.value(resources[name].get("Properties", {}))
            if kind != "Custom::PinnedTaskDefinition":
                self.attributes[name] = getattr(self, "_" + kind.rpartition(":")[2].lower())(name, properties)
            else:
                self.stack.logical_id = name
                if not (reply := self.stack.attempt(properties)).ok:
                    return reply.reason
                self.attributes[name] = reply.id
            self.made[name] = kind
        self.output, self.parameters = output, parameters
        return None

    def _role(self, name, properties):
        role_name, iam = properties.get("RoleName", f"shop-{name}-A1B2C3"), self.account.iam
        if name not in self.made:
            trust, tags = json.dumps(properties["AssumeRolePolicyDocument"]), properties.get("Tags", [])
            made = iam.create_role(RoleName=role_name, AssumeRolePolicyDocument=trust, Tags=tags)
            self.attributes[f"{name}.Arn"] = made["Role"]["Arn"]
        for each in properties.get("Policies", ()):
            self._policy(name, {**each, "Roles": [role_name]})
        return role_name

    def _policy(self, name, properties):
        for each in properties["Roles"]:
            self.account.allow(each, *properties["PolicyDocument"]["Statement"], policy_name=properties["PolicyName"])
        return name

    def _secret(self, name, properties):
        given = {key: properties[key] for key in properties.keys() & {"SecretString", "KmsKeyId"}}
        if name in self.made:
            return self.attributes[name]
        return self.account.secrets.create_secret(Name=properties.get("Name", f"{name}-a1b2c3d4e5f6"), **given)["ARN"]

    def _resourcepolicy(self, name, properties):
        document = json.dumps(properties["ResourcePolicy"])
        return self.account.secrets.put_resource_policy(SecretId=properties["SecretId"], ResourcePolicy=document)["ARN"]

    def _key(self, name, properties):
        key = self.account.kms.create_key(Policy=json.dumps(properties["KeyPolicy"]))["KeyMetadata"]
        self.attributes[f"{name}.Arn"] = key["Arn"]
        return key["KeyId"]

    def _parameter(self, name, properties):
        path = properties.get("Name", f"CFN-{name}-a1b2c3")
        if (
            name not in self.made
            or self.account.ssm.get_parameter(Name=path)["Parameter"]["Value"] != properties["Value"]
        ):
            self.account.put(path, properties["Value"], Type="String")
        return path

    def _service(self, name, properties):
        if name in self.made:
            self.switch(properties["TaskDefinition"])
        else:
            self.account.service("web", properties["TaskDefinition"])
        return HOME.arn("ecs", "service/main/web")

    def switch(self, revision):
        self.account.ecs.update_service(cluster="main", service="web", taskDefinition=revision)

    def _answer(self, call):
        if not call.action.startswith("cloudformation:") or not self.output:
            return None
        if call.parameters.get("StackName") not in ("shop", self.stack.id):
            return None
        wanted = call.parameters.get("LogicalResourceId")
        if wanted == self.stack.logical_id:
            return None
        if wanted and wanted not in self.made:
            raise refusal("ValidationError", "It does not exist")
        declared = self.output.get("Parameters", {})
        values = {name: self.parameters.get(name, each.get("Default")) for name, each in declared.items()}
        parameters = [
            {"ParameterKey": name, "ParameterValue": "****" if declared[name].get("NoEcho") else value}
            for name, value in values.items()
        ]
        return {
            "Stacks": [{**self.stack.description(), "StackId": self.stack.id, "Parameters": parameters}],
            "StackResourceDetail": {"PhysicalResourceId": self.attributes.get(wanted)},
            "StackResourceSummaries": [
                {"LogicalResourceId": name, "ResourceType": kind, "PhysicalResourceId": self.attributes[name]}
                for name, kind in self.made.items()
            ],
            "TemplateBody": json.dumps(self.output),
        }
