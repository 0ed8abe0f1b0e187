"""What can be known of a template's expressions before it is deployed. `None` means not yet."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pinned_secrets._internal.model.images import url_suffix
from pinned_secrets._internal.model.logic import all_of, any_of, negate
from pinned_secrets._internal.model.names import digest
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.template.branches import NO_VALUE, Guards, call, section

PLACEHOLDER = re.compile(r"\$\{([^}]*)\}")
_LONGEST_VALUE = 10_000
_NOT_KNOWN_YET = re.compile(r"\{\{(IntrinsicFunction|changeSet):")
"""In a change set with nested stacks, this stands in a child's parameter for what only the deploy will tell."""

Value = str | list[Any] | None


def literal(node: Any) -> str | None:
    """A scalar as CloudFormation writes it in text."""
    if isinstance(node, bool):
        return str(node).lower()
    return str(node) if isinstance(node, str | int | float) else None


def as_sub(argument: Any) -> tuple[str, dict[str, Any]] | None:
    match argument:
        case str(text) | [str(text)]:
            return text, {}
        case [str(text), dict(variables)]:
            return text, variables
    return None


def sub_parts(text: str, variables: dict[str, Any]) -> Iterator[Any]:
    """An `Fn::Sub` as the strings and intrinsics that it joins."""
    for index, part in enumerate(PLACEHOLDER.split(text)):
        name = part.strip()
        if index % 2 == 0:
            yield part
        elif part.startswith("!"):
            yield "${" + part[1:] + "}"
        elif name in variables:
            yield variables[name]
        else:
            yield {"Fn::GetAtt": name.split(".", 1)} if "." in name else {"Ref": name}


class Scope:
    """A template's parameters, mappings and conditions, in one deploy."""

    def __init__(self, template: dict[str, Any], home: Location, parameter_values: Mapping[str, Any]) -> None:
        self.home = home
        self.parameters = section(template, "Parameters")
        self.mappings = section(template, "Mappings")
        self.conditions = dict(section(template, "Conditions"))
        self.added_conditions: dict[str, Any] = {}
        self._given = parameter_values
        self._outcomes: dict[str, bool | None] = {}
        self._pseudo = {
            "AWS::Region": home.region,
            "AWS::AccountId": home.account,
            "AWS::Partition": home.partition,
            "AWS::URLSuffix": url_suffix(home.partition),
        }

    def given(self, parameter: str) -> Any:
        """What the deployer gave. It may be secret or not the real value: only `value` is safe to use."""
        return self._given.get(parameter, section(self.parameters, parameter).get("Default"))

    def is_no_echo(self, parameter: str) -> bool:
        return str(section(self.parameters, parameter).get("NoEcho")).lower() == "true"

    def add_condition(self, expression: Any) -> str:
        name = "PinnedSecrets" + digest(expression, 10)
        self.conditions[name] = self.added_conditions[name] = expression
        return name

    def holds(self, guards: Guards) -> bool | None:
        if any((condition, not outcome) in guards for condition, outcome in guards):
            return False
        return all_of(self.condition(name) if outcome else negate(self.condition(name)) for name, outcome in guards)

    def condition(self, name: str) -> bool | None:
        if name not in self._outcomes:
            self._outcomes[name] = None  # A condition that names itself stays unknown.
            self._outcomes[name] = self._test(self.conditions.get(name))
        return self._outcomes[name]

    def _test(self, node: Any) -> bool | None:
        match node:
            case bool():
                return node
            case {"Condition": str(name)}:
                return self.condition(name)
            case {"Fn::Not": [operand]}:
                return negate(self._test(operand))
            case {"Fn::And": list(operands)}:
                return all_of(map(self._test, operands))
            case {"Fn::Or": list(operands)}:
                return any_of(map(self._test, operands))
            case {"Fn::Equals": [left, right]}:
                sides = self.text(left), self.text(right)
                return None if None in sides else sides[0] == sides[1]
        return None

    def text(self, node: Any) -> str | None:
        value = self.value(node)
        return value if isinstance(value, str) and len(value) <= _LONGEST_VALUE else None

    def value(self, node: Any) -> Value:
        if not isinstance(node, dict):
            return node if isinstance(node, list) else literal(node)
        match call(node):
            case "Ref", str(name):
                return self._ref(name)
            case "Fn::If", [str(), _, _]:
                chosen = self.chosen(node)
                return None if chosen is None else self.value(chosen)
            case "Fn::Sub", argument if sub := as_sub(argument):
                variables = {name: self.text(value) for name, value in sub[1].items()}
                return self._join("", list(sub_parts(sub[0], variables)))
            case "Fn::Join", [str(delimiter), items]:
                return self._join(delimiter, self.value(items))
            case "Fn::FindInMap", [first, second, third, *rest]:
                return self._find([self.text(key) for key in (first, second, third)], rest)
            case "Fn::Split", [str(delimiter), source] if delimiter:
                text = self.text(source)
                return None if text is None else text.split(delimiter)
            case "Fn::Select", [position, source]:
                items, index = self.value(source), self.text(position)
                if isinstance(items, list):
                    return self.value({str(n): item for n, item in enumerate(items)}.get(index or ""))
        return None

    def chosen(self, node: Any) -> Any:
        """The branch of an `Fn::If` that this deploy takes, however nested. Any other node is itself."""
        match call(node):
            case "Fn::If", [str(condition), yes, no]:
                outcome = self.condition(condition)
                return None if outcome is None else self.chosen(yes if outcome else no)
        return node

    def _ref(self, name: str) -> Value:
        if name not in self.parameters:
            return self._pseudo.get(name) or None
        kind, given = str(section(self.parameters, name).get("Type")), self.given(name)
        if self.is_no_echo(name) or kind.startswith("AWS::SSM::Parameter::Value"):
            return None
        if _NOT_KNOWN_YET.search(str(given)):  # In a list too: the real text may be several items.
            return None
        text = literal(given)
        if text is not None and (kind == "CommaDelimitedList" or kind.startswith("List<")):
            return [item.strip() for item in text.split(",")]
        return given if isinstance(given, list) else text

    def _join(self, delimiter: str, items: Value) -> str | None:
        if not isinstance(items, list):
            return None
        texts = [self.text(item) for item in items if self.chosen(item) != NO_VALUE]
        if None in texts or sum(len(str(text)) + len(delimiter) for text in texts) > _LONGEST_VALUE:
            return None
        return delimiter.join(map(str, texts))

    def _find(self, keys: list[str | None], rest: list[Any]) -> Value:
        if None in keys:
            return None
        found = section(self.mappings, str(keys[0]), str(keys[1])).get(str(keys[2]))
        if found is None and rest:
            return self.value(section(rest[0]).get("DefaultValue"))
        return found if isinstance(found, list) else literal(found)
