"""Whether a revision can still launch, and whether its pins have fallen behind their sources.

Its secrets go through the deploy's own rules, as they are registered. This adds what can go wrong only later.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from pinned_secrets._internal.access import Finding, Role, Verdict
from pinned_secrets._internal.aws import ecr
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.markers import find_revocations
from pinned_secrets._internal.model import messages
from pinned_secrets._internal.model.images import ecr_image
from pinned_secrets._internal.model.problems import Invalid, Path
from pinned_secrets._internal.model.references import Location, Parameter, Secret
from pinned_secrets._internal.model.revisions import CREDENTIALS, Revision, Slot
from pinned_secrets._internal.model.settings import Settings
from pinned_secrets._internal.preflight import Findings, TaskSpec, forecast, preflight
from pinned_secrets._internal.preflight.bindings import Binding, Mode, Read, read_entry
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.preflight.spec import secret_entries
from pinned_secrets._internal.stored.snapshots import Origin, Owner
from pinned_secrets_tools._internal.operate.inventory import Inventory, Stored
from pinned_secrets_tools._internal.operate.reading import failure, origins_of, sole_source, too_new
from pinned_secrets_tools._internal.operate.staleness import Standing, State, standings

_NOT_ACTIVE = "It is not ACTIVE, so no service can switch to it. Redeploy its template."
_UNUSABLE = "ECS can't use its valueFrom. Deploy it through the macro."
_LITERAL = "It holds {{resolve:...}} as literal text, which ECS doesn't resolve. Deploy it through the macro."
_NOT_ASKED = "the template doesn't pin it (PinAll is off, Exclude or Unchecked names it, or the template rotates it)"


class Level(StrEnum):
    """How much a result matters."""

    OK = "ok"
    WARNING = "warning"
    STALE = "stale"
    UNKNOWN = "unknown"
    BROKEN = "broken"


@dataclass(frozen=True)
class Result:
    """One thing to say of a revision, or of one of its variables."""

    where: str
    level: Level
    message: str
    revoked: bool = False
    """Whether it is about a version that was revoked, or may have been. Nothing overrides that."""


def verify(inventory: Inventory, revision: Revision) -> list[Result]:
    results = [] if revision.active else [Result(revision.name, Level.BROKEN, _NOT_ACTIVE)]
    if message := too_new(revision):
        results.append(Result(revision.name, Level.UNKNOWN, message))
    results += [Result(where, Level.BROKEN, _LITERAL) for where in _literal_references(revision)]
    if any(revision.slots):
        results += _Verifier(inventory, revision).results()
    return results + list(_of_images(inventory, revision))


class _Verifier:
    """The checks of one revision's secrets."""

    def __init__(self, inventory: Inventory, revision: Revision) -> None:
        self._inventory, self._revision, self._inspector = inventory, revision, Inspector(inventory.aws)
        self._spec = _as_registered(revision, inventory.home, Settings())

    def results(self) -> list[Result]:
        inventory, inspector, name = self._inventory, self._inspector, self._revision.name
        findings = preflight(self._spec, inspector, None)
        foreseen = forecast(inventory.aws, self._spec, findings, inspector)
        origins = [origin for slot in self._revision.slots for origin in self._origins(slot)]
        standing = standings(inventory.aws, inventory.home, origins, inspector)
        floats_because = self._why_floating()

        results = list(self._of_role(findings))
        for path, slot in _slots(self._revision).items():
            where = _where(slot)
            of_snapshot = list(self._of_snapshot(slot, slot.snapshot)) if slot.snapshot else []
            problems = [*self._spec.problems, *(() if of_snapshot else foreseen.plan.problems)]
            found = [
                *of_snapshot,
                *(Result(where, Level.BROKEN, each.message) for each in problems if each.where == where),
                *(_verdicts(findings.verdicts.get(path, ()), where, name) if findings.role else ()),
                *([Result(where, Level.UNKNOWN, foreseen.doubts[path])] if path in foreseen.doubts else ()),
                *self._of_sources(slot, standing, findings.role),
            ]
            if path in floats_because:
                found.append(Result(where, Level.OK, f"It floats, since {floats_because[path]}."))
            results += found if any(each.where == where for each in found) else [*found, Result(where, Level.OK, "")]
        return list({(each.where, each.message): each for each in results}.values())

    def _of_role(self, findings: Findings) -> Iterator[Result]:
        if findings.role is None and self._spec.bindings:
            role = self._spec.request["executionRoleArn"] or "(none)"
            refusal = next((each.message for each in findings.problems), messages.missing_role(role))
            yield Result(self._revision.name, Level.BROKEN, refusal)

    def _stored(self, snapshot: Parameter) -> Stored | None:
        metadata = self._inspector.parameters.get(snapshot.arn)
        return self._inventory.stored(metadata) if metadata else None

    def _origins(self, slot: Slot) -> tuple[Origin, ...]:
        return origins_of(slot, self._stored(slot.snapshot) if slot.snapshot else None)

    def _of_snapshot(self, slot: Slot, snapshot: Parameter) -> Iterator[Result]:
        stored, where = self._stored(snapshot), _where(slot)
        if stored is None:
            fault = "is gone: revoked, pruned or deleted. Deploy a new revision."
        elif stored.too_new:
            yield Result(where, Level.UNKNOWN, stored.too_new)
            return
        elif stored.metadata.version != 1:
            fault = "has been overwritten. Delete it, and deploy again."
        elif not stored.metadata.secure or not stored.description:
            fault = "has been replaced by a parameter that the provider didn't write. Delete it, and deploy again."
        else:
            return
        yield Result(where, Level.BROKEN, f"Its snapshot {snapshot.name} {fault}")
        if not self._origins(slot) and (message := self._revocation_of_lost(snapshot)):
            yield Result(where, Level.BROKEN, message, revoked=True)

    def _revocation_of_lost(self, snapshot: Parameter) -> str | None:
        """`revoke` deletes a snapshot, and with it the record of its sources."""
        inventory = self._inventory
        if source := sole_source(snapshot.name, inventory.home):
            marked = find_revocations(inventory.aws, inventory.home, [source])
            return messages.revoked(source, inventory.home) if marked else None
        return "It may have been revoked: its sources are no longer recorded." if inventory.markers else None

    def _of_sources(self, slot: Slot, standing: Mapping[Origin, Standing], role: Role | None) -> Iterator[Result]:
        for origin in self._origins(slot):
            source, where = origin.source, _where(slot)
            if standing[origin].state is State.REVOKED:
                yield Result(where, Level.BROKEN, messages.revoked(source, self._inventory.home), revoked=True)
            if isinstance(source, Secret) and not slot.snapshot and self._is_dropped(source):
                yield Result(where, Level.BROKEN, messages.missing(source))
            if change := _change(origin, standing[origin]):
                yield Result(where, Level.STALE, f"Its source {source.name} {change}.")
            if slot.snapshot and standing[origin].state is State.UNKNOWN:
                yield Result(
                    where, Level.WARNING, f"Its source {source.name} wasn't checked: {standing[origin].reason}"
                )
            current = source.at("") if isinstance(source, Parameter) else source
            finding = self._inspector.judge(role, current) if role and slot.snapshot else None
            if finding and finding.verdict is Verdict.DENY:
                yield Result(where, Level.STALE, f"The role is no longer allowed to read its source {source.name}.")

    def _is_dropped(self, secret: Secret) -> bool:
        versions = self._inspector.version_ids(secret)
        return versions is not None and secret.version not in versions

    def _why_floating(self) -> dict[Path, str]:
        """A revision doesn't record its settings. So this asks what `PinAll` would do with each floating secret."""
        slots = _slots(self._revision)
        floating = [
            path
            for path, each in self._spec.bindings.items()
            if each.mode is Mode.FLOATING and not slots[path].snapshot
        ]
        if not floating:
            return {}
        spec = _as_registered(self._revision, self._inventory.home, Settings(pin_all=True))
        spec = replace(spec, bindings={path: spec.bindings[path] for path in floating})
        bindings = preflight(spec, self._inspector, None).bindings
        return {path: binding.floats_because or _NOT_ASKED for path, binding in bindings.items()}


