"""What a declared secret's properties must be. The function, the macro and `encrypt` all refuse in these words.

No message repeats what it refuses, which may be a secret in the wrong place.
"""

import difflib
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from pinned_secrets._internal.model.problems import Invalid, Path
from pinned_secrets._internal.model.references import Location, Parameter
from pinned_secrets._internal.model.secret_values import MAX_BYTES, Generate
from pinned_secrets._internal.model.wildcard import matches, pattern
from pinned_secrets._internal.stored import ciphertext

UNKNOWN: Any = object()
"""Stands for a value that only the deploy will tell. It is never a mistake."""
MAX_TAGS = 45
_TURNED_OFF = (
    "declared secrets are off, since the provider's parameter WritableNames is empty. "
    "Update the pinned-secrets stack with a pattern that covers this name, such as WritableNames=/shop/*."
)
_NOT_A_NAME = "Name must be a path of letters, digits and _.- that starts with a slash, such as /shop/prod/key."
_LONGEST_ARN = 1011
_TAG_CHARACTERS = "letters, digits, spaces and _.:/=+-@"

Mistakes = Iterator[tuple[Path, str]]


def mistakes(properties: Mapping[str, Any], home: Location, writable_names: Collection[str]) -> Mistakes:
    """Each mistake, and its place in the properties. Scalars are strings, as a custom resource receives them."""
    yield from _fields(properties, _PROPERTIES, ())
    name = properties.get("Name")
    if mistake := name_mistake(name, home, writable_names):
        yield ("Name",) if name else (), mistake
    sources = [properties[key] for key in ("Generate", "Encrypted") if key in properties]
    if not sources or (len(sources) == 2 and UNKNOWN not in sources):
        yield (), "it needs exactly one of Generate and Encrypted. For a random value, write Generate: {Length: 32}."
    if isinstance(properties.get("Generate"), dict):
        yield from _generate(properties["Generate"])
    if isinstance(properties.get("Encrypted"), str):
        try:
            ciphertext.unpack(properties["Encrypted"], Parameter(home, str(name) if _is_name(name) else ""))
        except Invalid as error:
            yield ("Encrypted",), str(error)
    if isinstance(properties.get("Tags"), list):
        yield from _tags(properties["Tags"])


def name_mistake(name: Any, home: Location, writable_names: Collection[str]) -> str | None:
    if not writable_names:
        return _TURNED_OFF
    if name is UNKNOWN:
        return None
    if not _is_name(name):
        return _NOT_A_NAME
    if name.lower().startswith(("/aws", "/ssm")) or name.startswith("/ecs-pin"):
        return "names that start with /aws, /ssm or /ecs-pin are reserved. Choose another Name."
    if name.count("/") > 15 or len(Parameter(home, name).arn) > _LONGEST_ARN:
        return f"a name has at most 15 levels, and its ARN at most {_LONGEST_ARN} characters. Shorten Name."
    if not any(matches(pattern(each), name) for each in writable_names):
        return _not_writable(name, writable_names)
    return None


def start_mistake(start: str, writable_names: Collection[str]) -> str | None:
    """For a name of which only the start is known."""
    heads = [re.split(r"[*?]", each)[0] for each in writable_names]
    if start and not start.startswith("/"):
        return _NOT_A_NAME
    if not any(start.startswith(head) or head.startswith(start) for head in heads):
        return _not_writable(f"{start}...", writable_names)
    return None


def _not_writable(name: str, writable_names: Collection[str]) -> str:
    return (
        f"the provider may not write {name}: its parameter WritableNames is {','.join(writable_names)}. "
        "Choose a name that matches, or update the pinned-secrets stack with a pattern for this one."
    )


def read_generate(written: Mapping[str, str]) -> Generate:
    return Generate(
        length=int(written.get("Length", Generate.length)),
        exclude_characters="".join(sorted(set(written.get("ExcludeCharacters", "")))),
        exclude_punctuation=written.get("ExcludePunctuation", "").lower() == "true",
        serial=written.get("Serial", ""),
    )


