"""Finding the names that may match another, without comparing it with them all."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from pinned_secrets._internal.template import naming
from pinned_secrets._internal.template.naming import Name

_LAST_CHARACTER = "\U0010ffff"


class NameIndex:
    """Two names can match only if what is known of their starts agrees, and what is known of their ends."""

    def __init__(self, names: Iterable[Name]) -> None:
        ends = {name: naming.ends(name.text) for name in names}
        self._by_start = _Sorted((start, name) for name, (start, _) in ends.items())
        self._by_end = _Sorted((end[::-1], name) for name, (_, end) in ends.items())

    def near(self, text: str) -> list[Name]:
        """Goes by whichever of its ends leaves fewer names."""
        start, end = naming.ends(text)
        searches = [(self._by_start, self._by_start.agreeing(start)), (self._by_end, self._by_end.agreeing(end[::-1]))]
        chosen, spans = min(searches, key=lambda search: sum(map(len, search[1])))
        return [chosen.names[position] for span in spans for position in span]


class _Sorted:
    """Names, in the order of a key."""

    def __init__(self, keyed: Iterable[tuple[str, Name]]) -> None:
        ordered = sorted(keyed)
        self._keys, self.names = [key for key, _ in ordered], [name for _, name in ordered]
        self._lengths = set(map(len, self._keys))

    def agreeing(self, text: str) -> list[range]:
        """The positions of the keys that start with the text, or that it starts with."""
        keys, shorter = self._keys, (text[:length] for length in self._lengths if length < len(text))
        longer = range(bisect_left(keys, text), bisect_left(keys, text + _LAST_CHARACTER))
        return [longer, *(range(bisect_left(keys, start), bisect_right(keys, start)) for start in shorter)]
