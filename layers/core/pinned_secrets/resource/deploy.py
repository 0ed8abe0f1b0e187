"""Create, and Update outside a rollback: convert, analyse, prove, snapshot, register."""

from collections.abc import Mapping
from functools import partial

from pinned_secrets.aws import ecs, ssm
from pinned_secrets.aws.errors import AwsError
from pinned_secrets.aws.session import together
from pinned_secrets.inspector import Inspector
from pinned_secrets.names import REVOCATION_ROOT
from pinned_secrets.preflight.bindings import Binding, Mode
from pinned_secrets.problems import Invalid, Problem, Refusal
from pinned_secrets.reference import Location, Parameter, Secret, Source
from pinned_secrets.resource import registration, snapshots
from pinned_secrets.resource.checks import Checked, check
from pinned_secrets.resource.definition import Definition, oversize, read_definition
from pinned_secrets.resource.invocation import Invocation
from pinned_secrets.resource.pins import Pinner, Snapshot
from pinned_secrets.resource.proof import PROPAGATION_SECONDS, Reader
from pinned_secrets.revision import Revision, is_revision_arn
from pinned_secrets.stored import records as marks
from pinned_secrets.stored import snapshots as snapshot
from pinned_secrets.value import Value


def deploy(job: Invocation) -> str:
    """Returns the revision's ARN. Nothing is written until every problem that can be found first has been."""
    problems: list[Problem] = []
    definition = read_definition(job.event, ecs.request_shape(job.aws), problems)
    problems += marks.tag_problems(registration.user_tags(job), definition.name)
    roles = _roles(job, definition, problems)
    needs = _allowed_needs(job, definition, problems) if "executionRoleArn" in roles else []

    physical_id = job.event.physical_id or ""
    current, checked, markers = together(
        lambda: ecs.describe(job.aws, physical_id) if is_revision_arn(physical_id) else None,
        lambda: check(job, definition, roles["executionRoleArn"], needs) if needs else None,
        lambda: ssm.times(job.aws, REVOCATION_ROOT) if needs else {},
    )
    pins: dict[Binding, Snapshot | Secret] = {}
    if checked:
        problems += checked.problems
        reader = Reader(job, checked, roles["executionRoleArn"])
        values = _prove(reader, checked, problems)
        pins = _pin(job, checked, values, current, markers, problems)
    _stop_at(problems)

    value_from = {
        need: pin.parameter.arn if isinstance(pin, Snapshot) else pin.value_from() for need, pin in pins.items()
    }
    request = definition.bound(value_from, roles)
    _stop_at(list(oversize(request, definition.name)))
    if copies := {need: pin for need, pin in pins.items() if isinstance(pin, Snapshot)}:
        try:
            faults = snapshots.store(job, reader, copies.values())
        except Invalid as error:
            faults = dict.fromkeys(copies.values(), str(error))
        _stop_at([Problem(need.where, faults[pin]) for need, pin in copies.items() if pin in faults])
    return registration.ensure(job, request, current)


def _stop_at(problems: list[Problem]) -> None:
    if problems:
        raise Refusal(problems)


def _roles(job: Invocation, definition: Definition, problems: list[Problem]) -> dict[str, str]:
    """The ARN of each role that the provider may use. A bare name is looked up, since the role may have a path."""
    home, roles = job.event.owner.home, {}
    for key in ("executionRoleArn", "taskRoleArn"):
        if not (written := definition.request.get(key)):
            continue
        arn = home.role_arn(written)
        if arn != written and (role := Inspector(job.aws).role(arn, with_policies=False)):
            arn = role.arn
        if ":role/" not in arn or arn.count(":") != 5 or Location.of(arn).account != home.account:
            problems.append(
                Problem(definition.name, f"{arn} is not a role of this account. Give a role's name or ARN.")
            )
        elif not job.config.allows_role(arn):
            message = f"the provider may not use role {arn}. Use another, or add it to the provider's AllowedRoles."
            problems.append(Problem(definition.name, message))
        else:
            roles[key] = arn
    return roles


def _allowed_needs(job: Invocation, definition: Definition, problems: list[Problem]) -> list[Binding]:
    allowed = []
    for need in definition.needs.values():
        reads = need.reads if need.mode is not Mode.FLOATING else []
        refused = [read.source.name for read in reads if not job.config.allows_source(read.source)]
        if refused:
            message = (
                f"the provider may not pin {refused[0]}. Leave it floating, or add it to the provider's AllowedSources."
            )
            problems.append(Problem(need.where, message))
        else:
            allowed.append(need)
    return allowed


def _prove(reader: Reader, checked: Checked, problems: list[Problem]) -> dict[Source, Value]:
    """The values that exist. A need that is refused leaves `checked.needs`."""
    read = partial(reader.read, patience=0 if problems else PROPAGATION_SECONDS)
    try:
        readings = read(each.source for need in checked.needs for each in need.reads)
        # A pinned version may be gone and its snapshot kept. The role must still be able to read the parameter.
        gone = [
            each for each, found in readings.items() if found is None and isinstance(each, Parameter) and each.selector
        ]
        readings |= read({each.at("") for each in gone} - readings.keys())
    except Invalid as error:
        problems += [Problem(need.where, str(error)) for need in checked.needs]
        checked.needs = {}
        return {}
    for need in list(checked.needs):
        for source in (each.source for each in need.reads):
            reading = readings[source]
            if isinstance(source, Parameter) and reading is None:
                reading = readings[source.at("")]
            if isinstance(reading, AwsError):
                problems.append(Problem(need.where, reader.explain(source, reading)))
                checked.needs.pop(need, None)
    return {source: reading for source, reading in readings.items() if isinstance(reading, Value)}


def _pin(
    job: Invocation,
    checked: Checked,
    values: Mapping[Source, Value],
    current: Revision | None,
    markers: Mapping[str, int],
    problems: list[Problem],
) -> dict[Binding, Snapshot | Secret]:
    home = job.event.owner.home
    pinner = Pinner(home, checked.folder, values, current.snapshots if current else (), markers)
    stand_ins = [Parameter(home, name) for need in checked.needs.values() if (name := pinner.stand_in(need))]
    found = {
        each.name: snapshot.read_description(each.description, home)
        for each in ssm.describe(job.aws, stand_ins).values()
    }
    descriptions = {name: description for name, description in found.items() if description}
    pins = {}
    for written, need in checked.needs.items():
        try:
            if pin := pinner.pin(need, descriptions):
                pins[written] = pin
        except Invalid as error:
            problems.append(Problem(need.where, str(error)))
    return pins
