"""Whether a deploy has a resource."""

from typing import Any

from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.scope import Scope


def exists(resource: Any, scope: Scope) -> bool | None:
    """`None` if its condition isn't decided."""
    condition = section(resource).get("Condition")
    return scope.condition(condition) if isinstance(condition, str) else True
