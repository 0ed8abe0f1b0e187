"""Common slips in a task definition, and what to say of each."""

import re
from typing import Any

from pinned_secrets._internal.model.problems import Path

UNQUOTED = 'YAML reads a {{resolve:...}} without quotes as a map. Put it in quotes: "{{resolve:...}}".'
VALUE_FROM_IN_ENVIRONMENT = (
    "Environment takes Value, not ValueFrom. Move this entry to Secrets, "
    'or write Value: "{{resolve:ssm-secure:name:version}}".'
)
UNCHECKED_REFERENCE = (
    "the setting Unchecked keeps a variable as it is natively, which this reference can't be. "
    "Remove the name from Unchecked, or put the variable in Secrets with a plain name or ARN in ValueFrom."
)
UNCHECKED_VERSION = (
    "the setting Unchecked keeps a variable as it is natively, and ECS can't read a parameter's version or label. "
    "Remove the version, or remove the name from Unchecked."
)
_UNQUOTED_KEY = re.compile(r"\W*resolve\s*:\s*(ssm|secretsmanager)")
_VERSIONED = re.compile(r"(arn:.*:parameter)?[\w./${}-]+:[\w.${}-]+")


def is_unquoted(node: Any) -> bool:
    """Whether it is what a YAML parser makes of a reference without quotes: a map with that text for a key."""
    if not isinstance(node, dict) or len(node) != 1:
        return False
    ((key, value),) = node.items()
    return not value and _UNQUOTED_KEY.match(str(key)) is not None


def looks_versioned(value_from: str) -> bool:
    return _VERSIONED.fullmatch(value_from) is not None


def misplaced(path: Path) -> str:
    """For a secure reference at a place where the macro can't take one."""
    if "Secrets" in path[2:] or "SecretOptions" in path[2:]:
        if "ValueFrom" in path:
            return (
                "ValueFrom takes a name or an ARN, not a {{resolve:...}} reference. "
                "Write ValueFrom: name:version, or move the reference to Value under Environment."
            )
        if "Value" in path:
            return (
                "Secrets takes ValueFrom, not Value. Move this entry to Environment, or write ValueFrom: name:version."
            )
    return (
        "ECS takes no secret here, only in Environment and in a log driver's Options. "
        "Put the reference in an environment variable, and read that in the container."
    )
