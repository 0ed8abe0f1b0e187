"""What an existing execution role still lacks, written for the tool that manages it."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

import yaml

from pinned_secrets._internal.access import Role, Verdict
from pinned_secrets._internal.model.documents import listed, policy_of
from pinned_secrets._internal.model.names import NAMESPACE_TAG, SNAPSHOT_ROOT
from pinned_secrets._internal.model.onboarding import (
    ProviderRole,
    grant_statement,
    namespace_arn,
    namespace_of,
    suggest_namespace,
)
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.preflight.role_rules import provider_trust, snapshot_access


class Format(StrEnum):
    """The tool that manages a role."""

    CLI = "cli"
    CLOUDFORMATION = "cloudformation"
    TERRAFORM = "terraform"


@dataclass(frozen=True)
class Lacking:
    """What to add to a role. Each is `None` if the role has it."""

    trust: dict[str, Any] | None
    tag: dict[str, str] | None
    grant: dict[str, Any] | None


def lacking(role: Role, provider: ProviderRole, home: Location, now: datetime) -> Lacking:
    """By the deploy's own rules. What they can't be sure of is listed too."""
    present = namespace_of(role.tags or {})
    namespace = present or suggest_namespace(role.name)
    tagged = replace(role, tags={**(role.tags or {}), NAMESPACE_TAG: namespace})
    trusts = provider_trust(role, provider, home).verdict is Verdict.ALLOW
    folder = f"{SNAPSHOT_ROOT}{namespace}/stack/resource/"
    reads = snapshot_access(tagged, folder, None, home, now).verdict is Verdict.ALLOW
    return Lacking(
        trust=None if trusts else provider.trust_statement(),
        tag=None if present else {"Key": NAMESPACE_TAG, "Value": namespace},
        grant=None if reads else grant_statement(namespace_arn(home, namespace)),
    )


def render(role: Role, lacks: Lacking, form: Format, home: Location) -> str:
    write = {Format.CLI: _cli, Format.CLOUDFORMATION: _cloudformation, Format.TERRAFORM: _terraform}[form]
    return "\n".join(write(role, lacks, f"pinned-secrets-{home.region}")) or f"# Role {role.name} lacks nothing."


def _cli(role: Role, lacks: Lacking, policy: str) -> Iterator[str]:
    def command(operation: str, *arguments: str) -> str:
        return shlex.join(["aws", "iam", operation, "--role-name", role.name, *arguments])

    if lacks.trust:
        yield "# This replaces the trust policy with the present one and one more statement."
        yield command("update-assume-role-policy", "--policy-document", json.dumps(_trust_policy(role, lacks.trust)))
    if lacks.tag:
        yield command("tag-role", "--tags", f"Key={lacks.tag['Key']},Value={lacks.tag['Value']}")
    if lacks.grant:
        yield command(
            "put-role-policy", "--policy-name", policy, "--policy-document", json.dumps(policy_of(lacks.grant))
        )


def _cloudformation(role: Role, lacks: Lacking, policy: str) -> Iterator[str]:
    additions = {
        "AssumeRolePolicyDocument": lacks.trust and {"Statement": [lacks.trust]},
        "Tags": lacks.tag and [lacks.tag],
        "Policies": lacks.grant and [{"PolicyName": policy, "PolicyDocument": policy_of(lacks.grant)}],
    }
    if needed := {key: value for key, value in additions.items() if value}:
        yield f"# Add these items to the lists in the Properties of role {role.name}."
        yield yaml.safe_dump(needed, sort_keys=False).rstrip()


def _terraform(role: Role, lacks: Lacking, policy: str) -> Iterator[str]:
    def encoded(document: dict[str, Any]) -> str:
        return "jsonencode(" + json.dumps(document, indent=2).replace("${", "$${").replace("\n", "\n  ") + ")"

    if lacks.trust or lacks.tag:
        yield f"# In the aws_iam_role for {role.name}:"
    if lacks.trust:
        yield f"  assume_role_policy = {encoded(_trust_policy(role, lacks.trust))}"
    if lacks.tag:
        yield f'  tags = {{ "{lacks.tag["Key"]}" = "{lacks.tag["Value"]}" }} # Beside its other tags.'
    if lacks.grant:
        yield 'resource "aws_iam_role_policy" "pinned_secrets" {'
        yield f'  name   = "{policy}"\n  role   = "{role.name}"\n  policy = {encoded(policy_of(lacks.grant))}\n}}'


def _trust_policy(role: Role, statement: dict[str, Any]) -> dict[str, Any]:
    """Without a statement for a provider that was since reinstalled: IAM refuses its dead principal."""

    def superseded(each: dict[str, Any]) -> bool:
        dead = str(each.get("Sid")).startswith("PinnedSecrets") and "arn:" not in str(each.get("Principal"))
        return dead or each.get("Sid") == statement["Sid"]

    kept = [each for each in listed(role.trust.document["Statement"]) if not superseded(each)]
    return {**role.trust.document, "Statement": [*kept, statement]}
