"""How two revisions differ, or a revision and what a deploy would register. No AWS."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any, TypeVar

from pinned_secrets._internal.account.inventory import Stored
from pinned_secrets._internal.account.pins import completes
from pinned_secrets._internal.model.images import shown_images
from pinned_secrets._internal.model.names import digest
from pinned_secrets._internal.model.references import Location, Secret, Source
from pinned_secrets._internal.model.revisions import Revision, Slot
from pinned_secrets._internal.stored.snapshot_names import label_of
from pinned_secrets._internal.stored.snapshots import stem

T = TypeVar("T")
Place = tuple[str, str]
"""A container, and one of its variables."""

ROLES = {"executionRoleArn": "execution role", "taskRoleArn": "task role"}
_ADDED_BY_ECS = (
    "taskDefinitionArn",
    "revision",
    "status",
    "registeredAt",
    "registeredBy",
    "deregisteredAt",
    "requiresAttributes",
    "compatibilities",
)
_NO_SETTINGS = (*_ADDED_BY_ECS, *ROLES, "family", "containerDefinitions")
_NO_CONTAINER_SETTINGS = ("image", "secrets", "secretOptions", "repositoryCredentials")


class Form(StrEnum):
    """How a variable gets its value."""

    PINNED = "pinned"
    COMPOSED = "composed"
    FLOATING = "floating"
    GONE = "gone"
    """From a snapshot that has been deleted."""
    UNREADABLE = "unreadable"
    """From a snapshot whose description was changed, or is in a later release's format."""


@dataclass(frozen=True)
class Content:
    """What a variable is made of."""

    sources: tuple[str, ...]
    """Their names. If its snapshot can't be read, that snapshot's label."""
    versions: tuple[str, ...] = ()
    snapshot: str = ""
    form: Form = Form.PINNED
    references: tuple[str, ...] = ()
    """Each source with its version, in the form of a `ValueFrom`."""

    @classmethod
    def of(cls, sources: Sequence[Source], home: Location, snapshot: str = "", *, composed: bool = False) -> "Content":
        distinct = list(dict.fromkeys(sources))
        versions = tuple(source.version for source in distinct if source.version)
        return cls(
            sources=tuple(_name(source, home) for source in distinct),
            versions=versions,
            snapshot=snapshot,
            form=Form.COMPOSED if composed else Form.PINNED if versions else Form.FLOATING,
            references=tuple(source.value_from(home) for source in distinct),
        )


@dataclass(frozen=True)
class Outline:
    """All of a task definition that is compared. It is small, so that a family's revisions fit in memory."""

    secrets: Mapping[Place, Content] = field(default_factory=dict)
    images: Mapping[str, str] = field(default_factory=dict)
    """By container."""
    shown_images: Mapping[str, str] = field(default_factory=dict)
    roles: Mapping[str, str] = field(default_factory=dict)
    """Their names, under the values of `ROLES`."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """A hash of each other field, by its place: `cpu` or `web/environment`."""


class Cause(Enum):
    """Why a variable's value differs."""

    SOURCES = auto()
    """The variable is added or removed, or has other sources."""
    VERSIONS = auto()
    RECREATED = auto()
    """The versions have the same numbers, and a source was deleted and made again."""
    TEXT = auto()
    """Only the text round the references differs."""


@dataclass(frozen=True)
class Difference:
    """Each part that differs, as it is before and after. `None` stands for one that is missing on that side."""

    secrets: Mapping[Place, tuple[Content | None, Content | None, Cause]]
    images: Mapping[str, tuple[str | None, str | None]]
    """As they are shown, by container."""
    roles: Mapping[str, tuple[str | None, str | None]]
    settings: Mapping[str, tuple[str | None, str | None]]


