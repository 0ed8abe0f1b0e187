"""The automatic pass, among services that have all asked for it."""

import io
import os
from collections.abc import Iterator
from contextlib import redirect_stdout
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any
from unittest import mock

from benchmarks.figures import Figure
from benchmarks.repins import SHARED, Fleet
from benchmarks.simulator import CLUSTER, HOME, FastClock, Json
from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.repin.automatic.function import handle

_PASSES_A_MONTH = 30 * 24 * 12
_DOLLARS_A_SECOND = 0.5 * 0.0000166667
"""Lambda's list price in us-east-1, for the function's 512 MB."""


class Following(Fleet):
    """Each deployment succeeds at once."""

    def __init__(self, clock: Clock, count: int, tasks: int = 1) -> None:
        super().__init__(clock, count, AutoRepin="true")
        self._tasks, self.switched_at = tasks, list[float]()

    def rotate(self) -> Json:
        """Returns the event."""
        now = datetime.fromtimestamp(self.clock.now(), UTC)
        self.put(SHARED, "y" * 40, Version=2, LastModifiedDate=now)
        return {"source": "aws.ssm", "time": now.isoformat(), "detail": {"name": SHARED}}

    def run(self, event: Json, seconds: int = 900) -> dict[str, Any]:
        context = SimpleNamespace(get_remaining_time_in_millis=lambda: seconds * 1000)
        settings = {"AUTO_REPIN_CLUSTERS": "main", "REPIN_FUNCTION_ARN": HOME.arn("lambda", "function:repin")}
        with mock.patch.dict(os.environ, settings), redirect_stdout(io.StringIO()):  # Its metrics.
            return handle(event, context, session=self.session(), clock=self.clock)

    def _answer(self, operation: str, given: Json) -> Json:
        if operation == "ListServiceDeployments":
            return {"serviceDeployments": []}
        reply = super()._answer(operation, given)
        if operation == "UpdateService":
            self.switched_at.append(self.clock.now())
        for service in reply.get("services", ()):
            counts = {"desiredCount": self._tasks, "runningCount": self._tasks}
            primary = {"status": "PRIMARY", "rolloutState": "COMPLETED", "taskDefinition": service["taskDefinition"]}
            primary["createdAt"] = datetime(2020, 1, 1, tzinfo=UTC)
            service.update(counts, clusterArn=CLUSTER, deployments=[primary | counts])
        return reply


def automatic() -> Iterator[Figure]:
    for count, most_calls in ((10, 40), (500, 1200)):
        aws, what = Following(Clock(), count), f"The automatic pass, {count} services in {count} stacks"
        start = aws.clock.now()
        if (summary := aws.run({}))["asked"] != count or summary["behind"]:
            raise RuntimeError(summary)
        seconds = aws.clock.now() - start
        detail = f"{seconds:.1f} s, so the schedule's cost ${seconds * _DOLLARS_A_SECOND * _PASSES_A_MONTH:.2f} a month"
        yield Figure(f"{what}: with nothing to do", aws.calls.total(), most_calls, "calls", detail)
        aws.clock.sleep(5)  # The rate limits recover.
        start = aws.clock.now()
        aws.run(aws.rotate())
        yield Figure(f"{what}: from a write to the first switch", aws.switched_at[0] - start, 60, "s")


def unfinished(count: int = 100, seconds: int = 60) -> Iterator[Figure]:
    """The services want no tasks, so all are due at once."""
    aws = Following(FastClock(4), count, tasks=0)
    aws.rotate()
    passes = next((number for number in range(1, count + 1) if aws.run({}, seconds)["finished"]), count)
    what = f"Passes of {seconds} s each, for {count} services: those left behind"
    yield Figure(what, aws.run({})["behind"], 0, "services", f"{passes} passes, {len(aws.switched_at)} switches")