def is_reserved(tag_key: str) -> bool:
    return tag_key.lower().startswith(("aws:", "pinned-secrets:"))


def _generate(written: Mapping[str, Any]) -> Mistakes:
    found = list(_fields(written, _GENERATE, ("Generate",)))
    yield from found
    known = {key: value for key, value in written.items() if value is not UNKNOWN}
    if not found and len("".join(read_generate(known).alphabets)) < 2:
        yield ("Generate", "ExcludeCharacters"), "ExcludeCharacters leaves nothing to choose from. Exclude fewer."


def _tags(tags: list[Any]) -> Mistakes:
    if len(tags) > MAX_TAGS:
        yield ("Tags",), f"it takes at most {MAX_TAGS} tags, since the provider needs the other five. Remove some."
    seen = set()
    for index, tag in enumerate(tags):
        if tag is UNKNOWN:
            continue
        if not isinstance(tag, dict) or tag.keys() != _TAG.keys():
            yield ("Tags", index), "each of Tags must have a Key and a Value, and nothing else."
            continue
        yield from _fields(tag, _TAG, ("Tags", index))
        if isinstance(key := tag["Key"], str):
            if is_reserved(key):
                yield ("Tags", index), "tag keys that start with aws: or pinned-secrets: are reserved. Use another."
            elif key in seen:
                yield ("Tags", index), "two tags have the same Key. Remove one."
            seen.add(key)


Rule = tuple[Callable[[Any], bool], str]
"""A test, and what passes it."""


def _fields(written: Mapping[str, Any], rules: Mapping[str, Rule], path: Path) -> Mistakes:
    for key, value in written.items():
        if key not in rules:
            near = difflib.get_close_matches(str(key), rules, n=1)
            listed = ", ".join(each for each in rules if not each.startswith("Service"))
            fix = f"Did you mean {near[0]}?" if near else f"It takes {listed}."
            yield (*path, key), f"{path[0] if path else 'a declared secret'} has no property {key}. {fix}"
        elif value is not UNKNOWN and not rules[key][0](value):
            yield (*path, key), f"{key} must be {rules[key][1]}."


def _text(form: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and re.fullmatch(form, value, re.DOTALL) is not None


_is_name = _text(r"(/[a-zA-Z0-9_.-]+)+")
_ANYTHING: Rule = (lambda _: True, "")
_PROPERTIES: dict[str, Rule] = {
    "Name": _ANYTHING,
    "Generate": (lambda value: isinstance(value, dict), "an object, such as {Length: 32}"),
    "Encrypted": (_text(".*"), "the text that the command `encrypt` prints"),
    "KeyId": (_text(r"[a-zA-Z0-9:/_-]{1,256}"), "the id, ARN or alias of a KMS key"),
    "Description": (_text(r".{0,1024}"), "text of at most 1024 characters"),
    "Tags": (lambda value: isinstance(value, list), "a list, such as [{Key: team, Value: shop}]"),
    "ServiceToken": _ANYTHING,
    "ServiceTimeout": _ANYTHING,
}
_GENERATE: dict[str, Rule] = {
    "Length": (
        lambda value: _text(r"[0-9]{1,4}")(value) and 1 <= int(value) <= MAX_BYTES,
        f"a whole number from 1 to {MAX_BYTES}",
    ),
    "ExcludeCharacters": (_text(".*"), "text"),
    "ExcludePunctuation": (_text("(?i:true|false)"), "true or false"),
    "Serial": (_text(".*"), "a number or text"),
}
_TAG: dict[str, Rule] = {
    "Key": (_text(r"[\w .:/=+@-]{1,128}"), f"1 to 128 {_TAG_CHARACTERS}"),
    "Value": (_text(r"[\w .:/=+@-]{0,256}"), f"at most 256 {_TAG_CHARACTERS}"),
}
