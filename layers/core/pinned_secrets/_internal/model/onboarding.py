"""What an execution role needs: a trust statement, a namespace tag, and a grant on that namespace."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pinned_secrets._internal.model.names import NAMESPACE_TAG, SNAPSHOT_ROOT, digest
from pinned_secrets._internal.model.references import Location


@dataclass(frozen=True)
class ProviderRole:
    """The role of the resource's function."""

    arn: str
    id: str

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "ProviderRole":
        return cls(environment["PROVIDER_ROLE_ARN"], environment["PROVIDER_ROLE_ID"])

    def trust_statement(self) -> dict[str, Any]:
        # A recreated role stops matching the policies that named it. Its id in the Sid makes the next deploy
        # after a reinstall a change, so that CloudFormation writes the policy again.
        return {
            "Sid": f"PinnedSecrets{self.id}",
            "Effect": "Allow",
            "Principal": {"AWS": self.arn},
            "Action": "sts:AssumeRole",
        }


def grant_statement(resource: Any) -> dict[str, Any]:
    return {"Effect": "Allow", "Action": "ssm:GetParameters", "Resource": resource}


def namespace_arn(home: Location, namespace: str) -> str:
    return home.arn("ssm", f"parameter{SNAPSHOT_ROOT}{namespace}/*")


def namespace_of(tags: Mapping[str, str]) -> str | None:
    """The namespace in a role's tags, if it is one path segment."""
    value = next((value for key, value in tags.items() if key.lower() == NAMESPACE_TAG), "")
    return value if re.fullmatch(r"[\w.-]+", value, re.ASCII) else None


def suggest_namespace(role_name: str) -> str:
    return re.sub(r"[^\w.-]", "-", role_name, flags=re.ASCII) + "-" + digest(role_name, 6)


def untrusted(role_name: str, provider: ProviderRole, cause: str) -> str:
    return (
        f"the provider can't assume role {role_name}: {cause}\nAdd to the role's trust policy:\n"
        f"  {json.dumps(provider.trust_statement())}\n`pinned-secrets onboard {role_name}` prints all that it needs."
    )


def untagged(role_name: str, home: Location) -> str:
    namespace = suggest_namespace(role_name)
    return (
        f"role {role_name} needs a {NAMESPACE_TAG} tag of letters, digits and _.- that no other role has. "
        f"Tag it {NAMESPACE_TAG}={namespace}, and add to the role:\n"
        f"  {json.dumps(grant_statement(namespace_arn(home, namespace)))}"
    )
