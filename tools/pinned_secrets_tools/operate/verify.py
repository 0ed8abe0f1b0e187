"""Whether a revision can still launch, and whether its pins have fallen behind their sources."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from pinned_secrets import messages
from pinned_secrets.access import Finding, Role, Verdict, judge_trust
from pinned_secrets.aws import secretsmanager
from pinned_secrets.aws.errors import AwsError
from pinned_secrets.inspector import Inspector
from pinned_secrets.reference import Parameter, Secret, Source
from pinned_secrets.revision import Revision, Slot
from pinned_secrets.stored.revocations import is_revoked
from pinned_secrets.stored.snapshots import Origin
from pinned_secrets_tools.operate.inventory import Inventory


class Level(StrEnum):
    OK = "ok"
    STALE = "stale"
    UNKNOWN = "unknown"
    BROKEN = "broken"


@dataclass(frozen=True)
class Result:
    where: str
    level: Level
    message: str


Outcomes = Iterator[tuple[Level, str]]


def verify(inventory: Inventory, revision: Revision) -> list[Result]:
    inspector, home, slots = Inspector(inventory.aws), inventory.home, list(revision.slots)
    results = []
    if not revision.active:
        results.append(
            Result(
                revision.name, Level.BROKEN, "It is not ACTIVE, so no service can switch to it. Redeploy its template."
            )
        )
    if not slots:
        return results
    name = revision.definition.get("executionRoleArn", "")
    role = inspector.role(home.role_arn(name)) if name else None
    if role is None:
        return [*results, Result(revision.name, Level.BROKEN, messages.missing_role(name or "(none)"))]
    results += [Result(revision.name, *outcome) for outcome in _access(judge_trust(role, home))]

    verifier = _Verifier(inventory, inspector, role)
    inspector.describe_parameters(slot.source for slot in slots if slot.source)
    inspector.describe_parameters(origin.source for slot in slots for origin in verifier.origins(slot))
    for slot in slots:
        outcomes = list(verifier.slot(slot)) or [(Level.OK, "")]
        results += [Result(f"{slot.container}/{slot.variable}", *outcome) for outcome in outcomes]
    return results


class _Verifier:
    def __init__(self, inventory: Inventory, inspector: Inspector, role: Role) -> None:
        self._inventory, self._inspector, self._role = inventory, inspector, role
        self._versions = cache(lambda secret: secretsmanager.version_ids(inventory.aws, secret))

    def origins(self, slot: Slot) -> tuple[Origin, ...]:
        found = self._inspector.parameters.get(slot.snapshot.arn) if slot.snapshot else None
        description = found and self._inventory.stored(found).description
        return description.origins if description else ()

    def slot(self, slot: Slot) -> Outcomes:
        source = slot.source
        if source is None or (isinstance(source, Parameter) and source.selector):
            yield Level.BROKEN, "ECS can't use its valueFrom. Deploy it through the macro."
            return
        finding = self._inspector.judge(self._role, source)
        if finding is None:
            gone = f"Its snapshot {source.name} is gone: revoked, pruned or deleted. Deploy a new revision."
            yield Level.BROKEN, gone if slot.snapshot else messages.missing(source)
            return
        yield from _access(finding)
        if slot.snapshot and self._inspector.parameters[source.arn].version != 1:
            yield Level.BROKEN, f"Its snapshot {source.name} has been overwritten. Delete it, and deploy again."
        if isinstance(source, Secret):
            yield from self._secret_version(source)
        for origin in self.origins(slot) or ([Origin(source)] if source.version else []):
            if is_revoked(origin, self._inventory.markers):
                yield Level.BROKEN, messages.revoked(origin.source, self._inventory.home)
            yield from ((Level.STALE, note) for note in self._staleness(origin, copied=slot.snapshot is not None))

    def _secret_version(self, secret: Secret) -> Outcomes:
        try:
            found = self._inspector.secret(secret)
            if found is None or found.deleted:
                return
            versions = self._versions(Secret(secret.home, found.arn)) if secret.version else found.stages
        except AwsError as error:
            yield Level.UNKNOWN, f"Its versions can't be listed: {error}"
            return
        if (secret.version or secret.stage or "AWSCURRENT") not in versions:
            yield Level.BROKEN, messages.missing(secret)

    def _staleness(self, origin: Origin, *, copied: bool) -> Iterator[str]:
        source = origin.source
        finding = self._inspector.judge(self._role, source.at("") if isinstance(source, Parameter) else source)
        if finding is None:
            yield f"Its source {source.name} has been deleted."
            return
        if finding.verdict is Verdict.DENY and copied:
            yield f"The role is no longer allowed to read its source {source.name}."
        if change := self._change(source, origin.modified):
            yield f"Its source {source.name} {change}."

    def _change(self, source: Source, modified: int) -> str | None:
        if isinstance(source, Secret):
            try:
                secret = self._inspector.secret(source)
            except AwsError:
                return None
            return "has a newer version" if secret and secret.stages.get("AWSCURRENT") != source.version else None
        found = self._inspector.parameters[source.arn]
        if found.version > int(source.version):
            return f"is newer: version {found.version}, not {source.version}"
        return "has been recreated" if (found.version, found.modified) != (int(source.version), modified) else None


def _access(finding: Finding) -> Outcomes:
    if finding.verdict is not Verdict.ALLOW:
        yield Level.BROKEN if finding.verdict is Verdict.DENY else Level.UNKNOWN, str(finding)
