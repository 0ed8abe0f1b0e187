"""A statement's `Condition` block, and policy variables."""

import base64
import ipaddress
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pinned_secrets._internal.access.request import Either, IamRequest
from pinned_secrets._internal.model.documents import listed
from pinned_secrets._internal.model.logic import Truth, agreed, all_of, any_of, negate
from pinned_secrets._internal.model.wildcard import Pattern, Wild, matches, matches_arn, pattern

_VARIABLE = re.compile(r"\$\{([^${}]*|\$)\}")
_DEFAULT = re.compile(r"\s*'([^']*)'\s*")
_NEGATED = re.compile(r"(String|Numeric|Date|Arn)Not(.*)|()Not(IpAddress)")

Compare = Callable[[Pattern, str], bool]


@dataclass(frozen=True)
class Test:
    """One key of a condition, and how it came out."""

    operator: str
    key: str
    expected: Any
    truth: Truth


def tests(block: Any, request: IamRequest, *, variables: bool) -> Iterator[Test]:
    for name, keys in block.items() if isinstance(block, dict) else [("Condition", None)]:
        if not isinstance(keys, dict):
            yield Test(name, "a condition that isn't understood", keys, None)
            continue
        for key, expected in keys.items():
            values = request.values(key)
            options = values.options if isinstance(values, Either) else (values,)
            truth = agreed(
                None if option is None else _test(name, listed(expected), option, request, variables)
                for option in options
            )
            yield Test(name, key, expected, truth)


def substituted(written: Any, request: IamRequest, *, variables: bool) -> Pattern | bool | None:
    """The text as a pattern. False if a variable has no value, so that it matches nothing. None if unknown."""
    if not isinstance(written, str | int | float):
        return None
    text = str(written).lower() if isinstance(written, bool) else str(written)
    if not variables or "${" not in text:
        return pattern(text)
    items: list[str | Wild] = []
    for index, part in enumerate(_VARIABLE.split(text)):
        if index % 2 == 0 or part in ("*", "?", "$"):
            items += part if index % 2 else pattern(part)
            continue
        key, _, default = part.partition(",")
        values, fallback = request.values(key.strip()), _DEFAULT.fullmatch(default)
        if not isinstance(values, tuple) or len(values) > 1:
            return None
        if not values and not fallback:
            return False
        items += values[0] if values or not fallback else fallback[1]
    return tuple(items)


def _test(name: str, expected: list[Any], actual: tuple[str, ...], request: IamRequest, variables: bool) -> Truth:
    quantifier, _, base = name.rpartition(":")
    if_exists, base = base.endswith("IfExists"), base.removesuffix("IfExists")
    if base == "Null":
        return any_of({"true": not actual, "false": bool(actual)}.get(str(each).lower()) for each in expected)
    if negated := _NEGATED.fullmatch(base):
        base = "".join(filter(None, negated.groups()))
    if base not in _OPERATORS or quantifier not in ("", "ForAnyValue", "ForAllValues"):
        return None
    if not actual:
        return if_exists or quantifier == "ForAllValues" or (bool(negated) and not quantifier)
    patterns = [substituted(each, request, variables=variables) for each in expected]
    found = [any_of(_compare(_OPERATORS[base], each, value) for each in patterns) for value in actual]
    combine = {"ForAnyValue": any_of, "ForAllValues": all_of, "": agreed}[quantifier]
    return combine(map(negate, found) if negated else found)


def _compare(compare: Compare, expected: Pattern | bool | None, actual: str) -> Truth:
    try:
        return compare(expected, actual) if isinstance(expected, tuple) else expected
    except (ValueError, OverflowError, OSError):
        return None


def _text(items: Pattern) -> str:
    return "".join(item.value if isinstance(item, Wild) else item for item in items)


def _moment(text: str) -> datetime:
    if text.isdigit():
        return datetime.fromtimestamp(int(text), UTC)
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _by(read: Callable[[str], Any], compare: Callable[[Any, Any], bool] = operator.eq) -> Compare:
    return lambda expected, actual: compare(read(actual), read(_text(expected)))


_ORDERS = {
    "Equals": operator.eq,
    "LessThan": operator.lt,
    "LessThanEquals": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEquals": operator.ge,
}
_OPERATORS: dict[str, Compare] = {
    "StringEquals": _by(str),
    "StringEqualsIgnoreCase": _by(str.lower),
    "StringLike": matches,
    "ArnEquals": matches_arn,
    "ArnLike": matches_arn,
    "Bool": _by(str.lower),
    "BinaryEquals": _by(base64.b64decode),
    "IpAddress": lambda expected, actual: ipaddress.ip_address(actual) in ipaddress.ip_network(_text(expected), False),
    **{f"Numeric{name}": _by(float, compare) for name, compare in _ORDERS.items()},
    **{f"Date{name}": _by(_moment, compare) for name, compare in _ORDERS.items()},
}
