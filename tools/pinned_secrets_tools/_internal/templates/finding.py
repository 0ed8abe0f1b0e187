"""Finding the templates that a command is given: files, or the stacks in a CDK app's `cdk.out`."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pinned_secrets._internal.template.branches import section
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.templates import template_file
from pinned_secrets_tools._internal.templates.template_file import TemplateFile

_ENVIRONMENT = re.compile(r"aws://(?:(?P<account>\d+)|unknown-account)/(?:unknown-region|(?P<region>[a-z\d-]+))")


@dataclass(frozen=True)
class Found:
    """A template, and what a CDK app says of where it goes."""

    file: TemplateFile
    of_app: bool = False
    stack_name: str | None = None
    display_name: str | None = None
    account: str | None = None
    region: str | None = None


def find(paths: Sequence[Path]) -> list[Found]:
    found: list[Found] = []
    for path in dict.fromkeys(paths):
        these = list(_of_app(path, set())) if path.is_dir() else [Found(template_file.read(path))]
        if not these:
            raise UsageError(f"{path} has no stacks. Run `cdk synth`.")
        found += these
    return found


def of_stack(path: Path, stack: str) -> Found:
    """In a CDK app, a stack goes by its name, its ARN or its path, as `cdk list` prints it."""
    found = find([path])
    name = stack.split("/")[1] if stack.startswith("arn:") and "/" in stack else stack
    matching = [each for each in found if not each.of_app or name in (each.stack_name, each.display_name)]
    if len(matching) != 1:
        names = ", ".join(each.display_name for each in matching or found if each.display_name)
        raise UsageError(
            f"{path} has {'several stacks named' if matching else 'no stack'} {name}. Give one of: {names}."
        )
    return matching[0]


def _of_app(folder: Path, seen: set[Path]) -> Iterator[Found]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    for name, artifact in section(_manifest(folder), "artifacts").items():
        kind, properties = section(artifact).get("type"), section(artifact, "properties")
        if kind == "cdk:cloud-assembly":
            yield from _of_app(folder / str(properties.get("directoryName")), seen)
        elif kind == "aws:cloudformation:stack":
            environment = _ENVIRONMENT.fullmatch(str(artifact.get("environment")))
            account, region = environment.groups() if environment else (None, None)
            path = folder / str(properties.get("templateFile"))
            if not _is_empty(path):
                stack_name = str(properties.get("stackName", name))
                file, shown = template_file.read(path), str(artifact.get("displayName", stack_name))
                yield Found(file, True, stack_name, shown, account, region)


def assets_in(folder: Path) -> dict[str, Path]:
    """The files that CDK would upload, by the last part of their key. A nested stack's template is one."""
    assets = (each for path in folder.glob("*.assets.json") for each in section(_json(path), "files").values())
    return {
        str(section(destination).get("objectKey")).rpartition("/")[2]: folder / str(section(each, "source").get("path"))
        for each in assets
        for destination in section(each, "destinations").values()
    }


def _is_empty(template: Path) -> bool:
    """CDK writes no `Resources` for a stack that has none."""
    found = _json(template)
    return isinstance(found, dict) and "Resources" not in found


def _manifest(folder: Path) -> Any:
    if (found := _json(folder / "manifest.json")) is None:
        raise UsageError(
            f"{folder} is a folder with no manifest.json to read. Give a template, or a CDK app's cdk.out."
        )
    return found


def _json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
