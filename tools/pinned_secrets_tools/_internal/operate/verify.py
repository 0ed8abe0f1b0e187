"""Whether a revision can still launch, and whether its pins have fallen behind their sources.

Its secrets go through the deploy's own rules, as they are registered. This adds what can go wrong only later.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from pinned_secrets._internal.access import Finding, Role, Verdict
from pinned_secrets._internal.account.errors import failure
from pinned_secrets._internal.account.images import ecr_images, unavailable
from pinned_secrets._internal.account.inventory import Inventory, Stored
from pinned_secrets._internal.account.labels import with_labels
from pinned_secrets._internal.account.ownership import owner_of, too_new
from pinned_secrets._internal.account.pins import Pin, Standing, pins_in, selections_for
from pinned_secrets._internal.account.processed import Selection
from pinned_secrets._internal.account.sources import Sources
from pinned_secrets._internal.account.stacks import stack_of
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model import messages
from pinned_secrets._internal.model.problems import Invalid, Path
from pinned_secrets._internal.model.references import Location, Parameter
from pinned_secrets._internal.model.revisions import CREDENTIALS, Revision, Slot
from pinned_secrets._internal.model.settings import Settings
from pinned_secrets._internal.preflight import Findings, TaskSpec, forecast, preflight
from pinned_secrets._internal.preflight.bindings import Binding, Mode, Read, read_entry
from pinned_secrets._internal.preflight.spec import secret_entries
from pinned_secrets._internal.stored.snapshots import Owner
from pinned_secrets_tools._internal.operate import lookup

_NOT_ACTIVE = "It is not ACTIVE, so no service can switch to it. Redeploy its template."
_UNUSABLE = "ECS can't use its valueFrom. Deploy it through the macro."
_LITERAL = "It holds {{resolve:...}} as literal text, which ECS doesn't resolve. Deploy it through the macro."
_MAYBE_REVOKED = "It may have been revoked: its sources are no longer recorded."
_STILL_SERVED = " A task gets it all the same, for as long as Secrets Manager keeps it."
_MOVE_ON = "For today's secrets, repin where it runs now, or roll back to it with --current-secrets."
_NOT_ASKED = "the template doesn't pin it (PinAll is off, Exclude or Unchecked names it, or the template rotates it)"


class Level(StrEnum):
    """How much a result matters."""

    OK = "ok"
    WARNING = "warning"
    STALE = "stale"
    UNKNOWN = "unknown"
    BROKEN = "broken"


@dataclass(frozen=True)
class Remark:
    """One thing to say of a revision, or of one of its variables."""

    where: str
    level: Level
    message: str
    revoked: bool = False
    """Whether it is about a version that was revoked, or may have been. Nothing overrides that."""
    code: str = ""
    """For one about a pin, its `Standing`. Otherwise the code of the problem."""


@dataclass(frozen=True)
class Verification:
    """What the remarks on a revision come to. `None` is an answer that can't be told."""

    remarks: list[Remark]

    @property
    def can_launch(self) -> bool | None:
        levels = {each.level for each in self.remarks}
        return False if Level.BROKEN in levels else None if Level.UNKNOWN in levels else True

    @property
    def revoked(self) -> bool:
        return any(each.revoked for each in self.remarks)

    @property
    def stale(self) -> bool | None:
        if any(each.level is Level.STALE for each in self.remarks):
            return True
        return None if any(each.code in (Standing.LABEL, Standing.UNKNOWN) for each in self.remarks) else False


def verify(inventory: Inventory, revision: Revision) -> list[Remark]:
    results = [] if revision.active else [Remark(revision.name, Level.BROKEN, _NOT_ACTIVE, code="not-active")]
    if message := too_new(revision):
        results.append(Remark(revision.name, Level.UNKNOWN, message, code=Standing.UNKNOWN))
    results += [Remark(where, Level.BROKEN, _LITERAL, code="bad-reference") for where in _literal_references(revision)]
    if any(revision.slots):
        results += _Verifier(inventory, revision).results()
    return results + list(_of_images(inventory, revision))