def _of_images(inventory: Inventory, revision: Revision) -> Iterator[Result]:
    """A lifecycle rule can delete an image. Only ECR can be asked."""
    images = {container: image for container, text in revision.images.items() if (image := ecr_image(text))}
    digests = ecr.digests(inventory.aws, images.values())
    for container, image in images.items():
        where, found = f"{container}/Image", digests[image]
        if isinstance(found, AwsError):
            level = Level.WARNING if found.denied else Level.UNKNOWN
            yield Result(where, level, f"It isn't known whether {image} can be pulled: {failure(found)}.")
        elif found is None and not Inspector(inventory.aws).is_cache(image.repository):  # A cache would fetch it.
            yield Result(where, Level.BROKEN, f"Its image {image} is gone from ECR. Push it again, or deploy another.")


def _slots(revision: Revision) -> dict[Path, Slot]:
    return dict(zip((path for path, *_ in secret_entries(revision.definition)), revision.slots, strict=True))


def _where(slot: Slot) -> str:
    return f"{slot.container}/{slot.variable}"


def _as_registered(revision: Revision, home: Location, settings: Settings) -> TaskSpec:
    """The revision as the deploy's rules take it. To them, a snapshot is a parameter that ECS reads."""
    slots, bindings, problems = _slots(revision), {}, []
    for path, _, _, entry in secret_entries(revision.definition):
        try:
            bindings[path] = _binding(slots[path], entry.get("valueFrom"), home, settings)
        except Invalid as error:
            problems.append(error.at(_where(slots[path])))
    return TaskSpec(
        name=revision.name,
        owner=Owner(home.arn("cloudformation", "stack/any/any"), "Any"),
        request={"executionRoleArn": revision.definition.get("executionRoleArn")},
        settings=settings,
        bindings=bindings,
        problems=tuple(problems),
    )


