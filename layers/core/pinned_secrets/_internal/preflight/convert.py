"""CloudFormation's properties as the ECS API's request. botocore's model drives it, so new fields need no code."""

import difflib
import re
from collections.abc import Callable
from typing import Any

from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.model.text import is_text

_RENAMED = {"proxyconfigurationproperties": "properties"}
_UNSPOKEN = {"ContainerDefinitions", "Environment", "Secrets", "Value", "ValueFrom"}
_LEFTOVER = re.compile(r"\{\{\s*resolve\s*:")
_SCALARS: dict[str, tuple[Callable[[str], Any], str]] = {
    "boolean": (lambda text: {"true": True, "false": False}[text.lower()], "true or false"),
    **dict.fromkeys(("integer", "long"), (int, "a whole number")),
    **dict.fromkeys(("float", "double"), (float, "a number")),
}
_CHECKED_LATER = "Secret"
"""An entry in `Secrets` has keys of ours too. It stays as it is, for `bindings` to read."""

UNKNOWN = object()
"""Stands for a value that only the deploy will know. It is left out, and nothing is said of it."""


def convert(value: Any, shape: Any, where: str, problems: list[Problem]) -> Any:
    """Adds what is wrong to `problems`. No message quotes a value."""

    def refuse(message: str) -> None:
        problems.append(Problem(where, message, code="bad-property"))

    kind = shape.type_name
    if value is UNKNOWN:
        return None
    if kind in ("structure", "map") and not isinstance(value, dict):
        return refuse("this must be an object.")
    if kind == "structure":
        return value if shape.name == _CHECKED_LATER else _structure(value, shape, where, problems)
    if kind == "map":
        entries = {key: convert(item, shape.value, f"{where}/{key}", problems) for key, item in value.items()}
        return {key: item for key, item in entries.items() if item is not None}
    if kind == "list":
        if not isinstance(value, list):
            return refuse("this must be a list.")
        items = (convert(item, shape.member, f"{where}/{label(item, n)}", problems) for n, item in enumerate(value))
        return [item for item in items if item is not None]
    if not isinstance(value, str | int | float):
        return refuse("this must be a single value, not a list or an object.")
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if _LEFTOVER.search(text):
        return refuse(
            "it holds a {{resolve:...}} reference, which ECS would take as literal text. "
            "Move it to Secrets, as ValueFrom: name:version, or let the PinnedSecrets macro do so."
        )
    if not is_text(text):
        return refuse("it holds half of a surrogate pair, which is no character. Remove it.")
    read, expected = _SCALARS.get(kind, (str, "text"))
    try:
        return read(text)
    except (KeyError, ValueError):
        return refuse(f"this must be {expected}.")


def label(item: Any, position: int) -> str:
    name = item.get("Name", item.get("name")) if isinstance(item, dict) else None
    return name if isinstance(name, str) else str(position)


def _structure(value: dict[str, Any], shape: Any, where: str, problems: list[Problem]) -> dict[str, Any]:
    members = {name.lower(): name for name in shape.members}
    converted = {}
    for key, item in value.items():
        member = members.get(_RENAMED.get(key.lower(), key.lower()))
        if member is None:
            near = difflib.get_close_matches(key.lower(), members, n=1, cutoff=0.8)
            fix = f"Did you mean {_spelt(members[near[0]])}?" if near else "Remove it, or upgrade the provider."
            if key == "ValueFrom" and "value" in members:
                fix = "Move this entry to Secrets, or give it a Value."
            problems.append(Problem(where, f"ECS has no property {key} here. {fix}", code="bad-property"))
            continue
        result = convert(item, shape.members[member], where if key in _UNSPOKEN else f"{where}/{key}", problems)
        # ECS has refused even an empty list of secrets where there was no execution role.
        if result is not None and not (result == [] and member in ("secrets", "secretOptions")):
            converted[member] = result
    given = {_RENAMED.get(key.lower(), key.lower()) for key in value}
    missing = (name for name in shape.required_members if name.lower() not in given)
    problems += [Problem(where, f"{_spelt(name)} is required. Add it.", code="bad-property") for name in missing]
    return converted


def _spelt(member: str) -> str:
    return member[0].upper() + member[1:]
