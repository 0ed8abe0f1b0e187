"""Reading a file of the user's as text, within CloudFormation's limits."""

import codecs
from dataclasses import dataclass
from pathlib import Path

import yaml

from pinned_secrets._internal.macro.limits import MAX_BYTES, MAX_DEPTH
from pinned_secrets_tools._internal.errors import UsageError

MAX_FILE_BYTES = 4 * MAX_BYTES
"""CloudFormation's limit in the widest encoding."""
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decoded(path, file.read(MAX_FILE_BYTES + 1))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from None


def decoded(path: Path, data: bytes) -> str:
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{path}: the file is far over CloudFormation's limit of 1 MB. Make it smaller.")
    unmarked = "utf-16-be" if data[:1] == b"\0" else "utf-16-le" if data[1:2] == b"\0" else "utf-8-sig"
    encoding = next((name for bom, name in _BOMS if data.startswith(bom)), unmarked)
    try:
        return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise UsageError(f"{path}:{line}: this line is not {error.encoding.upper()}. Save the file as UTF-8.") from None


@dataclass
class _Node:
    """A part of a YAML document, measured with its aliases expanded."""

    anchor: str | None = None
    size: int = 0
    depth: int = 0


def refuse_huge(path: Path, text: str) -> None:
    """Measures a document with its aliases expanded, without expanding them."""
    anchored: dict[str | None, _Node] = {}
    opened, total = [_Node()], 0
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            ended = _Node()
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append(_Node(event.anchor, size=2))
                anchored[event.anchor] = _Node(size=MAX_BYTES)  # An alias inside its own anchor has no end.
                total += 2
            elif isinstance(event, yaml.CollectionEndEvent):
                ended = opened.pop()
            elif isinstance(event, yaml.AliasEvent):
                ended = anchored.get(event.anchor, ended)
                total += ended.size
            elif isinstance(event, yaml.ScalarEvent):
                ended = _Node(event.anchor, size=len(event.value) + 1)
                total += ended.size
            anchored[ended.anchor] = ended
            opened[-1].size += ended.size
            opened[-1].depth = max(opened[-1].depth, ended.depth + 1)
            line = event.start_mark.line + 1 if event.start_mark else 1
            if total > MAX_BYTES:
                raise UsageError(f"{path}:{line}: with any aliases expanded, the file passes 1 MB here. Split it.")
            if len(opened) - 1 + ended.depth > MAX_DEPTH:
                raise UsageError(f"{path}:{line}: this nests more than {MAX_DEPTH} levels deep. Flatten it.")
    except yaml.YAMLError:
        return  # The decoder reports it.
