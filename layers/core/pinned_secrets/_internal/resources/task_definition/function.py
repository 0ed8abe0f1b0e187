"""Custom::PinnedTaskDefinition as a Lambda function: what each event means in the stack's present phase."""

import os
from collections.abc import Mapping
from typing import Any

from pinned_secrets._internal.aws import cloudformation
from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets._internal.model.phases import Phase
from pinned_secrets._internal.model.problems import Problem, Refusal
from pinned_secrets._internal.model.revisions import is_revision_arn
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.resources.event import Event
from pinned_secrets._internal.resources.reply import Answer, ResourceType, serve
from pinned_secrets._internal.resources.task_definition import cleanup, rollback
from pinned_secrets._internal.resources.task_definition.deploy import deploy
from pinned_secrets._internal.resources.task_definition.invocation import Invocation
from pinned_secrets._internal.stored.formats import NewerFormat

_STATUS_SECONDS = 240


def handle(event: Mapping[str, Any], context: Any, *, session: Any = None, clock: Clock | None = None) -> None:
    """Raises only if the reply can't be delivered. Lambda then sends the event again, which is safe."""
    serve(TASK_DEFINITION, event, context, session=session, clock=clock)


def _work(raw: Mapping[str, Any], aws: Aws, answer: Answer) -> None:
    event = Event.read(raw)
    try:
        _dispatch(event, aws, answer)
    except NewerFormat as error:
        raise Refusal([error.at(event.name)]) from None


def _dispatch(event: Event, aws: Aws, answer: Answer) -> None:
    try:
        stack = cloudformation.stack(aws.within(_STATUS_SECONDS), event.owner.stack_id)
    except (AwsError, OutOfTime):
        # This may be a rollback, which must not fail. It is safe to answer with a revision that was made for
        # exactly these properties.
        if event.type == "Update" and (found := rollback.made_for(event, aws)):
            answer.physical_id, answer.must_succeed = found, True
        raise
    status, tags = (stack.status, stack.tags) if stack else ("not found", {})
    job = Invocation(aws, Config.from_environment(os.environ), event, status, tags)

    if event.type == "Update" and job.phase is Phase.UNDOING_UPDATE:
        answer.must_succeed = True
        answer.physical_id = rollback.made_for(event, aws)
        if answer.physical_id == event.physical_id:
            rollback.undo_attempt(job)
    elif event.type == "Delete" and job.phase.in_progress and job.phase is not Phase.CREATING:
        # Only a stack's deletion is worth failing: the user can try it again, and would otherwise leave secrets behind.
        answer.must_succeed = job.phase is not Phase.DELETING
        cleanup.delete(job)
    elif event.type != "Delete" and job.phase.deploying:
        answer.physical_id = deploy(job)
    else:
        message = f"the stack is {status}, and the provider acts only for a stack operation that is in progress."
        raise Refusal([Problem(event.name, message, code="stack-state")])


TASK_DEFINITION = ResourceType(
    name=RESOURCE_TYPE, work=_work, attributes=lambda arn: {"TaskDefinitionArn": arn}, made=is_revision_arn
)
