"""A role as it will be once the application is deployed."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from pinned_secrets._internal.access import Policy, Role
from pinned_secrets._internal.macro.roles import ATTACHED_BY
from pinned_secrets._internal.model.documents import listed
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.template.branches import Place, leaves, section
from pinned_secrets_tools._internal.check import policies
from pinned_secrets_tools._internal.check.attributes import MANAGED_POLICY, ROLE
from pinned_secrets_tools._internal.check.values import SNIPPET, Resource, Values


@dataclass(frozen=True)
class Viewpoint:
    """What has been deployed by the time that one definition's resource runs."""

    stack: tuple[str, ...] = ()
    late: Collection[str] = ()
    """The policy resources of its stack that aren't applied yet, and so count as they are today."""
    waits_for: Callable[[Resource], bool] = lambda resource: True
    with_added: bool = False
    """Whether a role of the application also has the policies that others have put on it. Reading them costs calls."""

    def doubts(self, resource: Resource) -> list[str]:
        """What decides whether that resource is there."""
        of_condition = [f"the condition {resource.condition}"] if resource.condition else []
        return of_condition + ([] if self.waits_for(resource) else [f"whether {resource.name} is deployed first"])


class _Attachment(NamedTuple):
    """A policy resource that names a role, or may."""

    resource: Resource
    doubts: list[str]
    replaces: str
    """The name of the role's policy that it becomes."""


