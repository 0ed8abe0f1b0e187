"""How a running revision relates to the one that its stack holds. No AWS."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from pinned_secrets._internal.model.revisions import Revision, family_of, number_of
from pinned_secrets._internal.stored.records import record_on

_TASK_FIELDS = (
    "cpu",
    "memory",
    "taskRoleArn",
    "executionRoleArn",
    "volumes",
    "ephemeralStorage",
    "runtimePlatform",
    "placementConstraints",
    "proxyConfiguration",
    "pidMode",
    "ipcMode",
)
"""What a pipeline can change, beside the containers, in a revision that the same service goes on to run."""


class Relation(StrEnum):
    """What a running revision is to its stack."""

    OWN = "own"
    ROLLBACK = "rollback"
    """It is older than the stack's, whoever registered it. A service of the stack gets there only by a rollback."""
    CLONE = "clone"
    """It is newer than the stack's: a pipeline registered it, with or without the tags, in any family."""


@dataclass(frozen=True)
class Drift:
    """What a deploy of the stack would undo."""

    relation: Relation
    images: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For each container whose image differs: the running one, and the stack's."""
    settings: tuple[str, ...] = ()
    """What else differs, as `cpu` or `web/environment`. A secret's version doesn't count."""


def drift(running: Revision, own: Revision) -> Drift:
    """`own` is the revision that the stack's resource names."""
    if running.name == own.name:
        return Drift(Relation.OWN)
    theirs, ours = running.images, own.images
    return Drift(
        Relation.ROLLBACK if _older(running, own) else Relation.CLONE,
        images={name: (image, ours[name]) for name, image in theirs.items() if ours.get(name, image) != image},
        settings=tuple(other_settings(running, own)),
    )


def other_settings(running: Revision, own: Revision) -> Iterator[str]:
    """The differences that are neither an image nor a secret's source."""
    for key in _TASK_FIELDS:
        if running.definition.get(key) and running.definition[key] != own.definition.get(key):
            yield key
    theirs, ours = _containers(running), _containers(own)
    yield from (f"container {name}" for name in sorted(theirs.keys() ^ ours.keys()))
    for name in sorted(theirs.keys() & ours.keys()):
        keys = sorted(theirs[name].keys() | ours[name].keys())
        yield from (f"{name}/{key}" for key in keys if theirs[name].get(key) != ours[name].get(key))


def _older(running: Revision, own: Revision) -> bool:
    if family_of(running.arn) == family_of(own.arn):
        return number_of(running.arn) < number_of(own.arn)
    theirs, ours = record_on(running), record_on(own)
    if theirs and ours:
        return theirs.at < ours.at
    times = running.definition.get("registeredAt"), own.definition.get("registeredAt")
    return bool(times[0] and times[1] and times[0] < times[1])


def _containers(revision: Revision) -> dict[str, dict[str, Any]]:
    return {each["name"]: _comparable(each) for each in revision.definition["containerDefinitions"]}


def _comparable(node: Any) -> Any:
    """ECS fills in empty fields, and keeps variables in no fixed order."""
    if not isinstance(node, dict):
        return node
    kept = {key: _comparable(value) for key, value in node.items() if key != "image" and value not in ([], {}, None)}
    if isinstance(kept.get("environment"), list):
        kept["environment"] = {each.get("name"): each.get("value") for each in kept["environment"]}
    for key in ("secrets", "secretOptions"):
        if isinstance(kept.get(key), list):
            kept[key] = {each["name"] for each in kept[key]}
    return kept
