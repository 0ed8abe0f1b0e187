"""Finding what a snapshot was made of, even after it has been revoked.

Its name holds a hash of its text and versions. So anything may suggest them, and only what matches is believed.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product

from pinned_secrets._internal.account.inventory import Stored
from pinned_secrets._internal.account.pins import is_among, pins_in
from pinned_secrets._internal.model.references import Parameter, Secret, Source
from pinned_secrets._internal.model.revisions import Slot
from pinned_secrets._internal.model.value import Value
from pinned_secrets._internal.preflight.pins import json_key
from pinned_secrets._internal.preflight.source_rules import exact_version
from pinned_secrets._internal.repin.bindings import unversioned
from pinned_secrets._internal.repin.job import PATIENCE_SECONDS, RepinJob
from pinned_secrets._internal.resources.task_definition.role_session import RoleSession
from pinned_secrets._internal.stored import snapshots
from pinned_secrets._internal.stored.recipes import read_recipe
from pinned_secrets._internal.stored.snapshot_names import text_name
from pinned_secrets._internal.stored.snapshots import Origin, Recipe

_MOST_GUESSES = 20_000
_MOST_REFERENCES = 20
_RECENT_VERSIONS = 100

Pattern = Sequence[str | Source | None]
"""A recipe whose versions are in doubt. `None` is a source that isn't known at all."""


class Recovery:
    """The search for one snapshot's recipe."""

    def __init__(self, job: RepinJob, session: RoleSession, slot: Slot, stored: Mapping[str, Stored]) -> None:
        assert slot.snapshot
        self._job, self._session, self._slot, self._snapshot = job, session, slot, slot.snapshot
        self._parts = job.stack.processed().parts(job.owner.logical_id, slot)
        selections = [part for part in self._parts if not isinstance(part, str)]
        self._origins = [pin.origin for pin in pins_in(slot, stored, selections) if pin.origin]
        found = stored.get(slot.snapshot.name)
        self._described = bool(found and found.description)

    def recipe(self) -> Recipe | None:
        """An origin's time is 0 where nothing tells it."""
        folder, stem = self._snapshot.name.rpartition("/")[0] + "/", snapshots.stem(self._snapshot.name)
        guesses = (each for each in self._guesses() if snapshots.origins(each))
        return next((each for each in guesses if snapshots.stem(snapshots.name(folder, each)) == stem), None)

    def _guesses(self) -> Iterator[Recipe]:
        """The cheapest first. A release before 0.3.0 stored no text."""
        yield self._origins[:1]
        in_template = [part if isinstance(part, str) else part.source for part in self._parts]
        yield from self._versions_of(in_template if self._described else [])
        yield self._stored_text(self._snapshot)
        yield from self._versions_of([] if self._described else in_template)
        yield from self._from_its_value()
        for slot in self._job.own.slots if self._job.own else ():  # A later deploy may have stored the same text.
            if slot.snapshot and (slot.container, slot.variable) == (self._slot.container, self._slot.variable):
                later = self._stored_text(slot.snapshot)
                yield from self._versions_of([part if isinstance(part, str) else part.source for part in later])

    def _stored_text(self, snapshot: Parameter) -> Recipe:
        beside = Parameter(snapshot.home, text_name(snapshot.name))
        return read_recipe(self._read([beside]).get(beside, ""), snapshot.home) or []

    def _from_its_value(self) -> Iterator[Recipe]:
        if self._described:
            texts = self._read([self._snapshot, *(origin.source for origin in self._origins)])
            values = {origin: texts[origin.source] for origin in self._origins if origin.source in texts}
            yield from islice(splits(texts.get(self._snapshot, ""), values), _MOST_GUESSES)

    def _read(self, sources: list[Source]) -> dict[Source, str]:
        texts = {}
        for source, value in self._session.read(sources, patience=PATIENCE_SECONDS).items():
            text = value.text if isinstance(value, Value) else None
            if text and isinstance(source, Secret) and source.key:
                text = json_key(text, source.key)
            if text:
                texts[source] = text
        return texts

    def _versions_of(self, pattern: Pattern) -> Iterator[Recipe]:
        choices: list[Sequence[str | Origin]] = [
            [part] if isinstance(part, str) else self._versions(part) for part in pattern
        ]
        return islice(product(*choices), _MOST_GUESSES)

    def _versions(self, source: Source | None) -> list[Origin]:
        if source is None:
            return self._origins
        known = [each for each in self._origins if is_among(each.source, [unversioned(source)])]
        return known if self._described else [*known, *map(Origin, self._recent(source))]

    def _recent(self, source: Source) -> list[Source]:
        inspector = self._job.inspector
        if isinstance(source, Secret):
            secret = inspector.secret(source)
            if secret is None:
                return []
            ids = {source.version, *secret.stages.values()} - {""}
            return [exact_version(source, secret.arn, each) for each in sorted(ids)]
        inspector.describe_parameters([source])
        found = inspector.parameters.get(source.arn)
        numbers = range(found.version if found else 0, 0, -1)[:_RECENT_VERSIONS]
        return [source.at(str(each)) for each in (source.version, *numbers) if each]


def splits(text: str, values: Mapping[Origin, str], room: int = _MOST_REFERENCES) -> Iterator[Recipe]:
    """Each way to read the text as those values, with literal text around them. A value may occur in that too."""
    places = [
        (at.start(), each) for each, value in values.items() for at in re.finditer(f"(?={re.escape(value)})", text)
    ]
    for start, origin in sorted(places, key=lambda place: place[0]) if room else ():
        for rest in splits(text[start + len(values[origin]) :], values, room - 1):
            yield [text[:start], origin, *rest] if start else [origin, *rest]
    yield [text] if text else []
