"""AWS's refusals, safe to show and to log."""

_THROTTLED = {
    "Throttling",
    "ThrottlingException",
    "ThrottledException",
    "TooManyRequestsException",
    "TooManyUpdates",
    "RequestLimitExceeded",
}


class AwsError(Exception):
    """A call that failed."""

    def __init__(self, action: str, code: str, detail: str = "", *, uncertain: bool = False) -> None:
        super().__init__(f"{action} failed with {code}{': ' + detail if detail else ''}")
        self.action, self.code, self.detail = action, code, detail
        self.uncertain = uncertain
        """A server or network fault. The call may have taken effect."""

    @property
    def throttled(self) -> bool:
        return self.code in _THROTTLED or "Too many concurrent attempts" in self.detail

    @property
    def denied(self) -> bool:
        return self.code.startswith(("AccessDenied", "Unauthorized"))

    @property
    def transient(self) -> bool:
        return self.uncertain or self.throttled


class OutOfTime(Exception):
    """The deadline came first."""

    def __init__(self, doing: str) -> None:
        super().__init__(f"Ran out of time {doing}. AWS may be throttling this account: deploy again.")
