"""IAM's `*` and `?`, matched in one pass over the text whatever the pattern."""

from collections.abc import Sequence
from enum import Enum
from functools import lru_cache


class Wild(Enum):
    """A wildcard."""

    ANY = "*"
    ONE = "?"


Pattern = tuple[str | Wild, ...]
"""Single characters and wildcards, so that a variable's value or `${*}` can be literal."""


@lru_cache(maxsize=4096)
def pattern(text: str) -> Pattern:
    return tuple(Wild(character) if character in "*?" else character for character in text)


def matches(items: Pattern, text: Sequence[str]) -> bool:
    # Bit n of `reached` says that the text so far can match the pattern's first n items other than `*`.
    accepts, accepts_all, repeats, length = _masks(items)
    reached = 1
    for character in text:
        reached = (reached & (accepts.get(character, 0) | accepts_all)) << 1 | reached & repeats
        if not reached:
            return False
    return bool(reached >> length & 1)


def matches_arn(items: Pattern, arn: str) -> bool:
    """Matches each of an ARN's six fields on its own."""
    fields: list[list[str | Wild]] = [[]]
    for item in items:
        if item == ":" and len(fields) < 6:
            fields.append([])
        else:
            fields[-1].append(item)
    if items[-1:] == (Wild.ANY,):
        fields += [[Wild.ANY]] * (6 - len(fields))
    parts = arn.split(":", 5)
    return len(fields) == len(parts) and all(
        matches(tuple(each), part) for each, part in zip(fields, parts, strict=True)
    )


@lru_cache(maxsize=4096)
def _masks(items: Pattern) -> tuple[dict[str, int], int, int, int]:
    accepts: dict[str, int] = {}
    accepts_all = repeats = length = 0
    for item in items:
        if item is Wild.ANY:
            repeats |= 1 << length
            continue
        if item is Wild.ONE:
            accepts_all |= 1 << length
        else:
            accepts[item] = accepts.get(item, 0) | 1 << length
        length += 1
    return accepts, accepts_all, repeats, length
