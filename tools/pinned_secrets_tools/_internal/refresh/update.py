"""Updating one stack: a change set, the proof that it moves only pins, and the confirmation."""

import contextlib
import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from pinned_secrets._internal.account.drift import drift
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.pins import Standing
from pinned_secrets._internal.account.processed import strings
from pinned_secrets._internal.account.stacks import DeployedStack, processed_template
from pinned_secrets._internal.aws import change_sets, cloudformation
from pinned_secrets._internal.aws.change_sets import ChangeSet
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.s3 import Bucket
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets_tools._internal.refresh import mangling, proof, rereads
from pinned_secrets_tools._internal.refresh.planning import (
    GIVE_THE_TEMPLATE,
    RefreshOptions,
    StackPlan,
    places,
    plan_again,
)
from pinned_secrets_tools._internal.templates.template_file import read_text

_LONGEST_BODY = 51_200
_CAPABILITIES = ["CAPABILITY_IAM", "CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"]
_OUTDATED = ("InvalidChangeSetStatus", "ChangeSetNotFound")
_CHANGED = "the stack, a service of it or a secret has changed since the plan was made. Run this again."
_FROM_SOURCE = "Deploy the stack from its source."


class RefreshState(StrEnum):
    """What became of a stack."""

    UNCHANGED = "unchanged"
    """It has no pin to move."""
    PLANNED = "planned"
    """It has, and wasn't reached."""
    REFRESHED = "refreshed"
    REFUSED = "refused"
    FAILED = "failed"


@dataclass(frozen=True)
class StackReport:
    """How one stack's turn ended."""

    result: RefreshState
    reasons: tuple[str, ...] = ()
    revisions: tuple[str, ...] = ()
    """The new ones."""
    left_behind: tuple[str, ...] = ()


class _Refused(Exception):
    """Its arguments are the reasons. Nothing has been changed."""


def before_any_update(plan: StackPlan) -> StackReport:
    result = RefreshState.REFUSED if plan.refusals else RefreshState.PLANNED if plan.moves else RefreshState.UNCHANGED
    return StackReport(result, tuple(plan.refusals), left_behind=tuple(plan.left_behind))


def update(inventory: Inventory, request: RefreshOptions, plan: StackPlan) -> StackReport:
    aws, root = inventory.aws, plan.root
    try:
        _settle_doubts(aws, request, root)
        body = (
            read_text(request.template.path)
            if request.template
            else cloudformation.template_text(aws, "Original", root.id)
        )
        with _change_set(aws, root, body, nested=len(plan.tree) > 1) as change_set:
            # The change set is of the stack as it is now, so only from here on does CloudFormation guard the rest.
            if (fresh := plan_again(inventory, request, root)) != plan:
                raise _Refused(*(fresh.refusals if fresh and fresh.refusals else [_CHANGED]))
            _prove(aws, plan, change_set)
            ended = _execute(aws, change_set)
    except _Refused as refusal:
        return StackReport(RefreshState.REFUSED, refusal.args)
    if not ended.succeeded:
        return StackReport(RefreshState.FAILED, (f"the stack is {ended.status}. {ended.failure}".strip(),))
    return _confirm(plan, plan_again(inventory, request, root))


def _settle_doubts(aws: Aws, request: RefreshOptions, root: DeployedStack) -> None:
    """Sends the processed template back, which must change nothing."""
    if not any(path[:1] == ("Resources",) for path in mangling.doubts(root.processed())):
        return
    template = {key: part for key, part in root.processed().template.items() if key != "Transform"}
    if request.template:
        template = mangling.restored(template, request.template.template)
    with _change_set(aws, root, json.dumps(template, ensure_ascii=False), nested=False) as probe:
        changes = change_sets.proposal(aws, probe.id).changes
    _discard(aws, probe)
    edited = "" if probe.changes_nothing else probe.failure or places(proof.edited(changes))
    if edited and request.template:
        raise _Refused(f"{request.template.path} differs from the stack in more than pins: {edited}. {_FROM_SOURCE}")
    if edited:
        raise _Refused(
            f"its template can't be read back as it is ({edited}): CloudFormation gives back ? for any non-ASCII "
            f"character. {GIVE_THE_TEMPLATE}"
        )


@contextlib.contextmanager
def _change_set(aws: Aws, stack: DeployedStack, body: str, *, nested: bool) -> Iterator[ChangeSet]:
    """It is deleted if the block raises. CloudFormation keeps the service role, and the tags if none are sent."""
    tags = [{"Key": key, "Value": value} for key, value in stack.details.tags.items() if not key.startswith("aws:")]
    request: dict[str, Any] = {
        "Description": "pinned-secrets refresh",
        "Parameters": change_sets.parameters(given={}, kept=stack.details.parameters),
        "Capabilities": _CAPABILITIES,
        **stack.details.options,
        **({"Tags": tags} if tags and "?" not in str(tags) else {}),
        **({"IncludeNestedStacks": True} if nested else {}),
    }
    with _sent(aws, stack, body) as template:
        try:
            change_set = change_sets.create(aws, stack.id, **template, **request)
        except AwsError as error:
            if error.code != "ValidationError":
                raise
            raise _Refused(f"CloudFormation made no change set: {error.detail}") from None
        try:
            yield change_set
        except BaseException:
            _discard(aws, change_set)
            raise


