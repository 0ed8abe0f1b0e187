"""The stored format of snapshots. docs/reference.md describes it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pinned_secrets._internal.model.names import SNAPSHOT_ROOT, digest, shorten
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Location, Source, parse
from pinned_secrets._internal.stored.formats import NewerFormat, check_format
from pinned_secrets._internal.stored.snapshot_names import snapshot_owner

FORMAT = 1
_LONGEST_DESCRIPTION = 1024
_TIME_DIGITS = 6


@dataclass(frozen=True)
class Owner:
    """One resource of one stack."""

    stack_id: str
    logical_id: str

    @property
    def home(self) -> Location:
        return Location.of(self.stack_id)

    @property
    def stack_name(self) -> str:
        return self.stack_id.split("/")[1]

    @property
    def path(self) -> str:
        return f"{self.stack_id.split('/')[2]}/{shorten(self.logical_id, 200)}"

    def folder(self, namespace: str) -> str:
        return f"{SNAPSHOT_ROOT}{namespace}/{self.path}/"

    def owns(self, name: str) -> bool:
        return name.startswith(SNAPSHOT_ROOT) and snapshot_owner(name) == self.path


@dataclass(frozen=True)
class Origin:
    """The exact version that went into a snapshot."""

    source: Source
    modified: int = 0


Recipe = Sequence[str | Origin]
"""What a snapshot is made of: versions, and the literal text around them."""


def origins(recipe: Recipe) -> list[Origin]:
    return [part for part in recipe if isinstance(part, Origin)]


def label(source: Source) -> str:
    """How a snapshot's own name begins, if that version is its first source: `shop.db.v3`."""
    readable = re.sub(r"[^\w.-]", "_", source.name.strip("/").replace("/", "."), flags=re.ASCII)[-100:]
    return f"{readable}.v{source.version[:19]}"


def name(folder: str, recipe: Recipe) -> str:
    shape = digest([part if isinstance(part, str) else [part.source.value_from()] for part in recipe], 12)
    times = digest([origin.modified for origin in origins(recipe)], _TIME_DIGITS)
    return f"{folder}{label(origins(recipe)[0].source)}.{shape}{times}"


def stem(snapshot_name: str) -> str:
    """What is left of a name without the modification times: the same for the same pin, whenever it was made."""
    return snapshot_name[:-_TIME_DIGITS]


def describe(recipe: Recipe, home: Location) -> str:
    """Holds none of the literal text."""
    sources = [[origin.source.value_from(home), origin.modified] for origin in dict.fromkeys(origins(recipe))]
    text = json.dumps({"format": FORMAT, "composed": len(recipe) > 1, "sources": sources}, separators=(",", ":"))
    if len(text) > _LONGEST_DESCRIPTION:
        raise Invalid(
            f"its sources' names are too long: a snapshot's description lists them, in {_LONGEST_DESCRIPTION} "
            "characters. Use shorter names, or fewer references in one value.",
            code="limit",
        )
    return text


@dataclass(frozen=True)
class Description:
    """What a snapshot records of its sources."""

    origins: tuple[Origin, ...]
    composed: bool


def read_description(text: str, home: Location) -> Description | None:
    """`None` if someone has changed it. Raises `Invalid` if it is in a later release's format."""
    try:
        found = json.loads(text)
        check_format("a snapshot", found["format"], FORMAT)
        sources = tuple(Origin(parse(source, home), int(modified)) for source, modified in found["sources"])
        return Description(sources, bool(found["composed"]))
    except NewerFormat:
        raise
    except (ValueError, TypeError, KeyError, Invalid):
        return None
