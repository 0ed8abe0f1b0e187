"""Laying text out for a terminal: safe names, tables and progress."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from pinned_secrets_tools._internal.cli.fitting import shortened, width_of

# Control characters, line separators, marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS_BETWEEN_LINES = 10
_GAP = 2


def visible(text: str) -> str:
    """Writes out each character that a terminal would obey, except a line feed, as an escape that it only shows."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """The same for a name, which must not start a line of its own either."""
    return visible(text).replace("\n", "\\n")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns. At a terminal, those that don't fit go below their row, each with its heading."""
    lines = [[one_line(str(cell)) for cell in row] for row in (header, *rows)]
    if room := width_of(sys.stdout):
        lines = [[shortened(cell) for cell in line] for line in lines]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    ends = accumulate(_GAP + width for width in widths)  # The first gap is for a caller that indents the table.
    shown = max(1, sum(end <= room for end in ends)) if room else len(widths)

    def laid_out(line: list[str]) -> Iterator[str]:
        cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line[:shown], widths, strict=False))
        yield (" " * _GAP).join(cells).rstrip()
        if line is not lines[0]:
            below = zip(header[shown:], line[shown:], strict=True)
            yield from (f"  {heading.lower()}: {cell}" for heading, cell in below if cell)

    return "\n".join(text for line in lines for text in laid_out(line))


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
