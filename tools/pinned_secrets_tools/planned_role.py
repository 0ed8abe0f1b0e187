"""An execution role as it will be once a template is deployed, for the access analysis."""

from dataclasses import replace
from typing import Any

from pinned_secrets.access import Policy, Role
from pinned_secrets.documents import listed, parsed_policy
from pinned_secrets.inspector import Inspector
from pinned_secrets.macro.branches import NO_VALUE, call, section
from pinned_secrets.macro.roles import Roles
from pinned_secrets.macro.scope import Scope, literal


class RolePlanner:
    def __init__(self, template: dict[str, Any], scope: Scope, inspector: Inspector) -> None:
        self._resources = {name: section(resource) for name, resource in template["Resources"].items()}
        self._scope, self._inspector = scope, inspector
        self._roles = Roles(self._resources, scope)

    def logical_id(self, expression: Any) -> str | None:
        found = self._roles.in_template(self._scope.chosen(expression))
        return found[0] if len(found) == 1 else None

    def name(self, expression: Any) -> str | None:
        """The logical id of a role in the template, or else the name or ARN. `None` if known only at deploy time."""
        return self.logical_id(expression) or self._scope.text(expression)

    def role(self, expression: Any) -> Role | None:
        """`None` if it isn't known, or doesn't exist."""
        logical_id, name = self.logical_id(expression), self.name(expression)
        if not name:
            return None
        role = self._written(logical_id) if logical_id else self._inspector.role(self._scope.home.role_arn(name))
        if role is None:
            return None
        attached = (self._policy(each) for each in self._roles.policies(self._scope.chosen(expression)))
        return replace(role, policies=(*role.policies, *filter(None, attached)))

    def _written(self, logical_id: str) -> Role:
        properties = self._resolved(section(self._resources[logical_id], "Properties"))
        name, path = properties.get("RoleName"), properties.get("Path", "/")
        named = isinstance(name, str) and isinstance(path, str)
        inline = (
            Policy(
                f"inline policy {section(each).get('PolicyName')}", parsed_policy(section(each).get("PolicyDocument"))
            )
            for each in _items(properties.get("Policies"))
        )
        boundary = properties.get("PermissionsBoundary")
        return Role(
            self._scope.home.role_arn(f"{path[1:]}{name}" if named else logical_id),
            Policy("the trust policy", parsed_policy(properties.get("AssumeRolePolicyDocument"))),
            (*inline, *filter(None, map(self._managed, _items(properties.get("ManagedPolicyArns"))))),
            self._managed(boundary) if boundary else None,
            _tags(properties.get("Tags")),
            name_hint="" if named else ":role/" if name else f"-{logical_id[:8]}",
        )

    def _managed(self, arn: Any) -> Policy | None:
        if isinstance(arn, str):
            return self._inspector.managed_policy(arn)
        function, name = call(arn)
        if function == "Ref" and section(self._resources, name).get("Type") == "AWS::IAM::ManagedPolicy":
            return self._policy(name)
        return Policy("a managed policy that is known only at deploy time", None)

    def _policy(self, logical_id: str) -> Policy | None:
        resource = self._resources[logical_id]
        exists = self._scope.condition(resource["Condition"]) if "Condition" in resource else True
        if exists is False or not resource["Type"].startswith("AWS::IAM::"):
            return None
        document = parsed_policy(self._resolved(section(resource, "Properties").get("PolicyDocument")))
        return Policy(f"policy {logical_id}", document if exists else None)

    def _resolved(self, node: Any) -> Any:
        """What can't be resolved stays an intrinsic, which the analysis takes as unknown."""
        node = node if self._scope.chosen(node) is None else self._scope.chosen(node)
        if call(node)[0]:
            value = self._scope.value(node)
            return node if value is None else value
        if isinstance(node, list):
            return [each for item in node if (each := self._resolved(item)) != NO_VALUE]
        if isinstance(node, dict):
            return {key: each for key, value in node.items() if (each := self._resolved(value)) != NO_VALUE}
        return {"Fn::Unknown": node} if isinstance(node, str) and "{{resolve:" in node else node


def _items(node: Any) -> list[Any]:
    return [] if node is None else listed(node)


def _tags(node: Any) -> dict[str, str] | None:
    pairs = [(literal(section(tag).get("Key")), literal(section(tag).get("Value"))) for tag in _items(node)]
    known = {key: value for key, value in pairs if key is not None and value is not None}
    return known if len(known) == len(pairs) else None