class PlannedRoles:
    """The application's roles, and the account's with the policies that the application attaches to them."""

    def __init__(self, stacks: Sequence[Values], account: Inspector) -> None:
        self._account, self._stand_ins = account, stacks[0].stand_ins
        self._by_name = {_name(each.attribute()): each for values in stacks for each in values.of_type(ROLE)}
        self._policies = [each for values in stacks for each in values.of_type(*ATTACHED_BY)]
        self._managed = {each.attribute(): each for each in self._policies if each.type == MANAGED_POLICY}
        self._unread = any(SNIPPET in values.resources for values in stacks)
        self._attachments: dict[str, list[_Attachment]] = {}
        self._stacks = stacks

    def made(self, role: str) -> Resource | None:
        """`role` is a name or an ARN."""
        return self._by_name.get(_name(role))

    def role(self, arn: str, viewpoint: Viewpoint, *, with_policies: bool = True) -> Role | None:
        """`None` if it doesn't exist."""
        made = self.made(arn)
        if made and made.values.path != viewpoint.stack and not made.changes:
            made = None  # The macro doesn't prepare another stack's role, so it may have been onboarded by hand.
        role = self._written(made, viewpoint) if made else self._account.role(arn, with_policies=with_policies)
        if role is None or not with_policies:
            return role
        if role.name not in self._attachments:
            self._attachments[role.name] = list(self._attached(role.name))
        attached = self._attachments[role.name]
        late = {(*viewpoint.stack, each) for each in viewpoint.late}
        applied = [each for each in attached if each.resource.path not in late]
        if made:
            waiting = {each.replaces for each in attached if each.resource.path in late}
            today = self._account.role(arn) if waiting and not self._stand_ins.origins(arn) else None
            kept = [*role.policies, *(each for each in (today.policies if today else ()) if each.name in waiting)]
            if viewpoint.with_added and not self._stand_ins.origins(arn):
                kept += self._added(arn)
        else:
            replaced = {each.replaces for each in applied}
            kept = [each for each in role.policies if each.name not in replaced]
        if self._unread:
            kept.append(policies.unread_policy("a policy", may_deny=False))
        return replace(role, policies=(*kept, *(_policy(each.resource, each.doubts, viewpoint) for each in applied)))

    @cached_property
    def _before(self) -> "PlannedRoles":
        return PlannedRoles([each.before or each for each in self._stacks], self._account)

    def _added(self, arn: str) -> list[Policy]:
        """Those that it has today, and that neither this deploy nor the last one gives it."""
        today, own = self._account.role(arn), {*self._given(arn), *self._before._given(arn)}
        return [each for each in (today.policies if today else ()) if each.name not in own]

    def _given(self, role: str) -> Iterator[str]:
        """The names that the application's policies for it have in the account."""
        properties = made.properties if (made := self.made(role)) else {}
        yield from (_inline(*each).name for each in _items(properties.get("Policies")))
        yield from (f"managed policy {_name(str(each))}" for each, _ in _items(properties.get("ManagedPolicyArns")))
        yield from (each.replaces for each in self._attached(_name(role)))

    def _written(self, made: Resource, viewpoint: Viewpoint) -> Role:
        properties = made.properties
        inline = [_inline(each, doubts) for each, doubts in _items(properties.get("Policies"))]
        managed = [
            self._by_arn(each, doubts, viewpoint) for each, doubts in _items(properties.get("ManagedPolicyArns"))
        ]
        unread = [policies.unread_policy(made.name)] * (SNIPPET in properties)
        trust = policies.written_policy("the trust policy", properties.get("AssumeRolePolicyDocument", "unknown"))
        # The macro adds to these two only once CloudFormation has put the snippet in.
        unprepared = unread or any(SNIPPET in section(properties, key) for key in ("AssumeRolePolicyDocument", "Tags"))
        boundary = properties.get("PermissionsBoundary")
        return Role(
            arn=made.attribute("Arn"),
            trust=policies.unread_policy(trust.name) if unprepared else trust,
            policies=(*inline, *managed, *unread),
            boundary=self._by_arn(boundary, [], viewpoint, "the permissions boundary") if boundary else None,
            tags=None if unprepared else policies.tags(properties.get("Tags"), self._stand_ins),
        )

    def _by_arn(self, arn: Any, doubts: list[str], viewpoint: Viewpoint, kind: str = "managed policy") -> Policy:
        if SNIPPET in section(arn):
            return policies.unread_policy("a managed policy")
        if isinstance(arn, str) and arn in self._managed:
            return _policy(self._managed[arn], doubts, viewpoint)
        if not isinstance(arn, str) or self._stand_ins.origins(arn):
            return Policy("a managed policy that is known only at deploy time", None)
        found = self._account.managed_policy(arn, kind)
        return policies.written_policy(found.name, found.document, doubts) if doubts and found.document else found

    def _attached(self, role: str) -> Iterator[_Attachment]:
        for policy in self._policies:
            for name, doubts in _items(policy.properties.get(ATTACHED_BY[policy.type])):
                same = self._stand_ins.match(_name(name), role) if isinstance(name, str) else None
                if same is None and not (isinstance(name, str) and self.made(name)):
                    yield _Attachment(policy, [*doubts, "which role it is attached to"], "")
                elif same and policy.type == MANAGED_POLICY:
                    yield _Attachment(policy, doubts, f"managed policy {_name(policy.attribute())}")
                elif same:
                    yield _Attachment(policy, doubts, f"inline policy {policy.text('PolicyName')}")


def _inline(written: Any, doubts: list[str]) -> Policy:
    if SNIPPET in section(written):
        return policies.unread_policy("an inline policy")
    name = f"inline policy {section(written).get('PolicyName')}"
    return policies.written_policy(name, section(written).get("PolicyDocument", "unknown"), doubts)


def _policy(made: Resource, doubts: list[str], viewpoint: Viewpoint) -> Policy:
    document = made.properties.get("PolicyDocument", made.properties)
    return policies.written_policy(f"policy {made.name}", document, [*doubts, *viewpoint.doubts(made)])


def _items(node: Any) -> Iterator[tuple[Any, list[str]]]:
    """Each item that the list may have, and the conditions that decide whether it does."""
    for items, place in leaves(node, Place()):
        for item in listed(items):
            yield from ((each, policies.conditions(at.guards)) for each, at in leaves(item, place))


def _name(role: str) -> str:
    return role.rpartition("/")[2]
