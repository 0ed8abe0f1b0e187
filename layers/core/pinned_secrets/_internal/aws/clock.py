"""Time, passed in so that tests and benchmarks can simulate it."""

import random
import threading
import time
from collections.abc import Iterator
from datetime import datetime

# AWS's documented limits, as (burst, calls a second).
RATE_LIMITS = {
    "ssm:DescribeParameters": (3, 3),
    "ssm:PutParameter": (3, 3),
    "ssm:DeleteParameters": (3, 3),
    "ssm:ListTagsForResource": (10, 10),
    "ssm:GetParameters": (40, 40),
    "ecs:modify": (20, 1),
    "ecs:read": (50, 20),
    "ecs:UpdateService": (50, 5),
    "ecs:TagResource": (20, 10),
}


def rate_group(action: str) -> str:
    if action in RATE_LIMITS or not action.startswith("ecs:"):
        return action
    return "ecs:read" if action.startswith(("ecs:Describe", "ecs:List")) else "ecs:modify"


class Clock:
    """The real one."""

    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def attempts(self, until: float, longest_pause: float = 4) -> Iterator[int]:
        """Counts from 1, with a growing, jittered pause between. The first comes at once, the others before `until`."""
        count, pause = 1, 0.25
        while True:
            yield count
            wait = random.uniform(pause / 2, pause)
            if self.now() + wait >= until:
                return
            self.sleep(wait)
            count, pause = count + 1, min(pause * 2, longest_pause)


class Pacer:
    """Holds calls back to `RATE_LIMITS`, so that a long search doesn't run into throttling."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._empty_at: dict[tuple[str, str], float] = {}

    def wait(self, action: str, region: str) -> None:
        group = rate_group(action)
        if group not in RATE_LIMITS:
            return
        burst, rate = RATE_LIMITS[group]
        with self._lock:
            now = self._clock.now()
            turn = self._empty_at[group, region] = (
                max(self._empty_at.get((group, region), 0), now - burst / rate) + 1 / rate
            )
            if turn > now:
                self._clock.sleep(turn - now)


def milliseconds(moment: datetime | None) -> int:
    """Since the epoch, or 0 for a time that AWS has left out."""
    return round(moment.timestamp() * 1000) if moment else 0
