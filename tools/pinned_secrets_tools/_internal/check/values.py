"""A template's expressions as the deploy will evaluate them, with a stand-in for each part that isn't known yet."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pinned_secrets._internal.template.branches import NO_VALUE, Guards, as_if, call, fork, section
from pinned_secrets._internal.template.existence import exists
from pinned_secrets._internal.template.rename import referenced
from pinned_secrets._internal.template.scope import Scope, as_sub, literal, sub_parts
from pinned_secrets._internal.template.unknown import Origin, StandIns
from pinned_secrets_tools._internal.check.lookups import Lookups
from pinned_secrets_tools._internal.check.target import TargetStack

SNIPPET = "Fn::Transform"
STACKS = ("AWS::CloudFormation::Stack", "AWS::Serverless::Application")
_PLAIN_REFERENCE = re.compile(r"\{\{resolve:ssm:[^{}]*\}\}")
_LONGEST_TEXT = 200_000


@dataclass(frozen=True, eq=False)
class Resource:
    """One that the deploy has, or may have."""

    values: "Values"
    id: str
    type: str
    properties: dict[str, Any]
    """With stand-ins."""

    @property
    def path(self) -> tuple[str, ...]:
        return (*self.values.path, self.id)

    @property
    def name(self) -> str:
        return "/".join(self.path)

    @property
    def condition(self) -> str | None:
        """The one that decides whether it is there, unless that is known."""
        written = self.values.resources[self.id]
        return None if exists(written, self.values.scope) else str(written["Condition"])

    @cached_property
    def changes(self) -> bool:
        """Whether the deploy may create or update it."""
        values, before = self.values, self.values.before
        if before is None or self.id not in before.made or self.id not in values.stack.physical_ids:
            return True
        hidden = values.nesting.hidden & referenced(values.resources[self.id])
        return bool(hidden) or before.resource(self.id).properties != self.properties

    def attribute(self, name: str = "Ref") -> str:
        return self.values.attribute(self.id, name)

    def text(self, key: str) -> str:
        return self.values.text(self.properties.get(key, ""))


@dataclass(frozen=True)
class Nesting:
    """A template's place in its application."""

    path: tuple[str, ...] = ()
    """The logical ids of the nested stacks that lead to it."""
    passed: Mapping[str, str] = field(default_factory=dict)
    """The parameters that its parent gives, and that hold stand-ins."""
    hidden: frozenset[str] = frozenset()
    """The NoEcho parameters that are given, and so may have new values."""
    child: Callable[[Resource], "Values | None"] = lambda stack: None


