"""Conventions that templates and IAM policies share."""

import json
from typing import Any


def listed(value: Any) -> list[Any]:
    """Where a list is expected, one item may stand alone."""
    return value if isinstance(value, list) else [value]


def policy_of(*statements: dict[str, Any]) -> dict[str, Any]:
    return {"Version": "2012-10-17", "Statement": list(statements)}


def parsed_policy(written: Any) -> Any:
    """A template may give a policy as JSON text. `None` if that text is broken."""
    try:
        return json.loads(written) if isinstance(written, str) else written
    except ValueError:
        return None
