"""The time and the calls of `check` and `plan` on large templates."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from typer.testing import CliRunner

from benchmarks.figures import Figure, medians, ratio, timed
from benchmarks.macro import WRITERS, with_writers
from benchmarks.simulator import HOME, KEY_ARN, PROVIDER_ROLE, Json, Simulator
from pinned_secrets._internal.model.names import PROVIDER_STACK
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.stored import snapshots
from pinned_secrets_tools._internal.cli.app import app
from pinned_secrets_tools._internal.cli.options import Surroundings
from tests.support import provider
from tests.support.account import READ_ALL, FakeClock, policy
from tests.support.macro import run
from tests.support.templates import ref, resource

_STACK_ID = HOME.arn("cloudformation", "stack/shop/0000-1111")


class Deployed(Simulator):
    """An account with the provider, a stack of that many definitions, and their secrets, each rotated since."""

    def __init__(self, count: int, shape: str, folder: Path, *, services: bool = False) -> None:
        super().__init__(FakeClock())
        written = with_writers(count, shape)
        written["Resources"]["Role"]["Properties"]["Policies"] = [
            {"PolicyName": "p", "PolicyDocument": policy(READ_ALL)}
        ]
        self._ids, self._exports = {"Role": "exec"}, []
        for number in range(count):
            self._add_definition(number)
            if services:
                written["Resources"][f"Service{number}"] = resource("ECS::Service", TaskDefinition=ref(f"Task{number}"))
        self._template, self._file, self._session = run(written), folder / f"{count}.json", self.session()
        self._file.write_text(json.dumps(written, indent=1))
        self._provider = provider.Installed(KEY_ARN).description()

    def command(self, *words: str) -> int:
        """Returns the number of its calls."""
        self.calls.clear()
        result = CliRunner().invoke(
            app, [*words, str(self._file), "--json"], obj=Surroundings(self._session, self.clock)
        )
        if result.exit_code:
            raise RuntimeError(result.output[:2000]) from result.exception
        return self.calls.total()

    def _add_definition(self, number: int) -> None:
        secrets = []
        for each in range(5):
            name = f"/prod/service-{number}/secret-{each}"
            recipe = [snapshots.Origin(Parameter(HOME, name, "1"), 1)]
            snapshot = snapshots.name(f"/ecs-pin/exec/0000-1111/Task{number}Pinned/", recipe)
            self.put(name, Version=2, LastModifiedUser=f"arn:aws:iam::{HOME.account}:user/operator")
            self.put(snapshot, Description=snapshots.describe(recipe, HOME))
            self._exports.append({"Name": f"secret-{number}-{each}", "Value": name})
            secrets.append({"name": f"SECRET_{each}", "valueFrom": Parameter(HOME, snapshot).arn})
        container = {"name": "web", "image": "web:1.0.0", "secrets": secrets}
        self.services.append(self.register({"family": f"shop{number}", "containerDefinitions": [container]}))
        self._ids |= {f"Task{number}Pinned": self.services[-1], f"Service{number}": f"service/main/{number}"}

    def _answer(self, operation: str, given: Json) -> Json:
        match operation:
            case "DescribeStacks" if given["StackName"] == PROVIDER_STACK:
                return {"Stacks": [self._provider]}
            case "DescribeStacks":
                return {"Stacks": [{"StackId": _STACK_ID, "StackName": "shop", "StackStatus": "UPDATE_COMPLETE"}]}
            case "GetRole":
                return {"Role": super()._answer(operation, given)["Role"] | {"RoleId": PROVIDER_ROLE.id}}
            case "GetTemplate":
                return {"TemplateBody": json.dumps(self._template)}
            case "ListExports":
                return {"Exports": self._exports}
            case "ListStackResources":
                types = {name: each["Type"] for name, each in self._template["Resources"].items()}
                listed = [
                    {"LogicalResourceId": name, "ResourceType": kind, "PhysicalResourceId": self._ids.get(name, name)}
                    for name, kind in types.items()
                ]
                return {"StackResourceSummaries": listed}
            case "DescribeServices":
                given = {"services": [each.rpartition("/")[2] for each in given["services"]]}
        return super()._answer(operation, given)


def calls_a_service(folder: Path, count: int) -> float:
    """What `plan` adds for each, between that many and twice as many."""
    accounts = (Deployed(each, next(iter(WRITERS)), folder, services=True) for each in (count, 2 * count))
    fewer, more = (each.command("plan", "--stack", "shop") for each in accounts)
    return (more - fewer) / count


def checking() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        yield Figure("`plan`: calls for each service of five secrets", calls_a_service(Path(folder), 50), 2)
        for shape in WRITERS:
            accounts = [Deployed(count, shape, Path(folder)) for count in (240, 24)]
            for words in (["check"], ["plan", "--stack", "shop"]):
                works = (partial(timed, partial(each.command, *words)) for each in accounts)
                yield ratio(
                    f"`{words[0]}` on 240 definitions beside 240 {shape}, against 24 of each", *medians(3, *works), 12
                )
