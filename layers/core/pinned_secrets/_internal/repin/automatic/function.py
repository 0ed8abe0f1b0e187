"""The automatic pass's function. An event only starts a pass: nothing in it decides what moves."""

import os
from contextlib import suppress
from datetime import datetime
from typing import Any

from pinned_secrets._internal.aws.clock import Clock, Pacer
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.log import logger, report_bug, write_counts
from pinned_secrets._internal.aws.session import Aws, default_session
from pinned_secrets._internal.model.names import REVOCATION_ROOT, SNAPSHOT_ROOT
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.repin.automatic.one_pass import Summary, run_pass


class PassFailed(Exception):
    """Lambda counts it as an error, which raises an alarm. Its text is safe to log."""


def handle(event: Any, context: Any, *, session: Any = None, clock: Clock | None = None) -> dict[str, Any]:
    clock, home = clock or Clock(), Location.of(os.environ["REPIN_FUNCTION_ARN"])
    deadline = clock.now() + context.get_remaining_time_in_millis() / 1000 - 1
    aws = Aws(session or default_session(), home.region, clock, deadline=deadline, pacer=Pacer(clock))
    changed_at = 0.0 if event else None
    match event:
        case {"source": "aws.ssm", "detail": {"name": str(name)}} if name.startswith((SNAPSHOT_ROOT, REVOCATION_ROOT)):
            return Summary().as_json()
        case {"source": "aws.ssm" | "aws.secretsmanager", "time": str(time)}:
            with suppress(ValueError):
                changed_at = datetime.fromisoformat(time).timestamp()
    try:
        summary = run_pass(aws, home, os.environ["AUTO_REPIN_CLUSTERS"].split(), changed_at)
    except (AwsError, OutOfTime) as error:
        raise PassFailed(str(error)) from None
    except Exception as error:
        raise PassFailed(report_bug(error)) from None
    logger().info("Pass ended", summary=summary.as_json())
    write_counts(ServicesBehind=summary.behind, MovesFailed=len(summary.failed))
    return summary.as_json()