@contextlib.contextmanager
def _sent(aws: Aws, stack: DeployedStack, body: str) -> Iterator[dict[str, str]]:
    if len(body.encode()) <= _LONGEST_BODY:
        yield {"TemplateBody": body}
        return
    bucket, key = Bucket(aws, stack.home), f"refresh/{uuid.uuid4()}.template"
    bucket.prepare()
    url = bucket.put(key, body.encode())
    try:
        yield {"TemplateURL": url}
    finally:
        bucket.delete(key)


def _discard(aws: Aws, change_set: ChangeSet) -> None:
    """One that has been executed can't be deleted, and needn't be."""
    try:
        change_sets.discard(aws, change_set)
    except AwsError as error:
        if error.code not in _OUTDATED:
            raise


def _prove(aws: Aws, plan: StackPlan, change_set: ChangeSet) -> None:
    unreached = {each.key: each for each in plan.moves}
    reasons: list[str] = []
    pending = [(plan.root, change_set.id)]
    for stack, change_set_id in pending:
        found = change_sets.proposal(aws, change_set_id)
        prefix = "" if stack is plan.root else f"in {stack.name}, "
        if found.failure:
            failure = change_set.failure if stack is plan.root else found.failure
            harmless = replace(change_set, failure=failure).changes_nothing
            reasons += [] if harmless else [f"{prefix}the change set failed: {failure}"]
            continue
        reasons += [prefix + text for text in _objections(aws, stack, change_set_id, found)]
        for change in found.changes:
            unreached.pop((stack.id, change["LogicalResourceId"]), None)
            if change["ResourceType"] == proof.NESTED_STACK:
                child = next((each for each in plan.tree if each.id == change.get("PhysicalResourceId")), None)
                if child and change.get("ChangeSetId"):
                    pending.append((child, change["ChangeSetId"]))
                else:
                    name = change["LogicalResourceId"]
                    reasons.append(f"{prefix}the change set doesn't show what happens in {name}. {_FROM_SOURCE}")
    reasons = reasons or [
        f"sending the same template again wouldn't update {each.where}. Let the macro write that task definition, or "
        "deploy a change to it."
        for each in unreached.values()
    ]
    if reasons:
        raise _Refused(*reasons)


def _objections(aws: Aws, stack: DeployedStack, change_set_id: str, found: change_sets.Proposal) -> Iterator[str]:
    old, new = stack.processed(), processed_template(aws, stack.id, change_set_id)
    if differences := proof.template_differences(old, new):
        doubted = any(path[: len(each)] == each for path, text in strings(new) if "?" in text for each in differences)
        fix = GIVE_THE_TEMPLATE if doubted else _FROM_SOURCE
        yield f"the template would differ from the stack's in more than pins, at {places(differences)}. {fix}"
    elif moved := proof.moved_parameters(new, stack.details.values, found.parameters):
        yield f"the parameter {places(moved)} would take a new value from Parameter Store. {_FROM_SOURCE}"
    elif others := list(dict.fromkeys(proof.other_changes(found.changes))):
        yield f"the update would also {places(others)}. {_FROM_SOURCE}"
    yield from rereads.changed_secrets(aws, stack, [change["LogicalResourceId"] for change in found.changes])


def _execute(aws: Aws, change_set: ChangeSet) -> change_sets.OperationEnd:
    try:
        return change_sets.execute(aws, change_set)
    except AwsError as error:
        if error.action.endswith("ExecuteChangeSet") and error.code in (*_OUTDATED, "ValidationError"):
            raise _Refused(f"{_CHANGED} ({error.detail})") from None
        raise


def _confirm(before: StackPlan, after: StackPlan | None) -> StackReport:
    """Each pin has the version that was planned, or one that is current by now. Nothing else in a revision differs."""
    old = {each.key: each for each in before.definitions}
    new = {each.key: each for each in after.definitions} if after else {}
    faults = []
    for move in (each for each in (*before.moves, *before.others) if each.pin.standing is not Standing.LABEL):
        now = new.get(move.key)
        if now is None or now.own is None:
            faults.append(f"the stack was updated, and no longer has a revision for {move.where}.")
            continue
        for pin in now.pins[now.own.name]:
            unmoved = pin.pinned != move.pin.current or pin.source == move.pin.source
            if pin.place == move.pin.place and pin.stale and unmoved:
                faults.append(f"the stack was updated, but {now.own.name} holds {pin} in {move.where}. {_FROM_SOURCE}")
    pairs = [(old[key].own, each.own) for key, each in new.items() if key in old]
    changed = [(was, now) for was, now in pairs if was and now and was.name != now.name]
    for was, made in changed:
        if settings := drift(made, was).settings:
            faults.append(f"the stack was updated, but {made.name} also differs from {was.name} in {places(settings)}.")
    return StackReport(
        RefreshState.FAILED if faults else RefreshState.REFRESHED,
        tuple(faults),
        revisions=tuple(now.name for _, now in changed),
        left_behind=tuple(text for each in new.values() for text in each.behind().values()),
    )
