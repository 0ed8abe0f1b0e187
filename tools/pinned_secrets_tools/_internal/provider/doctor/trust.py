"""Execution roles whose trust policy was written for a provider role that has since been recreated."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pinned_secrets._internal.access import Role
from pinned_secrets._internal.aws import iam
from pinned_secrets._internal.model.documents import listed
from pinned_secrets._internal.model.onboarding import ProviderRole, namespace_of
from pinned_secrets_tools._internal.provider import onboard
from pinned_secrets_tools._internal.provider.doctor.diagnosis import Diagnosis, Status
from pinned_secrets_tools._internal.provider.doctor.examination import Examination

_ROLE_ID = "AROA[A-Z0-9]+"
_REDEPLOY = "If the macro prepares it, deploy its stack again. Otherwise"


def stale_roles(examination: Examination) -> Iterator[Diagnosis]:
    found = examination.provider_role
    if not found or not found.id:
        yield Diagnosis(Status.BROKEN, "The provider's role doesn't exist.", f"Reinstall: {examination.reinstall}")
        return
    provider, stale = ProviderRole(found.arn, found.id), []
    for arn, document in iam.trust_policies(examination.aws).items():
        statements = listed(document.get("Statement", []))
        suspect = any(_names_a_deleted_role(each) or _has_an_old_id(each, provider) for each in statements)
        if suspect and (role := examination.role(arn)):
            stale += _diagnose(examination, role, statements, provider)
    yield from stale or [Diagnosis(Status.OK, "No role trusts an earlier provider role in place of this one.")]


def _diagnose(examination: Examination, role: Role, statements: list[Any], provider: ProviderRole) -> list[Diagnosis]:
    lacks = onboard.lacking(role, provider, examination.home, examination.inspector.now)
    message = f"The trust policy of role {role.name} was written for an earlier provider role."
    if not lacks.trust:
        if any(_has_an_old_id(each, provider) for each in statements):
            fix = f"{_REDEPLOY} replace that statement with:\n  {json.dumps(provider.trust_statement())}"
            return [Diagnosis(Status.BROKEN, message, fix)]
        return []
    if not namespace_of(role.tags or {}) and not any(map(_id_in_sid, statements)):
        return []  # The deleted role had nothing to do with us.
    fix = f"{_REDEPLOY} apply what `pinned-secrets onboard {role.name} --region {examination.home.region}` prints."
    if lacks.grant:  # A deleted role's id doesn't say which region's provider it was.
        return [
            Diagnosis(Status.WARNING, f"{message} It can't read snapshots here, so it may be another region's.", fix)
        ]
    return [Diagnosis(Status.BROKEN, message, fix)]


def _names_a_deleted_role(statement: dict[str, Any]) -> bool:
    """IAM shows the id of a deleted role in place of its ARN."""
    return any(re.fullmatch(_ROLE_ID, each) for each in _principals(statement))


def _has_an_old_id(statement: dict[str, Any], provider: ProviderRole) -> bool:
    return provider.arn in _principals(statement) and _id_in_sid(statement) not in (None, provider.id)


def _id_in_sid(statement: dict[str, Any]) -> str | None:
    match = re.fullmatch(f"PinnedSecrets({_ROLE_ID})", statement.get("Sid", ""))
    return match[1] if match else None


def _principals(statement: dict[str, Any]) -> list[str]:
    principal = statement.get("Principal")
    return listed(principal.get("AWS", [])) if isinstance(principal, dict) else []
