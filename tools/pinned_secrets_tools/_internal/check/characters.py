"""Generated values that may break the text that they are put in."""

import re
import string
from collections.abc import Iterator

from pinned_secrets._internal.model.declaration_rules import read_generate
from pinned_secrets._internal.model.names import CUSTOM_TYPE
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.model.references import Secret, Source
from pinned_secrets._internal.template.branches import section
from pinned_secrets_tools._internal.check.rehearsal import Rehearsal
from pinned_secrets_tools._internal.check.values import Resource

_NOT_IN_URLS = '"#%/<>?@[\\]^`{|}'


def character_warnings(rehearsal: Rehearsal) -> Iterator[Problem]:
    for binding in rehearsal.findings.bindings.values():
        before = ""
        for part in binding.parts:
            if isinstance(part, str):
                before += part
            elif creator := rehearsal.overlay.creator(part.source):
                (place, banned), (setting, alphabet) = _place(before), _generated(creator, part.source)
                if unsafe := " ".join(each for each in banned if each in alphabet):
                    message = (
                        f"the value that {creator.name} generates is inside {place}, and may hold any of {unsafe}. "
                        f"Set ExcludePunctuation: true under its {setting}, which makes a new value."
                    )
                    yield Problem(binding.where, message, code="unsafe-characters")


def _place(before: str) -> tuple[str, str]:
    """What a value that follows that text is inside, and the characters that it then can't hold."""
    unescaped = re.sub(r"\\.", "", before)
    last_word = re.split(r"[\s\"']", unescaped)[-1]
    if "://" in last_word:
        return "a URL", _NOT_IN_URLS + ("&+" if "?" in last_word else "")
    if unescaped.count('"') % 2:
        return "double quotes", '"\\'
    if unescaped.count("'") % 2:
        return "single quotes", "'"
    if ";" in before and before.endswith("="):
        return "a connection string", ";\"'"
    return ("XML", "<&") if "<" in before and before.endswith(">") else ("", "")


def _generated(creator: Resource, source: Source) -> tuple[str, str]:
    """The property that generates the value, and the characters that it may use. None, if it isn't generated."""
    setting = "Generate" if creator.type == CUSTOM_TYPE else "GenerateSecretString"
    written = section(creator.properties, setting)
    key = source.key if isinstance(source, Secret) else ""
    if setting not in creator.properties or key != written.get("GenerateStringKey", ""):
        return setting, ""
    how = read_generate(
        {name: str(written[name]) for name in written.keys() & {"ExcludeCharacters", "ExcludePunctuation"}}
    )
    if creator.type == CUSTOM_TYPE:
        return setting, "".join(how.alphabets)
    return setting, "" if how.exclude_punctuation else "".join(set(string.punctuation) - set(how.exclude_characters))
