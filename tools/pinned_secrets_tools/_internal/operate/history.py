"""What each revision of a family holds, and how it differs from the one before."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pinned_secrets._internal.account.difference import (
    Cause,
    Content,
    Difference,
    Form,
    Outline,
    Place,
    contents,
    difference,
    outline,
)
from pinned_secrets._internal.account.inventory import Inventory, Stored
from pinned_secrets._internal.account.ownership import too_new
from pinned_secrets._internal.account.pins import pins_in
from pinned_secrets._internal.model.images import shown_images
from pinned_secrets._internal.model.revisions import Revision, Slot
from pinned_secrets_tools._internal.operate.holders import lost_sources
from pinned_secrets_tools._internal.operate.naming import not_found
from pinned_secrets_tools._internal.operate.obstacles import find_obstacles
from pinned_secrets_tools._internal.operate.picking import revisions_of

_SAME_VERSIONS = {Cause.RECREATED: "its source was recreated", Cause.TEXT: "the text around it changed"}


@dataclass(frozen=True)
class Line:
    """One variable of an entry."""

    container: str
    variable: str
    state: str
    """A `Form`."""
    sources: tuple[str, ...]
    """Each in the form of a `ValueFrom`."""
    snapshot: str | None

    def __str__(self) -> str:
        return " + ".join(self.sources) + ("" if self.state == Form.PINNED else f" ({self.state})")


@dataclass(frozen=True)
class Entry:
    """One revision in a family's history."""

    revision: str
    arn: str
    status: str
    registered_at: str | None
    images: dict[str, str]
    pins: list[Line]
    changes: list[str]
    services: list[str]
    too_new: list[str] = field(default_factory=list)
    """What a later release wrote."""
    shown_images: dict[str, str] = field(default_factory=dict)
    """With a short digest, and beside it the tag that it was pinned from."""
    cannot_launch: list[str] = field(default_factory=list)
    """Why not. Only `verify` checks the role."""
    revoked: list[str] = field(default_factory=list)
    """The revoked versions that it holds."""


def history(inventory: Inventory, family: str, limit: int | None) -> list[Entry]:
    """Newest first."""
    newest = revisions_of(inventory, family)
    if not newest:
        raise not_found([inventory], f"task definition family {family}", "")
    summaries = inventory.summaries(newest[: limit + 1] if limit else newest, _summary)
    stored = inventory.snapshots_in(slot for _, slots, _ in summaries for slot in slots)
    outlines = [replace(bare, secrets=contents(slots, stored, inventory.home)) for _, slots, bare in summaries]
    outlines = [
        _with_lost_sources(inventory, each, slots) for each, (_, slots, _) in zip(outlines, summaries, strict=True)
    ]
    active = {
        entry.revision: (slots, entry.images) for entry, slots, _ in summaries[:limit] if entry.status == "ACTIVE"
    }
    obstacles = find_obstacles(inventory, active, stored)
    inventory.progress("Looking for services")

    def completed(entry: Entry, now: Outline, before: Outline | None) -> Entry:
        snapshots = sorted({each.snapshot for each in now.secrets.values()} & stored.keys())
        return replace(
            entry,
            pins=[_line(*each) for each in now.secrets.items()],
            changes=_worded(difference(before, now)) if before else [],
            cannot_launch=obstacles[entry.revision].blocking if entry.revision in active else ["it is not ACTIVE"],
            revoked=obstacles[entry.revision].revoked if entry.revision in active else [],
            services=inventory.runners.get(entry.revision, []),
            too_new=list(filter(None, [*entry.too_new, *(stored[name].too_new for name in snapshots)])),
        )

    entries = [entry for entry, _, _ in summaries[:limit]]
    return list(map(completed, entries, outlines, [*outlines[1:], None]))


def pins(revision: Revision, snapshots: Mapping[str, Stored]) -> list[Line]:
    return [_line(*each) for each in outline(revision, snapshots).secrets.items()]


def changes(old: Revision, new: Revision, snapshots: Mapping[str, Stored]) -> list[str]:
    return _worded(difference(outline(old, snapshots), outline(new, snapshots)))


def _with_lost_sources(inventory: Inventory, found: Outline, slots: list[Slot]) -> Outline:
    """A snapshot's name tells only how its value began, which may not be the part that was revoked."""
    secrets = dict(found.secrets)
    for slot in slots:
        place = (slot.container, slot.variable)
        if secrets[place].form is Form.GONE:
            known = [each.value_from(inventory.home) for each in lost_sources(inventory, slot)]
            composed = not any(pin.source for pin in pins_in(slot, {}))
            secrets[place] = replace(secrets[place], references=(*known, "?") if composed else tuple(known))
    return replace(found, secrets=secrets)


def changes_between(inventory: Inventory, old: Revision, new: Revision) -> list[str]:
    stored = inventory.snapshots_of([old, new])
    before, after = (_with_lost_sources(inventory, outline(each, stored), list(each.slots)) for each in (old, new))
    return _worded(difference(before, after))


def _summary(revision: Revision) -> tuple[Entry, list[Slot], Outline]:
    """What can be told before the snapshots are known."""
    registered = revision.definition.get("registeredAt")
    entry = Entry(
        revision=revision.name,
        arn=revision.arn,
        status=revision.definition["status"],
        registered_at=registered.isoformat(timespec="seconds") if registered else None,
        images=revision.images,
        pins=[],
        changes=[],
        services=[],
        too_new=[too_new(revision)],
        shown_images=shown_images(revision),
    )
    return entry, list(revision.slots), outline(revision, {})


def _line(place: Place, content: Content) -> Line:
    return Line(*place, content.form, content.references or ("?",), content.snapshot or None)


def _worded(found: Difference) -> list[str]:
    def change(name: str, was: object, now: object) -> str:
        return f"{name}: {was or '(none)'} -> {now or '(none)'}"

    lines = [change(f"{name} image", *pair) for name, pair in found.images.items()]
    lines += [change(name, *pair) for name, pair in found.roles.items()]
    for place, (was, now, cause) in found.secrets.items():
        name = "/".join(place)
        if cause in _SAME_VERSIONS:
            lines.append(f"{name}: {_SAME_VERSIONS[cause]}")
        else:
            lines.append(change(name, was and _line(place, was), now and _line(place, now)))
    return lines + (["other settings"] if found.settings else [])
