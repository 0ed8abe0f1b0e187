"""Finding a resource's own ACTIVE revisions, among however many clones a pipeline has made of them."""

from collections.abc import Iterable

from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.revisions import Revision, family_of, short_name
from pinned_secrets._internal.stored.records import RevisionRecord, read_record
from pinned_secrets._internal.stored.repins import repin_on
from pinned_secrets._internal.stored.snapshots import Owner

_NEWEST = 10


class Lineage:
    """Each record names the revision that it replaced, and those that a clean-up spared. Those links are followed."""

    def __init__(self, aws: Aws, owner: Owner) -> None:
        self._aws, self._owner = aws, owner
        self._seen: set[str] = set()
        self.families: set[str] = set()
        self.records: dict[str, RevisionRecord] = {}
        """By ARN."""
        self.repinned: list[str] = []
        """The ARNs of the copies that `repin` has made. Nothing links to them."""

    def add(self, revisions: Iterable[Revision]) -> None:
        """Adds those that are ours, and all that they link to."""
        found = list(revisions)
        while found:
            self._seen.update(revision.name for revision in found)
            links = {name for revision in found for name in self._note(revision)}
            found = self._describe(links)

    def add_named(self, names: Iterable[str]) -> None:
        self.add(self._describe(names))

    def add_unlinked(self, most: int, *, or_newest: bool) -> None:
        """A link is lost when someone else deregisters a revision. So a family of up to `most` others is read whole."""
        searched: set[str] = set()
        while family := min(self.families - searched, default=None):
            searched.add(family)
            listed = ecs.list_revisions(self._aws, family, enough=len(self._seen) + most + 1)
            others = [arn for arn in listed if short_name(arn) not in self._seen]
            if len(others) <= most:
                self.add_named(others)
            elif or_newest:
                self.add_named(others[:_NEWEST])

    def _describe(self, names: Iterable[str]) -> list[Revision]:
        new = sorted(set(map(short_name, names)) - self._seen)
        self._seen.update(new)
        return ecs.describe_all(self._aws, new)

    def _note(self, revision: Revision) -> list[str]:
        """Returns the revision's links."""
        if revision.active and (copy := repin_on(revision)) and copy.owner == self._owner.path:
            self.repinned.append(revision.arn)
        record = read_record(revision, self._owner)
        if record is None:
            return []
        families = {family_of(revision.arn), *record.families}
        self.families |= families
        if not revision.active:
            return []
        self.records[revision.arn] = record
        spared = [f"{family}:{number}" for family in families for number in record.spared]
        return [record.previous, *spared] if record.previous else spared
