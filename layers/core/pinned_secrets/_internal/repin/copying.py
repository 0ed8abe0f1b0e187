"""A revision with its pins moved: a deploy's stages, on a registered revision in place of a template's properties."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pinned_secrets._internal.account.inventory import Stored
from pinned_secrets._internal.account.ownership import too_new
from pinned_secrets._internal.account.pins import is_among, pins_in, selections_for
from pinned_secrets._internal.account.processed import Selection
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model.commands import suggested
from pinned_secrets._internal.model.problems import Invalid, Path, Problem, Refusal
from pinned_secrets._internal.model.references import Parameter, Source
from pinned_secrets._internal.model.revisions import CREDENTIALS, Revision, Slot
from pinned_secrets._internal.model.settings import Settings
from pinned_secrets._internal.model.value import Value
from pinned_secrets._internal.preflight import Plan, TaskSpec, decide, preflight
from pinned_secrets._internal.preflight.bindings import Binding, Mode, Read
from pinned_secrets._internal.preflight.findings import EXECUTION_ROLE
from pinned_secrets._internal.preflight.held import Held
from pinned_secrets._internal.preflight.plan import pinned_versions
from pinned_secrets._internal.preflight.pull_rules import ImagePins
from pinned_secrets._internal.preflight.role_rules import usable_role
from pinned_secrets._internal.preflight.spec import secret_entries
from pinned_secrets._internal.repin.bindings import parts_for
from pinned_secrets._internal.repin.job import PATIENCE_SECONDS, RepinJob
from pinned_secrets._internal.repin.recovery import Recovery
from pinned_secrets._internal.resources.task_definition.proof import prove
from pinned_secrets._internal.resources.task_definition.role_session import RoleSession
from pinned_secrets._internal.stored import snapshots
from pinned_secrets._internal.stored.snapshots import Description, Origin, Recipe


@dataclass(frozen=True)
class Copy:
    """What to register in a revision's place."""

    original: Revision
    request: Mapping[str, Any]

    def is_in(self, revision: Revision) -> bool:
        """Whether that revision, of the same code, has these very pins."""
        return _references(self.request) == _references(revision.definition)


def as_it_is(job: RepinJob, revision: Revision) -> Copy:
    """Without what only describes a revision, such as its number and status. Raises `Refusal`."""
    known = ecs.request_shape(job.aws).members
    request = {key: copy.deepcopy(value) for key, value in revision.definition.items() if key in known}
    try:
        for key in request.keys() & {EXECUTION_ROLE, "taskRoleArn"}:
            if request[key]:
                usable_role(request[key], job.owner.home, job.inspector, job.config)
    except Invalid as error:
        raise Refusal([error.at(revision.name)]) from None
    return Copy(revision, request)


