"""Fitting text to a terminal. What is meant to be pasted stays whole, and so does everything that is piped."""

import re
import shutil
from collections.abc import Iterator
from typing import TextIO

from rich.cells import cell_len, chop_cells

from pinned_secrets._internal.model.names import SNAPSHOT_ROOT
from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.cli.pasting import COMMAND, SNIPPET

_WIDEST, _NARROWEST = 80, 40
_DEEPEST_HANG = 24
_PASTED = re.compile(rf"`(?:{COMMAND.pattern})`|{SNIPPET.pattern}")
_WORD = re.compile(rf"(?P<gap> *)(?P<word>(?:{_PASTED.pattern}|`[^`]{{1,60}}`|[^ ])+)")
_UNQUOTED = '(?<!")'
"""An ARN in quotes is part of something to paste."""
_SHORTER = {
    r"(sha256:[0-9a-f]{12})[0-9a-f]{52}": r"\1…",
    rf"{SNAPSHOT_ROOT}[^/ ]+/[0-9a-f-]{{36}}/(\S+\.[0-9a-f]{{6}})[0-9a-f]{{12}}": rf"{SNAPSHOT_ROOT}…/\1…",
}


def width_of(stream: TextIO) -> int | None:
    """`None` if it is no terminal."""
    return max(_NARROWEST, min(_WIDEST, shutil.get_terminal_size().columns)) if stream.isatty() else None


def shortened(text: str) -> str:
    """Cuts digests and snapshots' names. An ARN of the account and region at hand loses what says so."""
    shorter = dict(_SHORTER)
    for home in invocation.current().homes[:1]:
        here = rf"(?:{home.region})?:{home.account}"
        shorter[
            rf"{_UNQUOTED}arn:[\w-]+:(?:ecs:{here}:(?:task-definition|service|cluster)/|ssm:{here}:parameter(?=/))"
        ] = ""
        shorter[rf"{_UNQUOTED}arn:[\w-]+:secretsmanager:{here}:secret:(\S+::[0-9a-f]{{8}})-[0-9a-f-]{{27}}"] = r"\1"
        shorter[rf"{_UNQUOTED}arn:[\w-]+:[\w-]+:{here}:"] = "…:"
        shorter[rf"{home.account}\.dkr\.ecr\.{home.region}\.amazonaws\.com(?:\.cn)?/"] = "…/"
    for pattern, replacement in shorter.items():
        text = re.sub(pattern, replacement, text)
    return text


def fitted(text: str, width: int) -> str:
    return "\n".join(part for line in text.split("\n") for part in _wrapped(line, width))


def _wrapped(line: str, width: int) -> Iterator[str]:
    if COMMAND.fullmatch(line) or SNIPPET.fullmatch(line.strip()) or not line.strip():
        yield line
        return
    hang = " " * _hang(line)
    row, is_first = "", True
    for found in _WORD.finditer(line):
        pasted = _PASTED.search(found["word"])
        word = found["word"] if pasted else shortened(found["word"])
        start = row + found["gap"] if row or is_first else hang
        is_first = False
        if cell_len(start + word) <= width:
            row = start + word
            continue
        if row:
            yield row
        margin = hang if row else start
        if cell_len(margin + word) <= width:
            row = margin + word
        elif pasted:
            yield f"{hang}  {_bare(word, pasted)}"
            row = ""
        else:
            *full, row = _squeezed(word, margin, width)
            yield from full
    if row:
        yield row


def _squeezed(word: str, margin: str, width: int) -> list[str]:
    """A name that is too long for its margin. One that is already cut loses more, and any other breaks only last."""
    room = max(width - len(margin), _DEEPEST_HANG)
    if "…" in word and len(word) > room:
        word = f"{word[: room // 2 - 1]}…{word[-(room // 2) :]}"
    elif cell_len(word) <= width:
        return [" " * (width - cell_len(word)) + word]
    return [margin + piece for piece in chop_cells(word, room)]


def _hang(line: str) -> int:
    """Where a line goes on: under its last early column, or a little deeper than its own indent, unless it is prose."""
    indent = len(line) - len(line.lstrip(" "))
    columns = [gap.end() for gap in re.finditer(r"(?<=\S)  +(?=\S)", line) if gap.end() <= _DEEPEST_HANG]
    if columns or indent:
        return columns[-1] if columns else indent + 2
    return 4 if "  " in line else 2 if line.startswith(("error: ", "warning: ", "unknown: ")) else 0


def _bare(word: str, pasted: re.Match[str]) -> str:
    """For a line of its own, where backticks or a full stop would be pasted too."""
    around = word[: pasted.start()] + word[pasted.end() :]
    return word if around.strip("().,;:") else pasted[0].removeprefix("`").removesuffix("`")
