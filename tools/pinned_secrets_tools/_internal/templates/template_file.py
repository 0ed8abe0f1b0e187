"""Reading a template as people save it, and writing one back in the same format."""

import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from cfnlint.decode import decode_str

from pinned_secrets._internal.macro.slips import UNQUOTED
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.templates.text_file import read_text, refuse_huge

_PLACE = re.compile(r' in "<unicode string>", line (\d+), column \d+')
_SURROGATE = re.compile(r"\\u[dD](?=[89a-fA-F])")
_CAUSES = (
    (r"^\s*```", "is a Markdown fence. Remove it."),
    (r"^\s*(//|/\*)", "is a comment, which JSON doesn't have. Remove it."),
    ("\xa0", "has a no-break space. Use a plain one."),
    (r'^ *\t\s*[^\s"\[\]{}]', "is indented with a tab. Use spaces."),
)


@dataclass(frozen=True)
class TemplateFile:
    """A template, and the file that it came from."""

    path: Path
    template: dict[str, Any]
    """As CloudFormation would hand it to a macro: plain JSON data."""
    is_json: bool
    marked: Any
    """cfn-lint's nodes, which know their lines."""

    def line(self, path: tuple[str | int, ...]) -> int:
        """The line of the path, or of as much of it as the file has."""
        node, line = self.marked, 0
        for key in path:
            if isinstance(node, dict) and key in node:
                written = next(each for each in node if each == key)
                node = node[key]
            elif isinstance(node, list) and isinstance(key, int) and key < len(node):
                written = node = node[key]
            else:
                break
            line = written.start_mark.line if hasattr(written, "start_mark") else line
        return line + 1


def dump(template: Any, *, as_json: bool) -> str:
    if as_json:
        return json.dumps(template, indent=2, ensure_ascii=False) + "\n"
    return yaml.dump(template, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def read(path: Path) -> TemplateFile:
    return parse(path, read_text(path))


def parse(path: Path, text: str) -> TemplateFile:
    """`path` names it in messages."""
    is_json = text.lstrip().startswith("{")
    # The decoder reads JSON as YAML, which has no surrogate pairs. Of JSON, only its lines are used.
    decodable = _SURROGATE.sub(r"\\u1", text) if is_json else text
    refuse_huge(path, decodable.replace("\t", " ") if is_json else decodable)
    logging.getLogger("cfnlint").setLevel(logging.CRITICAL)
    marked, errors = decode_str(decodable)
    if errors:
        message = " ".join(errors[0].message.split())
        place = _PLACE.search(message)  # For some errors, cfn-lint has the line only in the message.
        line = int(place[1]) if place else errors[0].linenumber
        if re.search(r"Unhashable type.*resolve\s*:", message):
            raise UsageError(f"{path}:{line}: {UNQUOTED}")
        raise UsageError(f"{path}:{line}: {_PLACE.sub('', message).rstrip('.')}.{_likely_cause(text, line)}")
    if not isinstance(marked, dict) or not isinstance(marked.get("Resources"), dict):
        raise UsageError(f"{path}:1: this is no CloudFormation template: it has no Resources section.")
    template = plain(marked)
    if is_json:  # YAML reads a few of JSON's numbers and escapes differently.
        try:
            template = json.loads(text)
        except json.JSONDecodeError as error:
            if decodable != text:
                raise UsageError(f"{path}:{error.lineno}: this is not valid JSON: {error.msg}.") from None
            is_json = False
    return TemplateFile(path, template, is_json, marked)


def plain(node: Any) -> Any:
    if isinstance(node, dict):
        return {str(key).lower() if isinstance(key, bool) else str(key): plain(value) for key, value in node.items()}
    if isinstance(node, list):
        return [plain(item) for item in node]
    return node if node is None or isinstance(node, int | float) else str(node)


def _likely_cause(text: str, line: int) -> str:
    """The parser may notice only on the next line, or a few lines after a stray first one."""
    nearby = [(number, each) for number, each in enumerate(text.split("\n"), 1) if number in (1, line - 1, line)]
    found = (f" Line {number} {cause}" for number, each in nearby for sign, cause in _CAUSES if re.search(sign, each))
    return next(found, "")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True  # CloudFormation has none.

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML would leave 012345678901 bare, and other readers would take it for a number.
        style = "|" if "\n" in data else "'" if data[:1].isdigit() else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
