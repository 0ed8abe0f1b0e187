"""The custom resource's calls and time, from the event to the reply."""

import itertools
import json
import math
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import SimpleNamespace

from benchmarks.figures import Figure, medians, ratio, require_success, timed
from benchmarks.simulator import HOME, FastClock, Simulator
from pinned_secrets._internal.aws.clock import RATE_LIMITS, Clock
from pinned_secrets._internal.resources.task_definition.function import handle
from tests.support.account import open_inbox
from tests.support.emulated import create_event
from tests.support.stack import task

LATENCY = 0.03
_TIMEOUT = 900


class Stack:
    """With a function of its own, and new parameters."""

    def __init__(self, aws: Simulator, secrets: int, family: str = "shop") -> None:
        self.names = [f"/{family}/prod/secret-{number}" for number in range(secrets)]
        for name in self.names:
            aws.put(name)
        self._aws, self._session, self._family = aws, aws.session(), family
        self._id, self._images = HOME.arn("cloudformation", f"stack/{family}/{uuid.uuid4()}"), itertools.count()
        self.revisions: list[str] = []
        self._properties: list[dict[str, object]] = []

    def deploy(self, **settings: object) -> float:
        """Each time with a new image. Returns the seconds that it took on the simulator's clock."""
        secrets = {f"SECRET_{number}": f"{name}:1" for number, name in enumerate(self.names)}
        properties = task(secrets, image=f"web:{next(self._images)}", Family=self._family, settings=settings)
        update = {}
        if self.revisions:
            update = self._event("Update", -1) | {"OldResourceProperties": self._properties[-1]}
        seconds, revision = self._send(update | {"ResourceProperties": properties})
        self.revisions.append(revision)
        self._properties.append(properties)
        return seconds

    def delete(self, position: int = -1) -> float:
        """Sends the Delete for one of its revisions."""
        return self._send(self._event("Delete", position) | {"ResourceProperties": self._properties[position]})[0]

    def _event(self, kind: str, position: int) -> dict[str, object]:
        return {"RequestType": kind, "PhysicalResourceId": self.revisions[position]}

    def _send(self, fields: dict[str, object]) -> tuple[float, str]:
        context, clock = SimpleNamespace(get_remaining_time_in_millis=lambda: _TIMEOUT * 1000), self._aws.clock
        self._aws.task_status = f"{fields.get('RequestType', 'Create')}_IN_PROGRESS".upper()
        with open_inbox() as inbox:
            start = clock.now()
            signed = f"/?X-Amz-Date={datetime.fromtimestamp(start, UTC):%Y%m%dT%H%M%SZ}"
            event = create_event(self._id, {}, inbox.url + signed) | fields
            handle(event, context, session=self._session, clock=clock)
            seconds, reply = clock.now() - start, json.loads(inbox.replies[signed][0])
        require_success(reply)
        return seconds, reply["PhysicalResourceId"]


def _floor(aws: Simulator) -> float:
    """The seconds that the rate limit alone takes over the writes that were made."""
    burst, rate = RATE_LIMITS["ssm:PutParameter"]
    return (aws.calls["ssm:PutParameter"] - burst) / rate


def calls() -> Iterator[Figure]:
    aws, count = Simulator(Clock()), 100
    stack = Stack(aws, count)
    # A new copy is read once more after the revision is registered, since `prune` may have deleted it until then.
    for what, writes, rounds in ((f"First deploy of {count} secrets", count, 5), ("Image-only deploy", 0, 4)):
        reads = rounds * math.ceil(count / 10)
        aws.calls.clear()
        stack.deploy()
        others = f"{aws.calls['ssm:DescribeParameters']} metadata calls; {aws.calls.total()} calls in all"
        yield Figure(f"{what}: writes", aws.calls["ssm:PutParameter"], writes, "calls")
        yield Figure(f"{what}: reads of values and markers", aws.calls["ssm:GetParameters"], reads, "calls", others)


def latency() -> Iterator[Figure]:
    aws = Simulator(Clock(), latency=LATENCY)
    stack, ssm = Stack(aws, 100), aws.session().client("ssm")
    stack.deploy()

    def one_by_one() -> None:
        for name in stack.names:
            ssm.get_parameters(Names=[name], WithDecryption=True)

    ours, theirs = medians(5, stack.deploy, lambda: timed(one_by_one))
    yield ratio("Image-only deploy of 100 secrets, against one read for each in turn", ours, theirs, 0.25)


def limits() -> Iterator[Figure]:
    aws = Simulator(Clock(), latency=LATENCY, limited=True)
    seconds = Stack(aws, 100).deploy()
    yield ratio("100 new secrets under the rate limits, against the floor", seconds, _floor(aws), 1.2)


def crowd() -> Iterator[Figure]:
    aws = Simulator(FastClock(10), latency=LATENCY, limited=True)
    stacks = [Stack(aws, 20, f"shop{number}") for number in range(40)]
    with ThreadPoolExecutor(len(stacks)) as pool:
        slowest = max(pool.map(Stack.deploy, stacks))
    detail = f"All succeed. The floor is {_floor(aws):.0f} s; {aws.throttled:,} calls were throttled"
    yield Figure("40 stacks of 20 new secrets at once: the slowest", slowest, _TIMEOUT, "s", detail)
