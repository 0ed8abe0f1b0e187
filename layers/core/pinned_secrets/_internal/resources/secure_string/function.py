"""Custom::PinnedSecureString as a Lambda function: its step for each kind of event."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model import declaration_rules
from pinned_secrets._internal.model.declaration import Declaration
from pinned_secrets._internal.model.names import CUSTOM_TYPE
from pinned_secrets._internal.model.problems import Invalid, Problem, Refusal
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.resources.dispatch import dispatch
from pinned_secrets._internal.resources.event import Event
from pinned_secrets._internal.resources.moment import Moment
from pinned_secrets._internal.resources.reply import Answer, ResourceType, serve
from pinned_secrets._internal.resources.secure_string.writing import Writer, own_tags
from pinned_secrets._internal.stored.writes import Record, Version

UNKNOWN_VERSION = Version("unknown-after-rollback", "0")
"""The `Version` of a rollback that can't find the earlier one. It stops a later deploy, where a guess might not."""


def handle(event: Mapping[str, Any], context: Any, *, session: Any = None, clock: Clock | None = None) -> None:
    """Raises only if the reply can't be delivered. Lambda then sends the event again, which is safe."""
    serve(SECURE_STRING, event, context, session=session, clock=clock)


def _work(raw: Mapping[str, Any], aws: Aws, answer: Answer) -> None:
    steps = _Steps(Event.read(raw), aws, answer)
    if _is_name(name := steps.event.physical_id or ""):  # A reply without the attributes breaks GetAtt.
        steps.answer_with(name, UNKNOWN_VERSION)
    dispatch(steps.event, aws, answer, steps)


@dataclass(frozen=True)
class _Steps:
    event: Event
    aws: Aws
    answer: Answer

    def deploy(self, moment: Moment) -> None:
        event, writer = self.event, Writer(self.aws, self.event, moment)
        writable = os.environ["WRITABLE_NAMES"].split()
        if mistakes := list(declaration_rules.mistakes(event.properties, event.owner.home, writable)):
            raise Refusal(Problem(event.name, message, code="bad-declaration") for _, message in mistakes)
        new = Declaration.read(event.properties)
        # After a change of name, CloudFormation deletes the old one once the whole update has succeeded.
        same_name = new.name == event.physical_id
        version = writer.update(new, self._declared(event.old_properties)) if same_name else writer.create(new)
        self.answer_with(new.name, version)

    def roll_back(self, moment: Moment) -> None:
        restored = self._declared(self.event.properties)
        if restored:
            self.answer_with(restored.name, UNKNOWN_VERSION)
        if not (restored and self.recall()):
            message = "no version is on record for the properties that the stack is rolling back to."
            raise Invalid(message, code="no-record")
        undone = self._declared(self.event.old_properties)
        if undone and undone.name == restored.name:
            Writer(self.aws, self.event, moment).restore(restored, undone)

    def delete(self, moment: Moment) -> None:
        writer, declared = Writer(self.aws, self.event, moment), self._declared(self.event.properties)
        if _is_name(name := self.event.physical_id or ""):
            writer.delete(name, declared)
        # A Create that failed or was cancelled may have got as far as the write. But if the stack is going on, a later
        # Create has succeeded, and the parameter is that one's.
        elif moment.phase.abandoned and declared:
            writer.delete(declared.name, declared)

    def recall(self) -> bool:
        if not (declared := self._declared(self.event.properties)):
            return False
        version = Record.read(own_tags(self.aws, self.event.owner, declared.name) or {}).version_of(declared)
        if version:
            self.answer_with(declared.name, version)
        return version is not None

    def answer_with(self, name: str, version: Version) -> None:
        arn = Parameter(self.event.owner.home, name).arn
        self.answer.physical_id = name
        self.answer.attributes = {"Arn": arn, "Version": version.number, "WrittenAt": version.written_at}

    def _declared(self, properties: Mapping[str, Any]) -> Declaration | None:
        return Declaration.if_valid(properties, self.event.owner.home)


def _is_name(physical_id: str) -> bool:
    return physical_id.startswith("/")


SECURE_STRING = ResourceType(name=CUSTOM_TYPE, work=_work, attributes=lambda _: {}, made=_is_name)
