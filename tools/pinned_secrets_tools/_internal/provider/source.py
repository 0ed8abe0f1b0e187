"""The provider's source, as this package carries it."""

import re
from pathlib import Path
from typing import Any

from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.templates import template_file

_PACKAGED = Path(__file__).parents[2] / "_project"
PROJECT = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[4]
"""The provider's template, functions and lock file: copied into a wheel, or else in the checkout."""


def template() -> dict[str, Any]:
    return template_file.read(PROJECT / "template.yaml").template


def version_of(written: dict[str, Any]) -> str:
    return str(written["Outputs"]["Version"]["Value"])


def is_newer(version: str, *, than: str) -> bool:
    return _numbers(version) > _numbers(than)


def _numbers(version: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise UsageError(f"the stack's Version, {version}, is no release that this command knows. Upgrade the command.")
    return tuple(map(int, version.split(".")))
