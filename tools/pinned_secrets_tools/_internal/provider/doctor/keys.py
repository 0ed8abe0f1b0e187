"""The keys. The access analysis judges a snapshot key, on roles that stand for a task's and a stranger's."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from pinned_secrets._internal.access import Key, Policy, Role, Target, Verdict, judge_read, request
from pinned_secrets._internal.access.advice import why_denied, why_unknown
from pinned_secrets._internal.access.decision import Decision, key_policy
from pinned_secrets._internal.model.documents import policy_of
from pinned_secrets._internal.model.names import NAMESPACE_TAG
from pinned_secrets._internal.model.onboarding import grant_statement, namespace_arn
from pinned_secrets._internal.model.references import Location
from pinned_secrets_tools._internal.provider.doctor.diagnosis import Diagnosis, Status
from pinned_secrets_tools._internal.provider.doctor.examination import Examination

_NAMESPACE = "example"
_EVERYTHING = {"Effect": "Allow", "Action": "*", "Resource": "*"}
_RESTORE = "Give the key the policy of SnapshotKey in the provider's template."


def keys(examination: Examination) -> Iterator[Diagnosis]:
    """The key for new snapshots, each earlier one that a snapshot still needs, and the stack's other keys."""
    home, inspector, current = examination.home, examination.inspector, examination.outputs["SnapshotKeyArn"]
    reader = _role(home, _NAMESPACE, _EVERYTHING)
    yield diagnose(inspector.key(current, home, reader), home, inspector.now, writer=examination.provider_role)
    for name in sorted({each["KeyId"] for each in examination.snapshots if "KeyId" in each}):
        if (key := inspector.key(name, home, reader)).arn != current:
            yield diagnose(key, home, inspector.now)
    for logical_id, name in examination.made("AWS::KMS::Key"):
        if (key := inspector.key(name, home, reader)).arn != current:
            yield _state(logical_id, key, examination)


def _state(logical_id: str, key: Key, examination: Examination) -> Diagnosis:
    message = f"{logical_id}, {key.arn}, is {key.state or 'unreadable'}."
    if key.state is None:
        return Diagnosis(Status.UNKNOWN, message, "Get the right kms:DescribeKey to it.")
    if key.state == "Enabled":
        return Diagnosis(Status.OK, message)
    fix = f"Reinstall: {examination.reinstall}" if key.state == "deleted" else _fix(key, examination.home)
    return Diagnosis(Status.BROKEN, message, fix)


def diagnose(key: Key, home: Location, now: datetime, writer: Role | None = None) -> Diagnosis:
    namespace = namespace_arn(home, _NAMESPACE)
    snapshot = Target(namespace.replace("*", "stack/resource/snapshot"), "a snapshot", key, tags={})
    own = judge_read(_role(home, _NAMESPACE, grant_statement(namespace)), snapshot, now)
    if own.verdict is Verdict.DENY:
        return Diagnosis(Status.BROKEN, f"Tasks can't read snapshots under {key.name}. {own.cause}", _fix(key, home))
    strangers = [judge_read(_role(home, tag, _EVERYTHING), snapshot, now) for tag in ("other", None)]
    if any(each.verdict is Verdict.ALLOW for each in strangers):
        return Diagnosis(
            Status.BROKEN, f"The policy of {key.name} lets a role decrypt other roles' snapshots.", _RESTORE
        )
    doubts = [each.cause for each in (own, *strangers) if each.verdict is Verdict.UNKNOWN]
    for decision in _encryptions(writer, snapshot, key, now) if writer else ():
        if decision.permitted is False:
            cause, fix = why_denied(decision, key.name)
            return Diagnosis(Status.BROKEN, f"The provider can't write snapshots. {cause}", fix)
        if decision.permitted is None:
            doubts.append(why_unknown(decision.statements, decision.request.action))
    if doubts:
        fix = "If you can't read the key or its policy, get that right. Otherwise check those conditions yourself."
        return Diagnosis(Status.UNKNOWN, f"{key.name}: {doubts[0]}", fix)
    return Diagnosis(Status.OK, f"{key.name} is enabled, and opens each snapshot for its own role alone.")


def _encryptions(writer: Role, snapshot: Target, key: Key, now: datetime) -> list[Decision]:
    """The standard tier's call and the advanced tier's. They carry the same condition keys as a decryption."""
    call = request.decrypt(writer, snapshot, key, now)
    actions = ("kms:Encrypt", "kms:GenerateDataKey")
    return [Decision(writer, replace(call, action=action), key_policy(key, snapshot)) for action in actions]


def _fix(key: Key, home: Location) -> str:
    def command(name: str) -> str:
        return f"`aws kms {name} --key-id {key.arn} --region {home.region}`"

    return {
        "Disabled": f"Run {command('enable-key')}.",
        "PendingDeletion": f"Run {command('cancel-key-deletion')}, and then {command('enable-key')}.",
        "PendingImport": "Import its key material again.",
        "Unavailable": "Connect its key store again.",
        "deleted": "Give the provider another key as ExistingKeyArn. Then delete those snapshots, and deploy again.",
    }.get(key.state or "", _RESTORE)


def _role(home: Location, namespace: str | None, statement: dict[str, Any]) -> Role:
    policies = (Policy("its policy", policy_of(statement)),)
    tags = {NAMESPACE_TAG: namespace} if namespace else {}
    return Role(home.role_arn("example"), Policy("the trust policy", None), policies, tags=tags, id="AROAEXAMPLE")
