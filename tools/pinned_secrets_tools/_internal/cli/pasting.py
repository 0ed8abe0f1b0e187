"""Finding what a message means to be pasted, and completing its commands."""

import re
from collections.abc import Mapping

from pinned_secrets_tools._internal.cli.catalogue import COMMANDS

_START = rf"(?:pinned-secrets (?:{'|'.join(COMMANDS)})|aws [a-z0-9-]+ [a-z0-9-]+)(?![\w-])"
_QUOTED = r"""'[^'\n]*'|"'\""""
_ARGUMENTS = rf"(?:{_QUOTED}|[^`'\n])*+"

COMMAND = re.compile(rf"(?<=`){_START}{_ARGUMENTS}(?=`)|^ *{_START}{_ARGUMENTS}$", re.MULTILINE)
"""Between backticks, or alone on its line."""
SNIPPET = re.compile(r'\{".*\}|\{\{resolve:\S*\}\}')
"""A policy statement or a dynamic reference."""


def completed(text: str, flags: Mapping[str, str]) -> str:
    """Gives each command those of the flags that it lacks. Their values are already quoted."""

    def complete(command: re.Match[str]) -> str:
        words = re.sub(_QUOTED, "", command[0]).split()
        return " ".join([command[0], *(f"{flag} {value}" for flag, value in flags.items() if flag not in words)])

    return COMMAND.sub(complete, text) if flags else text
