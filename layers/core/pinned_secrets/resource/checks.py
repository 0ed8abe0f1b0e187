"""Step 2: what metadata can tell about the role and its secrets, before any value is read."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from pinned_secrets import messages, onboarding
from pinned_secrets.access import Role, Target, Verdict, judge_read, judge_trust
from pinned_secrets.aws.errors import AwsError
from pinned_secrets.aws.session import in_parallel, together
from pinned_secrets.inspector import Inspector
from pinned_secrets.preflight.bindings import Binding, Mode
from pinned_secrets.problems import Problem
from pinned_secrets.reference import Secret
from pinned_secrets.resource.definition import Definition
from pinned_secrets.resource.invocation import Invocation

_REREAD_SECONDS = 10


@dataclass
class Checked:
    inspector: Inspector
    role: Role
    needs: dict[Binding, Binding] = field(default_factory=dict)
    """Each need that may go on to the proof, and the same with its mode decided."""
    folder: str = ""
    """Where its snapshots go. Empty if it has none, or the role has no namespace."""
    problems: list[Problem] = field(default_factory=list)


def check(job: Invocation, definition: Definition, role_arn: str, needs: list[Binding]) -> Checked:
    """IAM may not yet show what this same deploy has just changed, so only a problem that persists counts."""
    for _ in job.aws.patiently(_REREAD_SECONDS):
        checked = _check(job, definition, role_arn, needs)
        if not checked.problems:
            break
    return checked


def _check(job: Invocation, definition: Definition, role_arn: str, needs: list[Binding]) -> Checked:
    inspector, home, analyze = Inspector(job.aws), job.event.owner.home, definition.settings.analyze_policies
    sources = list(dict.fromkeys(read.source for need in needs for read in need.reads))
    role, _ = together(
        lambda: inspector.role(role_arn, with_policies=analyze), lambda: inspector.describe_parameters(sources)
    )
    checked = Checked(inspector, role or Role.unreadable(role_arn))

    def refuse(affected: list[Binding], message: str) -> None:
        checked.problems += [Problem(need.where, message) for need in affected]

    if role is None:
        refuse(needs, messages.missing_role(checked.role.name))
        return checked
    checked.needs = dict(zip(needs, in_parallel(lambda need: _decided(job, inspector, need), needs), strict=True))
    copied = [need for need in checked.needs.values() if need.copied]
    namespace = onboarding.namespace_of(role.tags or {})
    if copied and namespace:
        checked.folder = job.event.owner.folder(namespace)
    elif role.tags is None:
        refuse(copied, f"iam:GetRole failed for role {role.name}, so its tag isn't known. Check the provider's rights.")
    else:
        refuse(copied, onboarding.untagged(role.name, home))
    if not analyze:
        return checked

    findings, snapshot_denials = together(
        lambda: dict(zip(sources, in_parallel(lambda source: inspector.judge(role, source), sources), strict=True)),
        lambda: list(_snapshot_denials(job, checked, namespace)) if copied and namespace else [],
    )
    for message in snapshot_denials:
        refuse(copied, message)
    for need in needs:
        for finding in (findings[read.source] for read in need.reads):
            if finding and finding.verdict is Verdict.DENY:
                refuse([need], str(finding))
                checked.needs.pop(need, None)
    if (finding := judge_trust(role, home)).verdict is Verdict.DENY:
        refuse(needs, str(finding))
    if (finding := judge_trust(role, home, job.config.role.arn)).verdict is Verdict.DENY:
        refuse(needs, onboarding.untrusted(role.name, job.config.role, finding.reason.partition(": ")[2]))
        checked.needs = {}
    return checked


def _decided(job: Invocation, inspector: Inspector, need: Binding) -> Binding:
    source = need.reads[0].source
    if need.mode is not Mode.PINNED_UNLESS_ROTATING or not isinstance(source, Secret):
        return need
    try:
        found = inspector.secret(source)
    except AwsError as error:
        if error.transient:
            raise
        # A rotation ends the old password, so a pin on a secret that does rotate would break the service.
        job.log("Left a secret floating, since it isn't known whether it rotates", source=source.arn, error=str(error))
        return replace(need, mode=Mode.FLOATING)
    return replace(need, mode=Mode.FLOATING if found and found.rotates else Mode.PINNED)


def _snapshot_denials(job: Invocation, checked: Checked, namespace: str) -> Iterator[str]:
    home, role = job.event.owner.home, checked.role
    key = checked.inspector.key(job.config.key_arn, home, role)
    target = Target(home.arn("ssm", f"parameter{checked.folder}snapshot"), "its snapshots", key, tags={})
    finding = judge_read(role, target, checked.inspector.now)
    if finding.verdict is Verdict.DENY:  # The mend must cover the namespace, not one snapshot in it.
        yield str(finding).replace(target.arn, onboarding.namespace_arn(home, namespace))
