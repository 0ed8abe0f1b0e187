"""Reading a template's parameters, in the shapes that the AWS CLI, SAM CLI and CodePipeline take."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.template.scope import literal
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.templates.text_file import read_text, refuse_huge

_SHAPES = (
    'Write lines of Key=Value, ["Key=Value"], [{"ParameterKey": "Key", "ParameterValue": "Value"}], {"Key": "Value"} '
    'or {"Parameters": {"Key": "Value"}}.'
)
_PAIR = re.compile(r"ParameterKey=(\w+),ParameterValue=(.*)|(\w+)=(.*)", re.DOTALL)
_LINE = re.compile(r"""(?:export\s+)?(?P<key>\w+)\s*=\s*(?P<value>.*)|(?P<quote>["'])(?P<pair>\w+=.*)(?P=quote)""")
_QUOTED = re.compile(r"""(?:"([^"]*)"|'([^']*)')(?:\s+#.*)?""")
_UNCLEAR = re.compile(r"""^["'\u201c\u2018]|\s#|\\$""")
"""An open or curly quote, what may be a comment, or a line that may go on."""


def pairs_in(argument: str) -> dict[str, str]:
    """`A=1`, `ParameterKey=A,ParameterValue=1`, or several of either. It is empty for anything else."""
    try:
        matches = [_PAIR.fullmatch(word) for word in shlex.split(argument)]
    except ValueError:
        matches = []
    if len(matches) < 2 or None in matches:
        matches = [_PAIR.fullmatch(argument)]
    return {match[1] or match[3]: match[2] or match[4] or "" for match in matches if match}


def read_parameters(path: Path) -> dict[str, str]:
    """No message quotes the file, which may hold a NoEcho value."""
    text = read_text(path)
    numbered = enumerate(map(str.strip, text.split("\n")), 1)
    lines = {number: line for number, line in numbered if line and not line.startswith(("#", ";"))}
    if not lines:
        raise UsageError(f"{path}: it is empty, or has only comments. {_SHAPES}")
    if _LINE.fullmatch(next(iter(lines.values()))):
        return dict(pair for number, line in lines.items() for pair in _on_line(line, f"{path}:{number}").items())
    refuse_huge(path, text)
    try:
        return dict(_pairs(_decoded(text)))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(f"{path}:{line}: this is neither JSON nor YAML. {_SHAPES}") from None
    except (yaml.YAMLError, RecursionError):
        raise UsageError(f"{path}: this is neither JSON nor YAML. {_SHAPES}") from None
    except Invalid as error:
        raise UsageError(f"{path}: {error} {_SHAPES}") from None


def _on_line(line: str, where: str) -> dict[str, str]:
    match = _LINE.fullmatch(line)
    if not match:
        raise UsageError(f"{where}: this line is not Key=Value, as the first one is. Correct it, or start it with #.")
    if match["pair"]:
        return pairs_in(line) or pairs_in(match["pair"])
    if quoted := _QUOTED.fullmatch(match["value"]):
        return {match["key"]: quoted[1] or quoted[2] or ""}
    pairs = pairs_in(f"{match['key']}={match['value']}")
    if len(pairs) == 1 and _UNCLEAR.search(match["value"]):
        raise UsageError(
            f"{where}: it isn't clear where the value of {match['key']} starts or ends. "
            "Put it between plain quotes, on one line, and any comment after them."
        )
    return pairs


def _decoded(text: str) -> Any:
    """Every number stays as it is written, so that 1.10 isn't 1.1."""
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except ValueError:
        return yaml.load(text, yaml.BaseLoader)


def _pairs(node: Any) -> Iterator[tuple[str, str]]:
    match node:
        case list() if not any(isinstance(item, list) for item in node):
            yield from (pair for item in node for pair in _pairs(item))
        case {"Parameters": dict() | list() as parameters}:
            yield from _pairs(parameters)
        case {"ParameterKey": str(key), "ParameterValue": value}:
            yield key, _text(key, value)
        case {"ParameterKey": str(), "UsePreviousValue": True | "true"}:
            pass
        case dict() if "ParameterKey" not in node:
            yield from ((key, _text(key, value)) for key, value in node.items())
        case str() if "=" in node and node.partition("=")[0].isalnum():
            yield node.partition("=")[::2]
        case _:
            raise Invalid("it has something that is no parameter with a value.", code="bad-parameter-file")


def _text(key: str, value: Any) -> str:
    texts = [literal(item) for item in (value if isinstance(value, list) else [value])]
    if None in texts:
        raise Invalid(f"the value of {key} is not text.", code="bad-parameter-file")
    return ",".join(map(str, texts))
