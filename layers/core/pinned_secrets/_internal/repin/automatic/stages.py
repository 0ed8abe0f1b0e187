"""Which services move now, and why the others don't. No AWS: the pass and `status` both decide by this."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from pinned_secrets._internal.model.commands import suggested

AT_A_TIME = 3
_SHARE_AT_A_TIME = 20
"""Where very many services use a secret, one in this many may deploy at a time."""
_SHOWN_DIGITS = 8


@dataclass(frozen=True, order=True)
class SecretVersion:
    """One version of a parameter or a secret, however a revision spells it."""

    arn: str
    version: str
    name: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{self.name}:{self.version[:_SHOWN_DIGITS]}"


class Rollout(StrEnum):
    """How a service's latest deployment stands."""

    RUNNING = "running"
    """It has succeeded, and has all its tasks."""
    SHORT = "short"
    """It has ended, and lacks some of its tasks."""
    IN_PROGRESS = "in-progress"
    FAILED = "failed"


@dataclass(frozen=True)
class Follower:
    """A service that has asked to follow its secrets."""

    name: str
    """As `cluster/service`."""
    holds: frozenset[SecretVersion] = frozenset()
    wants: frozenset[SecretVersion] = frozenset()
    """Where a repin would move its pins."""
    taken_back_from: frozenset[SecretVersion] = frozenset()
    wants_tasks: bool = True
    rollout: Rollout = Rollout.RUNNING
    repinned: bool = False
    """Whether its latest deployment was of a repinned revision."""
    waits_for: str = ""
    """Why it must be left alone for now."""
    held_by: str = ""
    """Why only a person can move it."""
    stuck: str = ""
    """Why some pin of it can't follow, though the others can."""


class State(StrEnum):
    """What the pass does with a service."""

    CURRENT = "current"
    WAITING = "waiting"
    MOVING = "moving"
    HELD = "held"
    OFF = "off"
    """The pass doesn't look at it. Only `status` has this and the next."""
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Step:
    """What becomes of one service."""

    state: State
    why: str = ""
    takes: frozenset[SecretVersion] = frozenset()
    """The versions to move it to now."""


def next_steps(followers: Sequence[Follower]) -> dict[str, Step]:
    """By the services' names. An earlier one in the list has its turn first."""
    stages = _Stages(followers)
    return {follower.name: stages.step(follower) for follower in followers}


def proved_by(followers: Iterable[Follower]) -> set[SecretVersion]:
    running = (each for each in followers if each.wants_tasks and each.rollout is Rollout.RUNNING)
    return {version for each in running for version in each.holds}


def listed(versions: Iterable[SecretVersion]) -> str:
    return ", ".join(map(str, sorted(versions)))


class _Stages:
    """How far each version has got. A service that wants no tasks proves nothing, but its failure still counts."""

    def __init__(self, followers: Collection[Follower]) -> None:
        witnesses = [each for each in followers if each.wants_tasks]
        self._users = Counter(version for each in witnesses for version in each.holds | each.wants)
        self._proved = proved_by(followers)
        self._stopped: dict[SecretVersion, str] = {}
        self._deploying: dict[SecretVersion, list[str]] = {}
        for each in followers:
            self._stopped |= dict.fromkeys(each.taken_back_from & each.wants, f"{each.name} was taken back from it")
            if each.rollout is Rollout.FAILED:
                to_blame = each.holds if each.repinned else each.holds - self._proved
                self._stopped |= dict.fromkeys(to_blame, f"its deployment to {each.name} failed")
            elif each.wants_tasks and each.rollout is not Rollout.RUNNING:
                self._begin(each, each.holds if each.rollout is Rollout.IN_PROGRESS else each.holds - self._proved)

    def step(self, follower: Follower) -> Step:
        """A service that is to move counts as deploying from then on."""
        if not follower.wants:
            return _without_wants(follower)
        if follower.held_by:
            return Step(State.HELD, follower.held_by)
        stopped = self._stopped | dict.fromkeys(follower.taken_back_from, "this service was taken back from it")
        takes = frozenset(follower.wants - stopped.keys())
        if not takes:
            return Step(State.HELD, _going_no_further(follower, stopped))
        if follower.rollout is Rollout.FAILED and not follower.repinned:
            return Step(State.HELD, "Its last deployment failed, and a repin would try that code again.")
        if follower.waits_for:
            return Step(State.WAITING, follower.waits_for)
        if follower.rollout is Rollout.IN_PROGRESS:
            return Step(State.WAITING, "It is deploying.")
        if not follower.wants_tasks:
            return Step(State.MOVING, f"It wants no tasks, so it takes {listed(takes)} at once.", takes)
        if why := next(filter(None, map(self._no_room, sorted(takes))), ""):
            return Step(State.WAITING, why)
        self._begin(follower, takes)
        first = takes - self._proved
        why = f"It is the first to take {listed(first)}." if first else f"It is next to take {listed(takes)}."
        return Step(State.MOVING, why, takes)

    def _begin(self, follower: Follower, versions: Iterable[SecretVersion]) -> None:
        for version in versions:
            self._deploying.setdefault(version, []).append(follower.name)

    def _no_room(self, version: SecretVersion) -> str:
        deploying = self._deploying.get(version, [])
        if deploying and version not in self._proved:
            return f"{deploying[0]} takes {version} first, and has yet to succeed."
        if len(deploying) >= max(AT_A_TIME, self._users[version] // _SHARE_AT_A_TIME):
            return f"{len(deploying)} other services take {version} before it."
        return ""


def _without_wants(follower: Follower) -> Step:
    if follower.stuck:
        return Step(State.HELD, follower.stuck)
    if follower.repinned and follower.rollout is Rollout.FAILED:
        return Step(State.HELD, "Its repinned revision failed to deploy. See the service's events.")
    if follower.repinned and follower.rollout is Rollout.IN_PROGRESS:
        return Step(State.MOVING, "Its repinned revision is being deployed.")
    return Step(State.CURRENT)


def _going_no_further(follower: Follower, stopped: Mapping[SecretVersion, str]) -> str:
    causes = " ".join(f"{version} goes no further, since {stopped[version]}." for version in sorted(follower.wants))
    return f"{causes} Write a later version, or run {suggested('repin', follower.name)}."
