"""The versions that a revision holds, and the ways in which one can stand. No AWS: `sources.py` judges them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice, product

from pinned_secrets._internal.account.inventory import Stored
from pinned_secrets._internal.account.ownership import is_pipelines
from pinned_secrets._internal.account.processed import Processed, Selection
from pinned_secrets._internal.model.references import Parameter, Secret, Source
from pinned_secrets._internal.model.revisions import Revision, Slot
from pinned_secrets._internal.stored import snapshots
from pinned_secrets._internal.stored.rollbacks import RolledBack
from pinned_secrets._internal.stored.snapshot_names import label_of
from pinned_secrets._internal.stored.snapshots import Origin

_SHOWN_DIGITS = 8
_MOST_SPELLINGS = 4096
_SUFFIX = len("-AbCdEf")
_UNWRITTEN = Selection(None, fixed=False)
"""For a source that the template no longer has, or whose template isn't known. It is taken to follow."""


class Standing(StrEnum):
    """How a pin stands."""

    CURRENT = "current"
    BEHIND = "behind"
    FIXED = "fixed"
    """There is a later version, and the template names this one."""
    LABEL = "label"
    """There is a later version. Which one has the label is unknown, since the provider couldn't tell."""
    ROLLED_BACK = "rolled-back"
    """There is a later version, and its owner has rolled that back to this one."""
    FLOATING = "floating"
    """It is no pin. Only a report on one secret has these."""
    REVOKED = "revoked"
    GONE = "gone"
    """Its source has been deleted."""
    DROPPED = "dropped"
    """It has no snapshot, and Secrets Manager no longer keeps the version."""
    LOST = "lost"
    """Its snapshot has been deleted or tampered with."""
    UNKNOWN = "unknown"

    @property
    def stale(self) -> bool:
        return self in (Standing.BEHIND, Standing.REVOKED, Standing.GONE, Standing.DROPPED, Standing.LOST)

    @property
    def uncertain(self) -> bool:
        """Whether it may be stale."""
        return self in (Standing.LABEL, Standing.UNKNOWN)


@dataclass(frozen=True)
class Pin:
    """One version that a revision holds, and the one that a deploy would take. A composed value has several."""

    slot: Slot
    origin: Origin | None
    """`None` if its snapshot can't be read, and nothing else tells it."""
    selection: Selection
    standing: Standing = Standing.UNKNOWN
    current: str = ""
    recreated: bool = False
    """Whether the parameter was deleted and made again. That can't be told once it has passed the pinned number."""
    reason: str = ""
    """Why the standing is unknown, or what else to know of it."""
    rolled_back: RolledBack | None = None
    """If its parameter's latest version is one that the owner has abandoned."""

    @property
    def source(self) -> Source | None:
        return self.origin.source if self.origin else None

    @property
    def name(self) -> str:
        """Its source's, or else its snapshot's label."""
        source = self.source or self.selection.source
        return source.name if source else label_of(self.slot.snapshot.name if self.slot.snapshot else "")

    @property
    def place(self) -> tuple[str, str, str]:
        return self.slot.container, self.slot.variable, self.name

    @property
    def pinned(self) -> str:
        return self.source.version if self.source else ""

    @property
    def follows(self) -> bool:
        """Whether a deploy would look its version up again."""
        return not self.selection.fixed

    @property
    def unwritten(self) -> bool:
        """Whether it is only taken to follow, since the template doesn't have its source."""
        return self.selection is _UNWRITTEN

    @property
    def stale(self) -> bool:
        return self.standing.stale

    @property
    def moves(self) -> bool:
        """Whether a deploy of the same template would put it right."""
        nothing_newer = self.standing is Standing.REVOKED and self.current in ("", self.pinned)
        return self.follows and self.stale and self.standing is not Standing.GONE and not nothing_newer

    def is_of(self, wanted: Collection[Source]) -> bool:
        """Every pin is, if nothing is wanted."""
        if not wanted:
            return True
        if self.source:
            return is_among(self.source, wanted)
        if self.selection.source:
            return any(each.name == self.name for each in wanted)
        return any(version_in_label(self.name, each) for each in wanted)

    def __str__(self) -> str:
        pinned, current = self.pinned[:_SHOWN_DIGITS], self.current[:_SHOWN_DIGITS]
        if self.current == self.pinned and self.standing is Standing.BEHIND:
            return f"{self.name} {pinned} → {current} of the recreated parameter"
        moved = current and self.current != self.pinned
        return f"{self.name} {pinned}".rstrip() + (f" → {current}" if moved else "")


