"""CloudFormation gives back `?` for each non-ASCII character of a template, so any `?` in one is in doubt. No AWS.

A change set is worked out against the true template. So if the processed one, sent back as it came, changes no
resource, each `?` in those resources is real. Nothing can settle one that is anywhere else.
"""

from collections.abc import Mapping
from typing import Any

from pinned_secrets._internal.account.processed import Processed, definitions_in, strings
from pinned_secrets._internal.model.names import MACRO
from pinned_secrets._internal.model.problems import Path
from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.rename import renamed


def mangled(text: str) -> str:
    return text.encode("ascii", errors="replace").decode()


def doubts(template: Processed) -> list[Path]:
    """The places that hold a `?`."""
    return list(dict.fromkeys(path for path, text in strings(template.template) if "?" in text))


def restored(template: Mapping[str, Any], source: dict[str, Any]) -> dict[str, Any]:
    """A processed template, with each `?` in its resources replaced by what the source has in that text."""
    definitions = definitions_in(template).items()
    new_ids = {section(each, "Properties", MACRO).get("LogicalId", name): name for name, each in definitions}
    source = renamed(source, new_ids)
    everywhere = _originals(source)
    resources = {
        name: _restore(resource, _originals(section(source, "Resources", name)), everywhere)
        for name, resource in section(template, "Resources").items()
    }
    return {**template, "Resources": resources}


def _originals(node: Any) -> list[str]:
    return [text for _, text in strings(node) if "?" in mangled(text)]


def _restore(node: Any, unused: list[str], everywhere: list[str]) -> Any:
    """Texts that read back alike are paired in order. A transform may have split a text, or brought it from afar."""
    if isinstance(node, dict):
        return {_restore(key, unused, everywhere): _restore(each, unused, everywhere) for key, each in node.items()}
    if isinstance(node, list):
        return [_restore(each, unused, everywhere) for each in node]
    if not isinstance(node, str) or "?" not in node:
        return node
    for index, text in enumerate(unused):
        if mangled(text) == node:
            return unused.pop(index)
    found = ((text, mangled(text).find(node)) for text in (*unused, *everywhere))
    return next((text[start : start + len(node)] for text, start in found if start >= 0), node)
