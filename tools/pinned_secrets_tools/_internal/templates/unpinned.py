"""Resources that take secrets, and that the macro doesn't pin."""

from collections.abc import Iterator
from typing import Any

from pinned_secrets._internal.macro.definitions import read_settings
from pinned_secrets._internal.macro.scan import kinds_in
from pinned_secrets._internal.macro.slips import looks_versioned
from pinned_secrets._internal.model.problems import Invalid, Path, Problem
from pinned_secrets._internal.model.references import Kind
from pinned_secrets._internal.model.settings import Settings
from pinned_secrets._internal.template.branches import Place, call, leaves, section
from pinned_secrets._internal.template.existence import exists
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets._internal.template.text import flatten, sketch

_TYPES = (
    "AWS::AppRunner::Service",
    "AWS::Batch::JobDefinition",
    "AWS::ECS::DaemonTaskDefinition",
    "AWS::ECS::ExpressGatewayService",
    "AWS::ECS::Service",
)
_VERSION = "A parameter's version or label here may be refused, or give an empty variable. Remove it."
_REFERENCE = "CloudFormation takes no ssm-secure reference here. Name the parameter as a secret, without a version."
_FLOATS = "It floats in spite of PinAll. To accept that, set Enabled: false in this resource's settings."


def unpinned_secrets(template: dict[str, Any], scope: Scope) -> Iterator[Problem]:
    """Each place in one where the user seems to expect a pin."""
    defaults, _ = read_settings(template, (), Settings())
    for name, resource in section(template, "Resources").items():
        kind = section(resource).get("Type")
        if kind not in _TYPES or exists(resource, scope) is False:
            continue
        settings, _ = read_settings(resource, ("Resources", name), defaults)
        pin_all = settings.pin_all and settings.enabled is not False
        for node, path in _texts(resource.get("Properties"), Place(("Resources", name, "Properties")), scope):
            if advice := _advice(node, path, scope, pin_all=pin_all):
                message = f"this secret isn't pinned: the macro pins only task definitions, not an {kind}. {advice}"
                yield Problem(name, message, path, code="not-pinned")


def _texts(node: Any, place: Place, scope: Scope) -> Iterator[tuple[Any, Path]]:
    """Each scalar and function, in the branches that the deploy may take."""
    for leaf, at in leaves(node, place):
        if scope.holds(at.guards) is False:
            continue
        if call(leaf)[0] or not isinstance(leaf, dict | list):
            yield leaf, at.path
        else:
            for key, child in leaf.items() if isinstance(leaf, dict) else enumerate(leaf):
                yield from _texts(child, at.at(key), scope)


def _advice(node: Any, path: Path, scope: Scope, *, pin_all: bool) -> str | None:
    try:
        if Kind.SSM_SECURE in kinds_in(node, scope):
            return _REFERENCE
        if "ValueFrom" not in path and not {"RuntimeEnvironmentSecrets", "Value"} <= set(path):
            return None
        value_from, _ = sketch(flatten(node, scope), scope)
    except Invalid:
        return None
    return _VERSION if looks_versioned(value_from) else _FLOATS if pin_all else None
