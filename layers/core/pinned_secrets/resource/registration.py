"""Step 5: registering a revision exactly once, or updating the current one's tags."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pinned_secrets.aws import ecs
from pinned_secrets.aws.errors import AwsError, OutOfTime
from pinned_secrets.aws.session import FAULT_ATTEMPTS
from pinned_secrets.names import digest
from pinned_secrets.problems import Problem, Refusal
from pinned_secrets.resource.definition import settings_of, tags_of
from pinned_secrets.resource.invocation import Invocation
from pinned_secrets.resource.proof import PROPAGATION_SECONDS
from pinned_secrets.revision import Revision, family_of, is_revision_arn, number_of, short_name
from pinned_secrets.stored.records import INHERITED, RevisionRecord, inheritable, key_hash, read_record

_NEWEST = 10
"""How far back in a family to look for what an earlier try registered."""


def user_tags(job: Invocation) -> dict[str, str]:
    return {**inheritable(job.stack_tags), **tags_of(job.event.properties)}


def ensure(job: Invocation, request: Mapping[str, Any], current: Revision | None) -> str:
    event, old = job.event, read_record(current, job.event.owner)
    if current and current.active and old and old.definition == digest(request):
        update_in_place(job, current, old)
        return current.arn

    previous = short_name(event.physical_id or "") if is_revision_arn(event.physical_id) else ""
    mark = RevisionRecord(
        event.owner.path,
        digest(request),
        (event.hash,),
        settings_of(event.properties).keep_revisions,
        max(round(job.aws.clock.now() * 1000), old.at + 1 if old else 0),
        previous,
        event.old_hash if previous else "",
        old.families if old else (),
        _inherited(job),
    )
    if previous and family_of(previous) != request["family"]:
        mark = mark.with_families([family_of(previous)])
        if current and current.active and old:  # Its Delete must be able to find its successor.
            ecs.tag(job.aws, current.arn, old.with_families([request["family"]]).tags())
    try:
        return _register(job, request, mark)
    except AwsError as error:
        _remove_unsealed(job, request["family"], mark)
        mend = "Deploy again." if error.transient else "Correct the definition, or the provider's rights."
        raise Refusal([Problem(event.name, f"{error}. {mend}")]) from None


def update_in_place(job: Invocation, revision: Revision, mark: RevisionRecord) -> None:
    """Tags that someone else put on the revision stay."""
    event, tags = job.event, user_tags(job)
    ours = tags_of(event.old_properties).keys() | {key for key in revision.tags if key_hash(key) in mark.inherited}
    if mark.properties[0] != event.hash:
        mark = replace(mark, properties=(event.hash, event.old_hash))
    mark = replace(mark, keep=settings_of(event.properties).keep_revisions, inherited=_inherited(job))
    tags |= mark.sealed(revision.arn).tags()
    changed = {key: value for key, value in tags.items() if revision.tags.get(key) != value}
    ecs.tag(job.aws, revision.arn, changed, remove=({*ours, INHERITED} & revision.tags.keys()) - tags.keys())


def successors(job: Invocation, family: str, previous: str) -> dict[str, RevisionRecord]:
    """The family's newest revisions that this resource registered in place of that one."""
    after = number_of(previous) if family_of(previous) == family else 0
    arns = [arn for arn in ecs.list_revisions(job.aws, family)[:_NEWEST] if number_of(arn) > after]
    marked = ((each.arn, read_record(each, job.event.owner)) for each in ecs.describe_all(job.aws, arns) if each.active)
    return {arn: mark for arn, mark in marked if mark and mark.previous == previous}


def _register(job: Invocation, request: Mapping[str, Any], mark: RevisionRecord) -> str:
    """ECS has no idempotency token. So before each try, look for what a duplicate event or a lost reply left."""
    faults = 0
    for _ in job.aws.patiently(PROPAGATION_SECONDS):
        twins = _twins(job, request["family"], mark)
        if sealed := [arn for arn, twin in twins.items() if twin.seal]:
            return sealed[-1]
        try:
            arn = next(iter(twins), None) or ecs.register(job.aws, request, user_tags(job) | mark.tags())
        except AwsError as error:
            last, faults = error, faults + error.uncertain
            if (error.uncertain and faults < FAULT_ATTEMPTS) or "role is not valid" in error.detail.lower():
                continue
            raise
        ecs.tag(job.aws, arn, mark.sealed(arn).tags())
        job.log("Registered a revision", revision=arn)
        if faults or len(twins) > 1:
            _remove_unsealed(job, request["family"], mark, keep=arn)
        return arn
    raise last


def _twins(job: Invocation, family: str, mark: RevisionRecord) -> dict[str, RevisionRecord]:
    found = successors(job, family, mark.previous).items()
    return {
        arn: each for arn, each in found if (each.definition, each.properties) == (mark.definition, mark.properties)
    }


def _remove_unsealed(job: Invocation, family: str, mark: RevisionRecord, keep: str = "") -> None:
    try:
        for arn, twin in _twins(job, family, mark).items():
            if not twin.seal and arn != keep:
                ecs.deregister(job.aws, arn)
    except (AwsError, OutOfTime) as error:
        job.log("Couldn't look for a stray revision. The rollback or the next clean-up will.", error=str(error))


def _inherited(job: Invocation) -> tuple[str, ...]:
    return tuple(sorted(map(key_hash, inheritable(job.stack_tags))))
