"""Deciding what each variable will point at, from the values that the role could read. No AWS."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from pinned_secrets import messages
from pinned_secrets.preflight.bindings import Binding, Mode, Read
from pinned_secrets.problems import Invalid
from pinned_secrets.reference import Location, Parameter, Secret, Source
from pinned_secrets.stored import revocations
from pinned_secrets.stored import snapshots as snapshot
from pinned_secrets.stored.snapshots import Description, Origin, Recipe
from pinned_secrets.value import Value

STANDARD_BYTES = 4096
_ADVANCED_BYTES = 8192
_LONGEST_ARN = 1011


@dataclass(frozen=True)
class Snapshot:
    parameter: Parameter
    description: str
    text: str | None = field(repr=False)
    """`None` if it is kept although its source has moved on."""
    held: bool
    """Whether the current revision uses it."""


@dataclass(frozen=True)
class Pinner:
    home: Location
    folder: str
    values: Mapping[Source, Value]
    held: Collection[str]
    """The snapshots of the current revision."""
    markers: Mapping[str, int]

    def pin(self, need: Binding, descriptions: Mapping[str, Description]) -> Snapshot | Secret | None:
        """A snapshot, a secret's exact version, or `None` for a need that floats. Raises `Invalid`."""
        if need.mode is Mode.FLOATING:
            self._text(need.reads[0])
            return None
        recipe = self._recipe(need)
        mate = self.stand_in(need)
        if mate in descriptions and not self._renewed(need, descriptions[mate]):
            self._refuse_deleted(need)
            self._refuse_revoked(descriptions[mate].origins)
            return Snapshot(Parameter(self.home, mate), "", None, held=True)
        text = "".join(part if isinstance(part, str) else self._text(part) for part in need.parts)
        origins = snapshot.origins(recipe)
        self._refuse_revoked(origins)
        if not need.copied and isinstance(origins[0].source, Secret):
            return origins[0].source
        parameter = Parameter(self.home, snapshot.name(self.folder, recipe))
        _refuse_unstorable(parameter, text)
        return Snapshot(parameter, snapshot.describe(recipe, self.home), text, parameter.name in self.held)

    def stand_in(self, need: Binding) -> str:
        """The current revision's snapshot of the same pin, if a version has since aged out or been recreated."""
        if not need.copied:
            return ""
        name = snapshot.name(self.folder, self._recipe(need))
        return (
            ""
            if name in self.held
            else next((each for each in self.held if snapshot.stem(each) == snapshot.stem(name)), "")
        )

    def _recipe(self, need: Binding) -> Recipe:
        return [part if isinstance(part, str) else self._origin(part.source) for part in need.parts]

    def _origin(self, source: Source) -> Origin:
        value = self.values.get(source)
        if value is None:
            return Origin(source, -1)
        if isinstance(source, Parameter):
            return Origin(source.at(value.version), value.modified)
        return Origin(Secret(Location.of(value.arn), value.arn, source.key, version=value.version), 0)

    def _renewed(self, need: Binding, old: Description) -> bool:
        """Whether the user asked for the current version of a parameter that has been recreated with that number."""
        recorded = {origin.source: origin.modified for origin in old.origins}
        for read in need.reads:
            live = self._origin(read.source)
            asked_for = read.looked_up if read.source.version else live.modified
            before = recorded.get(live.source, live.modified)
            if asked_for is not None and abs(asked_for - live.modified) < abs(asked_for - before):
                return True
        return False

    def _text(self, read: Read) -> str:
        source, value = read.source, self.values.get(read.source)
        if value is None:
            raise Invalid(self._missing(source))
        if read.must_be_secure and not value.secure:
            raise Invalid(messages.not_secure(source.name))
        if value.text is None:
            raise Invalid(f"{source} is binary, and a container would get an empty variable. Store it as a string.")
        return _json_key(value.text, source) if isinstance(source, Secret) and source.key else value.text

    def _missing(self, source: Source) -> str:
        if isinstance(source, Parameter) and (current := self.values.get(source.at(""))):
            return messages.missing_version(source.name, source.selector, current.version)
        return messages.missing(source)

    def _refuse_deleted(self, need: Binding) -> None:
        for source in (read.source for read in need.reads):
            if isinstance(source, Parameter) and source not in self.values and source.at("") not in self.values:
                raise Invalid(self._missing(source))

    def _refuse_revoked(self, origins: Collection[Origin]) -> None:
        for origin in origins:
            if revocations.is_revoked(origin, self.markers):
                raise Invalid(messages.revoked(origin.source, self.home))


def _json_key(text: str, secret: Secret) -> str:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or secret.key not in document:
        raise Invalid(f"{secret} has no JSON key {secret.key}. Add it to the secret, or correct the key.")
    found = document[secret.key]
    return found if isinstance(found, str) else json.dumps(found, separators=(",", ":"))


def _refuse_unstorable(parameter: Parameter, text: str) -> None:
    if len(parameter.arn) > _LONGEST_ARN:
        raise Invalid(
            "its snapshot's name would be too long. Shorten the role's pinned-secrets tag, or the logical id."
        )
    if len(text.encode()) > _ADVANCED_BYTES:
        raise Invalid("its value is over 8 KB, the most that a parameter holds. Split it into several variables.")
    if not text or "}}" in text.partition("{{")[2]:
        raise Invalid(
            "its value is empty or holds {{ and }}, and a parameter can't store that. "
            "Give each reference a variable of its own."
        )
