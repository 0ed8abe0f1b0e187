"""The rules for a task definition's roles."""

from dataclasses import replace
from datetime import datetime

from pinned_secrets._internal.access import Finding, Key, Policy, Role, Target, Verdict, judge_read, judge_trust
from pinned_secrets._internal.model import onboarding
from pinned_secrets._internal.model.documents import policy_of
from pinned_secrets._internal.model.onboarding import ProviderRole
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.preflight.inspector import Inspector

_OPEN_KEY = Policy("", policy_of({"Effect": "Allow", "Principal": "*", "Action": "kms:Decrypt", "Resource": "*"}))
KEY_POLICY_FIX = "If it is the provider's ExistingKeyArn, give it the policy of SnapshotKey in the provider's template."


def usable_role(written: str, home: Location, inspector: Inspector, provider: Config | None) -> str:
    """The role's ARN, if the provider may use it. A bare name is looked up, since the role may have a path."""
    arn = home.role_arn(written)
    if arn != written and ":" not in written and (role := inspector.role(arn, with_policies=False)):
        arn = role.arn
    if ":role/" not in arn or arn.count(":") != 5 or replace(Location.of(arn), region=home.region) != home:
        raise Invalid(f"{written} is not a role of this account. Give a role's name or ARN.", code="bad-role")
    if provider and not provider.allows_role(arn):
        raise Invalid(
            f"the provider may not use role {arn}. Use another, or add it to the provider's AllowedRoles.",
            code="not-allowed",
        )
    return arn


def provider_trust(role: Role, provider: ProviderRole, home: Location) -> Finding:
    """Whether the provider can assume the role."""
    finding = judge_trust(role, home, provider.arn)
    if finding.verdict is not Verdict.DENY:
        return finding
    reason = onboarding.untrusted(role.name, provider, finding.cause)
    return replace(finding, reason=reason, fix=None)


def namespace(role: Role, home: Location) -> str:
    """The role's namespace, which a role with snapshots must have."""
    if role.tags is None:
        raise Invalid(
            f"iam:GetRole failed for role {role.name}, so its tag isn't known. Check the provider's rights.",
            code="role-tags-unread",
        )
    if found := onboarding.namespace_of(role.tags):
        return found
    raise Invalid(onboarding.untagged(role.name, home), code="role-untagged")


def snapshot_access(role: Role, folder: str, key: Key | None, home: Location, now: datetime) -> Finding:
    """Whether the role can read the snapshots in that folder. Without a key, only its grant is judged."""
    target = Target(home.arn("ssm", f"parameter{folder}snapshot"), "its snapshots", key, tags={})
    finding = judge_read(role, target, now)
    if finding.verdict is not Verdict.DENY:
        return finding
    if key and key.state not in (None, "Enabled", "Updating"):
        return Finding(
            Verdict.DENY,
            "kms:Decrypt",
            f"the provider's snapshot key {key.name} is {key.state}.",
            "Enable it.",
            code="key-unusable",
        )
    if key and judge_read(role, replace(target, key=replace(key, policy=_OPEN_KEY)), now).verdict is not Verdict.DENY:
        reason = f"the policy of the snapshot key {key.name} doesn't let role {role.name} decrypt its snapshots."
        return Finding(Verdict.DENY, "kms:Decrypt", reason, KEY_POLICY_FIX, code="access-denied")
    # The fix must cover the namespace, not one snapshot in it.
    whole = onboarding.namespace_arn(home, folder.split("/")[2])
    fix = finding.fix and finding.fix.replace(target.arn, whole)
    return replace(finding, reason=finding.reason.replace(target.arn, whole), fix=fix)


def with_unordered(finding: Finding, policies: tuple[str, ...]) -> Finding:
    """The missing statement may well be in the template, in a policy that comes too late."""
    if not policies or finding.verdict is not Verdict.DENY:
        return finding
    return replace(finding, fix=f"{finding.fix or ''}\n{split_advice(policies)}".lstrip())


def split_advice(policies: tuple[str, ...]) -> str:
    return (
        f"CloudFormation applies {', '.join(policies)} only after this definition, because that policy names it. If it "
        "has the statement, split the policy in two: one for reading secrets, and one that names the definition."
    )
