"""An account in moto, made stricter where moto is more lenient than AWS, that authorises, records and fails calls."""

import contextlib
import functools
import http.server
import json
import os
import threading
import time
import uuid
from dataclasses import dataclass
from types import SimpleNamespace
from unittest import mock

import boto3
from botocore.exceptions import ClientError
from typer.main import get_command
from typer.testing import CliRunner

from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.onboarding import ProviderRole, grant_statement, namespace_arn
from pinned_secrets_tools._internal.cli.app import app
from pinned_secrets_tools._internal.cli.options import Surroundings
from pinned_secrets_tools._internal.demo import agent
from tests.support import provider, shortcuts
from tests.support.docs import documented_rights, documented_statements
from tests.support.iam import resources
from tests.support.iam.evaluator import Identity
from tests.support.iam.guard import Guard, refusal
from tests.support.iam.requests import ACTIONS
from tests.support.iam.resources import policy

HOME = provider.HOME
ECS_TRUST = {"Effect": "Allow", "Principal": {"Service": "ecs-tasks.amazonaws.com"}, "Action": "sts:AssumeRole"}
READ_ALL = {"Effect": "Allow", "Action": ["ssm:GetParameters", "secretsmanager:GetSecretValue"], "Resource": "*"}
OPERATOR = HOME.role_arn("operator")
_COMMANDS = tuple(get_command(app).commands)


class FakeClock(Clock):
    """Sleeping takes no time."""

    slept = 0.0

    def now(self):
        return time.time() + self.slept

    def sleep(self, seconds):
        self.slept += seconds


@dataclass
class Call:
    action: str
    parameters: dict
    as_role: bool
    region: str
    caller: str = ""
    """The logical id of a function's role, a command, or the name of an assumed role."""


