"""What each revision of a family holds, and how it differs from the one before."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.model.images import shown_images
from pinned_secrets._internal.model.names import digest
from pinned_secrets._internal.model.references import Location, Secret
from pinned_secrets._internal.model.revisions import Revision, Slot, number_of
from pinned_secrets._internal.stored.snapshot_names import label_of
from pinned_secrets._internal.stored.snapshots import stem
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.operate.inventory import Inventory, Stored
from pinned_secrets_tools._internal.operate.reading import role_names, summaries, too_new
from pinned_secrets_tools._internal.operate.references import References

_BOOKKEEPING = {
    "taskDefinitionArn",
    "revision",
    "status",
    "registeredAt",
    "registeredBy",
    "deregisteredAt",
    "requiresAttributes",
}
_OUTLINED = ("name", "image", "secrets", "repositoryCredentials")
_ROLES = ("executionRoleArn", "taskRoleArn")


@dataclass(frozen=True)
class Pin:
    """What one variable of a revision gets."""

    container: str
    variable: str
    state: str
    """`pinned`, `composed`, `floating`, `gone`, or `unreadable` if its snapshot's description is."""
    sources: tuple[str, ...]
    """Each in the form of a `ValueFrom`."""
    snapshot: str | None

    def __str__(self) -> str:
        return " + ".join(self.sources) + ("" if self.state == "pinned" else f" ({self.state})")


@dataclass(frozen=True)
class Entry:
    """One revision in a family's history."""

    revision: str
    arn: str
    status: str
    registered_at: str | None
    images: dict[str, str]
    pins: list[Pin]
    changes: list[str]
    services: list[str]
    too_new: list[str] = field(default_factory=list)
    """What a later release wrote."""
    shown_images: dict[str, str] = field(default_factory=dict)
    """With a short digest, and beside it the tag that it was pinned from."""


def history(inventory: Inventory, family: str, limit: int | None) -> list[Entry]:
    """Newest first."""
    arns = [arn for status in ("ACTIVE", "INACTIVE") for arn in ecs.list_revisions(inventory.aws, family, status)]
    if not arns:
        raise UsageError(
            f"{inventory.home.region} has no task definition family {family}. Check the name and --region."
        )
    newest = sorted(arns, key=number_of, reverse=True)
    revisions = summaries(inventory, newest[: limit + 1] if limit else newest, _outline)
    snapshots = inventory.snapshots_of(revisions)
    inventory.progress("Looking for services")

    def entry(revision: Revision, before: Revision | None) -> Entry:
        registered = revision.definition.get("registeredAt")
        stored = [snapshots[name] for name in sorted(revision.snapshots) if name in snapshots]
        return Entry(
            revision=revision.name,
            arn=revision.arn,
            status=revision.definition["status"],
            registered_at=registered.isoformat(timespec="seconds") if registered else None,
            images=revision.images,
            pins=pins(revision, snapshots),
            changes=changes(before, revision, snapshots) if before else [],
            services=inventory.runners.get(revision.name, []),
            too_new=list(filter(None, [too_new(revision), *(each.too_new for each in stored)])),
            shown_images=shown_images(revision),
        )

    return [entry(*pair) for pair in zip(revisions[:limit], [*revisions[1:], None], strict=False)]


def pins(revision: Revision, snapshots: Mapping[str, Stored]) -> list[Pin]:
    return [_pin(slot, snapshots, Location.of(revision.arn)) for slot in revision.slots]


def changes(old: Revision, new: Revision, snapshots: Mapping[str, Stored]) -> list[str]:
    found = [*_differences(_images(old), _images(new)), *_differences(role_names(old), role_names(new))]
    before, after = _by_variable(old, snapshots), _by_variable(new, snapshots)
    found += _differences(before, after)
    for key in sorted(before.keys() & after.keys()):
        was, now = _snapshot_name(before[key]), _snapshot_name(after[key])
        if str(before[key]) == str(after[key]) and was != now:
            cause = "its source was recreated" if stem(was) == stem(now) else "the text around it changed"
            found.append(f"{key}: {cause}")
    return found + (["other settings"] if _rest(old) != _rest(new) else [])


def references(inventory: Inventory, revision: Revision) -> list[dict[str, Any]]:
    """The revision's pins as a template writes them, with a warning where one would no longer deploy its value."""
    snapshots = inventory.snapshots_of([revision])
    writer = References(inventory, revision, snapshots)
    return [
        {
            "container": pin.container,
            "variable": pin.variable,
            "state": pin.state,
            "references": writer.references(slot),
            "warnings": writer.warnings(slot),
        }
        for slot, pin in zip(revision.slots, pins(revision, snapshots), strict=True)
        if pin.state != "floating"
    ]


def _images(revision: Revision) -> dict[str, str]:
    return {f"{name} image": image for name, image in shown_images(revision).items()}


def _by_variable(revision: Revision, snapshots: Mapping[str, Stored]) -> dict[str, Pin]:
    return {f"{pin.container}/{pin.variable}": pin for pin in pins(revision, snapshots)}


def _snapshot_name(pin: Pin) -> str:
    """Without its folder, which changes with the role."""
    return (pin.snapshot or "").rpartition("/")[2]


def _pin(slot: Slot, snapshots: Mapping[str, Stored], home: Location) -> Pin:
    if slot.snapshot is None:
        state = "pinned" if isinstance(slot.source, Secret) and slot.source.version else "floating"
        return Pin(slot.container, slot.variable, state, (slot.source.value_from(home) if slot.source else "?",), None)
    name = slot.snapshot.name
    description = snapshots[name].description if name in snapshots else None
    if description is None:
        return Pin(
            slot.container, slot.variable, "unreadable" if name in snapshots else "gone", (label_of(name),), name
        )
    sources = tuple(origin.source.value_from(home) for origin in description.origins)
    return Pin(slot.container, slot.variable, "composed" if description.composed else "pinned", sources, name)


def _differences(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    for key in {**old, **new}:
        was, now = str(old.get(key, "(none)")), str(new.get(key, "(none)"))
        if was != now:
            yield f"{key}: {was} -> {now}"


def _outline(revision: Revision) -> Revision:
    """Only what a history shows, and a hash of the rest."""

    def outline(container: dict[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in container.items() if key in _OUTLINED}
        options = (container.get("logConfiguration") or {}).get("secretOptions")
        return {**kept, "logConfiguration": {"secretOptions": options}} if options else kept

    definition = revision.definition
    shown = {key: definition[key] for key in (*_BOOKKEEPING - {"requiresAttributes"}, *_ROLES) if key in definition}
    containers = [outline(each) for each in definition["containerDefinitions"]]
    return Revision({**shown, "containerDefinitions": containers, "rest": _rest(revision)}, revision.tags)


def _rest(revision: Revision) -> str:
    """A hash of all that `changes` doesn't name."""

    def without(node: Any) -> Any:
        if isinstance(node, dict):
            return {
                key: without(value) for key, value in node.items() if key not in ("image", "secrets", "secretOptions")
            }
        return [without(item) for item in node] if isinstance(node, list) else node

    if "rest" in revision.definition:  # It is an outline.
        return str(revision.definition["rest"])
    rest = {key: value for key, value in revision.definition.items() if key not in (*_BOOKKEEPING, *_ROLES)}
    return digest(without(rest))
