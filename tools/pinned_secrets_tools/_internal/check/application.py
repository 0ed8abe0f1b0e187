"""The first step: a template and those that are nested in it, each evaluated with what its parent gives it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pinned_secrets._internal.macro import Provider
from pinned_secrets._internal.model.problems import Invalid, Problem
from pinned_secrets._internal.template.branches import is_object, section
from pinned_secrets._internal.template.ordering import Graph
from pinned_secrets._internal.template.unknown import Origin, shared_start
from pinned_secrets_tools._internal.check import policies
from pinned_secrets_tools._internal.check.evaluation import Evaluation, evaluate
from pinned_secrets_tools._internal.check.lookups import Lookups
from pinned_secrets_tools._internal.check.target import TargetStack, read_target
from pinned_secrets_tools._internal.check.values import SNIPPET, STACKS, Nesting, Resource, Values
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.templates.nested import NestedTemplates
from pinned_secrets_tools._internal.templates.template_file import TemplateFile

StackPath = tuple[str, ...]
"""The logical ids of the nested stacks that lead to a stack. The root's is empty."""

_MOST_LEVELS, _MOST_RESOURCES = 100, 10_000
_NOT_KNOWN_YET = "{{changeSet:KNOWN_AFTER_APPLY}}"
"""As CloudFormation tells it to a macro."""


@dataclass(frozen=True)
class Application:
    """A root stack and its nested stacks."""

    stacks: Mapping[StackPath, Evaluation]
    """Each comes before its children. One that couldn't be read is a problem of its parent."""
    _upstream: dict[StackPath, set[str]] = field(default_factory=dict)

    def waits_for(self, resource: Resource, other: Resource) -> bool:
        """Whether the other is certain to be deployed first. Within a stack, the macro sees to that."""
        if resource.values.path == other.values.path or not other.changes:
            return True
        shared = shared_start(resource.path, other.path)
        own, earlier = resource.path[: shared + 1], other.path[shared]
        if own not in self._upstream:
            self._upstream[own] = Graph(self.stacks[own[:-1]].values.resources).upstream(own[-1])
        return earlier in self._upstream[own] and not any(
            each.condition for each in self.holders(other.values.path)[shared:]
        )

    def holders(self, path: StackPath) -> list[Resource]:
        """The stack resources that lead to a stack."""
        return [self.stacks[path[:depth]].values.resource(name) for depth, name in enumerate(path)]

    def may_write_anything(self, resource: Resource) -> bool:
        """Whether it is, or holds, a custom resource or a template that wasn't read."""
        child = self.stacks.get(resource.path)
        if child is None:
            return resource.id in self.stacks[resource.values.path].writers.runs_user_code
        inside = (child.values.resource(name) for name in child.writers.runs_user_code & child.values.made.keys())
        return SNIPPET in child.values.resources or any(map(self.may_write_anything, inside))

    def code_before(self, path: StackPath) -> Iterator[Resource]:
        """What may write anything, and runs before that stack is deployed."""
        for holder in self.holders(path):
            earlier = self.stacks[holder.values.path].writers.upstream(holder.id)
            made = (holder.values.resource(name) for name in earlier if name in holder.values.made)
            yield from filter(self.may_write_anything, made)


def evaluate_application(
    file: TemplateFile, parameters: Mapping[str, str], stack: TargetStack, provider: Provider, today: Lookups
) -> Application:
    reader = _Reader(provider, today)
    reader.read(file, parameters, stack, Nesting(child=reader.child))
    return Application(dict(sorted(reader.stacks.items())))


