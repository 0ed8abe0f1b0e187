"""Comparing what a deploy would register with a revision. No AWS."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pinned_secrets._internal.account.inventory import Stored
from pinned_secrets._internal.model.images import shown, shown_images
from pinned_secrets._internal.model.problems import Invalid, Path
from pinned_secrets._internal.model.references import Kind, Location, Parameter, Secret, Source, parse
from pinned_secrets._internal.model.revisions import CREDENTIALS, Revision
from pinned_secrets._internal.preflight.bindings import Mode
from pinned_secrets._internal.preflight.pins import Snapshot
from pinned_secrets._internal.preflight.spec import secret_entries
from pinned_secrets._internal.stored.snapshots import stem
from pinned_secrets_tools._internal.check.images import open_images
from pinned_secrets_tools._internal.check.rehearsal import Rehearsal

AT_DEPLOY = "known only at deploy time"
_ROLES = {"executionRoleArn": "execution role", "taskRoleArn": "task role"}
_SUFFIX = len("-AbCdEf")


@dataclass(frozen=True)
class Change:
    """One difference. `before` is `None` for something that is added, and `after` for something that is removed."""

    kind: Literal["secret", "image", "role"]
    container: str | None
    name: str
    before: str | None
    after: str | None
    source: str | None = None
    """For a secret that stays with its source. `before` and `after` are then versions."""
    note: str | None = None


@dataclass(frozen=True)
class _Value:
    """What a variable is made of."""

    sources: tuple[str, ...]
    versions: tuple[str, ...] = ()
    """Empty if it floats."""
    snapshot: str = ""
    """The last part of its snapshot's name, which depends only on the versions and the text round them."""
    note: str = ""

    @property
    def version(self) -> str:
        return ", ".join(self.versions) or "floating"

    def __str__(self) -> str:
        if not self.sources:
            return AT_DEPLOY
        prefix = "version " if self.versions and AT_DEPLOY not in self.versions else ""
        return f"{', '.join(self.sources)} ({prefix}{self.version})"


def changes(
    running: Revision | None,
    snapshots: Mapping[str, Stored],
    rehearsal: Rehearsal | None,
    rewritten: Mapping[str, Collection[str]],
) -> list[Change]:
    """`rewritten` has the resources that this deploy changes and that write a variable's source, by its place."""
    before = dict(_held(running, snapshots)) if running else {}
    after = dict(_planned(rehearsal, rewritten)) if rehearsal else {}
    found = [change for key in before | after if (change := _secret_change(key, before.get(key), after.get(key)))]
    return [*found, *_image_changes(running, rehearsal), *_role_changes(running, rehearsal)]


def _held(revision: Revision, snapshots: Mapping[str, Stored]) -> Iterator[tuple[tuple[str, str], _Value]]:
    home = Location.of(revision.arn)
    for slot in revision.slots:
        stored = snapshots.get(slot.snapshot.name) if slot.snapshot else None
        if slot.snapshot and stored and stored.description:
            value = _of([origin.source for origin in stored.description.origins], home, slot.snapshot)
        elif slot.snapshot:
            value = _Value(("a snapshot that is gone",), ("unknown",), slot.snapshot.name.rpartition("/")[2])
        else:
            value = _of([slot.source] if slot.source else [], home)
        yield (slot.container, slot.variable), value


def _planned(
    rehearsal: Rehearsal, rewritten: Mapping[str, Collection[str]]
) -> Iterator[tuple[tuple[str, str], _Value]]:
    plan, overlay, home = rehearsal.forecast.plan, rehearsal.overlay, rehearsal.spec.home
    for path, container, variable, entry in secret_entries(rehearsal.spec.request):
        binding = plan.bindings.get(path)
        if binding is None:
            value = _of(_as_written(entry.get("ValueFrom", entry.get("credentialsParameter")), variable, home), home)
        elif binding.mode is Mode.FLOATING:
            value = _of([read.source for read in binding.reads], home)
        else:
            value = _pinned(rehearsal, path, rewritten.get(binding.where, ()))
        show = overlay.values.stand_ins.shown
        value = replace(value, sources=tuple(map(show, value.sources)), versions=tuple(map(show, value.versions)))
        yield (show(container), show(variable)), value


