"""What a deploy would do to each declared secret, by the writer's own rules."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pinned_secrets._internal.account.errors import failure
from pinned_secrets._internal.account.stacks import stack_of
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model import declaration_rules
from pinned_secrets._internal.model.declaration import Declaration
from pinned_secrets._internal.model.names import CUSTOM_TYPE
from pinned_secrets._internal.model.problems import Invalid, Problem
from pinned_secrets._internal.resources.secure_string.decision import decide
from pinned_secrets._internal.stored.snapshots import Owner
from pinned_secrets._internal.stored.writes import OWNER_TAG, Record
from pinned_secrets._internal.template.branches import call
from pinned_secrets._internal.template.unknown import Origin
from pinned_secrets_tools._internal.check.evaluation import Evaluation
from pinned_secrets_tools._internal.check.lookups import Lookups
from pinned_secrets_tools._internal.check.target import TargetStack
from pinned_secrets_tools._internal.check.values import Resource

_WRITTEN_FROM = ("Generate", "Encrypted", "KeyId", "Description")


class Action(StrEnum):
    """What happens to a declared secret. A loss comes first."""

    DELETED = "deleted"
    REPLACED = "replaced"
    """It gets another name, and so another value."""
    UNKNOWN = "unknown"
    NEW_VALUE = "new-value"
    CREATED = "created"
    RETAINED = "retained"
    """It leaves the stack, and its parameter stays."""


@dataclass(frozen=True)
class SecretChange:
    """One declared secret that the deploy doesn't leave as it is."""

    resource: str
    name: str
    action: Action
    replaces: str | None = None
    """The name that it had."""
    loses: str | None = None
    """The parameter that is deleted, with all its versions."""


def declared_secrets(
    evaluation: Evaluation, today: Lookups, writable: tuple[str, ...]
) -> Iterator[SecretChange | Problem]:
    """Those that the macro has refused are left out."""
    for resource in evaluation.values.of_type(CUSTOM_TYPE):
        place = ("Resources", resource.id)
        if resource.id in evaluation.refusals:
            continue
        if resource.condition and resource.id in resource.values.stack.physical_ids:
            message = f"whether it is deleted depends on the condition {resource.condition}."
            yield Problem(resource.id, message, place, code="known-at-deploy")
        if not resource.changes:
            continue
        found = declaration_rules.mistakes(_known(resource.properties, today), today.home, writable)
        if mistakes := [
            Problem(resource.id, text, (*place, "Properties", *at), code="bad-declaration") for at, text in found
        ]:
            yield from mistakes
            continue
        try:
            yield from _change(resource, today)
        except AwsError as error:
            yield Problem(
                resource.id, f"whose parameter it is can't be told: {failure(error)}.", place, code="unreadable"
            )
        except Invalid as error:
            yield error.at(resource.id, place)
            if error.code == "known-at-deploy" and resource.id in resource.values.stack.physical_ids:
                yield SecretChange(resource.id, resource.values.stack.physical_ids[resource.id], Action.UNKNOWN)


def removed_secrets(stack: TargetStack, staying: Collection[str]) -> Iterator[SecretChange]:
    for each in (each for each in stack.of_type(CUSTOM_TYPE) if each not in staying):
        name, retained = stack.physical_ids[each], stack.retains(each)
        yield SecretChange(
            each, name, Action.RETAINED if retained else Action.DELETED, loses=None if retained else name
        )


def _change(resource: Resource, today: Lookups) -> Iterator[SecretChange]:
    values, name = resource.values, resource.text("Name")
    stack, before, had = values.stack, values.before, values.stack.physical_ids.get(resource.id)
    if Origin.ANYWHERE in today.stand_ins.origins(name):
        raise _unknown("its Name is known only at deploy time, and so is whether that is taken.")
    tags = today.tags(name)
    new, old, owner = _declaration(resource), None, Owner(stack.id, resource.id)
    if name == had and before and resource.id in before.made:
        old = _declaration(before.resource(resource.id))
        if _value_may_change(resource, before.resource(resource.id)):
            raise _unknown("whether it gets a new value depends on something that is known only at deploy time.")
    elif tags and not stack.deployed and _is_of_the_stack(resource, new, tags, today):
        return
    kept = decide(new, old, tags, owner, stack.tags)
    shown = today.stand_ins.shown(name)
    if had and had != name:
        retained = values.text(values.resources[resource.id].get("UpdateReplacePolicy", "")) == "Retain"
        yield SecretChange(resource.id, shown, Action.REPLACED, replaces=had, loses=None if retained else had)
    elif kept is None:
        yield SecretChange(resource.id, shown, Action.CREATED if tags is None else Action.NEW_VALUE)


def _is_of_the_stack(resource: Resource, new: Declaration, tags: dict[str, str], today: Lookups) -> bool:
    """`check` isn't told of the stack, which may be the very one that has the parameter."""
    owner, expected = tags.get(OWNER_TAG, ""), resource.values.stack.name
    live = stack_of(today.aws, owner) if owner.partition("/")[2] == resource.id else None
    same = live and today.stand_ins.match(expected, live.name)
    if live is None or same is False:
        return False
    if same and Record.read(tags).version_of(new):
        return True
    root = live.details.root_id.split("/")[1]
    advice = f"Use the command `plan`, with --stack {root}."
    raise _unknown(f"{new.name} belongs to stack {live.name}, and no other can deploy it. {advice}")


def _declaration(resource: Resource) -> Declaration:
    """If a stand-in makes it invalid, it is good only for the rules about its name."""
    valid = Declaration.if_valid(resource.properties, resource.values.home)
    return valid or Declaration.read({"Name": resource.text("Name")})


def _value_may_change(resource: Resource, before: Resource) -> bool:
    written = [each.properties.get(key) for each in (resource, before) for key in _WRITTEN_FROM]
    return resource.values.stand_ins.is_vague(str(written)) or "'Fn::" in str(written)


def _known(node: Any, today: Lookups) -> Any:
    """With `UNKNOWN` for each part that only the deploy will tell."""
    if isinstance(node, list):
        return [_known(item, today) for item in node]
    if isinstance(node, dict) and not call(node)[0]:
        return {key: _known(item, today) for key, item in node.items()}
    return declaration_rules.UNKNOWN if call(node)[0] or today.stand_ins.origins(str(node)) else node


def _unknown(message: str) -> Invalid:
    return Invalid(message, code="known-at-deploy")
