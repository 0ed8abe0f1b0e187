"""Whether each statement of a policy applies to a request, and to whom."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pinned_secrets._internal.access.conditions import Test, substituted, tests
from pinned_secrets._internal.access.facts import Policy, Role
from pinned_secrets._internal.access.request import IamRequest
from pinned_secrets._internal.model.documents import listed
from pinned_secrets._internal.model.logic import Truth, agreed, all_of, any_of, negate
from pinned_secrets._internal.model.wildcard import Pattern, matches, matches_arn, pattern


@dataclass(frozen=True)
class Match:
    """One statement, held against one request."""

    where: str
    effect: str
    statement: dict[str, Any] = field(default_factory=dict)
    """Empty if it couldn't be read."""
    action: Truth = None
    resource: Truth = None
    tests: tuple[Test, ...] = ()

    @property
    def applies(self) -> Truth:
        """Leaving the principal aside."""
        return all_of((self.action, self.resource, *(test.truth for test in self.tests)))


@dataclass(frozen=True)
class Naming:
    """How a resource policy's statement names a principal."""

    everyone: Truth
    itself: Truth
    its_account: Truth

    @property
    def at_all(self) -> Truth:
        return any_of((self.everyone, self.itself, self.its_account))


def evaluate(policies: Iterable[Policy], request: IamRequest, *, implied_resource: bool = False) -> list[Match]:
    """A trust policy has no `Resource`: it is implied. Anywhere else, a statement without one does nothing."""
    return [match for policy in policies for match in _evaluate(policy, request, implied_resource)]


def _evaluate(policy: Policy, request: IamRequest, implied_resource: bool) -> Iterator[Match]:
    readable = isinstance(policy.document, dict) and "Statement" in policy.document
    variables = readable and str(policy.document.get("Version")) == "2012-10-17"
    for number, statement in enumerate(listed(policy.document["Statement"]) if readable else [None], 1):
        if not isinstance(statement, dict) or statement.get("Effect") not in ("Allow", "Deny"):
            yield from (Match(policy.name, effect) for effect in ("Allow", "Deny"))
            continue
        on_resource = "Principal" in statement or "NotPrincipal" in statement
        covers = partial(_resource, request=request, variables=variables, on_resource=on_resource)
        yield Match(
            f"statement {statement.get('Sid') or number} of {policy.name}",
            statement["Effect"],
            statement,
            _element(statement, "Action", lambda each: _action(each, request), None),
            _element(statement, "Resource", covers, implied_resource),
            tuple(tests(statement.get("Condition", {}), request, variables=variables)),
        )


def _element(statement: dict[str, Any], name: str, test: Callable[[Any], Truth], if_missing: Truth) -> Truth:
    if name in statement:
        return any_of(map(test, listed(statement[name])))
    if f"Not{name}" in statement:
        return negate(any_of(map(test, listed(statement[f"Not{name}"]))))
    return if_missing


def _action(written: Any, request: IamRequest) -> Truth:
    return matches(pattern(written.lower()), request.action.lower()) if isinstance(written, str) else None


def _resource(written: Any, request: IamRequest, *, variables: bool, on_resource: bool) -> Truth:
    exact = isinstance(written, str) and written.count(":") >= 5 and not any(sign in written for sign in "*?$")
    if exact and request.resource_known:
        return bool(written == request.resource)
    items = substituted(written, request, variables=variables)
    if not isinstance(items, tuple):
        return items
    # AWS completes a short ARN in an identity's policy, and doesn't say whether it does in a resource's.
    readings = {_completed(items), items} if on_resource else {_completed(items)}
    # Its documentation differs on whether a `*` can stand for several of an ARN's fields.
    across = (matches(each, request.resource) or matches(items, request.resource) for each in readings)
    found = agreed((*across, *(matches_arn(each, request.resource) for each in readings)))
    if found is False and not request.resource_known:
        service = [*str(written).split(":")[2:3], "*"][0]
        return None if matches(pattern(service), request.resource.split(":")[2]) else False
    return found


def _completed(items: Pattern) -> Pattern:
    """With a `*` for each of an ARN's six fields that is missing."""
    return items + pattern(":*" * (5 - items.count(":"))) if items[:4] == pattern("arn:") else items


def naming(match: Match, caller: Role) -> Naming:
    statement = match.statement
    if "NotPrincipal" in statement:
        spared = _naming(statement["NotPrincipal"], caller)
        # AWS checks the account, the role and the session in turn, and no policy can name an ECS session. It
        # never spares a role with a boundary.
        caught = all_of((negate(spared.everyone), None if spared.itself is not False else True))
        return Naming(True if caller.boundary and match.effect == "Deny" else caught, False, False)
    return _naming(statement.get("Principal"), caller)


def names_service(match: Match, service: str) -> Truth:
    principal = match.statement.get("Principal")
    if not isinstance(principal, dict):
        return True if principal == "*" else None
    anyone = None if "*" in listed(principal.get("AWS")) else False
    return any_of((anyone, _lists(principal.get("Service", []), lambda each: each.removesuffix(".cn") == service)))


def _naming(principal: Any, caller: Role) -> Naming:
    if not isinstance(principal, dict):
        return Naming(True, False, False) if principal == "*" else Naming(None, None, None)
    written = principal.get("AWS", [])
    return Naming(*(_lists(written, test) for test in (lambda each: each == "*", caller.is_named_by, caller.is_in)))


def _lists(written: Any, test: Callable[[str], Truth]) -> Truth:
    return any_of(test(str(each)) if isinstance(each, str | int) else None for each in listed(written))
