"""What the installed macro and resource run with, read from the provider's stack."""

from typing import NamedTuple

from pinned_secrets._internal.aws import iam
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.macro import Provider
from pinned_secrets._internal.model.names import PROVIDER_STACK
from pinned_secrets._internal.model.onboarding import ProviderRole
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.provider import installed


class ProviderSettings(NamedTuple):
    """The macro's, and the resource's."""

    macro: Provider
    config: Config


def required_settings(aws: Aws, alternative: str = "") -> ProviderSettings:
    if found := provider_settings(aws):
        return found
    raise UsageError(
        f"{aws.region} has no {PROVIDER_STACK} stack. Install it with `pinned-secrets install`{alternative}."
    )


def provider_settings(aws: Aws) -> ProviderSettings | None:
    """`None` if the region has no provider."""
    found = installed.find(aws)
    if not found or not found.is_provider:
        return None
    outputs, parameters = found.stack.outputs, found.stack.parameters
    described = iam.role(aws, outputs["ProviderRoleArn"].rpartition("/")[2])
    if not described:
        return None
    role = ProviderRole(outputs["ProviderRoleArn"], described["RoleId"])
    edit_roles = parameters.get("EditRoles") != "false"
    return ProviderSettings(
        Provider(outputs["ServiceToken"], role, edit_roles, tuple(found.patterns("WritableNames", ""))),
        Config(
            role,
            outputs.get("SnapshotKeyArn", ""),
            found.patterns("AllowedRoles", "*"),
            found.patterns("AllowedSources", "*"),
            parameters.get("SharedFamilies") != "false",
            tuple(found.auto_repin_clusters),
        ),
    )
