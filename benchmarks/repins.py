"""A rotation that reaches 100 services, through the command and the function."""

import io
import json
import uuid
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from typer.testing import CliRunner

from benchmarks.deploys import LATENCY
from benchmarks.figures import Figure
from benchmarks.simulator import HOME, Json, Simulator
from pinned_secrets._internal.aws.clock import RATE_LIMITS, Clock
from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.repin.function import handle
from pinned_secrets._internal.stored import snapshots
from pinned_secrets._internal.stored.records import RevisionRecord
from pinned_secrets_tools._internal.cli.app import app
from pinned_secrets_tools._internal.cli.options import Surroundings
from tests.support.repin import CONTEXT
from tests.support.stack import current, task

SHARED = "/shared/db"


class Fleet(Simulator):
    """Stacks of one service each. Each has the shared secret, and two of its own. Every other one runs a clone."""

    def __init__(self, clock: Clock, count: int, **settings: str) -> None:
        super().__init__(clock, latency=LATENCY, limited=True)
        self._stacks: dict[str, tuple[Json, str]] = {}
        """Each one's properties and revision, by its id."""
        self._function, self._settings = self.session(), settings
        self.put(SHARED)
        for number in range(count):
            self._add_stack(f"shop{number}", cloned=bool(number % 2))

    def _add_stack(self, name: str, *, cloned: bool) -> None:
        owner = snapshots.Owner(HOME.arn("cloudformation", f"stack/{name}/{uuid.uuid4()}"), "Task")
        sources, secrets = {"DB": SHARED, "KEY": f"/{name}/key", "TOKEN": f"/{name}/token"}, []
        for variable, source in sources.items():
            if source != SHARED:
                self.put(source)
            written = round(self._parameters[source]["LastModifiedDate"].timestamp() * 1000)
            recipe = [snapshots.Origin(Parameter(HOME, source, "1"), written)]
            snapshot = Parameter(HOME, snapshots.name(owner.folder("exec"), recipe))
            self.put(snapshot.name, Description=snapshots.describe(recipe, HOME))
            secrets.append({"name": variable, "valueFrom": snapshot.arn})
        containers = [{"name": "web", "image": "web:1", "secrets": secrets}]
        request = {"family": name, "executionRoleArn": HOME.role_arn("exec"), "containerDefinitions": containers}
        arn = self.register(request)
        tags = RevisionRecord(owner.path, "", ("",), keep=10, at=1).sealed(arn).tags()
        self.revision(arn)["tags"] = [{"key": key, "value": value} for key, value in tags.items()]
        properties = task({key: current(each) for key, each in sources.items()}, Family=name)
        self._stacks[owner.stack_id] = properties | ({"PinnedSecrets": self._settings} if self._settings else {}), arn
        self.services.append(self.register(request) if cloned else arn)

    def _call(self, model: Any, context: Json, **more: Any) -> tuple[Any, Json]:
        if model.name != "Invoke":
            return super()._call(model, context, **more)
        self.calls["lambda:Invoke"] += 1
        self.clock.sleep(LATENCY)
        reply = handle(json.loads(context["given"]["Payload"]), CONTEXT, session=self._function, clock=self.clock)
        return SimpleNamespace(status_code=200), {"Payload": io.StringIO(json.dumps(reply))}

    def _answer(self, operation: str, given: Json) -> Json:
        match operation:
            case "DescribeStacks":
                ids = [given["StackName"]] if "StackName" in given else self._stacks
                listed = ({"StackId": each, "StackName": each.split("/")[1]} for each in ids)
                return {"Stacks": [each | {"StackStatus": "UPDATE_COMPLETE"} for each in listed]}
            case "GetTemplate":
                resource = {"Type": RESOURCE_TYPE, "Properties": self._stacks[given["StackName"]][0]}
                return {"TemplateBody": json.dumps({"Resources": {"Task": resource}})}
            case "ListStackResources":
                arn = self._stacks[given["StackName"]][1]
                resource = {"LogicalResourceId": "Task", "ResourceType": RESOURCE_TYPE, "PhysicalResourceId": arn}
                return {"StackResourceSummaries": [resource]}
            case "ListTagsForResource":
                return {"TagList": []}
            case "UpdateService":
                self.services[int(given["service"])] = given["taskDefinition"]
                return {"service": {"serviceName": given["service"], "taskDefinition": given["taskDefinition"]}}
        return super()._answer(operation, given)


def repin(count: int = 100) -> Iterator[Figure]:
    aws = Fleet(Clock(), count)
    aws.put(SHARED, "y" * 40, Version=2)
    surroundings = Surroundings(aws.session(), aws.clock)

    def run(*words: str) -> tuple[int, float]:
        aws.calls.clear()
        start = aws.clock.now()
        result = CliRunner().invoke(app, words, obj=surroundings, catch_exceptions=False)
        if result.exit_code:
            raise RuntimeError(result.output)
        return aws.calls.total(), aws.clock.now() - start

    (status, _), (search, _) = run("status"), run("repin", "--dry-run")
    aws.clock.sleep(5)  # The rate limits recover.
    calls, seconds = run("repin", "--yes")
    if aws.calls["ecs:UpdateService"] != count:
        raise RuntimeError("Not every service was switched.")
    burst, rate = RATE_LIMITS["ecs:modify"]
    floor = (count - burst) / rate
    what = f"repin of {count} services in {count} stacks"
    yield Figure(f"{what}: its search", search, status, "calls", "The target is what status makes")
    yield Figure(f"{what}: for each service, the search and the function included", calls / count, 40, "calls")
    detail = f"{seconds:.0f} s against {floor:.0f} s; {aws.throttled:,} calls were throttled"
    yield Figure(f"{what}: against the floor of one registration each", seconds / floor, 1.3, "x", detail)
