"""The verdict on a role and a secret. Deny means certain."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from pinned_secrets._internal.access import request
from pinned_secrets._internal.access.advice import why_denied, why_unknown
from pinned_secrets._internal.access.decision import Decision, granted, key_policy
from pinned_secrets._internal.access.facts import Key, Policy, Role, Target
from pinned_secrets._internal.access.statements import Match, evaluate, names_service, naming
from pinned_secrets._internal.model.logic import Truth, all_of, any_of, negate
from pinned_secrets._internal.model.references import Location


class Verdict(StrEnum):
    """The answer. A deny is certain."""

    ALLOW = "allow"
    UNKNOWN = "unknown"
    DENY = "deny"


@dataclass(frozen=True)
class Finding:
    """A verdict, with its reason and the fix."""

    verdict: Verdict
    action: str | None = None
    """The refused one."""
    reason: str = ""
    fix: str | None = None
    code: str = ""
    """A `Problem`'s. An allow has none."""
    cause: str = field(default="", compare=False)
    """The reason without its opening, which says who can't do what."""

    def __str__(self) -> str:
        return f"{self.reason} {self.fix}" if self.fix else self.reason


_ALLOWED = Finding(Verdict.ALLOW)


def judge(role: Role, target: Target, home: Location, now: datetime) -> Finding:
    """Whether a task in `home` can start with that secret: ECS can assume the role, and the role can read it."""
    return worst_finding([judge_trust(role, home), judge_read(role, target, now)])


def judge_read(role: Role, target: Target, now: datetime) -> Finding:
    call = request.read(role, target, now)
    findings = [_judge_call(Decision(role, call, target.policy), target)]
    if target.deleted:
        findings.append(
            Finding(
                Verdict.DENY, call.action, "The secret is scheduled for deletion.", "Restore it.", code="missing-source"
            )
        )
    if target.key:
        findings.append(_judge_key(role, target, target.key, now))
    finding = worst_finding(findings)
    if finding.verdict is Verdict.ALLOW:
        return replace(finding, reason=f"The policies let role {role.name} read {target.label}.")
    verb = "decrypt" if finding.action == "kms:Decrypt" else "read"
    modal = "can't" if finding.verdict is Verdict.DENY else "may or may not"
    return replace(
        finding, reason=f"role {role.name} {modal} {verb} {target.label}.\n{finding.reason}", cause=finding.reason
    )


def _judge_call(decision: Decision, target: Target) -> Finding:
    finding = finding_of(decision, target.arn)
    explicit = any(applies and match.effect == "Deny" for match, applies in decision.statements)
    if finding.verdict is Verdict.DENY and not explicit and not target.all_policies:
        doubt = "Another resource policy may allow it: to tell, allow secretsmanager:ListResourcePolicies."
        return Finding(Verdict.UNKNOWN, None, f"{finding.reason} {doubt}", finding.fix, code="access-unknown")
    return finding


def _judge_key(role: Role, target: Target, key: Key, now: datetime) -> Finding:
    decision = Decision(
        role, request.decrypt(role, target, key, now), key_policy(key, target), granted(key, role, target)
    )
    if key.state not in (None, "Enabled", "Updating"):
        fix = "Enable the key, or encrypt the secret under another."
        finding = Finding(Verdict.DENY, "kms:Decrypt", f"Key {key.name} is {key.state}.", fix, code="key-unusable")
    elif key.aws_managed and decision.other_account:
        reason = f"{key.name} is an AWS managed key, which no other account can use."
        finding = Finding(
            Verdict.DENY, "kms:Decrypt", reason, "Encrypt the secret under a customer managed key.", code="key-unusable"
        )
    else:
        finding = finding_of(decision, key.name)
    if finding.verdict is Verdict.DENY and target.older_version:
        any_key = _judge_key(role, replace(target, older_version=False), Key(key.name), now)
        if any_key.verdict is not Verdict.DENY:
            reason = f"{finding.reason} That is the key in use today, and this version may be under another."
            return Finding(Verdict.UNKNOWN, None, reason, finding.fix, code="access-unknown")
    return finding


def judge_trust(role: Role, home: Location, principal: str = request.ECS_TASKS) -> Finding:
    """Whether ECS can assume the role, or else a role that has no `sts:AssumeRole` of its own."""

    def statements(source_arn: str | None) -> list[tuple[Match, Truth]]:
        matches = evaluate([role.trust], request.assume(role, principal, home, source_arn), implied_resource=True)
        return [(match, all_of((match.applies, _names(match, principal)))) for match in matches]

    def permitted(found: list[tuple[Match, Truth]]) -> Truth:
        allows, denies = (any_of(t for match, t in found if match.effect == effect) for effect in ("Allow", "Deny"))
        return all_of((allows, negate(denies)))

    # ECS's aws:SourceArn isn't known in detail, but a policy that admits any task in the account admits ours.
    if permitted(statements(home.arn("ecs", "task/any/any"))):
        return _ALLOWED
    found = statements(None)
    if permitted(found) is None:
        return Finding(Verdict.UNKNOWN, None, why_unknown(found, "sts:AssumeRole"), code="access-unknown")
    denial = next((match for match, applies in found if applies and match.effect == "Deny"), None)
    if denial:
        reason, fix = f"{denial.where} denies it", f"Narrow or remove {denial.where}."
    else:
        kind = "Service" if principal == request.ECS_TASKS else "AWS"
        statement = {"Effect": "Allow", "Principal": {kind: principal}, "Action": "sts:AssumeRole"}
        reason, fix = "its trust policy doesn't allow it", f"Add to the trust policy:\n  {json.dumps(statement)}"
    told = f"{principal} can't assume role {role.name}: {reason}."
    return Finding(Verdict.DENY, "sts:AssumeRole", told, fix, code="role-untrusted", cause=f"{reason}.")


def _names(match: Match, principal: str) -> Truth:
    if principal == request.ECS_TASKS:
        return names_service(match, principal)
    names = naming(match, Role(principal, Policy("", None)))
    return names.at_all if match.effect == "Deny" else any_of((names.everyone, names.itself))


def finding_of(decision: Decision, resource: str) -> Finding:
    permitted = decision.permitted
    if permitted is None:
        return Finding(
            Verdict.UNKNOWN, None, why_unknown(decision.statements, decision.request.action), code="access-unknown"
        )
    if permitted:
        return _ALLOWED
    return Finding(Verdict.DENY, decision.request.action, *why_denied(decision, resource), code="access-denied")


def worst_finding(findings: Iterable[Finding]) -> Finding:
    """The first deny, or else the first unknown, or else the last allow."""
    ranked = list(findings)
    denied = [each for each in ranked if each.verdict is Verdict.DENY]
    unknown = [each for each in ranked if each.verdict is Verdict.UNKNOWN]
    return [*denied, *unknown, ranked[-1]][0]
