"""A measurement beside its target."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    limit: float | None
    """`None` if it has no target."""
    unit: str = "x"
    detail: str = ""

    @property
    def missed(self) -> bool:
        return self.limit is not None and self.value > self.limit

    def __str__(self) -> str:
        target = "" if self.limit is None else f"{self.limit:g} {self.unit}{', MISSED' if self.missed else ''}"
        return f"| {self.what} | {self.value:.{2 if self.unit == 'x' else 0}f} {self.unit} | {target} | {self.detail} |"


def ratio(what: str, seconds: float, baseline: float, limit: float | None) -> Figure:
    return Figure(what, seconds / baseline, limit, detail=f"{seconds * 1000:,.0f} ms against {baseline * 1000:,.0f} ms")


def require_success(reply: dict[str, Any]) -> None:
    """A refusal is quick, and must not pass for a deploy."""
    if reply["Status"] != "SUCCESS":
        raise RuntimeError(reply["Reason"])


def timed(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """They take turns, so that a slow spell of the machine falls on all of them."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results, strict=True)]