class Account:
    def __init__(self, inbox):
        self.clock, self.inbox = FakeClock(), inbox
        self.calls, self.stacks = [], {}
        self.before, self.after = [], []
        """Hooks on the product's calls. `before(call)` may raise or return a reply; `after(call, reply)` may raise."""
        self._guard = Guard()
        self.denied = self._guard.denied
        """Each request that IAM has refused, the agent's too."""
        self.named_policies = self._guard.named_policies
        """A secret's resource policies beside the default one, which moto lacks: {secret's ARN: {name: document}}."""
        self._plain, self._clients, self._sessions = self._new_session(), {}, {}
        self.session = self.session_as("ProviderRole")
        self.ssm, self.ecs, self.iam = self.client("ssm"), self.client("ecs"), self.client("iam")
        self.secrets, self.kms = self.client("secretsmanager"), self.client("kms")
        self.key_arn = self.kms.create_key(Policy=json.dumps(provider.key_policy()))["KeyMetadata"]["Arn"]
        self.provider = ProviderRole(provider.ROLE_ARN, provider.ROLE_ID)
        self.installed = provider.Installed(self.key_arn)
        self._identities, self._given = {}, {}

    def session_as(self, caller):
        """For the product's calls, with the rights of a role in template.yaml, by its logical id, or of a command."""
        if caller not in self._sessions:
            self._sessions[caller] = self._new_session()
            self._sessions[caller].events.register("before-call", functools.partial(self._before, caller))
            shortcuts.reuse_clients(self._sessions[caller])
        return self._sessions[caller]

    def configure_provider(self, **parameters):
        """Sets parameters of template.yaml, and with them its roles' policies and its functions' environment."""
        earlier = self.installed
        self.installed = provider.Installed(self.key_arn, **earlier.parameters | parameters)
        self.installed.attributes.update(earlier.attributes | self.installed.attributes)
        self._identities.clear()
        os.environ.update(self.installed.environment())

    def bound_provider(self, *statements):
        """Gives the provider's roles a permissions boundary."""
        made = self.iam.create_policy(
            PolicyName=f"boundary-{uuid.uuid4()}", PolicyDocument=json.dumps(policy(*statements))
        )
        self.configure_provider(PermissionsBoundary=made["Policy"]["Arn"])

    def give(self, command, *statements):
        """For a command whose rights are documented outside the rights table."""
        self._given[command] = statements
        self._identities.clear()

    def withhold(self, caller, *actions):
        """Takes rights from a role or a command, as an older policy would. An action may have wildcards."""
        self._guard.withheld += [(caller, action) for action in actions]

    def client(self, service, region=HOME.region):
        """For the test's own calls, which no hook sees."""
        if (service, region) not in self._clients:
            self._clients[service, region] = self._plain.client(service, region)
        return self._clients[service, region]

    @property
    def aws(self):
        return Aws(self.session, HOME.region, self.clock)

    def role(self, name="exec", *statements, trust=None, namespace="", path="/", grant=True):
        """By default it is onboarded, and may read everything."""
        namespace = name if namespace == "" else namespace
        trust = policy(*(trust or (ECS_TRUST, self.provider.trust_statement())))
        tags = [{"Key": "pinned-secrets", "Value": namespace}] if namespace else []
        made = self.iam.create_role(RoleName=name, Path=path, AssumeRolePolicyDocument=json.dumps(trust), Tags=tags)
        self.allow(name, *(statements or (READ_ALL,)))
        if namespace and grant:
            self.allow(name, grant_statement(namespace_arn(HOME, namespace)), policy_name="snapshots")
        return made["Role"]["Arn"]

    def install_provider(self, **parameters):
        """Makes its stack and its role, for the command line to find. A second call updates the parameters."""
        self.configure_provider(**parameters)
        if "pinned-secrets" in self.stacks:
            return
        name, role = provider.ROLE_ARN.rpartition("/")[2], self.installed.properties("ProviderRole")
        boundary = {key: role[key] for key in role.keys() & {"PermissionsBoundary"}}
        with mock.patch("moto.iam.models.random_role_id", return_value=self.provider.id):
            self.iam.create_role(
                RoleName=name, AssumeRolePolicyDocument=json.dumps(role["AssumeRolePolicyDocument"]), **boundary
            )
        for number, document in enumerate(self.installed.policies("ProviderRole")):
            resources.stored_role(name).put_policy(f"policy-{number}", json.dumps(document))
        stack = SimpleNamespace(description=lambda: self.installed.description(), named=None)
        self.stacks["pinned-secrets"] = self.stacks[provider.STACK_ID] = stack

    def allow(self, role, *statements, policy_name="secrets"):
        self.iam.put_role_policy(RoleName=role, PolicyName=policy_name, PolicyDocument=json.dumps(policy(*statements)))

    def put(self, name, value, region=HOME.region, **more):
        time.sleep(0.002)  # Modification times are compared in milliseconds.
        more = {"Type": "SecureString", "Overwrite": True, **more}
        return self.client("ssm", region).put_parameter(Name=name, Value=value, **more)["Version"]

    def recreate(self, name, value):
        self.ssm.delete_parameter(Name=name)
        return self.put(name, value)

    def age_out(self, name, value="later"):
        for _ in range(100):
            self.ssm.put_parameter(Name=name, Value=value, Type="SecureString", Overwrite=True)

    def secret(self, name, value):
        return self.secrets.create_secret(Name=name, SecretString=value)["ARN"]

    def snapshots(self):
        pages = self.ssm.get_paginator("describe_parameters").paginate(PaginationConfig={"PageSize": 50})
        return sorted(
            each["Name"] for page in pages for each in page["Parameters"] if each["Name"].startswith("/ecs-pin/")
        )

    def active(self):
        return self.ecs.list_task_definitions(status="ACTIVE")["taskDefinitionArns"]

    def definition(self, arn):
        return self.ecs.describe_task_definition(taskDefinition=arn)["taskDefinition"]

    def tags(self, arn):
        found = self.ecs.describe_task_definition(taskDefinition=arn, include=["TAGS"]).get("tags", [])
        return {tag["key"]: tag["value"] for tag in found}

    def clone(self, arn, *, tags=False, family=None):
        """As a deploy pipeline does."""
        found = self.definition(arn)
        return self.ecs.register_task_definition(
            family=family or found["family"],
            containerDefinitions=found["containerDefinitions"],
            executionRoleArn=found["executionRoleArn"],
            tags=[{"key": key, "value": value} for key, value in self.tags(arn).items() if tags],
        )["taskDefinition"]["taskDefinitionArn"]

    def service(self, name, revision, cluster="main", **more):
        if not any(arn.endswith(f"/{cluster}") for arn in self.ecs.list_clusters()["clusterArns"]):
            self.ecs.create_cluster(clusterName=cluster)
        self.ecs.create_service(cluster=cluster, serviceName=name, taskDefinition=revision, desiredCount=0, **more)

    def receives(self, arn, container="web"):
        """The container's environment, fetched by the agent's model with the rights of the execution role."""
        role = self.definition(arn).get("executionRoleArn", "")

        def clients(service, region):
            if service == "ecs":
                return self.client(service, region)
            self._guard.start_task(role)
            return self._agent_client(role, service, region)

        try:
            return agent.launch(clients, arn)[container]
        except ClientError as error:
            raise agent.LaunchFailed(str(error)) from None

    def fail(self, action, error=None, times=None, when=lambda call: True):
        """Makes the product's calls of that action fail before they take effect. Returns the hook."""
        left = [times]

        def hook(call):
            if call.action == action and left[0] != 0 and when(call):
                left[0] = left[0] and left[0] - 1
                raise error or refusal()

        self.before.append(hook)
        return hook

    def count(self, action):
        """Leaves out later pages: moto's are shorter than asked for."""
        return sum(call.action == action and "NextToken" not in call.parameters for call in self.calls)

    def cli(self, *arguments, **more):
        """The command may make only the calls that the docs say it needs, and none of those reads a value."""
        earlier, words = len(self.calls), [*map(str, arguments)]
        command = next((word for word in words if word in _COMMANDS), "")
        surroundings = Surroundings(self.session_as(command), self.clock)
        result = CliRunner().invoke(app, words, obj=surroundings, catch_exceptions=False, **more)
        made = {ACTIONS.get(call.action, call.action) for call in self.calls[earlier:] if call.caller == command}
        assert command in self._given or made <= documented_rights([command])
        return result

    def _identity(self, caller):
        if caller not in self._identities:
            if caller in provider.template()["Resources"]:
                boundary = self.installed.properties(caller).get("PermissionsBoundary")
                boundary = resources.managed_policy(boundary) if boundary else None
                identity = Identity(self.installed.arn(caller), self.installed.policies(caller), boundary)
            else:
                statements = (*documented_statements([caller]), *self._given.get(caller, ()))
                identity = Identity(OPERATOR, (policy(*statements),))
            self._identities[caller] = identity
        return self._identities[caller]

    def _agent_client(self, role, service, region):
        def authorise(call):
            self._guard.authorise(role.rpartition("/")[2], resources.role_identity(role), call)

        if (role, service, region) not in self._clients:
            client = self._clients[role, service, region] = self._plain.client(service, region)
            client.meta.events.register("before-call", lambda context, **_: authorise(context["call"]))
        return self._clients[role, service, region]

    def _new_session(self):
        session = new_session()
        session.events.register("before-parameter-build", _note_call)
        session.events.register("after-call", self._after)
        return session

    def _before(self, caller, context, request_signer, **_):
        call, access_key = context["call"], request_signer._credentials.access_key
        call.as_role = access_key != "test"
        call.caller = self._guard.assumed(access_key).arn.rpartition("/")[2] if call.as_role else caller
        context["of_product"] = True
        self.calls.append(call)
        _check_limits(call)
        # A test's hooks come first, since they may change the rights. What they answer is authorised all the same.
        reply = _first_reply(list(self.before), call)
        identity = self._guard.assumed(access_key) if call.as_role else self._identity(caller)
        self._guard.authorise(call.caller, identity, call)
        if reply is None:
            reply = _first_reply([self._cloudformation, self._secret_policies], call)
        return None if reply is None else (SimpleNamespace(status_code=200), reply)

    def _after(self, http_response, parsed, context, **_):
        call = context["call"]
        if http_response.status_code == 200:
            self._guard.note(call, parsed)
        if not context.get("of_product"):
            return
        if call.action == "ecs:DescribeTaskDefinition" and parsed.get("taskDefinition", {}).get("status") == "INACTIVE":
            parsed["tags"] = []  # Whether AWS keeps them is not documented.
        for hook in list(self.after):
            hook(call, parsed)

    def _secret_policies(self, call):
        name = call.parameters.get("PolicyName", "default")
        listing = call.action == "secretsmanager:ListResourcePolicies"
        if not listing and (call.action != "secretsmanager:GetResourcePolicy" or name == "default"):
            return None
        secret = resources.stored_secret(call.region, call.parameters["SecretId"])
        named = self.named_policies.get(secret.arn, {}) if secret else {}
        if secret and listing:
            names = (["default"] if secret.policy else []) + sorted(named)
            return {"ResourcePolicies": [{"PolicyName": each} for each in names]}
        if name not in named:
            raise refusal("ResourceNotFoundException", "Secrets Manager can't find the specified resource.")
        return {"ARN": secret.arn, "Name": secret.name, "PolicyName": name, "ResourcePolicy": json.dumps(named[name])}

    def _cloudformation(self, call):
        if not call.action.startswith("cloudformation:"):
            return None
        if call.action == "cloudformation:ListStacks":
            ids = [key for key in self.stacks if key.startswith("arn:")]
            statuses = {each: self.stacks[each].description()["StackStatus"] for each in ids}
            summaries = [
                {"StackId": each, "StackName": each.split("/")[1], "StackStatus": statuses[each]} for each in ids
            ]
            return {"StackSummaries": summaries}
        if "StackName" not in call.parameters:
            return {"Stacks": []}
        stack = self.stacks.get(call.parameters["StackName"])
        if stack is None or (call.action.endswith("Resource") and stack.named is None):
            raise refusal("ValidationError", "It does not exist")
        if call.action.endswith("Events"):
            return {"StackEvents": events_awaiting(stack)}
        if call.action.endswith("Resource"):
            return {"StackResourceDetail": {"PhysicalResourceId": stack.named}}
        return {"Stacks": [stack.description()]}


