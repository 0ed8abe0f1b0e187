"""How each pin of a revision stands against its source and its template."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from pinned_secrets._internal.aws import ssm
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Location, Parameter, Secret, Source
from pinned_secrets._internal.model.revisions import Slot
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.stored import snapshots
from pinned_secrets._internal.stored.snapshot_names import label_of
from pinned_secrets._internal.stored.snapshots import Origin
from pinned_secrets_tools._internal.fleet.processed import Selection
from pinned_secrets_tools._internal.operate.holders import is_among
from pinned_secrets_tools._internal.operate.reading import sole_source
from pinned_secrets_tools._internal.operate.staleness import Standing, State

_SHOWN_DIGITS = 8
_UNWRITTEN = Selection(None, fixed=False)
"""For a source that an older revision holds, and that the template no longer has."""


class Condition(StrEnum):
    """How a pin stands."""

    CURRENT = "current"
    BEHIND = "behind"
    FIXED = "fixed"
    LABEL = "label"
    """There is a later version. Which one has the label can't be asked without reading the values."""
    REVOKED = "revoked"
    GONE = "gone"
    LOST = "lost"
    """Its snapshot has been deleted, or can't be understood."""
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Held:
    """One version that a revision holds."""

    slot: Slot
    origin: Origin | None
    """`None` if it was in a lost snapshot, and the template doesn't tell it."""
    selection: Selection
    lost: bool = False


@dataclass(frozen=True)
class Pin:
    """One version that a revision holds, and the one that a deploy would take."""

    container: str
    variable: str
    name: str
    source: Source | None
    condition: Condition
    follows: bool
    """Whether a deploy would look its version up again."""
    current: str = ""

    @property
    def place(self) -> tuple[str, str, str]:
        return self.container, self.variable, self.name

    @property
    def pinned(self) -> str:
        return self.source.version if self.source else ""

    @property
    def stale(self) -> bool:
        return self.condition in (Condition.BEHIND, Condition.REVOKED, Condition.GONE, Condition.LOST)

    @property
    def moves(self) -> bool:
        """Whether a deploy of the same template would put it right."""
        nothing_newer = self.condition is Condition.REVOKED and self.current in ("", self.pinned)
        return self.follows and self.stale and self.condition is not Condition.GONE and not nothing_newer

    def is_of(self, wanted: Collection[Source]) -> bool:
        """Every pin is, if nothing is wanted."""
        if self.source is None:  # All that is known is the template's name for it, or its snapshot's label.
            names = {name for each in wanted for name in (each.name, snapshots.label(each).rpartition(".v")[0])}
            return not wanted or self.name in names or self.name.rpartition(".v")[0] in names
        return not wanted or is_among(self.source, wanted)

    def __str__(self) -> str:
        pinned, current = self.pinned[:_SHOWN_DIGITS], self.current[:_SHOWN_DIGITS]
        if self.current == self.pinned and self.condition is Condition.BEHIND:
            return f"{self.name} {pinned} → {current} of the recreated parameter"
        moved = current and self.current != self.pinned
        return f"{self.name} {pinned}".rstrip() + (f" → {current}" if moved else "")


def held_in(
    slot: Slot, selections: Sequence[Selection], stored: Mapping[str, ssm.Metadata], home: Location
) -> Iterator[Held]:
    """`stored` has the snapshots that exist, by ARN. A secret that floats holds no version."""
    if slot.snapshot is None:
        if isinstance(slot.source, Secret) and slot.source.version:
            yield Held(slot, Origin(slot.source), _selection_of(slot.source, selections))
    elif origins := _recorded(stored.get(slot.snapshot.arn), home):
        yield from (Held(slot, each, _selection_of(each.source, selections)) for each in origins)
    elif sole := sole_source(slot.snapshot.name, home):
        yield Held(slot, Origin(sole), _selection_of(sole, selections), lost=True)
    else:
        for selection in selections or [_UNWRITTEN]:
            yield Held(slot, _lost_origin(slot.snapshot, selection), selection, lost=True)


def judged(held: Held, standings: Mapping[Origin, Standing], inspector: Inspector) -> Pin:
    slot, selection = held.slot, held.selection
    if held.origin is None:
        name = selection.source.name if selection.source else label_of(slot.snapshot.name if slot.snapshot else "")
        return Pin(slot.container, slot.variable, name, None, Condition.LOST, not selection.fixed)
    source, standing = held.origin.source, standings[held.origin]
    if isinstance(source, Secret) and selection.alias and standing.state in (State.CURRENT, State.BEHIND):
        found = inspector.secret(source)
        staged = found.stages.get(selection.alias, "") if found else ""
        state = State.CURRENT if staged == source.version else State.BEHIND if staged else State.GONE
        standing = Standing(state, staged)
    pin = Pin(
        container=slot.container,
        variable=slot.variable,
        name=source.name,
        source=source,
        condition=_condition(held, selection, standing.state),
        follows=not selection.fixed,
        current=standing.current,
    )
    wanted = selection.source.version if selection.source and selection.fixed else ""
    if wanted not in ("", source.version) and pin.condition is Condition.FIXED:  # The template has moved on.
        return replace(pin, condition=Condition.BEHIND, current=wanted)
    return pin


def against_stack(pin: Pin, own: Sequence[Pin]) -> Pin:
    """A fixed pin is behind if the stack's revision has moved on, as when a declared secret is rotated."""
    versions = [each.pinned for each in own if each.place == pin.place]
    if pin.condition is Condition.FIXED and versions and pin.pinned not in versions:
        return replace(pin, condition=Condition.BEHIND, current=versions[0])
    return pin


def _condition(held: Held, selection: Selection, state: State) -> Condition:
    if state in (State.REVOKED, State.GONE):
        return Condition(state.value)
    if held.lost:
        return Condition.LOST
    if state in (State.CURRENT, State.UNKNOWN):
        return Condition(state.value)
    if selection.fixed:
        return Condition.FIXED
    labelled = selection.alias and held.origin and isinstance(held.origin.source, Parameter)
    return Condition.LABEL if labelled else Condition.BEHIND


def _selection_of(source: Source, selections: Sequence[Selection]) -> Selection:
    """One value may hold a source twice: at a fixed version, and at the current one."""
    named = [each for each in selections if each.source and is_among(source, [_any_version(each.source)])]
    exact = [each for each in named if each.source and each.source.version == source.version]
    unnamed = [each for each in selections if each.source is None]
    return min(exact or named or unnamed, key=lambda each: each.fixed, default=_UNWRITTEN)


def _any_version(source: Source) -> Source:
    return source.at("") if isinstance(source, Parameter) else replace(source, version="")


def _recorded(metadata: ssm.Metadata | None, home: Location) -> tuple[Origin, ...]:
    try:
        description = snapshots.read_description(metadata.description, home) if metadata else None
    except Invalid:
        return ()
    return description.origins if description else ()


def _lost_origin(snapshot: Parameter, selection: Selection) -> Origin | None:
    """`revoke` deletes a snapshot. A composed one's name tells its first version, and the template the others."""
    source = selection.source
    if not isinstance(source, Parameter):
        return None
    first = source.at(label_of(snapshot.name).rpartition(".v")[2])
    if first.version and snapshots.label(first) == label_of(snapshot.name):
        return Origin(first)
    return Origin(source) if source.version else None
