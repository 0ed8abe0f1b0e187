"""An account in moto, made stricter where moto is more lenient than AWS, that records calls and injects faults."""

import contextlib
import http.server
import json
import os
import threading
import time
from dataclasses import dataclass
from types import SimpleNamespace
from unittest import mock

import boto3
import botocore.loaders
import botocore.session
from botocore.exceptions import ClientError
from moto import mock_aws
from typer.testing import CliRunner

from pinned_secrets.aws.clock import Clock
from pinned_secrets.aws.session import Aws
from pinned_secrets.onboarding import ProviderRole, grant_statement, namespace_arn
from pinned_secrets_tools.cli import app
from pinned_secrets_tools.cli.options import Surroundings
from pinned_secrets_tools.demo import agent
from tests.support import provider
from tests.support.docs import documented_rights

HOME = provider.HOME
ECS_TRUST = {"Effect": "Allow", "Principal": {"Service": "ecs-tasks.amazonaws.com"}, "Action": "sts:AssumeRole"}
READ_ALL = {"Effect": "Allow", "Action": ["ssm:GetParameters", "secretsmanager:GetSecretValue"], "Resource": "*"}
_LOADER = botocore.loaders.Loader()


def policy(*statements):
    return {"Version": "2012-10-17", "Statement": list(statements)}


def refusal(code="AccessDeniedException", message="no", status=400):
    return ClientError(
        {"Error": {"Code": code, "Message": message}, "ResponseMetadata": {"HTTPStatusCode": status}}, ""
    )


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


class Account:
    def __init__(self, inbox):
        self.clock, self.inbox = FakeClock(), inbox
        self.calls, self.stacks = [], {}
        self.before, self.after = [], []
        """Hooks on the product's calls. `before(call)` may raise or return a reply; `after(call, reply)` may raise."""
        self._plain, self._clients = new_session(), {}
        self.session = new_session()
        self.session.events.register("before-parameter-build", self._note_parameters)
        self.session.events.register("before-call", self._before)
        self.session.events.register("after-call", self._after)
        self.ssm, self.ecs, self.iam = self.client("ssm"), self.client("ecs"), self.client("iam")
        self.secrets, self.kms = self.client("secretsmanager"), self.client("kms")
        self.key_arn = self.kms.create_key(Policy=json.dumps(provider.key_policy()))["KeyMetadata"]["Arn"]
        self.provider = ProviderRole(provider.ROLE_ARN, "AROAPROVIDER")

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

    def install_provider(self):
        """As the command line finds it."""
        self.iam.create_role(
            RoleName=provider.ROLE_ARN.rpartition("/")[2], AssumeRolePolicyDocument=json.dumps(policy(ECS_TRUST))
        )
        outputs = {"ServiceToken": provider.SERVICE_TOKEN, "ProviderRoleArn": provider.ROLE_ARN}
        description = {
            "StackStatus": "CREATE_COMPLETE",
            "Outputs": [{"OutputKey": key, "OutputValue": value} for key, value in outputs.items()],
        }
        self.stacks["pinned-secrets"] = SimpleNamespace(description=lambda: description)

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
        return agent.launch(self.client, arn)[container]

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
        earlier = len(self.calls)
        result = CliRunner().invoke(
            app, [*map(str, arguments)], obj=Surroundings(self.session, self.clock), catch_exceptions=False, **more
        )
        assert {call.action for call in self.calls[earlier:]} <= documented_rights(arguments)
        return result

    def _note_parameters(self, params, context, **_):
        context["parameters"] = dict(params)

    def _before(self, model, context, request_signer, **_):
        as_role = request_signer._credentials.access_key != "test"
        call = Call(
            f"{model.service_model.service_name}:{model.name}", context["parameters"], as_role, context["client_region"]
        )
        context["call"] = call
        self.calls.append(call)
        _check_limits(call)
        for hook in [*self.before, self._cloudformation]:
            if (reply := hook(call)) is not None:
                return SimpleNamespace(status_code=200), reply
        return None

    def _after(self, parsed, context, **_):
        call = context["call"]
        if call.action == "ecs:DescribeTaskDefinition" and parsed.get("taskDefinition", {}).get("status") == "INACTIVE":
            parsed["tags"] = []  # Whether AWS keeps them is not documented.
        for hook in list(self.after):
            hook(call, parsed)

    def _cloudformation(self, call):
        if not call.action.startswith("cloudformation:"):
            return None
        stack = self.stacks.get(call.parameters["StackName"])
        if stack is None or (call.action.endswith("Resource") and stack.named is None):
            raise refusal("ValidationError", "It does not exist")
        if call.action.endswith("Resource"):
            return {"StackResourceDetail": {"PhysicalResourceId": stack.named}}
        return {"Stacks": [stack.description()]}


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
    core = botocore.session.get_session()
    core.register_component("data_loader", _LOADER)
    return boto3.Session("test", "test", region_name=HOME.region, botocore_session=core)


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
    with mock_aws(config={"core": {"reset_boto3_session": False}}), open_inbox() as inbox:
        account = Account(inbox)
        with mock.patch.dict(os.environ, provider.environment(account.provider, account.key_arn)):
            yield account