def events_awaiting(stack):
    """A stack has events only while it sends a request. tests/support/operations.py has whole histories."""
    if not (kind := getattr(stack, "awaiting", None)):
        return []
    resource = {"LogicalResourceId": stack.logical_id, "ResourceStatus": f"{kind.upper()}_IN_PROGRESS"}
    return [resource, {"PhysicalResourceId": stack.id, "ResourceStatus": stack.status}]


def _note_call(model, params, context, **_):
    action = f"{model.service_model.service_name}:{model.name}"
    context["call"] = Call(action, dict(params), as_role=False, region=context["client_region"])


def _first_reply(hooks, call):
    return next((reply for hook in hooks if (reply := hook(call)) is not None), None)


def _check_limits(call):
    given = call.parameters
    if call.action in ("ssm:GetParameters", "ssm:DeleteParameters"):
        assert 1 <= len(given["Names"]) <= 10
    if call.action == "ssm:DescribeParameters":
        assert all(1 <= len(each["Values"]) <= 50 for each in given["ParameterFilters"])
    if call.action == "ecs:DescribeServices":
        assert 1 <= len(given["services"]) <= 10
    if call.action in ("ecs:RegisterTaskDefinition", "ecs:TagResource"):
        assert len(given["tags"]) <= 50
        for tag in given["tags"]:
            assert len(tag["value"]) <= 256
            assert all(character.isalnum() or character in " _.:/=+-@" for character in tag["key"] + tag["value"])
    if call.action == "ssm:PutParameter":
        assert len(given["Value"].encode()) <= (8192 if given.get("Tier") == "Advanced" else 4096)
        assert len(given["Description"]) <= 1024


def new_session():
    return boto3.Session("test", "test", region_name=HOME.region, botocore_session=shortcuts.botocore_session())


class Inbox(http.server.ThreadingHTTPServer):
    """Stands for the signed URL that replies go to."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.replies, self.statuses = {}, []
        self.url = f"http://127.0.0.1:{self.server_port}"


class _Receiver(http.server.BaseHTTPRequestHandler):
    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.statuses.pop(0) if self.server.statuses else 403 if self.headers["Content-Type"] else 200
        if status == 200:
            self.server.replies.setdefault(self.path, []).append(body)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def open_inbox():
    with Inbox() as inbox:
        threading.Thread(target=inbox.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield inbox
        finally:
            inbox.shutdown()


@contextlib.contextmanager
def open_account():
    with shortcuts.mocked_aws(), open_inbox() as inbox:
        account = Account(inbox)
        with mock.patch.dict(os.environ, account.installed.environment()):
            yield account
