"""A role as it will be once the template is deployed."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from pinned_secrets._internal.access import Policy, Role
from pinned_secrets._internal.macro.roles import ATTACHED_BY
from pinned_secrets._internal.model.documents import listed
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.template.branches import Place, leaves, section
from pinned_secrets_tools._internal.check import policies
from pinned_secrets_tools._internal.check.values import MANAGED_POLICY, ROLE, SNIPPET, Values


class _Attachment(NamedTuple):
    """A policy resource that names a role, or may."""

    logical_id: str
    doubts: list[str]
    replaces: str
    """The name of the role's policy that it becomes."""


class PlannedRoles:
    """The template's roles, and the account's with the policies that the template attaches to them."""

    def __init__(self, values: Values, account: Inspector) -> None:
        self._values, self._account = values, account
        self._by_name = {_name(values.attribute(each)): each for each in values.of_type(ROLE)}
        self._managed = {values.attribute(each): each for each in values.of_type(MANAGED_POLICY)}

    def logical_id(self, role: str) -> str | None:
        """`role` is a name or an ARN."""
        return self._by_name.get(_name(role))

    def role(self, arn: str, *, with_policies: bool = True, late: Collection[str] = ()) -> Role | None:
        """`None` if it doesn't exist. The `late` policy resources aren't applied yet, so count as they are today."""
        logical_id = self.logical_id(arn)
        role = self._written(logical_id) if logical_id else self._account.role(arn, with_policies=with_policies)
        if role is None or not with_policies:
            return role
        attached = list(self._attached(role.name))
        applied = [each for each in attached if each.logical_id not in late]
        if logical_id:
            waiting = {each.replaces for each in attached if each.logical_id in late}
            today = self._account.role(arn) if waiting and not self._values.stand_ins.origins(arn) else None
            kept = [*role.policies, *(each for each in (today.policies if today else ()) if each.name in waiting)]
        else:
            kept = [each for each in role.policies if each.name not in {each.replaces for each in applied}]
        if SNIPPET in self._values.resources:
            kept.append(policies.unread_policy("a policy", may_deny=False))
        return replace(role, policies=(*kept, *(self._policy(each.logical_id, each.doubts) for each in applied)))

    def _written(self, logical_id: str) -> Role:
        properties = self._values.properties(logical_id)
        inline = [self._inline(each, doubts) for each, doubts in _items(properties.get("Policies"))]
        managed = [self._by_arn(each, doubts) for each, doubts in _items(properties.get("ManagedPolicyArns"))]
        unread = [policies.unread_policy(logical_id)] * (SNIPPET in properties)
        trust = policies.written_policy("the trust policy", properties.get("AssumeRolePolicyDocument", "unknown"))
        # The macro adds to these two only once CloudFormation has put the snippet in.
        unprepared = unread or any(SNIPPET in section(properties, key) for key in ("AssumeRolePolicyDocument", "Tags"))
        boundary = properties.get("PermissionsBoundary")
        return Role(
            arn=self._values.attribute(logical_id, "Arn"),
            trust=policies.unread_policy(trust.name) if unprepared else trust,
            policies=(*inline, *managed, *unread),
            boundary=self._by_arn(boundary, [], "the permissions boundary") if boundary else None,
            tags=None if unprepared else policies.tags(properties.get("Tags"), self._values.stand_ins),
        )

    def _inline(self, written: Any, doubts: list[str]) -> Policy:
        if SNIPPET in section(written):
            return policies.unread_policy("an inline policy")
        name = f"inline policy {section(written).get('PolicyName')}"
        return policies.written_policy(name, section(written).get("PolicyDocument", "unknown"), doubts)

    def _by_arn(self, arn: Any, doubts: list[str], kind: str = "managed policy") -> Policy:
        if SNIPPET in section(arn):
            return policies.unread_policy("a managed policy")
        if isinstance(arn, str) and arn in self._managed:
            return self._policy(self._managed[arn], doubts)
        if not isinstance(arn, str) or self._values.stand_ins.origins(arn):
            return Policy("a managed policy that is known only at deploy time", None)
        found = self._account.managed_policy(arn, kind)
        return policies.written_policy(found.name, found.document, doubts) if doubts and found.document else found

    def _attached(self, role: str) -> Iterator[_Attachment]:
        values = self._values
        for logical_id in values.of_type(*ATTACHED_BY):
            kind, written = values.resources[logical_id]["Type"], section(values.resources[logical_id], "Properties")
            for name, doubts in _items(values.resolved(written.get(ATTACHED_BY[kind]))):
                same = values.stand_ins.match(_name(name), role) if isinstance(name, str) else None
                if same is None and not (isinstance(name, str) and self.logical_id(name)):
                    yield _Attachment(logical_id, [*doubts, "which role it is attached to"], "")
                elif same and kind == MANAGED_POLICY:
                    yield _Attachment(logical_id, doubts, f"managed policy {_name(values.attribute(logical_id))}")
                elif same:
                    yield _Attachment(logical_id, doubts, f"inline policy {values.text(written.get('PolicyName'))}")

    def _policy(self, logical_id: str, doubts: list[str]) -> Policy:
        if self._values.exists(logical_id) is None:
            doubts = [*doubts, f"the condition {self._values.resources[logical_id]['Condition']}"]
        properties = self._values.properties(logical_id)
        return policies.written_policy(f"policy {logical_id}", properties.get("PolicyDocument", properties), doubts)


def _items(node: Any) -> Iterator[tuple[Any, list[str]]]:
    """Each item that the list may have, and the conditions that decide whether it does."""
    for items, place in leaves(node, Place()):
        for item in listed(items):
            yield from ((each, policies.conditions(at.guards)) for each, at in leaves(item, place))


def _name(role: str) -> str:
    return role.rpartition("/")[2]
