"""Laying text out for a terminal: safe names, tables and progress."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

# Control characters, line separators, marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS_BETWEEN_LINES = 10


def visible(text: str) -> str:
    """Writes out each character that a terminal would obey, except a line feed, as an escape that it only shows."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """The same for a name, which must not start a line of its own either."""
    return visible(text).replace("\n", "\\n")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, which are never cut or wrapped."""
    lines = [[one_line(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def aligned(line: list[str]) -> str:
        return "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))

    return "\n".join(aligned(line).rstrip() for line in lines)


@contextmanager
def progress(doing: str) -> Iterator[Callable[[str], None]]:
    """Gives a function that says how far the work is, on standard error. A log gets a line every ten seconds."""
    console = Console(stderr=True, soft_wrap=True)
    if console.is_terminal:
        with console.status(Text(one_line(doing))) as status:
            yield lambda step: status.update(Text(one_line(step)))
        return
    last = time.monotonic()

    def log(step: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            console.print(Text(one_line(step)))

    yield log
