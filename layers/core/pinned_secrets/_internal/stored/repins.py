"""The tags on a revision that `repin` has registered. docs/reference.md lists them.

It has no `RevisionRecord`, so a deploy, a rollback and every earlier release take it for a pipeline's clone, and never
for the stack's own revision.
"""

from dataclasses import dataclass, replace

from pinned_secrets._internal.model.names import digest
from pinned_secrets._internal.model.revisions import Revision, family_of, number_of
from pinned_secrets._internal.stored.records import FORMAT, OWNER, PREFIX, fields_of, is_authentic

REPINNED = PREFIX + "repinned"


@dataclass(frozen=True)
class RepinRecord:
    """What the provider notes on a copy of a revision."""

    owner: str
    """Empty for a copy of a revision that is no stack's, made to keep that the latest."""
    code: int
    """The number of the revision, in the same family, whose images and settings it has. That is never a copy."""
    clone: bool = False
    """Whether that revision is a pipeline's."""
    latest: bool = False
    """Whether that code was the family's latest. It is set with the seal, once that has been checked."""
    seal: str = ""
    """A hash of its own ARN, as in a `RevisionRecord`."""

    def sealed(self, arn: str, *, latest: bool) -> "RepinRecord":
        return replace(self, seal=digest(arn), latest=latest)

    def tags(self) -> dict[str, str]:
        fields = f"format={FORMAT} code={self.code} clone={self.clone:d} latest={self.latest:d} seal={self.seal}"
        return {REPINNED: fields} | ({OWNER: self.owner} if self.owner else {})


def repin_on(revision: Revision) -> RepinRecord | None:
    """`None` for any other revision, and for a clone that copied the tags."""
    try:
        fields = fields_of(revision.tags[REPINNED])
        clone, latest = fields["clone"] == "1", fields["latest"] == "1"
        record = RepinRecord(revision.tags.get(OWNER, ""), int(fields["code"]), clone, latest, fields["seal"])
    except (KeyError, ValueError):
        return None
    understood = fields.get("format") == FORMAT and 0 < record.code < number_of(revision.arn)
    return record if understood and is_authentic(revision, record.seal) else None


def code_of(revision: Revision) -> str:
    """The `family:number` that it is a repinned copy of, or else its own."""
    record = repin_on(revision)
    return f"{family_of(revision.arn)}:{record.code}" if record else revision.name


def has_latest_code(revision: Revision) -> bool:
    """Whether it was meant to be its family's latest. A copy of older code, or an unfinished one, was not."""
    record = repin_on(revision)
    return record is None or record.latest
