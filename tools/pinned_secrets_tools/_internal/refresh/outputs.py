"""`Fn::GetStackOutput` reads another stack's output again at each update, and no change set shows a new value.

So the present value is compared with what the resource was given. Where that isn't on record, this goes by dates.
"""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from pinned_secrets._internal.account.processed import Processed
from pinned_secrets._internal.account.stacks import DeployedStack
from pinned_secrets._internal.aws import cloudformation, stack_outputs
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.aws.stack_outputs import Output
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.template.branches import call, section
from pinned_secrets._internal.template.existence import exists
from pinned_secrets._internal.template.scope import literal
from pinned_secrets._internal.template.unknown import UNKNOWN
from pinned_secrets_tools._internal.refresh.mangling import mangled
from pinned_secrets_tools._internal.refresh.reach import decided, resolved
from pinned_secrets_tools._internal.refresh.stack_plan import FROM_SOURCE, within

FUNCTION = "Fn::GetStackOutput"


class _Unreadable(Exception):
    """Says which output, and why."""


def reads_an_output(node: Any) -> bool:
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return call(node)[0] == FUNCTION or any(map(reads_an_output, children))


def changed_outputs(aws: Aws, stack: DeployedStack, revisions: Mapping[str, Revision]) -> Iterator[str]:
    """`revisions` has those of the stack's pinned definitions, by logical id."""
    template = resolved(stack)
    outputs = section(template.template, "Outputs")
    parts = {name: template.properties(name) for name in stack.resources()}
    parts |= {f"the output {name}": each for name, each in outputs.items() if exists(each, template.scope) is not False}
    takers = {name: node for name, each in parts.items() if reads_an_output(node := decided(each, template.scope))}
    if not takers:
        return
    reader, resources = _Reader(aws, template), stack.resources()
    given = stack_outputs.given_properties(aws, stack.id, {name: resources[name] for name in takers.keys() & resources})
    deployed_at = cloudformation.last_deployed(aws, stack.id)
    for name, node in takers.items():
        records = [given.get(name), revisions[name].definition if name in revisions else None]
        for expression, was in _expressions(node, records, template):
            taken: dict[str, Output] = {}
            try:
                now = template.text(reader.filled(expression, taken))
            except _Unreadable as error:
                yield f"{within(stack, name)} takes {error}. {FROM_SOURCE}"
                continue
            takes = f"{within(stack, name)} takes {' and '.join(taken)}"
            if was is not None and UNKNOWN not in now and "{{resolve:" not in now:
                if mangled(was) != mangled(now):
                    yield f"{takes}, which has changed since it was deployed. {FROM_SOURCE}"
            elif any(each.settled is None or each.settled > deployed_at for each in taken.values()):
                yield f"{takes}, which may have changed, since that stack was updated after this one. {FROM_SOURCE}"


class _Reader:
    """Describes each stack once."""

    def __init__(self, aws: Aws, template: Processed) -> None:
        self._template = template
        self._outputs = functools.cache(functools.partial(stack_outputs.published, aws))

    def filled(self, node: Any, taken: dict[str, Output]) -> Any:
        """The node with each output's present value in its place. It notes them in `taken`."""
        if isinstance(node, list):
            return [self.filled(each, taken) for each in node]
        if not isinstance(node, dict):
            return node
        node = {key: self.filled(each, taken) for key, each in node.items()}
        if call(node)[0] != FUNCTION:
            return node
        given = {key: self._template.text(each) for key, each in section(node, FUNCTION).items()}
        name, output = given.get("StackName", UNKNOWN), given.get("OutputName", UNKNOWN)
        if UNKNOWN in "".join(given.values()):
            raise _Unreadable("another stack's output whose name can't be worked out, so it may have changed")
        label = f"the output {output} of {name}"
        if given.get("RoleArn") and given["RoleArn"].split(":")[4:5] != [self._template.scope.home.account]:
            raise _Unreadable(f"{label} in another account, and whether that has changed can't be told")
        try:
            found = self._outputs(name, given.get("Region"))
        except AwsError as error:
            raise _Unreadable(f"{label}, and whether that has changed can't be told: {error}") from None
        if output not in found:
            raise _Unreadable(f"{label}, which is gone")
        taken[label] = found[output]
        return found[output].value


def _expressions(node: Any, records: list[Any], template: Processed) -> Iterator[tuple[Any, str | None]]:
    """Each whole expression that reads an output, with the text that a record has in its place.

    A record is in CloudFormation's spelling or in ECS's, which keeps variables in no fixed order.
    """
    if not reads_an_output(node):
        return
    if call(node)[0]:
        texts = (literal(each) for each in records)
        yield node, next((text for text in texts if text is not None and "****" not in text), None)
    elif isinstance(node, dict):
        for key, child in node.items():
            yield from _expressions(child, [_field(each, key) for each in records], template)
    else:
        for index, child in enumerate(node):
            name = template.text(child["Name"]) if "Name" in section(child) else None
            yield from _expressions(child, [_item(each, index, name) for each in records], template)


def _field(record: Any, key: str) -> Any:
    return section(record).get(key, section(record).get(key[:1].lower() + key[1:]))


def _item(record: Any, index: int, name: str | None) -> Any:
    items = record if isinstance(record, list) else []
    found = items[index : index + 1] if name is None else [each for each in items if _field(each, "Name") == name]
    return found[0] if found else None
