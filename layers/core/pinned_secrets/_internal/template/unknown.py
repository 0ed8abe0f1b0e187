"""Text that stands for what only the deploy will know, and what can still be told of a name that holds some."""

import re
import threading
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from pinned_secrets._internal.model.wildcard import matches, pattern

STAND_IN = re.compile(r"qz[0-9a-f]{4}")
"""It is valid in every kind of name, and as long as the suffix of a secret's ARN."""
UNKNOWN = "qzffff"
"""The one stand-in that may mean another text each time."""
STACK_NAME = "qzfffe"
_FIRST_OPEN = re.compile(rf"[*?$]|{STAND_IN.pattern}")
_MOST = 0xFFFE
_WORD = "\0"
"""In a pattern: any text without a slash or a colon."""
_WILDCARDS = ("*", _WORD)
_POLICY_VARIABLE = re.compile(r"\$\{[^}]*\}")


class Origin(Enum):
    """Where the real text will come from."""

    ANYWHERE = auto()
    """A parameter without a value, an import or an attribute: any text, or even a list."""
    STACK_NAME = auto()
    GENERATED = auto()
    """AWS makes it up, so it differs from all others that AWS makes up."""


@dataclass(frozen=True)
class _Meaning:
    label: str
    origin: Origin
    holds: str


class StandIns:
    """Hands out stand-ins. The same expression always gets the same one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_key: dict[str, str] = {}
        self._meanings = {STACK_NAME: _Meaning("${AWS::StackName}", Origin.STACK_NAME, "")}
        self._labels: dict[str, str] = {}

    def of(self, key: object, label: str = "", origin: Origin = Origin.ANYWHERE, *, holds: str = "") -> str:
        """`label` is how messages show it, and `holds` is text that the real one is known to contain."""
        with self._lock:
            text = self._by_key.setdefault(repr(key), f"qz{len(self._by_key) % _MOST:04x}")
            self._meanings[text] = _Meaning(label, origin, holds)
        return text

    def merged(self, text: str, *, but: Collection[str]) -> str:
        """The text with the same stand-in for all its unknown parts, but for those and for the stack's name."""
        other = self.of("another")
        return STAND_IN.sub(lambda part: part[0] if part[0] in but or part[0] == STACK_NAME else other, text)

    def labelled(self, name: str, label: str) -> str:
        """Has messages show the whole name or ARN by that label, if a part of it is generated."""
        if Origin.GENERATED in self.origins(name):
            self._labels.setdefault(name, label)
        return name

    def origins(self, text: str) -> set[Origin]:
        """Empty if the text is known in full."""
        return {self._meanings[each].origin for each in STAND_IN.findall(text) if each in self._meanings}

    def is_vague(self, text: str) -> bool:
        """Whether it could turn out to be the name of something that exists already."""
        return bool(self.origins(text) - {Origin.GENERATED})

    def shown(self, text: str) -> str:
        """In the template's own names."""
        if not self.origins(text):
            return text
        for whole in sorted(self._labels, key=len, reverse=True):
            text = text.replace(whole, self._labels[whole])
        return STAND_IN.sub(lambda found: self._meanings[found[0]].label if self.origins(found[0]) else found[0], text)

    def match(self, wildcards: str, name: str) -> bool | None:
        """Whether an IAM pattern will match the name. `None` if that depends on what a stand-in turns out to be."""
        left_start, right_start = (_FIRST_OPEN.split(each, maxsplit=1)[0] for each in (wildcards, name))
        if not (left_start.startswith(right_start) or right_start.startswith(left_start)):
            return False
        if matches(pattern(wildcards), name):
            return True
        origins = self.origins(wildcards), self.origins(name)
        if not any(origins):
            return False
        both_generated = all(Origin.GENERATED in each for each in origins)
        left, right = (self._widened(each, both_generated) for each in (_POLICY_VARIABLE.sub("*", wildcards), name))
        return None if _overlap(left, right) else False

    def in_doubt(self, wildcards: str, names: Iterable[str]) -> bool:
        return any(self.match(wildcards, name) is None for name in names)

    def _widened(self, text: str, keep_generated: bool) -> str:
        def widen(found: re.Match[str]) -> str:
            meaning = self._meanings.get(found[0])
            if meaning is None or (keep_generated and meaning.origin is Origin.GENERATED):
                return found[0]
            wild = "*" if meaning.origin is Origin.ANYWHERE else _WORD
            return wild + meaning.holds + wild

        return STAND_IN.sub(widen, text)


def shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    """How many items they start with in common."""
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _overlap(left: str, right: str) -> bool:
    """Whether some text matches both patterns. It walks the pairs of positions that one text can reach."""
    start = shared_start(re.split(f"[*{_WORD}]", left)[0], right)
    seen, pending = set(), [(start, start)]
    while pending:
        pair = pending.pop()
        if pair in seen:
            continue
        seen.add(pair)
        at_left, at_right = pair
        one, other = left[at_left : at_left + 1], right[at_right : at_right + 1]
        if not one and not other:
            return True
        if one in _WILDCARDS:
            pending.append((at_left + 1, at_right))
        if other in _WILDCARDS:
            pending.append((at_left, at_right + 1))
        if one and other and (_takes(one, other) or _takes(other, one)):
            pending.append((at_left + (one not in _WILDCARDS), at_right + (other not in _WILDCARDS)))
    return False


def _takes(item: str, character: str) -> bool:
    return item in (character, "*", "?") or (item == _WORD and character not in "/:")