class Copier:
    """Moves one revision's pins. `stored` has those of its snapshots that exist."""

    def __init__(
        self, job: RepinJob, revision: Revision, stored: Mapping[str, Stored], secrets: Collection[Source]
    ) -> None:
        if message := too_new(revision):
            raise Refusal([Problem(revision.name, message, code="newer-format")])
        self._job, self._revision, self._stored, self._secrets = job, revision, stored, secrets
        self._request = as_it_is(job, revision).request
        self._settings = job.stack.processed().settings(job.owner.logical_id)
        self._descriptions: dict[str, Description] = {}
        role: str = self._request.get(EXECUTION_ROLE, "")
        self.session: RoleSession = job.session(role and usable_role(role, job.owner.home, job.inspector, job.config))

    def plan(self) -> Plan:
        """Read, preflight, prove and decide. It writes nothing, and raises `Refusal` with every problem."""
        job, spec = self._job, self._spec()
        findings = preflight(spec, job.inspector, job.config, frugal=True)
        proof = prove(spec, findings.passed, self.session, 0 if findings.problems else PATIENCE_SECONDS)
        slots = self._revision.slots
        names = {(each.container, each.variable): each.snapshot.name for each in slots if each.snapshot}
        held = Held(names, descriptions=self._descriptions)
        revocations = job.revocations(pinned_versions(proof.passed.values(), proof.values))
        plan = decide(spec, findings, proof.passed, proof.values, held, revocations, ImagePins())
        if problems := [*spec.problems, *findings.problems, *proof.problems, *plan.problems]:
            raise Refusal(problems)
        roles = {key: self._request[key] for key in findings.roles}  # A bare name stays one.
        return replace(plan, request=plan.request | roles)

    def labels(self) -> dict[str, str]:
        """The version that each label which it follows stands for."""
        selections = {slot: self._selections(slot) for slot in self._revision.slots}
        pins = (pin for slot, each in selections.items() for pin in pins_in(slot, self._stored, each))
        labelled = {
            source.at(pin.selection.alias)
            for pin in pins
            if isinstance(source := pin.source or pin.selection.source, Parameter) and pin.selection.alias
        }
        readings = self.session.read(filter(self._job.config.allows_source, labelled), patience=0)
        return {
            source.value_from(self._job.owner.home): value.version
            for source, value in readings.items()
            if isinstance(value, Value)
        }

    def _spec(self) -> TaskSpec:
        job, request = self._job, copy.deepcopy(dict(self._request))
        bindings: dict[Path, Binding] = {}
        problems: list[Problem] = []
        for (path, _, _, entry), slot in zip(secret_entries(request), self._revision.slots, strict=True):
            if path[-1] != CREDENTIALS:
                entry["ValueFrom"] = entry["valueFrom"]
            where = f"{job.name}/{slot.container}/{slot.variable.removeprefix('log:')}"
            try:
                if binding := self._binding(slot, where):
                    bindings[path] = replace(binding, container=slot.container, variable=slot.variable)
            except Invalid as error:
                problems.append(error.at(where))
        settings = Settings(analyze_policies=self._settings.analyze_policies)
        return TaskSpec(job.name, job.owner, request, settings, bindings, problems=tuple(problems))

    def _binding(self, slot: Slot, where: str) -> Binding | None:
        """What isn't to move is registered as it stands. It is proved all the same, since a new task will need it."""
        if slot.source is None or slot.variable.removeprefix("log:") in self._settings.unchecked:
            return None
        as_it_stands = Binding(where, (Read(slot.source),), Mode.FLOATING)
        selections = self._selections(slot)
        pins = list(pins_in(slot, self._stored, selections))
        if slot.snapshot is None:
            if all(pin.selection.fixed and not pin.selection.of_variable for pin in pins):
                return as_it_stands
            return Binding(where, parts_for([Origin(slot.source)], selections, self._wanted), Mode.PINNED)
        found = self._stored.get(slot.snapshot.name)
        if found and found.too_new:
            raise Invalid(found.too_new, code="newer-format")
        follows = not all(each.fixed for each in (*selections, *(pin.selection for pin in pins)))
        may_move = follows and any(pin.source and self._wanted(pin.source) for pin in pins)
        if found and not found.fault and not may_move:
            return as_it_stands
        recipe = self._recipe(slot, slot.snapshot)
        if recipe is not None:
            return Binding(where, parts_for(recipe, selections, self._wanted), Mode.PINNED)
        if found and not found.fault and all(self._is_latest(pin.origin) for pin in pins if not pin.selection.fixed):
            return as_it_stands
        raise Invalid(self._unrecoverable(), code="text-lost")

    def _recipe(self, slot: Slot, snapshot: Parameter) -> Recipe | None:
        recipe = Recovery(self._job, self.session, slot, self._stored).recipe()
        origins = tuple(snapshots.origins(recipe or []))
        if recipe and all(each.modified for each in origins if isinstance(each.source, Parameter)):
            self._descriptions[snapshot.name] = Description(origins, composed=len(recipe) > 1)
        return recipe

    def _selections(self, slot: Slot) -> list[Selection]:
        return selections_for(self._job.stack.processed(), self._job.owner.logical_id, self._revision, slot)

    def _wanted(self, source: Source) -> bool:
        """A pin whose source has been deleted has nowhere to move, and doesn't hold the others back."""
        if self._secrets and not is_among(source, self._secrets):
            return False
        inspector = self._job.inspector
        if isinstance(source, Parameter):
            inspector.describe_parameters([source])
            return source.arn in inspector.parameters or not inspector.knows(source)
        try:
            found = inspector.secret(source)
        except AwsError:
            return True  # The read as the role decides.
        return found is not None and not found.deleted

    def _is_latest(self, origin: Origin | None) -> bool:
        if origin is None:
            return False
        source, inspector = origin.source, self._job.inspector
        if isinstance(source, Parameter):
            found = inspector.parameters.get(source.arn)
            return found is not None and (str(found.version), found.modified) == (source.version, origin.modified)
        secret = inspector.secret(source)
        return secret is not None and secret.stages.get("AWSCURRENT") == source.version

    def _unrecoverable(self) -> str:
        refresh = suggested("refresh", self._job.stack.details.root_id.split("/")[1])
        return (
            "the text of this composed value can't be recovered from its snapshot or from the stack's template. "
            f"Deploy the stack once, from its source or with {refresh}, which stores the text. "
            "If the template no longer has that text, release again from the stack's revision."
        )


def _references(definition: Mapping[str, Any]) -> set[tuple[str, str, str]]:
    return {(name, variable, entry.get("valueFrom", "")) for _, name, variable, entry in secret_entries(definition)}
