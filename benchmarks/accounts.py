"""What clean-up, `revoke` and a deploy cost in a large account, and in one a tenth of its size."""

import tracemalloc
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from typer.testing import CliRunner

from benchmarks.deploys import LATENCY, Stack
from benchmarks.figures import Figure
from benchmarks.simulator import HOME, FastClock, Simulator
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.stored import snapshots
from pinned_secrets_tools._internal.cli.app import app
from pinned_secrets_tools._internal.cli.options import Surroundings
from tests.support.account import FakeClock

SCALES = (1, 10)
"""What the sizes are divided by."""
_VARIABLES = [{"name": f"VARIABLE_{number}", "value": "x" * 100} for number in range(100)]


def add_services(aws: Simulator, count: int, revisions: int) -> None:
    """Each revision holds a snapshot of its own."""
    for service in range(count):
        for version in range(1, revisions + 1):
            recipe = [snapshots.Origin(Parameter(HOME, f"/other{service}/db", str(version)), 1)]
            name = snapshots.name(f"/ecs-pin/other/{service}/Task/", recipe)
            aws.put(name, Description=snapshots.describe(recipe, HOME))
            container = {"name": "web", "secrets": [{"name": "DB", "valueFrom": name}]}
            arn = aws.register({"family": f"other{service}", "containerDefinitions": [container]})
        aws.services.append(arn)


def update(scales: tuple[int, ...] = SCALES) -> Iterator[Figure]:
    for scale in scales:
        aws = Simulator(FakeClock())
        add_services(aws, 500 // scale, 1)
        aws.schedules += aws.services[: 50 // scale]
        stack = Stack(aws, 1)
        for _ in range(10):
            stack.deploy()
            for _ in range(200 // scale):
                aws.register({"family": "shop", "containerDefinitions": [{"name": "web", "environment": _VARIABLES}]})
        stack.deploy()
        aws.stack_status, aws.named = "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", stack.revisions[-1]
        aws.calls.clear()
        tracemalloc.start()
        stack.delete(-2)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        if aws.revision(stack.revisions[0])["taskDefinition"]["status"] != "INACTIVE":
            raise RuntimeError("The clean-up gave up.")
        what = f"An update's clean-up; {2000 // scale} clones, {500 // scale} services, {50 // scale} schedules"
        yield Figure(what, aws.calls.total(), 150, "calls")
        yield Figure(f"{what}: memory that it allocates", peak, 40, "MB")


def deletion(scales: tuple[int, ...] = SCALES) -> Iterator[Figure]:
    for scale in scales:
        aws = Simulator(FastClock(10), latency=LATENCY)
        add_services(aws, 500 // scale, 20)
        stacks = [Stack(aws, 1, f"shop{number}") for number in range(50 // scale)]
        for stack in stacks:
            stack.deploy()
        aws.stack_status, aws.limited = "DELETE_IN_PROGRESS", True
        aws.calls.clear()
        with ThreadPoolExecutor(len(stacks)) as pool:
            slowest = max(pool.map(Stack.delete, stacks))
        what = f"Deleting {len(stacks)} definitions at once; {500 // scale} services of 20 revisions"
        yield Figure(f"{what}: the slowest", slowest, 300, "s", f"{aws.throttled:,} calls were throttled")
        yield Figure(f"{what}: each", aws.calls.total() / len(stacks), 30, "calls")


def revocation(scales: tuple[int, ...] = SCALES) -> Iterator[Figure]:
    for scale in scales:
        aws = Simulator(FakeClock(), scans=True)
        add_services(aws, 500 // scale, 20)
        aws.put("/other1/db", Version=20)
        surroundings = Surroundings(aws.session(), aws.clock)
        CliRunner().invoke(app, ["revoke", "/other1/db:3", "--yes"], obj=surroundings, catch_exceptions=False)
        deleted = aws.order.index("ssm:DeleteParameters")
        what = f"revoke --yes; {500 // scale} services, {10_000 // scale} snapshots"
        yield Figure(f"{what}: until the marker", aws.order.index("ssm:PutParameter") + 1, 10, "calls")
        searched = sum(action.startswith("ecs:") for action in aws.order[:deleted])
        yield Figure(f"{what}: ECS searches before the copies go", searched, 0, "calls")


def scanning(scales: tuple[int, ...] = SCALES) -> Iterator[Figure]:
    for scale in scales:
        for count, limit in ((1, 15), (15, 900)):
            aws = Simulator(FastClock(5), latency=LATENCY, limited=True, scans=True)
            for number in range(5000 // scale):
                aws.put(f"/other/n{number}")
            stacks = [Stack(aws, 5, f"shop{number}") for number in range(count)]
            with ThreadPoolExecutor(count) as pool:
                slowest = max(pool.map(Stack.deploy, stacks))
            what = f"{count} of 5 new secrets at once; DescribeParameters scans {5000 // scale} parameters"
            yield Figure(f"Deploying {what}: the slowest", slowest, limit, "s", "All succeed")
