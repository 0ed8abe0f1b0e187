"""The stacks that could be neither updated nor deleted without the provider."""

import json
from typing import Any

from pinned_secrets._internal.account.stacks import DeployedStack, all_stacks
from pinned_secrets._internal.aws import cloudformation
from pinned_secrets._internal.aws.session import Aws, in_parallel
from pinned_secrets._internal.model.names import CUSTOM_TYPE, MACRO, PROVIDER_STACK, RESOURCE_TYPE
from pinned_secrets._internal.model.revisions import is_revision_arn
from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.yaml_text import parse_yaml

_KINDS = {RESOURCE_TYPE: "a pinned task definition", CUSTOM_TYPE: "a declared secret"}
_ANY_CUSTOM_TYPE = "AWS::CloudFormation::CustomResource"


def dependents(aws: Aws) -> dict[str, str]:
    """Why each needs it, by name. A stack that can't be read raises, and is never taken for one that doesn't."""
    stacks = [each for each in all_stacks(aws) if each.exists and each.name != PROVIDER_STACK]
    reasons = in_parallel(lambda stack: _reason(aws, stack), stacks)
    return dict(sorted((stack.name, reason) for stack, reason in zip(stacks, reasons, strict=True) if reason))


def _reason(aws: Aws, stack: DeployedStack) -> str | None:
    for each in stack.resources().values():
        kind = RESOURCE_TYPE if each.type == _ANY_CUSTOM_TYPE and is_revision_arn(each.physical_id) else each.type
        if kind in _KINDS:
            return f"it has {_KINDS[kind]}"
    if stack.details.status == "ROLLBACK_COMPLETE":  # It is empty, and can only be deleted.
        return None
    return reason_in(cloudformation.template_text(aws, "Original", stack.id))


def reason_in(text: str) -> str | None:
    """For a template whose resources may have yet to be made."""
    if not any(word in text for word in (MACRO, *_KINDS)):
        return None
    try:
        template = json.loads(text)
    except ValueError:
        template = parse_yaml(text)
    if template is None:
        return "its template can't be parsed, and mentions Pinned Secrets"
    if _runs_macro(template):
        return f"its template has the Transform {MACRO}"
    types = (str(section(each).get("Type")) for each in section(template, "Resources").values())
    return next((f"its template has {_KINDS[kind]}" for kind in types if kind in _KINDS), None)


def _runs_macro(node: Any) -> bool:
    if isinstance(node, list):
        return any(map(_runs_macro, node))
    return any(
        (key in ("Transform", "Fn::Transform") and f'"{MACRO}"' in json.dumps(child)) or _runs_macro(child)
        for key, child in section(node).items()
    )
