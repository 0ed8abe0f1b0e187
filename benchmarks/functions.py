"""The built functions under awslambdaric, each in a new process, calling the emulator."""

import contextlib
import itertools
import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.figures import Figure, medians, ratio, require_success
from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.session import Aws, named_session
from pinned_secrets._internal.model.references import Location
from pinned_secrets_tools._internal.demo.emulator import REGION, emulator
from pinned_secrets_tools._internal.demo.stacks import install_provider
from pinned_secrets_tools._internal.templates import preview
from tests.support import tool
from tests.support.account import open_inbox
from tests.support.emulated import create_event, create_through, onboarded_role, put, waiting_stack
from tests.support.macro import template_with
from tests.support.runtime import start_function
from tests.support.sam import build
from tests.support.stack import task

_BASELINE = 'import boto3\nboto3.client("cloudformation")\nhandler = lambda event, context: None\n'
_HOME = Location("aws", REGION, "0" * 12)
_RESOURCE = "TaskDefinitionFunction"


@contextlib.contextmanager
def _installed() -> Iterator[tuple[Aws, Path]]:
    with tempfile.TemporaryDirectory() as folder, emulator(tool("demo", "python")):
        aws = Aws(named_session(None, REGION), REGION, Clock())
        install_provider(aws)
        for name in ("pinned-secrets-macro", "pinned-secrets-task-definition"):
            os.environ |= aws.call("lambda:GetFunctionConfiguration", FunctionName=name)["Environment"]["Variables"]
        yield aws, build(Path(folder))


def _cold_start(built: Path, function: str, event: dict[str, Any] | None = None) -> float:
    """Until it asks for its first event, or until it has answered that one."""
    start = time.perf_counter()
    with start_function(built / function, built / "CoreLayer", {}) as runtime:
        if not runtime.initialised.wait(60):
            raise RuntimeError(f"{function} didn't start.")
        if event:
            runtime.invoke(event)
        return time.perf_counter() - start


def start() -> Iterator[Figure]:
    fragment = template_with({"Environment": [{"Name": "DB", "Value": "{{resolve:ssm-secure:/shop/db:1}}"}]})
    transform = {"requestId": "1", "region": REGION, "accountId": _HOME.account, "fragment": fragment}
    with _installed() as (aws, built), open_inbox() as inbox:
        (built / "Baseline").mkdir()
        (built / "Baseline/app.py").write_text(_BASELINE)
        plain = {"ContainerDefinitions": [{"Name": "web", "Image": "web:1", "Memory": 64}]}
        stack_id = waiting_stack(aws)
        # Each has its own family. The same request again would get the first one's revision, and register nothing.
        creates = (
            create_event(stack_id, plain | {"Family": f"web{number}"}, inbox.url) for number in itertools.count()
        )
        baseline, ready, answered, macro = medians(
            21,
            lambda: _cold_start(built, "Baseline"),
            lambda: _cold_start(built, _RESOURCE),
            lambda: _cold_start(built, _RESOURCE, next(creates)),
            lambda: _cold_start(built, "MacroFunction", transform),
        )
    for body in inbox.replies["/"]:
        require_success(json.loads(body))
    yield ratio("Cold start of the resource, until it is ready for an event", ready, baseline, 1.2)
    yield ratio("Cold start of the resource, until it has deployed without secrets", answered, baseline, None)
    yield ratio("Cold start of the macro, until its first reply, with explicit versions", macro, baseline, 0.5)


def memory() -> Iterator[Figure]:
    with _installed() as (aws, built):
        role = onboarded_role(aws, "exec", preview.required_provider(aws).role)
        secrets = {f"S{number}": f"/s/{number}:{put(aws, f'/s/{number}', 'x' * 4000)}" for number in range(250)}
        with start_function(built / _RESOURCE, built / "CoreLayer", {}) as runtime:
            reply = create_through(runtime, aws, task(secrets, ExecutionRoleArn=role))
            peak = runtime.peak_megabytes()
    require_success(reply)
    yield Figure("Peak memory of the resource, 250 new secrets of 4 KB", peak, 128, "MB")
