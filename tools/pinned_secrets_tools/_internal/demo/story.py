"""The demo."""

import copy
import hashlib
import importlib.util
import json
import signal
import sys
from typing import Any

import typer
from rich.console import Console
from rich.text import Text

from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.session import Aws, named_session
from pinned_secrets._internal.model.images import shown_images
from pinned_secrets._internal.model.names import PROVIDER_STACK
from pinned_secrets_tools._internal.demo import agent
from pinned_secrets_tools._internal.demo.emulator import REGION, emulator
from pinned_secrets_tools._internal.demo.stacks import PROJECT, Outcome, Stack, install_provider
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.templates import template_file

_PASSWORD, _API_KEY = "/shop/prod/db-password", "/shop/prod/api-key"
_FOLLOW_SECONDS = 120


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
    """Two stacks of one template, which share a password."""

    def __init__(self, aws: Aws, commands: typer.Typer) -> None:
        self._aws, self._commands = aws, commands
        self._shop, self._admin = Stack(aws, "shop"), Stack(aws, "admin")

    def run(self) -> None:
        _heading("1. Install the provider, and deploy two services with `Transform: PinnedSecrets`")
        provider = Stack(self._aws, PROVIDER_STACK)
        _expect(install_provider(self._aws, stack=provider), "CREATE_COMPLETE")
        self._put(_API_KEY, "key-one")
        self._put(_PASSWORD, "spring")
        image, _ = push_image(self._aws, "web", "old code")
        template = with_pinned_image(template_file.read(PROJECT / "examples/fargate-service.yaml").template, image)
        for stack in (self._shop, self._admin):
            self._deploy(stack, template, "CREATE_COMPLETE")

        _heading("2. Rotate the password that they share, and bring both onto it with one command")
        self._put(_PASSWORD, "summer")
        self._command("status")
        self._command("refresh", "--yes")
        self._show(self._shop)
        self._show(self._admin)

        _heading("3. Rotate again and move the image's tag, in a deploy where a later resource fails")
        self._put(_PASSWORD, "autumn")
        push_image(self._aws, "web", "new code")
        self._deploy(self._shop, with_failing_resource(template, after="Service"), "UPDATE_ROLLBACK_COMPLETE")

        _heading("4. Deploy a role that has lost its right to the password")
        denied = copy.deepcopy(template)
        statement = denied["Resources"]["ExecutionRole"]["Properties"]["Policies"][0]["PolicyDocument"]["Statement"][0]
        statement["Resource"]["Fn::Sub"] = statement["Resource"]["Fn::Sub"].replace("/shop/prod/*", _API_KEY)
        self._deploy(self._shop, denied, "UPDATE_ROLLBACK_COMPLETE", show_failure=True)

        _heading("5. Deploy the new password and image, and then roll the service back to the earlier two")
        self._deploy(self._shop, template, "UPDATE_COMPLETE")
        self._command("rollback", "--cluster", "shop", "--service", "web", "--yes")
        self._show(self._shop)

        _heading("6. Let a pipeline release its own image, rotate again, and move only the password")
        self._release(self._admin, push_image(self._aws, "web", "the pipeline's code", "build-42")[0])
        self._show(self._admin)
        self._put(_PASSWORD, "winter")
        self._command("repin", "admin", "--yes")
        self._show(self._admin)

        _heading("7. Turn on `AutoRepin` for one service, write the password, and run no command at all")
        _expect(install_provider(self._aws, {"AutoRepinClusters": "shop"}, provider), "UPDATE_COMPLETE")
        template["Metadata"]["PinnedSecrets"]["AutoRepin"] = True
        self._deploy(self._shop, template, "UPDATE_COMPLETE")
        before = self._running(self._shop)
        self._put(_PASSWORD, "new-year")
        print(f"{_PASSWORD} is written. The pass waits a few seconds, in case more writes follow.")
        if all(self._running(self._shop) == before for _ in self._aws.patiently(_FOLLOW_SECONDS)):
            raise UsageError("the demo's service didn't follow its password.")
        self._show(self._shop, "By itself: ")

    def _running(self, stack: Stack) -> str:
        return str(next(ecs.services(self._aws, stack.name, ["web"])).revision)

    def _release(self, stack: Stack, image: str) -> None:
        """As a pipeline does: it clones the running revision with another image."""
        service = next(ecs.services(self._aws, stack.name, ["web"]))
        (running,) = ecs.describe_all(self._aws, [str(service.revision)])
        known = ecs.request_shape(self._aws).members
        request = {key: value for key, value in running.definition.items() if key in known}
        request["containerDefinitions"][0]["image"] = image
        ecs.switch(self._aws, service, ecs.register(self._aws, request, {"released-by": "pipeline"}))

    def _put(self, name: str, value: str) -> None:
        self._aws.call("ssm:PutParameter", Name=name, Value=value, Type="SecureString", Overwrite=True)

    def _deploy(self, stack: Stack, template: dict[str, Any], expected: str, *, show_failure: bool = False) -> None:
        outcome = _expect(stack.deploy(template, {"Subnets": "subnet-00000001"}), expected)
        if show_failure:
            print(outcome.failure)
        self._show(stack, f"{outcome.status}: ")

    def _show(self, stack: Stack, prefix: str = "") -> None:
        arn = self._running(stack)
        (revision,) = ecs.describe_all(self._aws, [arn])
        image = shown_images(revision)["web"].rpartition("/")[2]
        received = " ".join(f"{name}={value}" for name, value in agent.launch(self._aws.client, arn)["web"].items())
        line = Text.assemble(f"{prefix}{revision.name} gets ", (received, "green"), f" in {image}")
        Console(soft_wrap=True).print(line)

    def _command(self, *arguments: str) -> None:
        Console(soft_wrap=True).print(Text(f"$ pinned-secrets {' '.join(arguments)}", "cyan"))
        if self._commands(list(arguments), standalone_mode=False):
            raise UsageError(f"the demo's {arguments[0]} failed.")


def push_image(aws: Aws, repository: str, content: str, tag: str = "prod") -> tuple[str, str]:
    """Points the tag at a new image. Returns the tagged name, and the digest."""
    if not any(each["repositoryName"] == repository for each in aws.pages("ecr:DescribeRepositories", "repositories")):
        aws.call("ecr:CreateRepository", repositoryName=repository)
    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "layers": [{"digest": f"sha256:{hashlib.sha256(content.encode()).hexdigest()}"}],
    }
    reply = aws.call("ecr:PutImage", repositoryName=repository, imageTag=tag, imageManifest=json.dumps(manifest))
    registry = f"{reply['image']['registryId']}.dkr.ecr.{aws.region}.amazonaws.com"
    return f"{registry}/{repository}:{tag}", reply["image"]["imageId"]["imageDigest"]


def with_pinned_image(template: dict[str, Any], image: str) -> dict[str, Any]:
    changed = copy.deepcopy(template)
    changed["Metadata"] = {"PinnedSecrets": {"PinImages": True}}
    changed["Parameters"]["Image"]["Default"] = image
    pull = ["ecr:GetAuthorizationToken", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"]
    document = changed["Resources"]["ExecutionRole"]["Properties"]["Policies"][0]["PolicyDocument"]
    document["Statement"].append({"Effect": "Allow", "Action": pull, "Resource": "*"})
    return changed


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
