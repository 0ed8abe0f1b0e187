"""The stored text of a composed value, from which `repin` composes it again. docs/reference.md describes it.

The text may hold a NoEcho parameter, so it is encrypted like a snapshot, and kept beside it. It holds no source's
value, so `revoke` leaves it.
"""

import json

from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Location, parse
from pinned_secrets._internal.stored.snapshots import Origin, Recipe


def write_recipe(recipe: Recipe) -> str:
    parts = [part if isinstance(part, str) else [part.source.value_from(), part.modified] for part in recipe]
    return json.dumps(parts, separators=(",", ":"), ensure_ascii=False)


def read_recipe(text: str, home: Location) -> Recipe | None:
    """`None` if someone has changed it."""
    try:
        parts = json.loads(text)
        return [part if isinstance(part, str) else Origin(parse(part[0], home), int(part[1])) for part in parts]
    except (ValueError, TypeError, LookupError, AttributeError, Invalid):
        return None
