"""Updating one stack: a change set, the proof that it moves only pins, and the confirmation."""

import contextlib
import json
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.processed import strings
from pinned_secrets._internal.account.stacks import DeployedStack, processed_template
from pinned_secrets._internal.aws import change_sets, cloudformation
from pinned_secrets._internal.aws.change_sets import ChangeSet
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.s3 import Bucket
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets_tools._internal.refresh import aftermath, mangling, proof
from pinned_secrets_tools._internal.refresh.planning import plan_again
from pinned_secrets_tools._internal.refresh.reach import NESTED_STACK
from pinned_secrets_tools._internal.refresh.stack_plan import (
    FROM_SOURCE,
    GIVE_THE_TEMPLATE,
    RefreshOptions,
    StackPlan,
    places,
)
from pinned_secrets_tools._internal.templates.text_file import read_text

_LONGEST_BODY = 51_200
_CAPABILITIES = ["CAPABILITY_IAM", "CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"]
_OUTDATED = ("InvalidChangeSetStatus", "ChangeSetNotFound")
_CHANGED = "the stack, a service of it or a secret has changed since the plan was made. Run this again."


class RefreshState(StrEnum):
    """What became of a stack."""

    UNCHANGED = "unchanged"
    """It has no pin to move."""
    PLANNED = "planned"
    """It has, and wasn't reached, or this is a dry run."""
    REFRESHED = "refreshed"
    REFUSED = "refused"
    FAILED = "failed"


@dataclass(frozen=True)
class StackReport:
    """How one stack's turn ended."""

    result: RefreshState
    reasons: Sequence[str] = ()
    revisions: Sequence[str] = ()
    """The new ones."""
    left_behind: Sequence[str] = ()


class _Refused(Exception):
    """Its arguments are the reasons. Nothing has been changed."""


def before_any_update(plan: StackPlan) -> StackReport:
    due = RefreshState.PLANNED if plan.goes_ahead else RefreshState.UNCHANGED
    behind = [*plan.unmoved, *plan.left_behind]
    return StackReport(RefreshState.REFUSED if plan.refusals else due, plan.refusals, left_behind=behind)


def is_done(plan: StackPlan, report: StackReport) -> bool:
    """What runs outside the stack doesn't count."""
    return report.result not in (RefreshState.REFUSED, RefreshState.FAILED) and not plan.unmoved


def update(inventory: Inventory, options: RefreshOptions, plan: StackPlan) -> StackReport:
    aws, root = inventory.aws, plan.root
    try:
        _settle_doubts(aws, options, root)
        file = options.template
        body = read_text(file.path) if file else cloudformation.template_text(aws, "Original", root.id)
        with _change_set(aws, root, body, nested=len(plan.tree) > 1) as change_set:
            # The change set is of the stack as it is now, so only from here on does CloudFormation guard the rest.
            if (fresh := plan_again(inventory, options, root)) != plan:
                raise _Refused(*(fresh.refusals if fresh and fresh.refusals else [_CHANGED]))
            _prove(aws, plan, change_set)
            if options.dry_run or change_set.changes_nothing:
                _discard(aws, change_set)
                return before_any_update(plan) if options.dry_run else StackReport(RefreshState.UNCHANGED)
            ended = _execute(aws, change_set)
    except _Refused as refusal:
        return StackReport(RefreshState.REFUSED, refusal.args)
    if ended.succeeded:
        found = aftermath.after_success(inventory, options, plan)
    else:
        found = aftermath.after_failure(aws, plan, f"the stack is {ended.status}. {ended.failure}".strip())
    state = RefreshState.FAILED if found.faults else RefreshState.REFRESHED
    return StackReport(state, found.reasons, found.revisions, found.left_behind)


def _settle_doubts(aws: Aws, options: RefreshOptions, root: DeployedStack) -> None:
    """Sends the processed template back, which must change nothing."""
    if not any(path[:1] == ("Resources",) for path in mangling.doubts(root.processed())):
        return
    template = {key: part for key, part in root.processed().template.items() if key != "Transform"}
    if options.template:
        template = mangling.restored(template, options.template.template)
    with _change_set(aws, root, json.dumps(template, ensure_ascii=False), nested=False) as probe:
        changes = change_sets.proposal(aws, probe.id).changes
    _discard(aws, probe)
    edited = "" if probe.changes_nothing else probe.failure or places(proof.edited(changes))
    if edited and options.template:
        raise _Refused(f"{options.template.path} differs from the stack in more than pins: {edited}. {FROM_SOURCE}")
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
    pending = [(plan.root, change_set.id, False)]
    for stack, change_set_id, guessed in pending:
        found = change_sets.proposal(aws, change_set_id)
        prefix = "" if stack is plan.root else f"in {stack.name}, "
        if found.failure:
            failure = change_set.failure if stack is plan.root else found.failure
            harmless = replace(change_set, failure=failure).changes_nothing
            reasons += [] if harmless else [f"{prefix}the change set failed: {failure}"]
            continue
        reasons += [prefix + text for text in _objections(plan, stack, change_set_id, found, guessed=guessed)]
        for change in found.changes:
            name = change["LogicalResourceId"]
            unreached.pop((stack.id, name), None)
            if change["ResourceType"] == NESTED_STACK:
                child = next((each for each in plan.tree if each.id == change.get("PhysicalResourceId")), None)
                if child and change.get("ChangeSetId"):
                    unknowns = guessed or proof.passes_unknowns(stack.processed(), name)
                    pending.append((child, change["ChangeSetId"], unknowns))
                else:
                    reasons.append(f"{prefix}the change set doesn't show what happens in {name}. {FROM_SOURCE}")
    reasons = reasons or [
        f"sending the same template again wouldn't update {each.where}. Let the macro write that task definition, or "
        "deploy a change to it."
        for each in unreached.values()
    ]
    if reasons:
        raise _Refused(*reasons)


def _objections(
    plan: StackPlan, stack: DeployedStack, change_set_id: str, found: change_sets.Proposal, *, guessed: bool
) -> Iterator[str]:
    """A child's changes are `guessed` if its parameters weren't known. The same template then stands for them."""
    old, new = stack.processed(), processed_template(plan.inventory.aws, stack.id, change_set_id)
    changing = {each.logical_id: each.properties for each in plan.updated if each.stack is stack}
    others = [*proof.replaced(found.changes, changing), *(() if guessed else proof.other_changes(found.changes, old))]
    if differences := proof.template_differences(old, new):
        doubted = any(path[: len(each)] == each for path, text in strings(new) if "?" in text for each in differences)
        fix = GIVE_THE_TEMPLATE if doubted else FROM_SOURCE
        yield f"the template would differ from the stack's in more than pins, at {places(differences)}. {fix}"
    elif moved := proof.moved_parameters(new, stack.details.values, found.parameters):
        yield f"the parameter {places(moved)} would take a new value from Parameter Store. {FROM_SOURCE}"
    elif others:
        yield f"the update would also {places(dict.fromkeys(others))}. {FROM_SOURCE}"


def _execute(aws: Aws, change_set: ChangeSet) -> change_sets.OperationEnd:
    try:
        return change_sets.execute(aws, change_set)
    except AwsError as error:
        if error.action.endswith("ExecuteChangeSet") and error.code in (*_OUTDATED, "ValidationError"):
            raise _Refused(f"{_CHANGED} ({error.detail})") from None
        raise
