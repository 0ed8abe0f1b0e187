"""Comparing the names of parameters and secrets before the deploy, when parts of them aren't known yet."""

import re
from typing import NamedTuple

from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.template.unknown import STACK_NAME, STAND_IN, UNKNOWN, shared_start

SSM, SECRETS_MANAGER = "ssm", "secretsmanager"
THROUGH_SSM = "/aws/reference/secretsmanager/"
RANDOM_SUFFIX = "-??????"
"""Stands for the end of a secret's complete ARN."""

_WORD = re.compile(r"[\w/+.@!?:<>-]+", re.ASCII)
_MAYBE_SUFFIX = re.compile(r"-[A-Za-z0-9]{6}\Z")
_CHARACTER = re.compile(f"{STAND_IN.pattern}|.", re.DOTALL)


class Name(NamedTuple):
    """A name without its ARN, leading slash, version or JSON key."""

    service: str
    """Empty if it could be either."""
    text: str
    sure: bool = True
    """If not, this is only one way to read what was written."""


def names_in(text: str, service: str, home: Location) -> tuple[Name, ...]:
    """What a name or an ARN can mean in the stack's own account. `service` is the one that a bare name belongs to."""
    fields = text.split(":")
    if fields[0] != "arn":
        return (_bare(fields[0], service),)
    match fields:
        case [_, _, "ssm", region, account, resource, *_] if resource.startswith("parameter"):
            local = may_match(region, home.region) and may_match(account, home.account or account)
            return (_bare(resource.removeprefix("parameter"), SSM),) if local else ()
        case [_, _, "secretsmanager", region, account, "secret", name, *_]:
            # In another region it may be a replica. In another account, a schedule here can still rotate it.
            sure = may_match(region, home.region) and may_match(account, home.account or account)
            if name.endswith(RANDOM_SUFFIX):
                return (Name(SECRETS_MANAGER, name.removesuffix(RANDOM_SUFFIX).lstrip("/"), sure),)
            whole = Name(SECRETS_MANAGER, name.lstrip("/"), sure)
            short = _MAYBE_SUFFIX.sub("", whole.text)
            return (whole,) if short == whole.text else (whole, Name(SECRETS_MANAGER, short, sure=False))
    return (Name("", UNKNOWN, sure=False),) if STAND_IN.search(text) else ()


def _bare(name: str, service: str) -> Name:
    if name.startswith(THROUGH_SSM):
        return Name(SECRETS_MANAGER, name.removeprefix(THROUGH_SSM).lstrip("/"))
    return Name(service, name.lstrip("/"))


def words(text: str) -> list[str]:
    """The parts of a longer text, such as JSON or a command, that could be names."""
    return _WORD.findall(text)


def starts_unknown(text: str) -> bool:
    """Whether its start could be anything, such as an ARN, or nothing at all."""
    return bool(STAND_IN.match(text)) and not text.startswith(STACK_NAME)


def is_vague(text: str) -> bool:
    """Whether nothing is known of it but punctuation."""
    return not any(character.isalnum() for character in STAND_IN.sub("", text))


def ends(text: str) -> tuple[str, str]:
    """What is known of its start and of its end."""
    known = STAND_IN.split(text)
    return known[0], known[-1]


def may_match(one: str, other: str) -> bool:
    """Whether some values of the unknown parts could make them equal, leading slashes aside."""
    if starts_unknown(one) != starts_unknown(other):
        loose, firm = (one, other) if starts_unknown(one) else (other, one)
        return _overlap(loose, firm) or _overlap(loose, f"/{firm}")
    return _overlap(one, other)


def _overlap(one: str, other: str) -> bool:
    if UNKNOWN not in one:
        one, other = _without_common_ends(one, other)
    if set(STAND_IN.findall(one + other)) <= {STACK_NAME} and one.count("/") != other.count("/"):
        return False
    first, second = sorted((STAND_IN.split(one), STAND_IN.split(other)), key=len)
    if len(second) == 1:
        return first == second
    if len(first) == 1:
        return _fits(first[0], second)
    heads_agree = first[0].startswith(second[0]) or second[0].startswith(first[0])
    return heads_agree and (first[-1].endswith(second[-1]) or second[-1].endswith(first[-1]))


def _fits(text: str, known: list[str]) -> bool:
    """Whether the text is those parts, in order, with anything between them."""
    if not text.startswith(known[0]):
        return False
    rest = text.removeprefix(known[0])
    for part in known[1:-1]:
        if part not in rest:
            return False
        rest = rest[rest.index(part) + len(part) :]
    return rest.endswith(known[-1])


def _without_common_ends(one: str, other: str) -> tuple[str, str]:
    """A stand-in counts as one character."""
    both = [_CHARACTER.findall(one), _CHARACTER.findall(other)]
    for _ in ("start", "end"):
        common = shared_start(*both)
        both = [each[common:][::-1] for each in both]
    return "".join(both[0]), "".join(both[1])
