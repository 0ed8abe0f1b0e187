"""What a revision tells of the resource that made it. No AWS."""

from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.stored.formats import NewerFormat
from pinned_secrets._internal.stored.records import OWNER, RevisionRecord, record_on
from pinned_secrets._internal.stored.repins import repin_on
from pinned_secrets._internal.stored.snapshot_names import snapshot_owner


def owner_of(revision: Revision) -> str:
    """The `Owner.path` of the resource that made it, or the revision that it is a clone of. Empty if nothing tells."""
    return revision.tags.get(OWNER) or min(map(snapshot_owner, revision.snapshots), default="")


def stack_uuid(owner: str) -> str:
    return owner.partition("/")[0]


def too_new(revision: Revision) -> str:
    """What to say, if a later release wrote the revision's tags."""
    try:
        record_on(revision)
    except NewerFormat as error:
        return str(error)
    return ""


def readable_record(revision: Revision) -> RevisionRecord | None:
    """`None` for a clone, and for a revision that is too new."""
    return None if too_new(revision) else record_on(revision)


def is_pipelines(revision: Revision) -> bool:
    """Whether something other than a stack released its code."""
    repin = repin_on(revision)
    return repin.clone if repin else readable_record(revision) is None
