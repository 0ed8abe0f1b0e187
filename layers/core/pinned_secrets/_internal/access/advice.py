"""Why a decision went as it did, and the smallest change that fixes it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pinned_secrets._internal.access.conditions import Test
from pinned_secrets._internal.access.decision import Decision
from pinned_secrets._internal.access.request import IamRequest
from pinned_secrets._internal.access.statements import Match
from pinned_secrets._internal.model.documents import listed
from pinned_secrets._internal.model.wildcard import matches, pattern

_RESOURCE_POLICIES = {"kms": "key policy", "ecr": "repository policy"}
_NEAR_ACTIONS = {"ssm:GetParameters": ("ssm:getparameter", "ssm:getparametersbypath")}


def why_denied(decision: Decision, resource: str) -> tuple[str, str]:
    """The reason and the fix. `resource` is how the user names the thing acted on."""
    request = decision.request
    what = f"{request.action} on {resource}"
    for match, applies in decision.statements:
        if match.effect == "Deny" and applies:
            because = "".join(f" {_told(test, request)}." for test in match.tests)
            return f"{_upper(match.where)} denies {what}.{because}", f"Narrow or remove {match.where}."

    statement = {
        "Effect": "Allow",
        "Action": request.action,
        "Resource": request.resource if request.resource_known else "*",
    }
    reasons, fixes = [], []
    closed = decision.resource_side_allows is False
    if closed:
        policy = _RESOURCE_POLICIES.get(request.action.partition(":")[0], "secret's resource policy")
        reasons += [f"The {policy} neither allows the role {what} nor delegates that to its account."]
        reasons += _near_misses([match for match, names in decision.resource if names.at_all], request)
        fixes += [_add(f"the {policy}", {**statement, "Principal": {"AWS": decision.role.arn}, "Resource": "*"})]
    needs_identity = decision.other_account or not (closed or decision.resource_allows("itself"))
    if needs_identity and decision.identity_allows is False:
        direct = [match for match, names in decision.resource if names.everyone or names.itself]
        reasons += [f"No policy of the role allows {what}.", *_near_misses(decision.identity + direct, request)]
        fixes += [_add("the role", statement)]
    if decision.role.boundary and decision.boundary_allows is False:
        reasons += [
            f"{_upper(decision.role.boundary.name)} doesn't allow {what}.",
            *_near_misses(decision.boundary, request),
        ]
        fixes += [_add(decision.role.boundary.name, statement)]
    return " ".join(dict.fromkeys(reasons)), "\n".join(fixes)


def why_unknown(matches: list[tuple[Match, bool | None]], action: str) -> str:
    causes = [_doubt(match) for match, applies in matches if applies is None]
    causes = causes or ["the key's grants can't be read, or a boundary may limit them"]
    return f"Whether {action} is allowed can't be told from metadata: {'; '.join(dict.fromkeys(causes))}."


def _doubt(match: Match) -> str:
    if not match.statement:
        return f"{match.where} can't be read"
    keys = [test.key for test in match.tests if test.truth is None]
    return f"{match.where} depends on {', '.join(keys) or 'a resource or principal that may or may not match'}"


def _near_misses(statements: list[Match], request: IamRequest) -> Iterator[str]:
    for match in statements:
        if match.effect != "Allow":
            continue
        where = _upper(match.where)
        if match.action and match.resource:
            yield from (f"{where} would, but {_told(test, request)}." for test in match.tests if test.truth is False)
        elif match.action:
            written = (each for each in listed(match.statement.get("Resource")) if isinstance(each, str))
            yield from (f"{where} names {each}, {miss}." for each in written if (miss := _resource_miss(each, request)))
        elif match.resource:
            near = (
                each
                for each in listed(match.statement.get("Action"))
                if str(each).lower() in _NEAR_ACTIONS.get(request.action, ())
            )
            yield from (f"{where} allows {each}, but ECS calls {request.action}, a different action." for each in near)


def _resource_miss(written: str, request: IamRequest) -> str | None:
    def fits(text: str) -> bool:
        return matches(pattern(text), request.resource)

    fields, actual = written.split(":", 5), request.resource.split(":", 5)
    if request.action.startswith("kms:") and "alias/" in written:
        return "but an alias as Resource never matches a key: use the key's ARN"
    if len(fields) < 6:
        return "which is not an ARN" if fits(f"*{written}*") else None
    guesses = {
        "which has a doubled slash": written.replace("//", "/"),
        "which lacks the slash after `parameter`": written.replace(":parameter", ":parameter/", 1),
        "which has `secret/` for `secret:`": re.sub(r":secret/(.*)", r":secret:\1*", written),
        "which lacks the secret's six-character suffix: end it with -??????": written + "-??????",
        "which covers nothing beneath it: end it with /*": written.rstrip("/") + "/*",
        f"but the region is {actual[3]}": ":".join([*fields[:3], actual[3], *fields[4:]]),
        f"but the account is {actual[4]}": ":".join([*fields[:4], actual[4], fields[5]]),
        f"but the partition, region and account are {':'.join(actual[1:5])}": ":".join([*actual[:5], fields[5]]),
        "but a JSON key or version is no part of a secret's ARN": ":".join(written.split(":")[:7]),
    }
    miss = next((miss for miss, text in guesses.items() if fits(text)), None)
    return miss or ("which differs in case" if matches(pattern(written.lower()), request.resource.lower()) else None)


def _told(test: Test, request: IamRequest) -> str:
    values = request.values(test.key)
    absent = "that tag is missing" if "tag/" in test.key.lower() else "this call has no such key"
    actual = f"it is {', '.join(values)}" if values and isinstance(values, tuple) else absent
    told = f"it tests {test.key} with {test.operator} {json.dumps(test.expected)}, and {actual}"
    return _upper(told) if test.truth else told


def _add(where: str, statement: dict[str, Any]) -> str:
    return f"Add to {where}:\n  {json.dumps(statement)}"


def _upper(text: str) -> str:
    return text[:1].upper() + text[1:]
