"""Custom::PinnedTaskDefinition as a Lambda function: its step for each kind of event."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets._internal.model.revisions import is_revision_arn
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.resources.dispatch import dispatch, too_late
from pinned_secrets._internal.resources.event import Event
from pinned_secrets._internal.resources.moment import Moment, Timing
from pinned_secrets._internal.resources.reply import Answer, ResourceType, serve
from pinned_secrets._internal.resources.task_definition import cleanup, copies, rollback
from pinned_secrets._internal.resources.task_definition.deploy import deploy
from pinned_secrets._internal.resources.task_definition.invocation import Invocation


def handle(event: Mapping[str, Any], context: Any, *, session: Any = None, clock: Clock | None = None) -> None:
    """Raises only if the reply can't be delivered. Lambda then sends the event again, which is safe."""
    serve(TASK_DEFINITION, event, context, session=session, clock=clock)


def _work(raw: Mapping[str, Any], aws: Aws, answer: Answer) -> None:
    event = Event.read(raw)
    dispatch(event, aws, answer, _Steps(event, aws, answer))


@dataclass(frozen=True)
class _Steps:
    event: Event
    aws: Aws
    answer: Answer

    def deploy(self, moment: Moment) -> None:
        job = self._job(moment)
        if not copies.is_outdated(job):
            self.answer.physical_id = deploy(job)
        elif not self.recall():
            raise too_late()

    def roll_back(self, moment: Moment) -> None:
        self.answer.physical_id = rollback.made_for(self.event, self.aws)
        if self.answer.physical_id == self.event.physical_id:
            rollback.undo_attempt(self._job(moment))

    def delete(self, moment: Moment) -> None:
        cleanup.delete(self._job(moment))

    def recall(self) -> bool:
        self.answer.physical_id = rollback.made_for(self.event, self.aws) or copies.first_answer(self.event, self.aws)
        return self.answer.physical_id is not None

    def _job(self, moment: Moment) -> Invocation:
        config, awaited = Config.from_environment(os.environ), moment.timing is Timing.AWAITED
        return Invocation(self.aws, config, self.event, moment.status, moment.tags, moment.began, awaited)


TASK_DEFINITION = ResourceType(
    name=RESOURCE_TYPE, work=_work, attributes=lambda arn: {"TaskDefinitionArn": arn}, made=is_revision_arn
)
