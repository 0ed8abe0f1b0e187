"""AWS's rules for combining identity policies, a boundary, a resource policy and grants."""

from dataclasses import dataclass
from functools import cached_property

from pinned_secrets._internal.access.facts import Key, Policy, Role, Target
from pinned_secrets._internal.access.request import IamRequest, encryption_context
from pinned_secrets._internal.access.statements import Match, Naming, evaluate, naming
from pinned_secrets._internal.model.logic import Truth, all_of, any_of, negate
from pinned_secrets._internal.model.references import Location


@dataclass(frozen=True)
class Decision:
    """Whether a role may make one request."""

    role: Role
    request: IamRequest
    resource_policy: Policy | None
    grant: Truth = False

    @cached_property
    def identity(self) -> list[Match]:
        return evaluate(self.role.policies, self.request)

    @cached_property
    def boundary(self) -> list[Match]:
        return evaluate([self.role.boundary] if self.role.boundary else [], self.request)

    @cached_property
    def resource(self) -> list[tuple[Match, Naming]]:
        matches = evaluate([self.resource_policy] if self.resource_policy else [], self.request)
        return [(match, naming(match, self.role)) for match in matches]

    @property
    def statements(self) -> list[tuple[Match, Truth]]:
        """Every statement, with whether it applies to this role's request."""
        own = [(match, match.applies) for match in self.identity + self.boundary]
        return own + [(match, all_of((match.applies, names.at_all))) for match, names in self.resource]

    @property
    def identity_allows(self) -> Truth:
        return _allows(self.identity)

    @property
    def boundary_allows(self) -> Truth:
        return _allows(self.boundary) if self.role.boundary else True

    def resource_allows(self, whom: str) -> Truth:
        """`whom` is an attribute of `Naming`."""
        allows = (each for each in self.resource if each[0].effect == "Allow")
        return any_of(all_of((match.applies, getattr(names, whom))) for match, names in allows)

    @property
    def other_account(self) -> bool:
        return Location.of(self.request.resource).account != self.role.account

    @property
    def resource_side_allows(self) -> Truth:
        """A key, and anything in another account, must itself let the caller in."""
        if self.other_account or self.request.action.startswith("kms:"):
            return any_of((self.resource_allows("at_all"), self.grant))
        return True

    @property
    def permitted(self) -> Truth:
        denied = any_of(applies for match, applies in self.statements if match.effect == "Deny")
        routes = [all_of((self.identity_allows, self.boundary_allows, self.resource_side_allows))]
        if not self.other_account:
            routes += [
                self.resource_allows("everyone"),
                all_of((self.resource_allows("itself"), self.boundary_allows)),
                all_of((self.grant, self.boundary_allows or None)),  # AWS doesn't say if a boundary limits a grant.
            ]
        return all_of((negate(denied), any_of(routes)))


def key_policy(key: Key, target: Target) -> Policy:
    if not key.aws_managed:
        return key.policy
    condition = {"StringEquals": {"kms:CallerAccount": Location.of(target.arn).account}}
    statement = {"Effect": "Allow", "Principal": "*", "Action": "kms:Decrypt", "Resource": "*", "Condition": condition}
    return Policy("the AWS managed key's policy", {"Statement": statement})


def granted(key: Key, role: Role, target: Target) -> Truth:
    if key.aws_managed:
        return False
    if key.grants is None:
        return None
    return any_of(
        all_of(
            (
                None if role.is_in(grant.grantee) else role.is_named_by(grant.grantee),
                "Decrypt" in grant.operations,
                *(_meets(kind, wanted, target) for kind, wanted in grant.constraints.items()),
            )
        )
        for grant in key.grants
    )


def _meets(kind: str, wanted: dict[str, str], target: Target) -> Truth:
    if kind not in ("EncryptionContextSubset", "EncryptionContextEquals") or target.advanced:
        return None
    actual = {key.lower(): value for key, value in encryption_context(target).items()}
    if kind == "EncryptionContextEquals" and len(wanted) != len(actual):
        return False
    return all_of(None if actual.get(key.lower()) == "" else actual.get(key.lower()) == wanted[key] for key in wanted)


def _allows(matches: list[Match]) -> Truth:
    return any_of(match.applies for match in matches if match.effect == "Allow")