def _binding(slot: Slot, value_from: str | None, home: Location, settings: Settings) -> Binding:
    source = slot.source
    if source is None or (isinstance(source, Parameter) and source.selector):
        raise Invalid(_UNUSABLE, code="bad-reference")
    if value_from is None:
        return Binding(_where(slot), (Read(source),), Mode.FLOATING, floats_because=f"{CREDENTIALS} are never pinned")
    binding = read_entry({"Name": slot.variable, "ValueFrom": value_from}, _where(slot), home, settings)
    return replace(binding, native=False)  # Advice on how to write a template doesn't help a registered revision.


def _literal_references(revision: Revision) -> Iterator[str]:
    """Where they are. The text round one may be secret."""

    def holds_one(node: object) -> bool:
        return "{{resolve:" in json.dumps(node, default=str).replace(" ", "")

    for container in revision.definition["containerDefinitions"]:
        variables = {each.get("name"): each.get("value") for each in container.get("environment") or ()}
        others = {key: value for key, value in container.items() if key not in ("environment", "secrets")}
        places = [*variables.items(), *others.items()]
        yield from (f"{container['name']}/{name}" for name, value in places if holds_one(value))
    if holds_one({key: value for key, value in revision.definition.items() if key != "containerDefinitions"}):
        yield revision.name


def _verdicts(findings: Iterable[Finding], where: str, revision: str) -> Iterator[Result]:
    """What is wrong with the role's trust is said once, of the revision."""
    for finding in findings:
        if finding.verdict is not Verdict.ALLOW:
            level = Level.BROKEN if finding.verdict is Verdict.DENY else Level.UNKNOWN
            yield Result(revision if finding.action == "sts:AssumeRole" else where, level, str(finding))


def _change(origin: Origin, standing: Standing) -> str | None:
    if standing.state is State.BEHIND and isinstance(origin.source, Parameter):
        return f"is newer: version {standing.current}, not {origin.source.version}"
    changes = {
        State.BEHIND: "has a newer version",
        State.RECREATED: "has been recreated",
        State.GONE: "has been deleted",
    }
    return changes.get(standing.state)
