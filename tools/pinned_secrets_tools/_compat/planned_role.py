"""An execution role as it will be once a template is deployed, for the access analysis."""

from dataclasses import replace
from typing import Any

from pinned_secrets._internal.access import Policy, Role
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets_tools._internal.check.attributes import attribute_of
from pinned_secrets_tools._internal.check.policies import without_stand_ins
from pinned_secrets_tools._internal.check.roles import PlannedRoles, Viewpoint
from pinned_secrets_tools._internal.check.target import TargetStack
from pinned_secrets_tools._internal.check.values import Values


class RolePlanner:
    """Finds the role that an expression names. Whatever the template leaves open in its policies is unknown."""

    def __init__(self, template: dict[str, Any], scope: Scope, inspector: Inspector) -> None:
        self._values = Values(template, scope, TargetStack.new(scope.home), attribute_of)
        self._roles = PlannedRoles([self._values], inspector)

    def logical_id(self, expression: Any) -> str | None:
        made = self._roles.made(self._values.text(expression))
        return made.id if made else None

    def name(self, expression: Any) -> str | None:
        """The logical id of a role in the template, or else the name or ARN. `None` if known only at deploy time."""
        return self.logical_id(expression) or self._values.scope.text(expression)

    def role(self, expression: Any) -> Role | None:
        """`None` if it isn't known, or doesn't exist."""
        values, name = self._values, self.name(expression)
        role = self._roles.role(values.home.role_arn(values.text(expression)), Viewpoint()) if name else None
        if not name or not role:
            return None

        def plain(policy: Policy) -> Policy:
            return without_stand_ins(policy, values.stand_ins)

        if values.stand_ins.origins(role.arn):
            hint = ":role/" if values.stand_ins.is_vague(role.arn) else f"-{name[:8]}"
            role = replace(role, arn=values.home.role_arn(name), name_hint=hint)
        return replace(
            role,
            trust=plain(role.trust),
            policies=tuple(map(plain, role.policies)),
            boundary=role.boundary and plain(role.boundary),
            tags=None if values.stand_ins.origins(str(role.tags)) else role.tags,
        )