class _Verifier:
    """The checks of one revision's secrets."""

    def __init__(self, inventory: Inventory, revision: Revision) -> None:
        self._inventory, self._revision, self._inspector = inventory, revision, Sources(inventory)
        self._spec = _as_registered(revision, inventory.home, Settings())

    def results(self) -> list[Remark]:
        inventory, inspector, name = self._inventory, self._inspector, self._revision.name
        findings = preflight(self._spec, inspector, None)
        foreseen = forecast(inventory.aws, self._spec, findings, inspector)
        stored = inspector.snapshots([self._revision])
        pins, cautions = self._pins(stored)
        floats_because = self._why_floating()

        results = [*self._of_role(findings), *cautions]
        for path, slot in _slots(self._revision).items():
            where = _where(slot)
            of_snapshot = list(_of_snapshot(slot, stored))
            problems = [*self._spec.problems, *(() if of_snapshot else foreseen.plan.problems)]
            problems = [each for each in problems if each.where == where and each.code != Standing.REVOKED]
            doubt = foreseen.doubts.get(path)
            found = [
                *of_snapshot,
                *(Remark(where, Level.BROKEN, each.message, code=each.code) for each in problems),
                *(_verdicts(findings.verdicts.get(path, ()), where, name) if findings.role else ()),
                *([Remark(where, Level.UNKNOWN, doubt, code="unreadable")] if doubt else ()),
                *(remark for pin in pins if pin.slot == slot for remark in self._of_pin(pin, findings.role)),
            ]
            if path in floats_because:
                found.append(Remark(where, Level.OK, f"It floats, since {floats_because[path]}."))
            results += found if any(each.where == where for each in found) else [*found, Remark(where, Level.OK, "")]
        return list({(each.where, each.message): each for each in results}.values())

    def _of_role(self, findings: Findings) -> Iterator[Remark]:
        if findings.role is None and self._spec.bindings:
            role = self._spec.request["executionRoleArn"] or "(none)"
            refusal = next((each.message for each in findings.problems), messages.missing_role(role))
            yield Remark(self._revision.name, Level.BROKEN, refusal, code="missing-role")

    def _pins(self, stored: Mapping[str, Stored]) -> tuple[list[Pin], list[Remark]]:
        """Only the template tells which stage or label a pin follows."""
        revision, cautions = self._revision, []
        owner, stack = owner_of(revision), None
        logical_id = owner.partition("/")[2]
        selections: dict[Slot, list[Selection]] = {}
        try:
            if stack := stack_of(self._inventory.aws, owner):
                template = stack.processed()
                selections = {slot: selections_for(template, logical_id, revision, slot) for slot in revision.slots}
        except AwsError as error:
            message = f"Its template wasn't read, so each pin is compared with the latest version: {failure(error)}."
            cautions.append(Remark(revision.name, Level.WARNING, message, code="unreadable"))
        held = [pin for slot in revision.slots for pin in pins_in(slot, stored, selections.get(slot, ()))]
        pins = self._inspector.judged(held)
        if stack:
            pins = with_labels(self._inventory.aws, Owner(stack.id, logical_id), revision, pins)
        return pins, cautions if any(pin.standing is Standing.BEHIND for pin in pins) else []

    def _of_pin(self, pin: Pin, role: Role | None) -> Iterator[Remark]:
        source, where, standing = pin.source, _where(pin.slot), pin.standing
        if source is None:
            if standing is Standing.LOST and pin.slot.snapshot and self._inventory.markers:
                revoked = " and ".join(map(str, self._inventory.revoked_in(pin.slot.snapshot.name)))
                cause = f"{revoked} has been revoked." if revoked else _MAYBE_REVOKED
                yield Remark(where, Level.BROKEN, f"{cause} {_MOVE_ON}", revoked=True, code=standing)
            return
        if standing is Standing.REVOKED:
            level, served = (Level.BROKEN, "") if pin.slot.snapshot else (Level.STALE, _STILL_SERVED)
            yield Remark(where, level, f"{source} has been revoked.{served} {_MOVE_ON}", revoked=True, code=standing)
            if not pin.slot.snapshot and not lookup.exists(self._inventory.aws, source):
                yield Remark(where, Level.BROKEN, messages.missing(source), code=Standing.DROPPED)
        elif standing is Standing.DROPPED:
            yield Remark(where, Level.BROKEN, messages.missing(source), code=standing)
        elif change := _change(pin):
            level = Level.WARNING if standing.uncertain or standing is Standing.ROLLED_BACK else Level.STALE
            yield Remark(where, level, f"Its source {source.name} {change}.", code=standing)
        current = source.at("") if isinstance(source, Parameter) else source
        finding = self._inspector.judge(role, current) if role and pin.slot.snapshot else None
        if finding and finding.verdict is Verdict.DENY:
            message = f"The role is no longer allowed to read its source {source.name}."
            yield Remark(where, Level.STALE, message, code=finding.code)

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


