"""Reading a template as people save it, and writing one back in the same format."""

import codecs
import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from cfnlint.decode import decode_str

from pinned_secrets._internal.macro.limits import MAX_BYTES, MAX_DEPTH
from pinned_secrets._internal.macro.slips import UNQUOTED
from pinned_secrets_tools._internal.errors import UsageError

_MAX_FILE_BYTES = 4 * MAX_BYTES
"""CloudFormation's limit in the widest encoding."""
_PLACE = re.compile(r' in "<unicode string>", line (\d+), column \d+')
_SURROGATE = re.compile(r"\\u[dD](?=[89a-fA-F])")
_CAUSES = (
    (r"^\s*```", "is a Markdown fence. Remove it."),
    (r"^\s*(//|/\*)", "is a comment, which JSON doesn't have. Remove it."),
    ("\xa0", "has a no-break space. Use a plain one."),
    (r'^ *\t\s*[^\s"\[\]{}]', "is indented with a tab. Use spaces."),
)
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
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
    text = read_text(path)
    is_json = text.lstrip().startswith("{")
    # The decoder reads JSON as YAML, which has no surrogate pairs. Of JSON, only its lines are used.
    decodable = _SURROGATE.sub(r"\\u1", text) if is_json else text
    _refuse_huge(path, decodable, is_json)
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


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from None
    if len(data) > _MAX_FILE_BYTES:
        raise UsageError(f"{path}: the file is far over CloudFormation's limit of 1 MB. Split the stack.")
    unmarked = "utf-16-be" if data[:1] == b"\0" else "utf-16-le" if data[1:2] == b"\0" else "utf-8-sig"
    encoding = next((name for bom, name in _BOMS if data.startswith(bom)), unmarked)
    try:
        return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise UsageError(f"{path}:{line}: this line is not {error.encoding.upper()}. Save the file as UTF-8.") from None


def _refuse_huge(path: Path, text: str, is_json: bool) -> None:
    """Measures the template with its aliases expanded, without expanding them."""
    size = 0
    sizes: dict[str, int] = {}
    opened: list[tuple[str | None, int]] = []
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        for event in yaml.parse(text.replace("\t", " ") if is_json else text, loader):
            if isinstance(event, yaml.AliasEvent):
                recursive = any(anchor == event.anchor for anchor, _ in opened)
                size += MAX_BYTES if recursive else sizes.get(str(event.anchor), 0)
            elif isinstance(event, yaml.ScalarEvent):
                size += sizes.setdefault(event.anchor, len(event.value) + 1) if event.anchor else len(event.value) + 1
            elif isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, size))
                size += 2
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, start = opened.pop()
                sizes[str(anchor)] = size - start
            line = event.start_mark.line + 1 if event.start_mark else 1
            if size > MAX_BYTES:
                raise UsageError(f"{path}:{line}: with any aliases expanded, the template passes 1 MB here. Split it.")
            if len(opened) > MAX_DEPTH:
                raise UsageError(f"{path}:{line}: this nests more than {MAX_DEPTH} levels deep. Flatten it.")
    except yaml.YAMLError:
        return  # The decoder reports it.


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True  # CloudFormation has none.

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML would leave 012345678901 bare, and other readers would take it for a number.
        style = "|" if "\n" in data else "'" if data[:1].isdigit() else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
