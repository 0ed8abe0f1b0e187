"""What can be told from revisions and from snapshots' names."""

from collections.abc import Callable, Sequence
from itertools import islice, product
from typing import TypeVar

from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import chunks, in_parallel
from pinned_secrets._internal.model.references import Location, Parameter
from pinned_secrets._internal.model.revisions import Revision, Slot
from pinned_secrets._internal.stored import snapshots
from pinned_secrets._internal.stored.formats import NewerFormat
from pinned_secrets._internal.stored.records import OWNER, record_on
from pinned_secrets._internal.stored.snapshot_names import label_of, snapshot_owner
from pinned_secrets_tools._internal.operate.inventory import Inventory, Stored

T = TypeVar("T")

_REVISIONS_A_STEP = 100
_MOST_SPELLINGS = 4096


def summaries(inventory: Inventory, names: Sequence[str], summarise: Callable[[Revision], T]) -> list[T]:
    """Describes each revision that exists, and keeps only its summary: a region's revisions may not fit in memory."""

    def summary(name: str) -> list[T]:
        revision = ecs.describe(inventory.aws, name)
        return [summarise(revision)] if revision else []

    found: list[T] = []
    for step, batch in enumerate(chunks(names, _REVISIONS_A_STEP)):
        inventory.progress(f"Reading revisions: {step * _REVISIONS_A_STEP} of {len(names)}")
        found += [each for one in in_parallel(summary, batch) for each in one]
    return found


def origins_of(slot: Slot, stored: Stored | None) -> tuple[snapshots.Origin, ...]:
    """The versions that a variable is pinned to. `stored` is its snapshot, if it has one and that exists."""
    if slot.snapshot is None:
        return (snapshots.Origin(slot.source),) if slot.source and slot.source.version else ()
    return stored.description.origins if stored and stored.description else ()


def too_new(revision: Revision) -> str:
    """What to say, if a later release wrote the revision's tags."""
    try:
        record_on(revision)
    except NewerFormat as error:
        return str(error)
    return ""


def owner_of(revision: Revision) -> str:
    """The `Owner.path` of the resource that made it, or the revision that it is a clone of. Empty if nothing tells."""
    return revision.tags.get(OWNER) or min(map(snapshot_owner, revision.snapshots), default="")


def role_names(revision: Revision) -> dict[str, str]:
    keys = {"execution role": "executionRoleArn", "task role": "taskRoleArn"}
    return {role: arn.rpartition("/")[2] for role, key in keys.items() if (arn := revision.definition.get(key))}


def stack_uuid(owner: str) -> str:
    return owner.partition("/")[0]


def sole_source(snapshot: str, home: Location) -> Parameter | None:
    """The version that a snapshot was a plain copy of, from its name alone, for when its description is gone.

    A dot in the label was a dot or a slash. The hash in the name tells which, and rules out a composed value.
    """
    readable, _, version = label_of(snapshot).rpartition(".v")
    first, *rest = readable.split(".")
    folder = snapshot.rpartition("/")[0] + "/"
    for separators in islice(product("/.", repeat=len(rest)), _MOST_SPELLINGS):
        name = first + "".join(separator + word for separator, word in zip(separators, rest, strict=True))
        source = Parameter(home, f"/{name}", version)
        if snapshots.stem(snapshots.name(folder, [snapshots.Origin(source)])) == snapshots.stem(snapshot):
            return source
    return None


def failure(error: AwsError) -> str:
    """Why a call that the command can do without has failed."""
    if error.denied:
        return f"you lack the right {error.action}, which docs/operations.md lists"
    return " ".join(str(error).split()).rstrip(".")