def outline(revision: Revision, stored: Mapping[str, Stored]) -> Outline:
    """`stored` has the snapshots that exist, by name."""
    definition = revision.definition
    settings = {key: value for key, value in definition.items() if value and key not in _NO_SETTINGS}
    for container in definition["containerDefinitions"]:
        fields = _comparable(container)
        name = fields.pop("name")
        settings |= {f"{name}/{key}": value for key, value in fields.items()}
    return Outline(
        secrets=contents(revision.slots, stored, Location.of(revision.arn)),
        images=revision.images,
        shown_images=shown_images(revision),
        roles=role_names(revision),
        settings={place: digest(value) for place, value in settings.items()},
    )


def contents(slots: Iterable[Slot], stored: Mapping[str, Stored], home: Location) -> dict[Place, Content]:
    return {(slot.container, slot.variable): _content(slot, stored, home) for slot in slots}


def role_names(revision: Revision) -> dict[str, str]:
    return {role: arn.rpartition("/")[2] for key, role in ROLES.items() if (arn := revision.definition.get(key))}


def difference(before: Outline, after: Outline) -> Difference:
    pairs = {key: (before.secrets.get(key), after.secrets.get(key)) for key in {**before.secrets, **after.secrets}}
    images = _unequal(before.images, after.images)
    return Difference(
        secrets={key: (was, now, cause) for key, (was, now) in pairs.items() if (cause := _cause(was, now))},
        images={name: (before.shown_images.get(name), after.shown_images.get(name)) for name in images},
        roles=_unequal(before.roles, after.roles),
        settings=_unequal(before.settings, after.settings),
    )


def _unequal(before: Mapping[str, T], after: Mapping[str, T]) -> dict[str, tuple[T | None, T | None]]:
    return {key: (before.get(key), after.get(key)) for key in {**before, **after} if before.get(key) != after.get(key)}


def _cause(before: Content | None, after: Content | None) -> Cause | None:
    """A snapshot's folder changes with the role. The rest of its name depends only on what went into it."""
    if before is None or after is None:
        return Cause.SOURCES
    if len(before.sources) != len(after.sources) or not all(map(_same_source, before.sources, after.sources)):
        return Cause.SOURCES
    if before.versions != after.versions:
        return Cause.VERSIONS
    was, now = (each.snapshot.rpartition("/")[2] for each in (before, after))
    if was == now:
        return None
    if not was or not now:
        return Cause.VERSIONS
    return Cause.RECREATED if stem(was) == stem(now) else Cause.TEXT


def _same_source(before: str, after: str) -> bool:
    """A pin has a secret's complete ARN, where a template may leave the suffix out."""
    (old, _, old_key), (new, _, new_key) = before.partition(":"), after.partition(":")
    return before == after or (old_key == new_key and completes(old, new))


def _content(slot: Slot, stored: Mapping[str, Stored], home: Location) -> Content:
    if slot.snapshot is None:
        return Content.of([slot.source] if slot.source else [], home)
    name = slot.snapshot.name
    if name in stored and (description := stored[name].description):
        return Content.of([each.source for each in description.origins], home, name, composed=description.composed)
    label = (label_of(name),)
    return Content(label, snapshot=name, form=Form.UNREADABLE if name in stored else Form.GONE, references=label)


def _name(source: Source, home: Location) -> str:
    if not isinstance(source, Secret):
        return source.at("").value_from(home)
    name = source.name if source.home == home else source.arn
    return name + (f":{source.key}" if source.key else "") + (f" at {source.stage}" if source.stage else "")


def _comparable(node: Any) -> Any:
    """A container's settings. ECS fills in empty fields, and keeps variables in no fixed order."""
    if not isinstance(node, dict):
        return node
    settings = {key: _comparable(value) for key, value in node.items() if key not in _NO_CONTAINER_SETTINGS}
    if isinstance(settings.get("environment"), list):
        settings["environment"] = {each.get("name", ""): each.get("value") for each in settings["environment"]}
    return {key: value for key, value in settings.items() if value not in ([], {}, None)}
