"""Running the resource's stages on one definition, as far as metadata takes them."""

from dataclasses import dataclass, replace
from typing import Any

from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.names import MACRO
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Kind, parse
from pinned_secrets._internal.model.revisions import Revision, is_revision_arn
from pinned_secrets._internal.preflight import Findings, TaskSpec, forecast, preflight, read_spec
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.preflight.convert import UNKNOWN
from pinned_secrets._internal.preflight.forecast import Forecast
from pinned_secrets._internal.preflight.pull_rules import with_running_images
from pinned_secrets._internal.stored.snapshots import Owner
from pinned_secrets._internal.template.branches import is_object
from pinned_secrets._internal.template.unknown import Origin
from pinned_secrets_tools._internal.check.overlay import Overlay
from pinned_secrets_tools._internal.check.provider import Lenient
from pinned_secrets_tools._internal.check.values import SNIPPET

_CLOUDFORMATIONS_OWN = ("ServiceToken", "ServiceTimeout")
_ANY_TEXT = ("Name", "Text", "Key")
"""The properties in which a stand-in does no harm."""


@dataclass(frozen=True)
class Rehearsal:
    """What each stage made of one definition."""

    overlay: Overlay
    written: dict[str, Any]
    """Its properties, with stand-ins."""
    spec: TaskSpec
    findings: Findings
    analysis: Findings
    """The same, unless the definition turns `AnalyzePolicies` off."""
    forecast: Forecast
    current: Revision | None


def rehearse(aws: Aws, overlay: Overlay, logical_id: str, config: Config | None) -> Rehearsal:
    """`logical_id` is the custom resource's."""
    stack = overlay.values.stack
    written = {
        key: each for key, each in overlay.values.properties(logical_id).items() if key not in _CLOUDFORMATIONS_OWN
    }
    properties = _properties(written, overlay)
    spec = read_spec(properties, Owner(stack.id, logical_id), ecs.request_shape(aws), stack.tags)

    if spec.settings.images_from and (running := stack.running.get(spec.settings.images_from)):
        spec = with_running_images(spec, stack.written_images.get(logical_id, {}), running)

    overlay.turn_to(spec)
    bounds = config and Lenient(**vars(config), stand_ins=overlay.values.stand_ins)
    findings = analysis = preflight(spec, overlay, bounds)
    if not spec.settings.analyze_policies:
        analysis = preflight(replace(spec, settings=replace(spec.settings, analyze_policies=True)), overlay, bounds)

    physical_id = stack.physical_ids.get(logical_id, "")
    current = ecs.describe(aws, physical_id) if is_revision_arn(physical_id) else None
    return Rehearsal(
        overlay=overlay,
        written=written,
        spec=spec,
        findings=findings,
        analysis=analysis,
        forecast=forecast(aws, spec, findings, overlay, current),
        current=current,
    )


def _properties(written: dict[str, Any], overlay: Overlay) -> dict[str, Any]:
    properties = {key: _known(each, key, overlay) for key, each in written.items() if not key.startswith("Fn::")}
    if len(properties) < len(written):
        properties = {"ContainerDefinitions": UNKNOWN, "ExecutionRoleArn": UNKNOWN, **properties}
    if isinstance(settings := properties.pop(MACRO, {}), dict):
        settings = {
            key: each for key, each in settings.items() if UNKNOWN not in (each if isinstance(each, list) else [each])
        }
    return properties if settings is UNKNOWN else {**properties, MACRO: settings}


def _known(node: Any, key: str, overlay: Overlay) -> Any:
    """Puts `UNKNOWN` wherever a stand-in could be mistaken for a wrong value."""
    if isinstance(node, list):
        return [_known(item, key, overlay) for item in node]
    if isinstance(node, dict):
        if SNIPPET in node or not is_object(node):
            return UNKNOWN
        return {name: _known(item, name, overlay) for name, item in node.items()}
    if not isinstance(node, str) or not overlay.values.stand_ins.origins(node) or key in _ANY_TEXT:
        return node
    if key in ("ExecutionRoleArn", "TaskRoleArn"):
        return node if overlay.roles.logical_id(node) else UNKNOWN
    return node if key in ("ValueFrom", "CredentialsParameter") and _has_its_form(node, overlay) else UNKNOWN


def _has_its_form(value_from: str, overlay: Overlay) -> bool:
    """Whether the known parts settle what kind of source it is, and where."""
    origins = overlay.values.stand_ins.origins
    if Origin.ANYWHERE not in origins(value_from):
        return True
    for kind in (None, Kind.SECRETS_MANAGER):
        try:
            source = parse(value_from, overlay.values.home, kind)
        except Invalid:
            continue
        start = ":".join(value_from.split(":")[:5]) if value_from.startswith("arn:") else value_from[:6]
        if overlay.creator(source) or not origins(start):
            return True
    return False
