"""Registering a revision exactly once, or updating the current one's tags."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.session import FAULT_ATTEMPTS
from pinned_secrets._internal.model.names import digest
from pinned_secrets._internal.model.problems import Problem, Refusal
from pinned_secrets._internal.model.revisions import Revision, family_of, is_revision_arn, number_of, short_name
from pinned_secrets._internal.preflight.spec import settings_of, tags_of
from pinned_secrets._internal.resources.task_definition import cleanup
from pinned_secrets._internal.resources.task_definition.invocation import Invocation
from pinned_secrets._internal.resources.task_definition.role_session import PROPAGATION_SECONDS
from pinned_secrets._internal.stored.receipts import alike
from pinned_secrets._internal.stored.records import (
    IMAGES,
    INHERITED,
    MAX_USER_TAGS,
    RevisionRecord,
    inheritable,
    key_hash,
    read_record,
)

_NEWEST = 10
"""How far back in a family to look for what an earlier try registered."""


def user_tags(job: Invocation) -> dict[str, str]:
    return {**inheritable(job.stack_tags), **tags_of(job.event.properties)}


def ensure(
    job: Invocation, request: Mapping[str, Any], current: Revision | None, tag_notes: tuple[str, ...] = ()
) -> str:
    event, old = job.event, read_record(current, job.event.owner)
    images = tag_notes if len(user_tags(job)) < MAX_USER_TAGS else ()  # With 45 tags of the user's, there is no room.
    if current and current.active and old and old.definition == digest(request):
        update_in_place(job, current, replace(old, images=images))
        return current.arn

    previous = short_name(event.physical_id or "") if is_revision_arn(event.physical_id) else ""
    record = RevisionRecord(
        owner=event.owner.path,
        definition=digest(request),
        properties=(event.hash,),
        keep=settings_of(event.properties).keep_revisions,
        at=max(round(job.aws.clock.now() * 1000), old.at + 1 if old else 0),
        previous=previous,
        replaced=event.old_hash if previous else "",
        families=old.families if old else (),
        inherited=_inherited(job),
        spared=old.spared if old else (),
        images=images,
        receipt=event.receipt,
    )
    if previous and family_of(previous) != request["family"]:
        record = record.with_families([family_of(previous)])
        if current and current.active and old:  # Its Delete must be able to find its successor.
            ecs.tag(job.aws, current.arn, old.with_families([request["family"]]).tags())
    try:
        return _register(job, request, record)
    except AwsError as error:
        _remove_unsealed(job, request["family"], record)
        fix = "Deploy again." if error.transient else "Correct the definition, or the provider's rights."
        raise Refusal([Problem(event.name, f"{error}. {fix}", code="aws-error")]) from None


def update_in_place(job: Invocation, revision: Revision, mark: RevisionRecord) -> None:
    """Tags that someone else put on the revision stay."""
    event, tags = job.event, user_tags(job)
    ours = tags_of(event.old_properties).keys() | {key for key in revision.tags if key_hash(key) in mark.inherited}
    if mark.properties[0] != event.hash:
        mark = replace(mark, properties=(event.hash, event.old_hash))
    mark = replace(mark, keep=settings_of(event.properties).keep_revisions, inherited=_inherited(job))
    tags |= mark.sealed(revision.arn).tags()
    changed = {key: value for key, value in tags.items() if revision.tags.get(key) != value}
    ecs.tag(job.aws, revision.arn, changed, remove=({*ours, INHERITED, IMAGES} & revision.tags.keys()) - tags.keys())


def successors(job: Invocation, family: str, previous: str) -> dict[str, RevisionRecord]:
    """The family's newest revisions that this resource registered in place of that one."""
    after = number_of(previous) if family_of(previous) == family else 0
    arns = [arn for arn in ecs.list_revisions(job.aws, family, enough=_NEWEST)[:_NEWEST] if number_of(arn) > after]
    recorded = (
        (each.arn, read_record(each, job.event.owner)) for each in ecs.describe_all(job.aws, arns) if each.active
    )
    return {arn: record for arn, record in recorded if record and record.previous == previous and not record.former}


def _register(job: Invocation, request: Mapping[str, Any], record: RevisionRecord) -> str:
    """ECS has no idempotency token. So before each try, look for what a duplicate event or a lost reply left."""
    faults = 0
    for _ in job.aws.patiently(PROPAGATION_SECONDS):
        earlier_attempts = _earlier_attempts(job, request["family"], record)
        if sealed := [arn for arn, attempt in earlier_attempts.items() if attempt.seal]:
            return sealed[-1]
        try:
            arn = next(iter(earlier_attempts), None) or ecs.register(job.aws, request, user_tags(job) | record.tags())
        except AwsError as error:
            last, faults = error, faults + error.uncertain
            if (error.uncertain and faults < FAULT_ATTEMPTS) or "role is not valid" in error.detail.lower():
                continue
            raise
        ecs.tag(job.aws, arn, record.sealed(arn).tags())
        job.log("Registered a revision", revision=arn)
        if faults or len(earlier_attempts) > 1:
            _remove_unsealed(job, request["family"], record, keep=arn)
        return arn
    raise last


def _earlier_attempts(job: Invocation, family: str, record: RevisionRecord) -> dict[str, RevisionRecord]:
    """Not what another request registered, which a rollback of this one would then end."""
    return {
        arn: each
        for arn, each in successors(job, family, record.previous).items()
        if each.definition == record.definition
        and (each.receipt == record.receipt or (alike(each.receipt, [record.receipt]) and each.at >= job.began))
    }


def _remove_unsealed(job: Invocation, family: str, record: RevisionRecord, keep: str = "") -> None:
    try:
        attempts = _earlier_attempts(job, family, record).items()
        cleanup.undo(job, {arn: attempt for arn, attempt in attempts if not attempt.seal and arn != keep})
    except (AwsError, OutOfTime) as error:
        job.log("Couldn't look for a stray revision. The rollback or the next clean-up will.", error=str(error))


def _inherited(job: Invocation) -> tuple[str, ...]:
    return tuple(sorted(map(key_hash, inheritable(job.stack_tags))))
