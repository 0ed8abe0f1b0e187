"""Running commands in this process, against the emulator, with the rights that the docs give them."""

import contextlib
import functools
import json
from dataclasses import dataclass, field, replace
from unittest import mock

from typer.testing import CliRunner

from pinned_secrets._internal.aws import cloudformation, kms
from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets_tools._internal.cli.app import app
from pinned_secrets_tools._internal.cli.options import Surroundings
from pinned_secrets_tools._internal.demo import agent
from pinned_secrets_tools._internal.provider import archives
from pinned_secrets_tools._internal.templates import template_file
from tests.support import ROOT
from tests.support.account import HOME, OPERATOR, new_session, policy
from tests.support.docs import documented_statements
from tests.support.iam.evaluator import Identity, Request, decide
from tests.support.iam.guard import refusal
from tests.support.iam.requests import Asked, requests

EXAMPLE = template_file.read(ROOT / "examples/fargate-service.yaml").template
SUBNETS = {"Subnets": "subnet-00000001"}
_EMULATORS_ACCOUNT = "0" * 12
_WITHOUT_DEPENDENCIES = functools.partial(archives.build, with_dependencies=False)


def password(aws, revision):
    return agent.launch(aws.client, revision)["web"]["DB_PASSWORD"]


@dataclass
class Operator:
    """Someone at the command line. The layer is built without its dependencies, which the emulator has."""

    region: str
    calls: list = field(default_factory=list)
    """The last command's, as (action, parameters)."""
    hooks: dict = field(default_factory=dict)
    """By action: a function of the request, which may raise."""
    edits: dict = field(default_factory=dict)
    """By action: a function that changes the reply, to say what the emulator can't."""
    asked: dict = field(default_factory=dict)
    """Each right that the last command needed, and whether it had it every time."""
    withheld: set = field(default_factory=set)

    def __post_init__(self):
        self.aws, self._session = Aws(new_session(), self.region, Clock()), new_session()
        self._stacks_of = {}
        self._session.events.register("before-parameter-build", self._before)
        self._session.events.register("after-call", self._after)

    def run(self, *arguments, **more):
        self.calls.clear()
        self.asked.clear()
        self._identity = Identity(OPERATOR, (policy(*documented_statements(arguments[:1])),))
        with mock.patch.object(archives, "build", _WITHOUT_DEPENDENCIES):
            words = [*map(str, arguments), "--region", self.region]
            return CliRunner().invoke(app, words, obj=Surroundings(self._session), catch_exceptions=False, **more)

    def install(self, *overrides):
        result = self.run("install", "--yes", "--json", *(["--parameter-overrides", *overrides] if overrides else []))
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)["regions"][0]

    @property
    def stack(self):
        return cloudformation.stack(self.aws, "pinned-secrets")

    @property
    def writes(self):
        return [action for action, _ in self.calls if not action.split(":")[1].startswith(("Describe", "Get", "List"))]

    def _before(self, params, model, context, **_):
        action = f"{model.service_model.service_name}:{model.name}"
        self.calls.append((action, dict(params)))
        self.hooks.get(action, bool)(params)
        given = _at_home({"StackName": self._stacks_of.get(params.get("ChangeSetName")), **params})
        for request in requests(Asked(action, given, context["client_region"], {}, {})):
            if key := params.get("KeyId"):
                with contextlib.suppress(AwsError):
                    arn = kms.describe(self.aws, key, context["client_region"])["Arn"]
                    request = replace(request, resource=_at_home(arn), policy=_at_home(kms.policy(self.aws, arn)))
            if action != "sts:GetCallerIdentity" and not self._may(request):
                raise refusal(message=f"not authorized to perform: {request.action} on resource: {request.resource}")

    def _may(self, request):
        allowed = request.action not in self.withheld and decide(self._identity, request) == "Allowed"
        self.asked[request.action] = allowed and self.asked.get(request.action, True)
        return allowed

    def _after(self, parsed, model, **_):
        if model.name == "CreateChangeSet" and "Id" in parsed:  # IAM decides on a change set's stack.
            self._stacks_of[parsed["Id"]] = parsed["StackId"]
        function = parsed.get("Configuration", {}).get("FunctionArn")
        if function and not self._may(Request("lambda:ListTags", _at_home(function))):
            parsed.update(Tags={}, TagsError={"ErrorCode": "AccessDeniedException", "Message": "no"})
        self.edits.get(f"{model.service_model.service_name}:{model.name}", bool)(parsed)


def _at_home(data):
    """In the account that the evaluator's requests are made in."""
    return json.loads(json.dumps(data, default=lambda _: "").replace(_EMULATORS_ACCOUNT, HOME.account))


def raising(error):
    def hook(_):
        raise error

    return hook