def selections_for(template: Processed | None, logical_id: str, revision: Revision, slot: Slot) -> list[Selection]:
    """How that variable's versions are chosen. A pipeline that names a version id of its own means that version."""
    selections = template.selections(logical_id, slot) if template else []
    if isinstance(slot.source, Secret) and is_pipelines(revision):
        chosen = selection_of(slot.source, selections)
        if chosen is _UNWRITTEN or not chosen.of_variable:
            return [Selection(slot.source, fixed=True, of_variable=False)]
    return selections


def pins_in(slot: Slot, stored: Mapping[str, Stored], selections: Sequence[Selection] = ()) -> Iterator[Pin]:
    """They have yet to be judged. `stored` has the snapshots that exist, by name. A secret that floats has no pin."""
    if slot.snapshot is None:
        if isinstance(slot.source, Secret) and slot.source.version:
            yield Pin(slot, Origin(slot.source), selection_of(slot.source, selections))
        return
    found = stored.get(slot.snapshot.name)
    own = [each for each in selections if each.of_variable] or [_UNWRITTEN]
    if found and found.too_new:
        yield from (Pin(slot, None, each, reason=found.too_new) for each in own)
    elif found and found.description:
        standing = Standing.LOST if found.fault else Standing.UNKNOWN
        for origin in found.description.origins:
            yield Pin(slot, origin, selection_of(origin.source, selections), standing)
    elif sole := _sole_source(slot.snapshot):
        yield Pin(slot, Origin(sole), selection_of(sole, selections), Standing.LOST)
    else:
        for selection in own:
            yield Pin(slot, _lost_origin(slot.snapshot, selection), selection, Standing.LOST)


def is_among(found: Source, wanted: Collection[Source]) -> bool:
    """One that is wanted without a version stands for all of its versions."""
    return any(each.version in ("", found.version) and _same_source(found, each) for each in wanted)


def completes(name: str, partial: str) -> bool:
    """Whether a secret's name or ARN is the other, with the suffix that Secrets Manager adds."""
    return name.startswith(f"{partial}-") and len(name) == len(partial) + _SUFFIX


def version_in_label(label: str, source: Source) -> str:
    """The version of that source that a snapshot's label names. Empty if it names another source or version."""
    name, _, version = label.rpartition(".v")
    wanted_name, _, wanted_version = snapshots.label(source).rpartition(".v")
    return (source.version or version) if name == wanted_name and wanted_version in ("", version) else ""


def _same_source(found: Source, wanted: Source) -> bool:
    """A secret's ARN may be written without its suffix, by the user or in a revision."""
    if found.arn == wanted.arn:
        return True
    if not isinstance(found, Secret) or not isinstance(wanted, Secret):
        return False
    return completes(found.arn, wanted.arn) or (wanted.id == wanted.arn and completes(wanted.arn, found.arn))


def selection_of(source: Source, selections: Sequence[Selection]) -> Selection:
    """One value may hold a source twice: at a fixed version, and at the current one."""
    named = [each for each in selections if each.source and _same_source(source, each.source)]
    exact = [each for each in named if each.source and each.source.version == source.version]
    same_key = [each for each in named if getattr(each.source, "key", "") == getattr(source, "key", "")]
    unnamed = [each for each in selections if each.source is None]
    return min(exact or same_key or named or unnamed, key=lambda each: each.fixed, default=_UNWRITTEN)


def _sole_source(snapshot: Parameter) -> Parameter | None:
    """The version that a snapshot was a plain copy of, from its name alone, for when its description is gone.

    A dot in the label was a dot or a slash. The hash in the name tells which, and rules out a composed value.
    """
    readable, _, version = label_of(snapshot.name).rpartition(".v")
    first, *rest = readable.split(".")
    folder = snapshot.name.rpartition("/")[0] + "/"
    for separators in islice(product("/.", repeat=len(rest)), _MOST_SPELLINGS):
        name = first + "".join(separator + word for separator, word in zip(separators, rest, strict=True))
        source = Parameter(snapshot.home, f"/{name}", version)
        if snapshots.stem(snapshots.name(folder, [Origin(source)])) == snapshots.stem(snapshot.name):
            return source
    return None


def _lost_origin(snapshot: Parameter, selection: Selection) -> Origin | None:
    """`revoke` deletes a snapshot. A composed one's name tells its first version, and the template the others."""
    source = selection.source
    if not isinstance(source, Parameter):
        return None
    if version := version_in_label(label_of(snapshot.name), source.at("")):
        return Origin(source.at(version))
    return Origin(source) if source.version else None