def _of_snapshot(slot: Slot, stored: Mapping[str, Stored]) -> Iterator[Remark]:
    if slot.snapshot is None:
        return
    name, where = slot.snapshot.name, _where(slot)
    if name not in stored:
        message = f"Its snapshot {name} is gone: revoked, pruned or deleted."
        yield Remark(where, Level.BROKEN, message, code=Standing.LOST)
    elif stored[name].too_new:
        yield Remark(where, Level.UNKNOWN, stored[name].too_new, code=Standing.UNKNOWN)
    elif fault := stored[name].fault:
        message = f"Its snapshot {name} {fault}. Delete it, and deploy again."
        yield Remark(where, Level.BROKEN, message, code=Standing.LOST)


def _of_images(inventory: Inventory, revision: Revision) -> Iterator[Remark]:
    images = ecr_images(revision)
    found = unavailable(inventory.aws, images.values())
    for where, image in ((f"{container}/Image", image) for container, image in images.items() if image in found):
        if error := found[image]:
            level = Level.WARNING if error.denied else Level.UNKNOWN
            message = f"It isn't known whether {image} can be pulled: {failure(error)}."
            yield Remark(where, level, message, code="unreadable")
        else:
            message = f"Its image {image} is gone from ECR. Push it again, or deploy another."
            yield Remark(where, Level.BROKEN, message, code="missing-image")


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


def _verdicts(findings: Iterable[Finding], where: str, revision: str) -> Iterator[Remark]:
    """What is wrong with the role's trust is said once, of the revision."""
    for finding in findings:
        if finding.verdict is not Verdict.ALLOW:
            level = Level.BROKEN if finding.verdict is Verdict.DENY else Level.UNKNOWN
            yield Remark(
                revision if finding.action == "sts:AssumeRole" else where, level, str(finding), code=finding.code
            )


def _change(pin: Pin) -> str | None:
    """What has become of the source of a pin that can launch."""
    if pin.recreated:
        newer = "has been recreated"
    elif pin.rolled_back and pin.current == str(pin.rolled_back.kept):
        newer = f"has had a rotation rolled back, to version {pin.current}"
    elif isinstance(pin.source, Parameter):
        newer = f"is newer: version {pin.current}, not {pin.pinned}"
    else:
        newer = "has a newer version"
    return {
        Standing.BEHIND: newer,
        Standing.FIXED: f"{newer}. The template fixes the version",
        Standing.LABEL: f"{newer}. Whether the label {pin.selection.alias} has moved isn't known",
        Standing.ROLLED_BACK: newer,
        Standing.GONE: "has been deleted",
        Standing.UNKNOWN: f"wasn't checked: {pin.reason}",
    }.get(pin.standing)
