"""Reading a file of template parameters, in the shapes that the AWS CLI, SAM CLI and CodePipeline take."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.template.scope import literal
from pinned_secrets_tools._internal.errors import UsageError

_SHAPES = (
    'Write ["Key=Value"], [{"ParameterKey": "Key", "ParameterValue": "Value"}], {"Key": "Value"} '
    'or {"Parameters": {"Key": "Value"}}.'
)


def read_parameters(path: Path) -> dict[str, str]:
    """No message quotes the file, which may hold a NoEcho value."""
    try:
        return dict(_pairs(_decoded(path.read_bytes())))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(f"{path}:{line}: this is neither JSON nor YAML. {_SHAPES}") from None
    except (yaml.YAMLError, RecursionError):
        raise UsageError(f"{path}: this is neither JSON nor YAML. {_SHAPES}") from None
    except Invalid as error:
        raise UsageError(f"{path}: {error} {_SHAPES}") from None


def _decoded(data: bytes) -> Any:
    """Every number stays as it is written, so that 1.10 isn't 1.1."""
    try:
        return json.loads(data, parse_int=str, parse_float=str)
    except ValueError:
        return yaml.load(data, yaml.BaseLoader)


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
