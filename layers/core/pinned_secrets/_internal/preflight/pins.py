"""Deciding what one variable will point at. No AWS."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pinned_secrets._internal.model import messages
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Location, Parameter, Secret, Source
from pinned_secrets._internal.model.text import is_text
from pinned_secrets._internal.model.value import Value
from pinned_secrets._internal.preflight.bindings import Binding, Mode, Read
from pinned_secrets._internal.preflight.held import Held, latest_origin, recipe_of
from pinned_secrets._internal.stored import snapshots
from pinned_secrets._internal.stored.recipes import write_recipe
from pinned_secrets._internal.stored.revocations import is_revoked, marker_name
from pinned_secrets._internal.stored.snapshot_names import text_name
from pinned_secrets._internal.stored.snapshots import Origin

STANDARD_BYTES = 4096
_ADVANCED_BYTES = 8192
_LONGEST_ARN = 1011


@dataclass(frozen=True)
class Snapshot:
    """A snapshot that a revision will name."""

    parameter: Parameter
    description: str
    text: str | None = field(repr=False)
    """`None` if it is kept although its source has moved on."""
    held: bool
    """Whether the current revision uses it."""
    origins: tuple[Origin, ...] = ()
    recipe: str = field(default="", repr=False)
    """For a composed value: the text to keep beside it."""

    @property
    def with_text(self) -> tuple["Snapshot", ...]:
        """Itself and, stored in the same way, its text. A text that no parameter can hold is done without."""
        if not self.recipe or len(self.recipe.encode()) > _ADVANCED_BYTES:
            return (self,)
        home = self.parameter.home
        beside = Parameter(home, text_name(self.parameter.name))
        return self, Snapshot(beside, snapshots.describe([], home), self.recipe, self.held)


Pin = Snapshot | Secret
"""A Secrets Manager version needs no snapshot."""


@dataclass(frozen=True)
class Chooser:
    """Chooses each binding's pin."""

    home: Location
    folder: str
    values: Mapping[Source, Value]
    held: Held
    revocations: Mapping[str, int]

    def pin(self, binding: Binding) -> Pin | None:
        """`None` for a binding that floats. Raises `Invalid`."""
        if binding.mode is Mode.FLOATING:
            self._text(binding.reads[0], binding)
            return None
        recipe = recipe_of(binding, self.values)
        name = snapshots.name(self.folder, recipe)
        if kept := self._held_snapshot(binding, name):
            origins = self.held.origins(kept)
            self._refuse_deleted(binding)
            self._refuse_revoked(origins)
            return Snapshot(Parameter(self.home, kept), "", None, held=True, origins=origins)

        text = "".join(part if isinstance(part, str) else self._text(part, binding) for part in binding.parts)
        origins = tuple(snapshots.origins(recipe))
        self._refuse_revoked(origins)
        if not binding.copied and isinstance(origins[0].source, Secret):
            return origins[0].source
        self._refuse_recreated(binding, name)
        parameter = Parameter(self.home, name)
        _refuse_unstorable(parameter, text)
        description, stored = snapshots.describe(recipe, self.home), write_recipe(recipe) if len(recipe) > 1 else ""
        return Snapshot(parameter, description, text, name in self.held.current, origins, stored)

    def _held_snapshot(self, binding: Binding, name: str) -> str | None:
        """The current revision's snapshot of the same pin, if a version has since aged out or been recreated."""
        kept = self.held.same_pin(binding, name)
        if kept is None or kept == name or not self.held.origins(kept):
            return None
        recorded = {origin.source: origin.modified for origin in self.held.origins(kept)}
        for read in (read for read in binding.reads if not read.fixed):
            live = latest_origin(read.source, self.values)
            asked_for = live.modified if read.looked_up is None else read.looked_up
            if abs(asked_for - live.modified) < abs(asked_for - recorded.get(live.source, live.modified)):
                return None  # It follows the current version, of a parameter that was recreated.
        return kept

    def _refuse_recreated(self, binding: Binding, name: str) -> None:
        """A version that the template fixes must not come to mean another value."""
        own = self.held.of(binding)
        if own == name:
            return
        lost = own is not None and snapshots.stem(own) == snapshots.stem(name) and not self.held.origins(own)
        for read in binding.reads:
            live = latest_origin(read.source, self.values)
            if not read.fixed or not isinstance(live.source, Parameter) or not live.modified:
                continue
            if self.held.has_older(binding, live) or (lost and marker_name(live.source) not in self.revocations):
                raise Invalid(_recreated(live.source), code="recreated")

    def _text(self, read: Read, binding: Binding) -> str:
        source, value = read.source, self.values.get(read.source)
        later = ""
        if binding.native and not source.version:
            later = " If it is filled in only after the deploy, list the variable under the setting Unchecked."
        if value is None:
            raise Invalid(self._missing(source) + later, code="missing-source")
        if read.must_be_secure and not value.secure:
            raise Invalid(messages.not_secure(source.name), code="not-secure")
        if value.text is None:
            raise Invalid(
                f"{source} is binary, and a container would get an empty variable. Store it as a string.",
                code="bad-value",
            )
        if not isinstance(source, Secret) or not source.key:
            return value.text
        if (text := json_key(value.text, source.key)) is None:
            raise Invalid(
                f"{source} has no JSON key {source.key}. Add it to the secret, or correct the key.{later}",
                code="missing-key",
            )
        return text

    def _missing(self, source: Source) -> str:
        if isinstance(source, Secret):
            return messages.missing(source)
        if source.selector and (current := self.values.get(source.at(""))):
            return messages.missing_version(source.name, source.selector, current.version)
        bare = " For a secret in Secrets Manager, write its ARN." if not source.selector else ""
        return messages.missing(source) + bare

    def _refuse_deleted(self, binding: Binding) -> None:
        for source in (read.source for read in binding.reads):
            if isinstance(source, Parameter) and source not in self.values and source.at("") not in self.values:
                raise Invalid(self._missing(source), code="missing-source")

    def _refuse_revoked(self, origins: Iterable[Origin]) -> None:
        for origin in origins:
            if is_revoked(origin, self.revocations):
                raise Invalid(messages.revoked(origin.source, self.home), code="revoked")


def _recreated(source: Parameter) -> str:
    return (
        f"{source.name} was deleted and created again, so its version {source.version} is no longer the value that "
        "this resource pinned. To keep the earlier value while the current revision has it, leave the variable and the "
        "role as they are. To take the new one, remove the version from the reference, or write the value again and "
        "name that version."
    )


def json_key(text: str, key: str) -> str | None:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not isinstance(document, dict) or key not in document:
        return None
    found = document[key]
    return found if isinstance(found, str) else json.dumps(found, separators=(",", ":"))


def _refuse_unstorable(parameter: Parameter, text: str) -> None:
    if len(parameter.arn) > _LONGEST_ARN:
        raise Invalid(
            "its snapshot's name would be too long. Shorten the role's pinned-secrets tag, or the logical id.",
            code="limit",
        )
    if not is_text(text):
        raise Invalid(
            "its value holds half of a surrogate pair, which a parameter can't store. Correct the text.",
            code="bad-value",
        )
    if len(text.encode()) > _ADVANCED_BYTES:
        raise Invalid(
            "its value is over 8 KB, the most that a parameter holds. Split it into several variables.", code="limit"
        )
    if not text or "}}" in text.partition("{{")[2]:
        raise Invalid(
            "its value is empty or holds {{ and }}, and a parameter can't store that. "
            "Give each reference a variable of its own.",
            code="bad-value",
        )
