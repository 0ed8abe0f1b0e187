"""Making calls: clients, retries within a deadline, pages and threads."""

import copy
import functools
import logging
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, overload

import boto3
from botocore import exceptions, xform_name
from botocore.config import Config

from pinned_secrets._internal.aws.budget import Budget
from pinned_secrets._internal.aws.clock import Clock, Pacer
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime

T = TypeVar("T")
R = TypeVar("R")
S = TypeVar("S")

THREADS = 10
FAULT_ATTEMPTS = 6
# botocore must not retry: it would register a second revision after a lost reply.
_CONFIG = Config(
    retries={"total_max_attempts": 1}, connect_timeout=5, read_timeout=15, user_agent_extra="pinned-secrets"
)
_LONG_WAIT = Config(read_timeout=310)
"""For a reply from the repin function, which may take five minutes."""
_NETWORK_FAULTS = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
_NAMING_PARAMETERS = ("StackName", "RoleName", "SecretId", "Name", "FunctionName", "cluster", "taskDefinition")
"""These say what a call is about, and never hold a value."""
CALL_LOG = logging.getLogger("pinned_secrets.calls")


@functools.cache
def default_session() -> Any:
    """Kept between invocations, since it holds the parsed API models."""
    return boto3.Session()


def named_session(profile: str | None, region: str | None) -> Any:
    try:
        return boto3.Session(profile_name=profile, region_name=region)
    except exceptions.BotoCoreError as error:
        raise AwsError("Reading the AWS configuration", type(error).__name__, str(error)) from None


class Aws:
    """One identity in one default region. Calls raise only `AwsError` and `OutOfTime`."""

    def __init__(
        self, session: Any, region: str, clock: Clock, *, deadline: float = math.inf, pacer: Pacer | None = None
    ) -> None:
        self.region, self.clock, self.deadline = region, clock, deadline
        self.budget = Budget()
        self._session, self._pacer = session, pacer
        self._credentials: dict[str, str] = {}
        self._clients: dict[tuple[str, str], Any] = {}
        self._lock = threading.Lock()

    def acting_as(self, credentials: dict[str, str]) -> "Aws":
        other = copy.copy(self)
        other._credentials, other._clients = credentials, {}
        return other

    def within(self, seconds: float, calls: int | None = None) -> "Aws":
        """The same identity, for a search that gives up after that long, or that many calls."""
        other = copy.copy(self)
        other.budget = self.budget if calls is None else Budget(calls)
        other.deadline = min(self.deadline, self.clock.now() + seconds)
        return other

    def patiently(self, seconds: float) -> Iterator[int]:
        """Attempts for that long, but never for over half of the time left: there must be time to say why."""
        now = self.clock.now()
        return self.clock.attempts(now + min(seconds, (self.deadline - now) / 2))

    def is_known_to_offer(self, service: str) -> bool:
        """Whether the region had the service when botocore was released."""
        partitions = self._session.get_available_partitions()
        return any(self.region in self._session.get_available_regions(service, each) for each in partitions)

    def client(self, service: str, region: str | None = None) -> Any:
        key = (service, region or self.region)
        with self._lock:
            if key not in self._clients:
                config = _CONFIG.merge(_LONG_WAIT) if service == "lambda" else _CONFIG
                self._clients[key] = self._session.client(service, key[1], config=config, **self._credentials)
                _hide_wire_logs()
            return self._clients[key]

    def call(self, action: str, region: str | None = None, *, repeatable: bool = True, **parameters: Any) -> Any:
        """Waits out throttling until the deadline. Retries other passing faults a few times, if that is safe."""
        faults = 0
        self.budget.spend()
        for _ in self.clock.attempts(self.deadline):
            if self.clock.now() >= self.deadline:
                break
            result = self._once(action, region or self.region, parameters)
            _log(action, region or self.region, parameters, result)
            if not isinstance(result, AwsError):
                return result
            faults += result.uncertain
            if not (result.throttled or (result.uncertain and repeatable and faults < FAULT_ATTEMPTS)):
                raise result
        raise OutOfTime(f"calling {action}")

    def pages(
        self,
        action: str,
        key: str,
        region: str | None = None,
        tokens: tuple[str, str] = ("NextToken", "NextToken"),
        **parameters: Any,
    ) -> Iterator[Any]:
        """The items of every page. `tokens` names the token in the request and in the reply."""
        while True:
            page = self.call(action, region, **parameters)
            yield from page.get(key) or ()
            if not page.get(tokens[1]):
                return
            parameters[tokens[0]] = page[tokens[1]]

    def _once(self, action: str, region: str, parameters: dict[str, Any]) -> Any:
        """Returns its error, so that the error doesn't carry botocore's, which can quote the request."""
        service, operation = action.split(":")
        if self._pacer:
            self._pacer.wait(action, region)
        quotable = parameters.keys().isdisjoint({"Value", "Plaintext"})
        try:
            method = getattr(self.client(service, region), xform_name(operation), None)
            return method(**parameters) if method else AwsError(action, "UnknownOperation")
        except exceptions.ClientError as error:
            reply = error.response.get("Error", {})
            server_fault = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 400) >= 500
            code = reply.get("Code") or "Unknown"
            safe = (quotable or code.startswith("AccessDenied")) and not server_fault
            return AwsError(action, code, (reply.get("Message") or "") if safe else "", uncertain=server_fault)
        except exceptions.BotoCoreError as error:
            detail = " ".join(str(error).split()) if quotable else ""
            return AwsError(action, type(error).__name__, detail, uncertain=isinstance(error, _NETWORK_FAULTS))


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    listed = list(items)
    if len(listed) < 2:
        return [work(item) for item in listed]
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, listed))


@overload
def together(first: Callable[[], R], second: Callable[[], S], /) -> tuple[R, S]: ...
@overload
def together(first: Callable[[], R], second: Callable[[], S], third: Callable[[], T], /) -> tuple[R, S, T]: ...
@overload
def together(*jobs: Callable[[], R]) -> Sequence[R]: ...
def together(*jobs: Callable[[], Any]) -> Sequence[Any]:
    """Their results in order, to be unpacked."""
    return in_parallel(lambda job: job(), jobs)


def chunks(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _log(action: str, region: str, parameters: dict[str, Any], result: Any) -> None:
    subjects = [str(parameters[key]) for key in _NAMING_PARAMETERS if key in parameters]
    outcome = result.code if isinstance(result, AwsError) else "ok"
    CALL_LOG.debug("%s in %s: %s", " ".join([action, *subjects]), region, outcome)


def _hide_wire_logs() -> None:
    """At DEBUG these libraries log request and response bodies, which hold secrets."""
    for name in list(logging.root.manager.loggerDict):
        if name.startswith(("botocore", "boto3", "urllib3")):
            logging.getLogger(name).addFilter(_above_debug)


def _above_debug(record: logging.LogRecord) -> bool:
    return record.levelno > logging.DEBUG
