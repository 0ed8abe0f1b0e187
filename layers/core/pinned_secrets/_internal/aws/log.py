"""Structured logs. Never give them an event, a property or an exception's text, which may hold a secret."""

import functools
import traceback
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aws_lambda_powertools import Logger


@functools.cache
def logger() -> "Logger":
    from aws_lambda_powertools import Logger  # On first use: a successful macro run logs nothing.

    return Logger(service="pinned-secrets")


def write_counts(**counts: int) -> None:
    """As a line of the log, from which CloudWatch makes metrics."""
    from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

    metrics = EphemeralMetrics(namespace="PinnedSecrets", service="pinned-secrets")
    for name, count in counts.items():
        metrics.add_metric(name, MetricUnit.Count, count)
    metrics.flush_metrics()


def report_bug(error: BaseException) -> str:
    """Logs the exception's type and where it arose, and returns a message for the user."""
    frames = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    logger().error("Unexpected error", error=type(error).__name__, frames=frames)
    return (
        f"Pinned Secrets met an unexpected {type(error).__name__}. This is a bug: "
        "please report it, with the entry in the function's log."
    )
