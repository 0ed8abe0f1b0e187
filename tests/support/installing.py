"""Running `install` and `doctor` in this process, against the emulator."""

import functools
import json
from dataclasses import dataclass, field
from unittest import mock

from typer.testing import CliRunner

from pinned_secrets._internal.aws import cloudformation
from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets_tools._internal.cli.app import app
from pinned_secrets_tools._internal.cli.options import Surroundings
from pinned_secrets_tools._internal.demo import agent
from pinned_secrets_tools._internal.provider import archives
from pinned_secrets_tools._internal.templates import template_file
from tests.support import ROOT
from tests.support.account import new_session

EXAMPLE = template_file.read(ROOT / "examples/fargate-service.yaml").template
SUBNETS = {"Subnets": "subnet-00000001"}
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

    def __post_init__(self):
        self.aws, self._session = Aws(new_session(), self.region, Clock()), new_session()
        self._session.events.register("before-parameter-build", self._before)
        self._session.events.register("after-call", self._after)

    def run(self, *arguments):
        self.calls.clear()
        with mock.patch.object(archives, "build", _WITHOUT_DEPENDENCIES):
            words = [*map(str, arguments), "--region", self.region]
            return CliRunner().invoke(app, words, obj=Surroundings(self._session), catch_exceptions=False)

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

    def _before(self, params, model, **_):
        action = f"{model.service_model.service_name}:{model.name}"
        self.calls.append((action, dict(params)))
        self.hooks.get(action, bool)(params)

    def _after(self, parsed, model, **_):
        self.edits.get(f"{model.service_model.service_name}:{model.name}", bool)(parsed)


def raising(error):
    def hook(_):
        raise error

    return hook
