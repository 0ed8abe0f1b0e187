"""The deploy's decision, made on what metadata tells of each value."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from pinned_secrets._internal.aws import ecr
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.problems import Path, Problem
from pinned_secrets._internal.model.references import Parameter, Secret, Source
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.model.value import Value
from pinned_secrets._internal.preflight.findings import Findings
from pinned_secrets._internal.preflight.held import find_held
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.preflight.plan import Plan, decide, pinned_versions
from pinned_secrets._internal.preflight.pull_rules import found_digests, image_warnings, pin_images, pulls
from pinned_secrets._internal.preflight.spec import TaskSpec

VERSIONS_KEPT = 100
_UNREAD = "x"
"""The shortest text that a value can have. It also stands for a version that isn't known."""


@dataclass(frozen=True)
class Forecast:
    """The plan that a deploy would make. Its snapshots hold no real text."""

    plan: Plan
    doubts: Mapping[Path, str]
    """Why metadata can't tell whether a binding's version exists, or which it is."""
    image_doubts: tuple[Problem, ...]
    """The images that the caller couldn't look up."""
    image_warnings: tuple[Problem, ...]


@dataclass(frozen=True)
class _Guess:
    """A value that is taken to exist."""

    value: Value
    doubt: str = ""


def forecast(
    aws: Aws, spec: TaskSpec, findings: Findings, inspector: Inspector, current: Revision | None = None
) -> Forecast:
    """`current` is the resource's revision, if it has been deployed."""
    bindings = findings.bindings
    sources = {each for binding in bindings.values() for read in binding.reads for each in _with_current(read.source)}
    guesses = {source: guess for source in sources if (guess := _guess(source, inspector))}
    values = {source: guess.value for source, guess in guesses.items()}
    held = find_held(aws, spec.owner, current, findings.folder, bindings.values(), values)
    revocations = inspector.revocations(spec.home, pinned_versions(bindings.values(), values))
    doubts = {
        path: guesses[read.source].doubt
        for path, binding in bindings.items()
        for read in binding.reads
        if read.source in guesses and guesses[read.source].doubt
    }
    wanted = pulls(spec)
    digests = ecr.digests(aws, (pull.image for pull in wanted.values()))
    image_doubts = (
        Problem(pull.where, f"only the deploy can tell whether {pull.image} exists, since {error}", code="unreadable")
        for pull in wanted.values()
        if isinstance(error := digests[pull.image], AwsError)
    )
    images = pin_images(spec, found_digests(digests, wanted), inspector)
    plan = decide(spec, findings, bindings, values, held, revocations, images)
    return Forecast(
        plan, doubts, tuple(image_doubts), tuple(image_warnings(spec, plan.request, inspector, plan.tag_notes))
    )


def _with_current(source: Source) -> Iterator[Source]:
    yield source
    if isinstance(source, Parameter):
        yield source.at("")


def _guess(source: Source, inspector: Inspector) -> _Guess | None:
    """`None` if it certainly doesn't exist."""
    return _parameter(source, inspector) if isinstance(source, Parameter) else _secret(source, inspector)


def _parameter(parameter: Parameter, inspector: Inspector) -> _Guess | None:
    unknown = Value(_UNREAD, parameter.arn, parameter.version or _UNREAD)
    if not inspector.knows(parameter):
        return _Guess(unknown, f"{parameter.name} has no metadata here, so only the deploy can tell whether it exists.")
    found = inspector.parameters.get(parameter.arn)
    if found is None:
        return None
    unknown = replace(unknown, secure=found.secure)
    if parameter.selector in ("", str(found.version)):
        return _Guess(replace(unknown, version=str(found.version), modified=found.modified))
    if not parameter.version:
        return _Guess(unknown, f"Metadata shows no labels, so only the deploy can tell whether {parameter} exists.")
    return _Guess(unknown) if found.version - VERSIONS_KEPT < float(parameter.version) < found.version else None


def _secret(secret: Secret, inspector: Inspector) -> _Guess | None:
    text = json.dumps({secret.key: _UNREAD}) if secret.key else _UNREAD
    try:
        found = inspector.secret(secret)
    except AwsError as error:
        return _Guess(Value(text, secret.arn, secret.version or _UNREAD), f"Its metadata can't be read: {error}")
    if found is None or not (version := secret.version or found.stages.get(secret.stage or "AWSCURRENT")):
        return None
    value = Value(text, found.arn, version)
    if version in found.stages.values():
        return _Guess(value)
    versions = inspector.version_ids(Secret(secret.home, found.arn))
    if versions is None:
        return _Guess(value, "Its versions can't be listed without secretsmanager:ListSecretVersionIds.")
    return _Guess(value) if version in versions else None
