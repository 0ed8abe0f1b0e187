"""Templates that the macro can't take, whatever their task definitions hold."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pinned_secrets._internal.model.documents import listed
from pinned_secrets._internal.model.names import MACRO
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.template.branches import CONTAINERS, section

MAX_DEPTH = 100
MAX_RESOURCES = 500
MAX_BYTES = 1_000_000

TOO_DEEP = Problem(
    "Template", f"it nests more than {MAX_DEPTH} levels deep. Flatten its deepest expression.", code="limit"
)
SNIPPET = Problem(
    "Template",
    f"{MACRO} needs the whole template, with its Resources, so it can't be used in Fn::Transform. "
    f"Write `Transform: {MACRO}` at the top level.",
    code="bad-transform",
)


def too_deep(template: Any) -> bool:
    level = [template]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for node in level
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, CONTAINERS)
        ]
    return bool(level)


def transforms(template: dict[str, Any]) -> list[Any]:
    written = template.get("Transform", [])
    return [each.get("Name") if isinstance(each, dict) else each for each in listed(written)]


def loop_may_need_pinning(template: dict[str, Any], by_default: bool) -> bool:
    """Whether an `Fn::ForEach` holds a task definition that the macro might take over once it is expanded."""
    loops = [body for name, body in template["Resources"].items() if str(name).startswith("Fn::ForEach::")]
    text = _compact(loops)
    if "AWS::ECS::TaskDefinition" not in text:
        return False
    text += _compact(template.get("Mappings"))
    return by_default or any(sign in text for sign in ("ssm-secure", "ValueFrom", MACRO))


def unexpanded_loops(template: dict[str, Any]) -> Iterator[Problem]:
    for part in ("Resources", "Outputs", "Conditions"):
        if re.search('"Fn::ForEach::[^"]*":', _compact(template.get(part))):
            message = f"Fn::ForEach must be expanded first. List AWS::LanguageExtensions before {MACRO} in Transform."
            yield Problem(part, message, (part,), code="bad-transform")


def blue_green(template: dict[str, Any]) -> Iterator[Problem]:
    hooks = section(template, "Hooks")
    paths = [("Hooks", name) for name in hooks if section(hooks, name).get("Type") == "AWS::CodeDeploy::BlueGreen"]
    if paths or "AWS::CodeDeployBlueGreen" in transforms(template):
        message = (
            "the AWS::CodeDeployBlueGreen hook works only on native task definitions. "
            "Use ECS's own blue/green strategy, or set Enabled: false and remove the references."
        )
        yield Problem("Template", message, paths[0] if paths else ("Transform",), code="unsupported")


def exceeded(output: dict[str, Any]) -> Iterator[Problem]:
    sizes = {
        "resources": (len(output["Resources"]), MAX_RESOURCES),
        "bytes": (len(_compact(output)), MAX_BYTES),
    }
    for unit, (size, limit) in sizes.items():
        if size > limit:
            message = (
                f"with its secrets pinned it has {size} {unit}, and CloudFormation takes {limit}. Split the stack."
            )
            yield Problem("Template", message, ("Resources",), code="limit")


def _compact(node: Any) -> str:
    return json.dumps(node, separators=(",", ":"), default=str, check_circular=False)
