"""The stage that reads sources: as the execution role, and with the very calls that the agent will make."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model.problems import Invalid, Path, Problem
from pinned_secrets._internal.model.references import Parameter, Source
from pinned_secrets._internal.model.value import Value
from pinned_secrets._internal.preflight import TaskSpec, role_rules, source_rules
from pinned_secrets._internal.preflight.bindings import Binding, Mode
from pinned_secrets._internal.preflight.held import latest_origin
from pinned_secrets._internal.resources.task_definition.role_session import Reading, RoleSession

_NEW_VALUE_SECONDS = 5
"""A read just after a write can miss."""


@dataclass(frozen=True)
class Proof:
    """What the role could read."""

    passed: Mapping[Path, Binding] = field(default_factory=dict)
    """The bindings for which no call was refused."""
    values: Mapping[Source, Value] = field(default_factory=dict)
    """Those of their sources that exist."""
    problems: tuple[Problem, ...] = ()


def prove(spec: TaskSpec, bindings: Mapping[Path, Binding], session: RoleSession, patience: float) -> Proof:
    """`patience` is how many seconds to give IAM."""
    try:
        readings = _read(session, (read.source for each in bindings.values() for read in each.reads), patience)
        values = {source: reading for source, reading in readings.items() if isinstance(reading, Value)}
        pins = {path: pin for path, binding in bindings.items() if (pin := _native_pin(binding, values))}
        by_id = session.read(pins.values(), patience=patience, expected=True)
    except Invalid as error:
        return Proof(problems=tuple(error.at(binding.where) for binding in bindings.values()))

    passed, problems = {}, []
    for path, binding in bindings.items():
        refusals = [
            session.explain(read.source, refusal)
            for read in binding.reads
            if (refusal := _refusal(read.source, readings))
        ]
        if path in pins and not isinstance(by_id[pins[path]], Value):
            if binding.mode is Mode.PINNED_UNLESS_ROTATING:
                binding = binding.floating(source_rules.UNREADABLE_BY_ID)
            else:
                refusals.append(_unreadable_pin(session, pins[path], by_id[pins[path]]))
        advice = f"\n{role_rules.split_advice(spec.unordered_policies)}" if spec.unordered_policies else ""
        problems += [Problem(binding.where, message + advice, code="access-denied") for message in refusals]
        if not refusals:
            passed[path] = binding
    return Proof(passed, values, tuple(problems))


def _read(session: RoleSession, sources: Iterable[Source], patience: float) -> dict[Source, Reading]:
    readings = session.read(sources, patience=patience)
    # A pinned version may be gone and its snapshot kept. The role must still be able to read the parameter.
    missing = [source for source, reading in readings.items() if reading is None]
    parameters = {source.at("") for source in missing if isinstance(source, Parameter) and source.selector}
    readings |= session.read(parameters - readings.keys(), patience=patience)
    if patience:
        new = (source for source in missing if not _aged_out(source, readings))
        readings |= session.read(new, patience=_NEW_VALUE_SECONDS, expected=True)
    return readings


def _aged_out(source: Source, readings: Mapping[Source, Reading]) -> bool:
    current = readings.get(source.at("")) if isinstance(source, Parameter) and source.version else None
    return isinstance(current, Value) and float(source.version) < int(current.version)


def _refusal(source: Source, readings: Mapping[Source, Reading]) -> AwsError | None:
    reading = readings[source]
    if reading is None and isinstance(source, Parameter):
        reading = readings.get(source.at(""))
    return reading if isinstance(reading, AwsError) else None


def _native_pin(binding: Binding, values: Mapping[Source, Value]) -> Source | None:
    """What will be registered for a whole Secrets Manager value, if that is not what has just been read."""
    source = binding.reads[0].source
    if binding.mode is Mode.FLOATING or binding.copied or source not in values:
        return None
    pin = latest_origin(source, values).source
    return None if pin == source else pin


def _unreadable_pin(session: RoleSession, pin: Source, reading: Reading) -> str:
    if isinstance(reading, AwsError):
        return f"{session.explain(pin, reading)}\n{source_rules.PIN_BY_ID}"
    return f"{pin} can't be found by its version id. Deploy again."
