"""Printing. Results go to standard output; progress, questions and errors go to standard error."""

import dataclasses
import json
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import typer
from rich.console import Console
from rich.text import Text

from pinned_secrets._internal.access import Verdict
from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.cli.fitting import fitted, width_of
from pinned_secrets_tools._internal.cli.layout import one_line, progress, visible
from pinned_secrets_tools._internal.cli.pasting import completed

_ANSWER_ROOM = len(" [y/N]: yes")
_STYLES = {"allow": "green", "ok": "green", "deny": "red", "broken": "red", "error": "red"}


class Exit(IntEnum):
    """A command's exit code."""

    YES = 0
    NO = 1
    ERROR = 2
    UNKNOWN = 3
    NOT_CONFIRMED = 4

    @classmethod
    def of(cls, verdict: Verdict) -> "Exit":
        return {Verdict.ALLOW: cls.YES, Verdict.DENY: cls.NO, Verdict.UNKNOWN: cls.UNKNOWN}[verdict]


def say(*parts: str | Text, stderr: bool = False, whole: bool = False) -> None:
    """Completes suggested commands, and fits the rest to a terminal unless it must stay `whole`, as a file's text must.

    Control characters are shown, not obeyed.
    """
    plain = completed(visible("".join(map(str, parts))), invocation.current().flags)
    width = None if whole else width_of(sys.stderr if stderr else sys.stdout)
    text = Text(fitted(plain, width) if width else plain)
    for part in parts:
        if isinstance(part, Text) and (found := re.search(rf"(?<!\S){re.escape(part.plain)}(?!\w)", text.plain)):
            text.stylize(part.style, *found.span())
    Console(stderr=stderr, soft_wrap=True).print(text)


def lead_with(answer: str, *, unless: bool = False) -> None:
    """The answer, above its details. A pipe has the exit code for that, and its reader may count on the lines."""
    if sys.stdout.isatty() and not unless:
        say(answer)


def badge(word: str) -> Text:
    return Text(word, _STYLES.get(word, "yellow"))


def indented(text: str, columns: int) -> str:
    return textwrap.indent(text, " " * columns)


def listing(title: str, items: Iterable[str]) -> str:
    lines = [f"  {one_line(str(item))}" for item in items]
    return "\n".join([f"{title}:", *lines]) if lines else f"{title}: none"


def complain(message: str) -> None:
    say(badge("error"), ": ", message, stderr=True)


def print_json(data: Any) -> None:
    print(json.dumps(_plain(data, invocation.current().flags), indent=2))


def _plain(data: Any, flags: Mapping[str, str]) -> Any:
    """Dataclasses become mappings, and suggested commands are completed."""
    if dataclasses.is_dataclass(data):
        data = {each.name: getattr(data, each.name) for each in dataclasses.fields(data)}
    if isinstance(data, Mapping):
        return {key: _plain(value, flags) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_plain(each, flags) for each in data]
    return completed(data, flags) if isinstance(data, str) else data


@contextmanager
def working(doing: str) -> Iterator[None]:
    with progress(doing):
        yield


def confirmed(plan: str, question: str, *, yes: bool, as_json: bool) -> bool:
    """Shows the plan, and asks unless --yes was given, naming the account and region. Only a person can answer."""
    say(plan, stderr=as_json)
    if yes:
        return True
    there = f"This is {place}. " if (place := invocation.place()) else ""
    if not sys.stdin.isatty():
        say(f"{there}Nothing was changed. Give --yes to go ahead.", stderr=True)
        return False
    asked, width = visible(there + question), width_of(sys.stderr)
    if typer.confirm(fitted(asked, width - _ANSWER_ROOM) if width else asked, err=True):
        return True
    say("Nothing was changed. Give --yes to go ahead.", stderr=True)
    return False