class Values:
    """Evaluates one template's expressions."""

    def __init__(
        self,
        template: dict[str, Any],
        scope: Scope,
        stack: TargetStack,
        attribute_of: Callable[["Values", str, str], str | None],
        today: Lookups | None = None,
        nesting: Nesting | None = None,
    ) -> None:
        self.template, self.scope, self.home, self.stack, self.today = template, scope, scope.home, stack, today
        self.nesting, self.stand_ins = nesting or Nesting(), today.stand_ins if today else StandIns()
        self.path, self._attribute_of = self.nesting.path, attribute_of
        self.resources = {name: section(each) for name, each in section(template, "Resources").items()}
        self.made = {
            name: str(each.get("Type")) for name, each in self.resources.items() if exists(each, scope) is not False
        }
        """The type of each resource that the deploy has, or may have."""
        self._resolved: dict[str, Resource] = {}
        self._attributes: dict[tuple[str, str], str | None] = {}

    @cached_property
    def before(self) -> "Values | None":
        """Those of the stack's last deploy."""
        if self.stack.deployed is None:
            return None
        processed = self.stack.deployed.processed()
        return _Deployed(
            processed.template, processed.scope, self.stack, self._attribute_of, self.today, Nesting(self.path)
        )

    def assuming(self, guards: Guards) -> "Values":
        """Takes the outcome of those conditions as given."""
        conditions = {"Conditions": {**self.scope.conditions, **dict(guards)}}
        scope = Scope(
            self.template | conditions, self.home, {name: self.scope.given(name) for name in self.scope.parameters}
        )
        return (
            Values(self.template, scope, self.stack, self._attribute_of, self.today, self.nesting) if guards else self
        )

    def of_type(self, *types: str) -> list[Resource]:
        return [self.resource(name) for name, kind in self.made.items() if kind in types]

    def resource(self, logical_id: str) -> Resource:
        if logical_id not in self._resolved:
            properties = section(self.resolved(self.resources[logical_id].get("Properties")))
            self._resolved[logical_id] = Resource(self, logical_id, self.made[logical_id], properties)
        return self._resolved[logical_id]

    def resolved(self, node: Any) -> Any:
        """Scalars become text. All that is left of the functions is a snippet, and an `Fn::If` that isn't decided."""
        if choice := as_if(node):
            condition, yes, no = choice
            outcome = self.scope.condition(condition)
            if outcome is None:
                return fork(condition, self.resolved(yes), self.resolved(no))
            return self.resolved(yes if outcome else no)
        if node is None or node == NO_VALUE or call(node)[0] == SNIPPET:
            return node
        if isinstance(node, list):
            return [each for item in node if (each := self.resolved(item)) != NO_VALUE]
        if isinstance(node, dict) and not call(node)[0]:
            return {key: each for key, item in node.items() if (each := self.resolved(item)) != NO_VALUE}
        value = self._value(node)
        if isinstance(value, str):
            return _PLAIN_REFERENCE.sub(lambda found: self.stand_ins.of(found[0], found[0]), value)
        return value

    def text(self, node: Any) -> str:
        value = self.resolved(node)
        return "" if value == NO_VALUE else value if isinstance(value, str) else self._unknown(node)

    def attribute(self, logical_id: str, name: str = "Ref") -> str:
        key = (logical_id, name)
        if key not in self._attributes:
            self._attributes[key] = None  # Ends a chain of references that is a circle.
            self._attributes[key] = self._attribute(logical_id, name)
        found, label = self._attributes[key], "/".join((*self.path, logical_id)) + ("" if name == "Ref" else f".{name}")
        return self.stand_ins.of((self.path, key), f"${{{label}}}") if found is None else found

    def _attribute(self, logical_id: str, name: str) -> str | None:
        if self.made.get(logical_id) not in STACKS or not name.startswith("Outputs."):
            return self._attribute_of(self, logical_id, name)
        child = self.nesting.child(self.resource(logical_id))
        output = section(child.template, "Outputs", name.removeprefix("Outputs.")) if child else {}
        return child.text(output["Value"]) if child and "Value" in output else None

    def _value(self, node: Any) -> Any:
        found: Any = None
        match call(node):
            case "", _:
                return literal(node)
            case "Ref", str(name):
                return self._ref(name)
            case "Fn::GetAtt", str(dotted):
                return self.attribute(*dotted.partition(".")[::2])
            case "Fn::GetAtt", [str(logical_id), *names]:
                return self.attribute(logical_id, ".".join(map(self.text, names)))
            case "Fn::Sub", argument if sub := as_sub(argument):
                variables = {name: self.text(value) for name, value in sub[1].items()}
                found = self._joined("", [self.text(part) for part in sub_parts(sub[0], variables)])
            case "Fn::Join", [str(delimiter), items]:
                found = self._joined(delimiter, self.resolved(items))
            case "Fn::Split", [str(delimiter), source] if delimiter:
                found = self._split(delimiter, self.text(source))
            case "Fn::Select", [position, source]:
                items = self.resolved(source)
                if isinstance(items, list):
                    found = {str(number): item for number, item in enumerate(items)}.get(self.text(position))
            case "Fn::FindInMap", list(arguments):
                keys = [self.text(key) for key in arguments[:3]]
                if not self.stand_ins.origins("".join(keys)):
                    found = self.scope.value({"Fn::FindInMap": [*keys, *arguments[3:]]})
            case "Fn::ImportValue", name if self.today:
                found = self.today.export(self.text(name))
            case "Fn::GetStackOutput", arguments:
                found = self._stack_output(section(self.resolved(arguments)))
        return self._unknown(node) if found is None else found

    def _ref(self, name: str) -> Any:
        kind, passed = str(section(self.scope.parameters, name).get("Type")), self.nesting.passed.get(name)
        found: Any = {"AWS::StackId": self.stack.id, "AWS::StackName": self.stack.name}.get(name)
        if passed and not self.scope.is_no_echo(name) and not kind.startswith("AWS::SSM::Parameter::Value"):
            items = self._split(",", passed)
            found = passed if "List" not in kind else items and [each.strip() for each in items]
        value = found or self.scope.value({"Ref": name})
        return self.attribute(name) if value is None else value

    def _stack_output(self, arguments: dict[str, Any]) -> str | None:
        """With a role, it is another account's."""
        stack, name, region = (self.text(arguments.get(key, "")) for key in ("StackName", "OutputName", "Region"))
        if not self.today or not stack or "RoleArn" in arguments:
            return None
        return self.today.output(stack, name, region or self.home.region)

    def _joined(self, delimiter: str, items: Any) -> str | None:
        if not isinstance(items, list):
            return None
        texts = [item if isinstance(item, str) else self._unknown(item) for item in items]
        return delimiter.join(texts) if sum(len(text) + len(delimiter) for text in texts) < _LONGEST_TEXT else None

    def _split(self, delimiter: str, text: str) -> list[str] | None:
        """Neither a stack's name nor a generated one holds a colon, a slash or a comma."""
        origins = self.stand_ins.origins(text)
        exact = not origins or (delimiter in (":", "/", ",") and Origin.ANYWHERE not in origins)
        return text.split(delimiter) if exact else None

    def _unknown(self, node: Any) -> str:
        return self.stand_ins.of((self.path, node), f"<{call(node)[0] or 'unknown'}>")


class _Deployed(Values):
    """Those of a last deploy. Another stack's output may have changed since."""

    @cached_property
    def before(self) -> Values:
        return self

    def _stack_output(self, arguments: dict[str, Any]) -> None:
        return None
