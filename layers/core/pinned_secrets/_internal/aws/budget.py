"""A limit on the calls that one search may make."""

import math
import threading

from pinned_secrets._internal.aws.errors import OutOfTime


class OverBudget(OutOfTime):
    """The account is too large for this search."""

    def __init__(self, calls: float) -> None:
        Exception.__init__(self, f"The search would take more than its {calls} calls.")


class Budget:
    """The calls that are left, shared between threads."""

    def __init__(self, calls: float = math.inf) -> None:
        self._calls = self.left = calls
        self._lock = threading.Lock()

    def expect(self, calls: int) -> None:
        """Gives up now, if a count shows that the search can't finish."""
        if calls > self.left:
            raise OverBudget(self._calls)

    def spend(self) -> None:
        with self._lock:
            self.expect(1)
            self.left -= 1
