"""An entry of `Secrets` or `SecretOptions`, read: what the task needs at launch, and whether to pin it."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from pinned_secrets.problems import Invalid
from pinned_secrets.reference import Kind, Location, Parameter, Source, parse
from pinned_secrets.settings import Settings

_KEYS = {"Name", "ValueFrom", "Type", "LookedUp", "Parts"}
_SHAPE = (
    "an entry takes Name and either ValueFrom or Parts, a list of {Text} and {ValueFrom}. "
    "Type may be SecureString or SecretsManager."
)


class Mode(Enum):
    FLOATING = auto()
    PINNED = auto()
    PINNED_UNLESS_ROTATING = auto()


@dataclass(frozen=True)
class Read:
    source: Source
    must_be_secure: bool = False
    looked_up: int | None = None
    """If the macro chose the version: that version's modification time."""


@dataclass(frozen=True)
class Binding:
    where: str
    parts: tuple[str | Read, ...]
    mode: Mode

    @property
    def reads(self) -> list[Read]:
        return [part for part in self.parts if isinstance(part, Read)]

    @property
    def copied(self) -> bool:
        """Whether it gets a snapshot. A whole Secrets Manager value has a native pin instead."""
        return self.mode is not Mode.FLOATING and (len(self.parts) > 1 or isinstance(self.reads[0].source, Parameter))


def read_entry(entry: dict[str, Any], where: str, home: Location, settings: Settings) -> Binding:
    if entry.keys() - _KEYS or not isinstance(entry.get("Name"), str) or ("Parts" in entry) == ("ValueFrom" in entry):
        raise Invalid(_SHAPE)
    if "Parts" in entry:
        parts = [_part(part, home) for part in entry["Parts"]] if isinstance(entry["Parts"], list) else []
        if not any(isinstance(part, Read) for part in parts):
            raise Invalid(_SHAPE)
        return Binding(where, tuple(part for part in parts if part), Mode.PINNED)
    read = _read(entry, home)
    source, pin_all = read.source, settings.pins(entry["Name"])
    if "Type" in entry or source.version:
        mode = Mode.PINNED
    elif isinstance(source, Parameter):
        mode = Mode.PINNED if source.selector or (pin_all and source.pinnable) else Mode.FLOATING
    else:
        mode = Mode.PINNED_UNLESS_ROTATING if pin_all else Mode.FLOATING
    return Binding(where, (read,), mode)


def _part(part: Any, home: Location) -> str | Read:
    match part:
        case {"Text": str(text)} if len(part) == 1:
            return text
        case {"ValueFrom": _} if not part.keys() - _KEYS:
            return _read(part, home)
    raise Invalid(_SHAPE)


def _read(entry: dict[str, Any], home: Location) -> Read:
    text, looked_up = entry["ValueFrom"], entry.get("LookedUp")
    if not isinstance(text, str) or entry.get("Type") not in (None, *Kind):
        raise Invalid(_SHAPE)
    if "{{" in text:
        raise Invalid("ValueFrom takes a name, not a {{resolve:...}} reference. Write ValueFrom: name:version.")
    kind = Kind(entry["Type"]) if "Type" in entry else None
    if looked_up is None:
        return Read(parse(text, home, kind), kind is Kind.SSM_SECURE)
    match looked_up:
        case {"Parameter": str(arn), "Modified": modified} if str(modified).isdecimal():
            # A stack's parameters can change without the macro running again. The version is then another name's.
            unversioned = parse(text.rpartition(":")[0], home, kind)
            if unversioned.value_from() == arn:
                return Read(parse(text, home, kind), kind is Kind.SSM_SECURE, int(modified))
            return Read(unversioned, kind is Kind.SSM_SECURE)
    raise Invalid("LookedUp is the macro's to write. Remove it.")
