"""Custom::PinnedSecureString as a Lambda function: what each event means in the stack's present phase."""

import os
from collections.abc import Mapping
from typing import Any

from pinned_secrets._internal.aws import cloudformation
from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model import declaration_rules
from pinned_secrets._internal.model.declaration import Declaration
from pinned_secrets._internal.model.names import CUSTOM_TYPE, digest
from pinned_secrets._internal.model.phases import Phase
from pinned_secrets._internal.model.problems import Invalid, Problem, Refusal
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.resources.event import Event
from pinned_secrets._internal.resources.reply import Answer, ResourceType, serve
from pinned_secrets._internal.resources.secure_string.writing import Writer
from pinned_secrets._internal.stored.writes import Version

UNKNOWN_VERSION = Version("unknown-after-rollback", "0")
"""The `Version` of a rollback that can't find the earlier one. It stops a later deploy, where a guess might not."""
_STATUS_SECONDS = 90


def handle(event: Mapping[str, Any], context: Any, *, session: Any = None, clock: Clock | None = None) -> None:
    """Raises only if the reply can't be delivered. Lambda then sends the event again, which is safe."""
    serve(SECURE_STRING, event, context, session=session, clock=clock)


def _work(raw: Mapping[str, Any], aws: Aws, answer: Answer) -> None:
    event = Event.read(raw)
    request = digest([raw["RequestId"], event.hash, event.old_hash], 12)
    if event.physical_id and _is_name(event.physical_id):  # A reply without the attributes breaks GetAtt.
        _answer(answer, event, event.physical_id, UNKNOWN_VERSION)
    try:
        stack = cloudformation.stack(aws.within(_STATUS_SECONDS), event.owner.stack_id)
    except Exception:
        # This may be a rollback, which must not fail. It is safe to answer with a version that was written for
        # exactly these properties.
        declaration = Declaration.if_valid(event.properties, event.owner.home) if event.type == "Update" else None
        if declaration and (version := Writer(aws, event.owner, request, {}).recorded_version(declaration)):
            _answer(answer, event, declaration.name, version)
            answer.must_succeed = True
        raise
    status, stack_tags = (stack.status, stack.tags) if stack else ("not found", {})
    phase, writer = Phase.of(status), Writer(aws, event.owner, request, stack_tags)

    try:
        if event.type == "Update" and phase is Phase.UNDOING_UPDATE:
            _roll_back(event, writer, answer)
        elif event.type == "Delete" and phase.in_progress and phase is not Phase.CREATING:
            # Only a stack's deletion is worth failing: the user can try it again, and would otherwise leave a secret.
            answer.must_succeed = phase is not Phase.DELETING
            _delete(event, writer, phase)
        elif event.type != "Delete" and phase.deploying:
            _deploy(event, writer, answer)
        else:
            raise Invalid(
                f"the stack is {status}, and the provider acts only for a stack operation in progress.",
                code="stack-state",
            )
    except Invalid as error:
        raise Refusal([error.at(event.name)]) from None


def _deploy(event: Event, writer: Writer, answer: Answer) -> None:
    home = event.owner.home
    if mistakes := list(declaration_rules.mistakes(event.properties, home, os.environ["WRITABLE_NAMES"].split())):
        raise Refusal(Problem(event.name, message, code="bad-declaration") for _, message in mistakes)
    new = Declaration.read(event.properties)
    if new.name == event.physical_id:
        version = writer.update(new, Declaration.if_valid(event.old_properties, home))
    else:  # After a change of name, CloudFormation deletes the old one once the whole update has succeeded.
        version = writer.create(new)
    _answer(answer, event, new.name, version)


def _roll_back(event: Event, writer: Writer, answer: Answer) -> None:
    answer.must_succeed = True
    restored, undone = (
        Declaration.if_valid(each, event.owner.home) for each in (event.properties, event.old_properties)
    )
    if not restored:
        raise Invalid("the properties that the stack is rolling back to were never deployed.", code="no-record")
    _answer(answer, event, restored.name, UNKNOWN_VERSION)
    if not (version := writer.recorded_version(restored)):
        raise Invalid("no version is on record for the properties that the stack is rolling back to.", code="no-record")
    _answer(answer, event, restored.name, version)
    if undone and undone.name == restored.name:
        writer.restore_tags(restored, undone)


def _delete(event: Event, writer: Writer, phase: Phase) -> None:
    if event.physical_id and _is_name(event.physical_id):
        writer.delete(event.physical_id)
    # A Create that failed or was cancelled may have got as far as the write. But if the stack is going on, a later
    # Create has succeeded, and the parameter is that one's.
    elif phase.abandoned and (declaration := Declaration.if_valid(event.properties, event.owner.home)):
        writer.delete(declaration.name)


def _answer(answer: Answer, event: Event, name: str, version: Version) -> None:
    answer.physical_id = name
    arn = Parameter(event.owner.home, name).arn
    answer.attributes = {"Arn": arn, "Version": version.number, "WrittenAt": version.written_at}


def _is_name(physical_id: str) -> bool:
    return physical_id.startswith("/")


SECURE_STRING = ResourceType(name=CUSTOM_TYPE, work=_work, attributes=lambda _: {}, made=_is_name)