def _pinned(rehearsal: Rehearsal, path: Path, writers: Collection[str]) -> _Value:
    plan, overlay, home = rehearsal.forecast.plan, rehearsal.overlay, rehearsal.spec.home
    reads, pin = plan.bindings[path].reads, plan.pins.get(path)
    doubted = bool(writers) or path in rehearsal.forecast.doubts
    following = [read.source for read in reads if not read.fixed]
    unsettled = [each for each in following if doubted or overlay.is_new(each) or overlay.is_unnamed(each)]
    if pin and not unsettled:
        snapshot = pin.parameter if isinstance(pin, Snapshot) else None
        return _of([origin.source for origin in plan.origins(path)], home, snapshot)
    sources = list(dict.fromkeys(read.source for read in reads))
    return replace(
        _of(sources, home),
        versions=tuple(each.version if each.version and each not in unsettled else AT_DEPLOY for each in sources),
        note=f"this deploy changes {', '.join(sorted(writers))}" if writers and unsettled else "",
    )


def _as_written(value_from: object, variable: str, home: Location) -> list[Source]:
    try:
        kind = Kind.SECRETS_MANAGER if variable == CREDENTIALS else None
        return [parse(value_from, home, kind)] if isinstance(value_from, str) else []
    except Invalid:
        return []


def _of(sources: Sequence[Source], home: Location, snapshot: Parameter | None = None) -> _Value:
    distinct = list(dict.fromkeys(sources))
    return _Value(
        sources=tuple(_name(source, home) for source in distinct),
        versions=tuple(source.version for source in distinct if source.version),
        snapshot=snapshot.name.rpartition("/")[2] if snapshot else "",
    )


def _name(source: Source, home: Location) -> str:
    if not isinstance(source, Secret):
        return source.at("").value_from(home)
    name = source.name if source.home == home else source.arn
    return name + (f":{source.key}" if source.key else "") + (f" at {source.stage}" if source.stage else "")


def _secret_change(key: tuple[str, str], before: _Value | None, after: _Value | None) -> Change | None:
    change = Change("secret", *key, before=str(before) if before else None, after=str(after) if after else None)
    if before is None or after is None:
        return change
    if before.snapshot and before.snapshot == after.snapshot and before.sources == after.sources:
        return None
    change = replace(change, note=after.note or None)
    if len(before.sources) != len(after.sources) or not all(map(_same_source, before.sources, after.sources)):
        return change
    if before.versions == after.versions and not (before.snapshot or after.snapshot):
        return None
    if before.versions == after.versions and after.snapshot:
        recreated = stem(before.snapshot) == stem(after.snapshot)
        change = replace(change, note="it was deleted and created again" if recreated else "the text round it changes")
    return replace(change, source=", ".join(after.sources), before=before.version, after=after.version)


def _same_source(before: str, after: str) -> bool:
    """A pin has a secret's complete ARN, where the template may leave the suffix out."""
    (old, _, old_key), (new, _, new_key) = before.partition(":"), after.partition(":")
    return before == after or (old_key == new_key and new == old[:-_SUFFIX] and old[-_SUFFIX] == "-")


def _image_changes(running: Revision | None, rehearsal: Rehearsal | None) -> Iterator[Change]:
    before, before_shown = (running.images, shown_images(running)) if running else ({}, {})
    after, after_shown = {}, {}
    if rehearsal:
        plan, show = rehearsal.forecast.plan, rehearsal.overlay.values.stand_ins.shown
        containers = plan.request.get("containerDefinitions", ())
        after = {show(each["name"]): each["image"] for each in containers if {"name", "image"} <= each.keys()}
        after_shown = {name: shown(image, plan.tag_notes) for name, image in after.items()}
        still_open = {show(name): f"{show(image)} ({AT_DEPLOY})" for name, image in open_images(rehearsal).items()}
        after, after_shown = still_open | after, still_open | after_shown
    for name in before | after:
        if before.get(name) != after.get(name):
            yield Change("image", name, "image", before_shown.get(name), after_shown.get(name))


def _role_changes(running: Revision | None, rehearsal: Rehearsal | None) -> Iterator[Change]:
    for key, name in _ROLES.items():
        before = running.definition.get(key, "") if running else ""
        after = ""
        if rehearsal:
            values = rehearsal.overlay.values
            written = values.text(rehearsal.written.get(key[0].upper() + key[1:], ""))
            known = key in rehearsal.spec.request or not written
            after = values.stand_ins.shown(written.rpartition("/")[2]) if known else AT_DEPLOY
        if before.rpartition("/")[2] != after:
            yield Change("role", None, name, before.rpartition("/")[2] or None, after or None)
