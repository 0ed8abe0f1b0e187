"""The verdict on a role and an ECR repository. Deny means certain."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from pinned_secrets._internal.access.decision import Decision
from pinned_secrets._internal.access.facts import Policy, Role
from pinned_secrets._internal.access.judge import Finding, Verdict, finding_of, worst_finding
from pinned_secrets._internal.access.request import IamRequest, caller_context
from pinned_secrets._internal.model.documents import listed
from pinned_secrets._internal.model.references import Location

SIGN_IN = "ecr:GetAuthorizationToken"
PULL = ("ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer")


def judge_pull(role: Role, repository_arn: str, document: Any, now: datetime) -> Finding:
    """`document` is the repository's policy, or `None` if that can't be read."""
    home = Location.of(repository_arn)
    policy = Policy("the repository policy", _with_resources(document))
    requests = (IamRequest(action, repository_arn, caller_context(role, home, now)) for action in PULL)
    findings = [
        _sign_in(role, home, now),
        *(finding_of(Decision(role, each, policy), repository_arn) for each in requests),
    ]
    finding, name = worst_finding(findings), repository_arn.partition(":repository/")[2]
    if finding.verdict is Verdict.ALLOW:
        return replace(finding, reason=f"The policies let role {role.name} pull from {name}.")
    modal = "can't" if finding.verdict is Verdict.DENY else "may or may not"
    return replace(finding, reason=f"role {role.name} {modal} pull from repository {name}.\n{finding.reason}")


def _sign_in(role: Role, repository: Location, now: datetime) -> Finding:
    """This call has no resource. It is judged on an ARN that no repository's matches, and shown as `*`."""
    home = replace(repository, account=role.account)
    nothing = home.arn("ecr", "(none)")
    finding = finding_of(Decision(role, IamRequest(SIGN_IN, nothing, caller_context(role, home, now)), None), "*")
    return replace(finding, fix=finding.fix and finding.fix.replace(nothing, "*"))


def _with_resources(document: Any) -> Any:
    """A repository policy leaves `Resource` out."""
    if not isinstance(document, dict):
        return document
    statements = listed(document.get("Statement"))
    return {
        **document,
        "Statement": [{"Resource": "*", **each} if isinstance(each, dict) else each for each in statements],
    }
