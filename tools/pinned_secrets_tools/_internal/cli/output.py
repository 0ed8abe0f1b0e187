"""Printing. Results go to standard output; progress, questions and errors go to standard error."""

import dataclasses
import json
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import typer
from rich.console import Console
from rich.text import Text

from pinned_secrets._internal.access import Verdict
from pinned_secrets_tools._internal.cli.layout import one_line, progress, visible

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


def say(*parts: str | Text, stderr: bool = False) -> None:
    """Never wraps, so that names and commands can be copied. Control characters are shown, not obeyed."""
    Console(stderr=stderr, soft_wrap=True).print(Text.assemble(*map(_harmless, parts)))


def _harmless(part: str | Text) -> str | Text:
    if isinstance(part, str):
        return visible(part)
    return part if visible(part.plain) == part.plain else Text(visible(part.plain), part.style)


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
    print(json.dumps(data, indent=2, default=dataclasses.asdict))


@contextmanager
def working(doing: str) -> Iterator[None]:
    with progress(doing):
        yield


def confirmed(plan: str, question: str, *, yes: bool, as_json: bool) -> bool:
    """Shows the plan, and asks unless --yes was given. Only a person at a terminal can answer."""
    say(plan, stderr=as_json)
    if yes or (sys.stdin.isatty() and typer.confirm(visible(question), err=True)):
        return True
    say("Nothing was changed. Give --yes to go ahead.", stderr=True)
    return False
