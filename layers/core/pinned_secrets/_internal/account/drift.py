"""How a running revision relates to the one that its stack holds. No AWS."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from pinned_secrets._internal.account.difference import difference, outline
from pinned_secrets._internal.account.ownership import readable_record
from pinned_secrets._internal.model.revisions import Revision, family_of, number_of
from pinned_secrets._internal.stored.repins import code_of, repin_on


class Relation(StrEnum):
    """What a running revision is to its stack."""

    OWN = "own"
    REPINNED = "repinned"
    """It is the stack's own with later pins."""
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
    repinned: bool = False
    """Whether `repin` registered it. Its relation is then that of the revision whose code it has."""


def drift(running: Revision, own: Revision) -> Drift:
    """`own` is the revision that the stack's resource names."""
    if running.name == own.name:
        return Drift(Relation.OWN)
    if code_of(running) == own.name:
        return Drift(Relation.REPINNED, repinned=True)
    found = difference(outline(running, {}), outline(own, {}))
    in_both = running.images.keys() & own.images.keys()

    def is_own(place: str, value: str | None) -> bool:
        """A pipeline may leave out a field of the task. To put that back undoes nothing."""
        container, in_container, _ = place.rpartition("/")
        return container in in_both if in_container else value is not None

    added_or_removed = {name for (name, _), (was, now, _) in found.secrets.items() if None in (was, now)}
    settings = [
        *(place for place, (value, _) in {**found.settings, **found.roles}.items() if is_own(place, value)),
        *(f"container {name}" for name in found.images if name not in in_both),
        *(f"{name}/secrets" for name in added_or_removed & in_both),
    ]
    return Drift(
        Relation.ROLLBACK if _older(running, own) else Relation.CLONE,
        images={name: (running.images[name], own.images[name]) for name in found.images if name in in_both},
        settings=tuple(sorted(settings)),
        repinned=bool(repin_on(running)),
    )


def _older(running: Revision, own: Revision) -> bool:
    if family_of(running.arn) == family_of(own.arn):
        return number_of(code_of(running)) < number_of(own.arn)
    if repin := repin_on(running):
        return not repin.clone
    theirs, ours = readable_record(running), readable_record(own)
    if theirs and ours:
        return theirs.at < ours.at
    times = running.definition.get("registeredAt"), own.definition.get("registeredAt")
    return bool(times[0] and times[1] and times[0] < times[1])
