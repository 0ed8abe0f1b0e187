"""The demo."""

import copy
import importlib.util
import signal
import sys
from typing import Any

import typer
from rich.console import Console
from rich.text import Text

from pinned_secrets.aws import ecs
from pinned_secrets.aws.clock import Clock
from pinned_secrets.aws.session import Aws, named_session
from pinned_secrets.revision import short_name
from pinned_secrets_tools import template_file
from pinned_secrets_tools.demo import agent
from pinned_secrets_tools.demo.emulator import REGION, emulator
from pinned_secrets_tools.demo.stacks import PROJECT, Outcome, Stack, install_provider
from pinned_secrets_tools.errors import UsageError

_PASSWORD, _API_KEY = "/shop/prod/db-password", "/shop/prod/api-key"


def tell(commands: typer.Typer) -> None:
    if not importlib.util.find_spec("ministack"):
        raise UsageError("the demo needs its extra. Run `make demo`, or install the project again with [demo].")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that the emulator is stopped then too.
    print("This runs on ministack, an emulator on 127.0.0.1, not on AWS. The secrets are made up, and what")
    print("the container gets is read through a model of the ECS agent.")
    with emulator():
        _Story(Aws(named_session(None, REGION), REGION, Clock()), commands).run()
    print("\nThe emulator has been stopped.")


class _Story:
    def __init__(self, aws: Aws, commands: typer.Typer) -> None:
        self._aws, self._commands, self._stack = aws, commands, Stack(aws, "shop")
        self._template = template_file.read(PROJECT / "examples/fargate-service.yaml").template

    def run(self) -> None:
        _heading("1. Install the provider, and deploy a service with `Transform: PinnedSecrets`")
        _expect(install_provider(self._aws), "CREATE_COMPLETE")
        self._put(_API_KEY, "key-one")
        self._put(_PASSWORD, "spring")
        self._deploy(self._template, "CREATE_COMPLETE")

        _heading("2. Rotate the password, and deploy the same template again")
        self._put(_PASSWORD, "summer")
        self._deploy(self._template, "UPDATE_COMPLETE")

        _heading("3. Rotate again, in a deploy where a later resource fails")
        self._put(_PASSWORD, "autumn")
        self._deploy(with_failing_resource(self._template, after="Service"), "UPDATE_ROLLBACK_COMPLETE")

        _heading("4. Deploy a role that has lost its right to the password")
        denied = copy.deepcopy(self._template)
        statement = denied["Resources"]["ExecutionRole"]["Properties"]["Policies"][0]["PolicyDocument"]["Statement"][0]
        statement["Resource"]["Fn::Sub"] = statement["Resource"]["Fn::Sub"].replace("/shop/prod/*", _API_KEY)
        self._deploy(denied, "UPDATE_ROLLBACK_COMPLETE", show_failure=True)

        self._command("5.", "history", "shop")
        self._command("6.", "rollback", "--cluster", "shop", "--service", "web", "--yes")
        self._show("")

    def _put(self, name: str, value: str) -> None:
        self._aws.call("ssm:PutParameter", Name=name, Value=value, Type="SecureString", Overwrite=True)

    def _deploy(self, template: dict[str, Any], expected: str, *, show_failure: bool = False) -> None:
        outcome = _expect(self._stack.deploy(template, {"Subnets": "subnet-00000001"}), expected)
        if show_failure:
            print(outcome.failure)
        self._show(f"{outcome.status}: ")

    def _show(self, prefix: str) -> None:
        revision = str(next(ecs.services(self._aws, "shop", ["web"])).revision)
        received = " ".join(
            f"{name}={value}" for name, value in agent.launch(self._aws.client, revision)["web"].items()
        )
        Console(soft_wrap=True).print(Text.assemble(f"{prefix}{short_name(revision)} gets ", (received, "green")))

    def _command(self, number: str, *arguments: str) -> None:
        _heading(f"{number} pinned-secrets {' '.join(arguments)}")
        if self._commands(list(arguments), standalone_mode=False):
            raise UsageError(f"the demo's {arguments[0]} failed.")


def with_failing_resource(template: dict[str, Any], *, after: str) -> dict[str, Any]:
    """Its function doesn't exist."""
    token = {"Fn::Sub": "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:pinned-secrets-absent"}
    failing = {
        "Type": "Custom::Failure",
        "DependsOn": after,
        "DeletionPolicy": "Retain",
        "Properties": {"ServiceToken": token},
    }
    return {**template, "Resources": {**template["Resources"], "Failure": failing}}


def _expect(outcome: Outcome, status: str) -> Outcome:
    if outcome.status != status:
        raise UsageError(f"the demo expected {status}, and the stack is {outcome.status}: {outcome.failure}")
    return outcome


def _heading(text: str) -> None:
    Console(soft_wrap=True).print(Text(f"\n{text}", "bold"))