class _Reader:
    """Reads a child when it is first needed, since one stack's parameter may be another's output."""

    def __init__(self, provider: Provider, today: Lookups) -> None:
        self._provider, self._today, self._templates = provider, today, NestedTemplates(today.aws)
        self.stacks: dict[StackPath, Evaluation] = {}
        self._given: dict[StackPath, tuple[TemplateFile, Mapping[str, str]]] = {}
        self._children: dict[StackPath, Values | None] = {}
        self._problems: dict[StackPath, list[Problem]] = {}
        self._resources = 0

    def read(self, file: TemplateFile, parameters: Mapping[str, str], stack: TargetStack, nesting: Nesting) -> Values:
        self._given[nesting.path] = file, parameters
        self._resources += len(file.template["Resources"])
        found = evaluate(file, parameters, stack, self._provider, self._today, nesting)
        for each in found.values.of_type(*STACKS):
            self.child(each)
        self.stacks[nesting.path] = replace(found, problems=(*found.problems, *self._problems.get(nesting.path, ())))
        return found.values

    def child(self, holder: Resource) -> Values | None:
        if holder.path not in self._children:
            self._children[holder.path] = None
            try:
                self._children[holder.path] = self._read_child(holder)
            except (Invalid, UsageError) as error:
                code = error.code if isinstance(error, Invalid) else "bad-nested-stack"
                problem = Problem(holder.id, str(error), ("Resources", holder.id), code=code)
                self._problems.setdefault(holder.values.path, []).append(problem)
        return self._children[holder.path]

    def _read_child(self, holder: Resource) -> Values:
        values, stand_ins = holder.values, holder.values.stand_ins
        if len(holder.path) > _MOST_LEVELS or self._resources > _MOST_RESOURCES:
            limit = f"{_MOST_LEVELS} levels and {_MOST_RESOURCES} resources"
            raise Invalid(f"it wasn't read: nested stacks are read up to {limit}. Check it alone.", code="not-read")
        location = holder.properties.get("TemplateURL", holder.properties.get("Location"))
        known = location if isinstance(location, str) and not stand_ins.origins(location) else None
        file = self._templates.read(self._given[values.path][0], values.resources[holder.id], known)
        given = _parameters(holder, file.template)
        passed = {name: text for name, text in given.items() if stand_ins.origins(text)}
        parameters = given | dict.fromkeys(passed, _NOT_KNOWN_YET)
        for above in (self._given[holder.path[:depth]] for depth in range(len(holder.path))):
            if above[0].path == file.path and above[1] == parameters:
                code = "not-read" if passed else "bad-nested-stack"
                raise Invalid(f"{file.path} nests itself, and nothing that is known ends that.", code=code)
        return self.read(file, parameters, self._target(holder), Nesting(holder.path, passed, child=self.child))

    def _target(self, holder: Resource) -> TargetStack:
        parent, stand_ins = holder.values.stack, holder.values.stand_ins
        if holder.id in parent.physical_ids:
            stack = read_target(self._today.account, parent.physical_ids[holder.id])
        else:
            suffix = stand_ins.of((holder.path, "suffix"), "??????", Origin.GENERATED)
            stack = TargetStack.new(self._today.home, f"{parent.name}-{holder.id}-{suffix}")
        own = policies.tags(holder.properties.get("Tags"), stand_ins) or {}
        return replace(stack, tags={**stack.tags, **parent.tags, **own})


def _parameters(holder: Resource, template: dict[str, Any]) -> dict[str, str]:
    """What the parent gives. CloudFormation resolves a dynamic reference before the child sees it."""
    values, declared = holder.values, section(template, "Parameters")
    written = holder.properties.get("Parameters") or {}

    def text(name: str, node: Any) -> str:
        found = values.text({"Fn::Join": [",", node]} if isinstance(node, list) else node)
        return values.stand_ins.of((holder.path, name), f"${{{name}}}") if "{{resolve:" in found else found

    if not is_object(written) or SNIPPET in written or SNIPPET in holder.properties:
        return {name: values.stand_ins.of((holder.path, name), f"${{{name}}}") for name in declared}
    if extra := sorted(written.keys() - declared.keys()):
        raise Invalid(f"its template has no parameter {', '.join(extra)}. Correct Parameters.", code="bad-nested-stack")
    if missing := [name for name in declared if name not in written and "Default" not in section(declared, name)]:
        raise Invalid(f"its template needs {', '.join(missing)}. Add that to Parameters.", code="bad-nested-stack")
    return {name: text(name, node) for name, node in written.items()}
