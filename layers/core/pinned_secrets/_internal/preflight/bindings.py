"""A binding is one entry of `Secrets` or `SecretOptions`: what the task needs at launch, and whether to pin it."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Kind, Location, Parameter, Source, parse
from pinned_secrets._internal.model.settings import Settings

_KEYS = {"Name", "ValueFrom", "Type", "LookedUp", "Parts", "Rotates", "WrittenAt"}
_SHAPE = (
    "an entry takes Name and either ValueFrom or Parts, a list of {Text} and {ValueFrom}. "
    "Type may be SecureString or SecretsManager."
)


class Mode(Enum):
    """A floating secret is registered as it was written, so each task gets whatever is latest when it starts."""

    FLOATING = auto()
    PINNED = auto()
    PINNED_UNLESS_ROTATING = auto()
    """`PinAll` asks for it. It floats if it rotates without `AutoRepin`, or if the role can't read that version."""


@dataclass(frozen=True)
class Read:
    """One source that goes into a variable."""

    source: Source
    must_be_secure: bool = False
    looked_up: int | None = None
    """If the macro chose the version: that version's modification time."""

    @property
    def fixed(self) -> bool:
        """Whether the template itself names the version."""
        return bool(self.source.version) and self.looked_up is None


@dataclass(frozen=True)
class Binding:
    """One variable, and the sources and text that its value is made of."""

    where: str
    parts: tuple[str | Read, ...]
    mode: Mode
    container: str = ""
    variable: str = ""
    """As a revision's `Slot` names it."""
    native: bool = False
    """Whether ECS itself takes the entry as it was written."""
    floats_because: str = ""
    """Why `PinAll` leaves it floating."""

    @property
    def reads(self) -> list[Read]:
        return [part for part in self.parts if isinstance(part, Read)]

    @property
    def copied(self) -> bool:
        """Whether it gets a snapshot. A whole Secrets Manager value has a native pin instead."""
        return self.mode is not Mode.FLOATING and (len(self.parts) > 1 or isinstance(self.reads[0].source, Parameter))

    def floating(self, because: str) -> "Binding":
        return replace(self, mode=Mode.FLOATING, floats_because=because)


def read_entry(entry: dict[str, Any], where: str, home: Location, settings: Settings) -> Binding:
    if entry.keys() - _KEYS or not isinstance(entry.get("Name"), str) or ("Parts" in entry) == ("ValueFrom" in entry):
        raise Invalid(_SHAPE, code="bad-property")
    if "Parts" in entry:
        parts = [_part(part, home) for part in entry["Parts"]] if isinstance(entry["Parts"], list) else []
        if not any(isinstance(part, Read) for part in parts):
            raise Invalid(_SHAPE, code="bad-property")
        return Binding(where, tuple(part for part in parts if part), Mode.PINNED)
    read = _read(entry, home)
    source = read.source
    if "Type" in entry or (isinstance(source, Parameter) and source.selector):
        return Binding(where, (read,), Mode.PINNED)
    if source.version:
        return Binding(where, (read,), Mode.PINNED, native=True)

    reason = _why_pin_all_spares(entry, source, settings) if settings.pin_all else ""
    if settings.pin_all and not reason:
        mode = Mode.PINNED if isinstance(source, Parameter) else Mode.PINNED_UNLESS_ROTATING
        return Binding(where, (read,), mode, native=True)
    if isinstance(source, Parameter):
        read = Read(replace(source, spelling=_agents_spelling(as_registered(entry))))
    return Binding(where, (read,), Mode.FLOATING, native=True, floats_because=reason)


def as_registered(entry: dict[str, Any]) -> str:
    """The `valueFrom` of an entry that floats: as it was written, without a version that the macro added."""
    return str(entry["ValueFrom"].rpartition(":")[0] if "LookedUp" in entry else entry["ValueFrom"])


def _why_pin_all_spares(entry: dict[str, Any], source: Source, settings: Settings) -> str:
    if not settings.pins(entry["Name"]):
        return "the setting Exclude names it"
    if str(entry.get("Rotates")).lower() == "true" and not settings.auto_repin:
        return "the template makes it rotate automatically"
    if isinstance(source, Parameter) and not source.pinnable:
        return "it is one of AWS's own parameters"
    return ""


def _agents_spelling(value_from: str) -> str:
    if value_from.startswith("arn:"):
        name = value_from.partition(":parameter")[2]
        return name if name.count("/") > 1 else name[1:]
    if "/" in value_from and not value_from.startswith("/"):
        raise Invalid(
            f"ECS would ask for {value_from}, and a parameter's path starts with a slash. Write /{value_from}. "
            "For a secret in Secrets Manager, write its ARN.",
            code="bad-reference",
        )
    return value_from


def _part(part: Any, home: Location) -> str | Read:
    match part:
        case {"Text": str(text)} if len(part) == 1:
            return text
        case {"ValueFrom": _} if not part.keys() - _KEYS:
            return _read(part, home)
    raise Invalid(_SHAPE, code="bad-property")


def _read(entry: dict[str, Any], home: Location) -> Read:
    text, looked_up = entry["ValueFrom"], entry.get("LookedUp")
    if not isinstance(text, str) or entry.get("Type", Kind.SSM_SECURE) not in tuple(Kind):
        raise Invalid(_SHAPE, code="bad-property")
    if "{{" in text:
        raise Invalid(
            "ValueFrom takes a name, not a {{resolve:...}} reference. Write ValueFrom: name:version.",
            code="bad-reference",
        )
    kind = Kind(entry["Type"]) if "Type" in entry else None
    secure = kind is Kind.SSM_SECURE
    match looked_up:
        case None:  # A declared secret's Version comes with its time.
            time = str(entry.get("WrittenAt"))
            return Read(_source(text, home, kind), secure, int(time) if time.isdecimal() and len(time) < 20 else None)
        case {"Parameter": str(arn), "Modified": modified} if str(modified).isdecimal() and len(str(modified)) < 20:
            # A stack's parameters can change without the macro running again. The version is then another name's.
            unversioned = _source(as_registered(entry), home, kind)
            if unversioned.value_from() == arn:
                return Read(_source(text, home, kind), secure, int(modified))
            return Read(unversioned, secure)
    raise Invalid("LookedUp is the macro's to write. Remove it.", code="bad-property")


def _source(text: str, home: Location, kind: Kind | None) -> Source:
    source = parse(text, home, kind)
    if source.home.partition != home.partition:
        raise Invalid(
            f"its ARN is in partition {source.home.partition}, and the stack is in {home.partition}. "
            "Correct it, or write arn:${AWS::Partition}.",
            code="bad-reference",
        )
    return source
