"""The third step: the resource's own stages, run on each definition as far as metadata takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.model.names import MACRO
from pinned_secrets._internal.model.problems import Invalid, Path
from pinned_secrets._internal.model.references import Kind, parse
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.preflight import Findings, TaskSpec, forecast, preflight, read_spec
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.preflight.convert import UNKNOWN
from pinned_secrets._internal.preflight.forecast import Forecast
from pinned_secrets._internal.preflight.kept_images import with_kept_images, written_images
from pinned_secrets._internal.preflight.spec import secret_entries
from pinned_secrets._internal.stored.formats import NewerFormat
from pinned_secrets._internal.stored.snapshots import Owner
from pinned_secrets._internal.template.branches import Guards, is_object
from pinned_secrets._internal.template.unknown import Origin
from pinned_secrets_tools._internal.check.application import Application, StackPath
from pinned_secrets_tools._internal.check.overlay import Overlay, lay_over
from pinned_secrets_tools._internal.check.planned_account import PlannedAccount
from pinned_secrets_tools._internal.check.provider import Lenient
from pinned_secrets_tools._internal.check.roles import Viewpoint
from pinned_secrets_tools._internal.check.values import SNIPPET, Resource, Values

_CLOUDFORMATIONS_OWN = ("ServiceToken", "ServiceTimeout")
_ANY_TEXT = ("Name", "Text", "Key")
"""The properties in which a stand-in does no harm."""
_MOST_BRANCHES = 17
"""Of one definition, under conditions that aren't decided. Each takes a rehearsal of its own."""


@dataclass(frozen=True)
class Rehearsal:
    """What each stage made of one branch of one definition."""

    resource: Resource
    overlay: Overlay
    account: PlannedAccount
    viewpoint: Viewpoint
    config: Config | None
    spec: TaskSpec
    findings: Findings
    analysis: Findings
    """The same, unless the definition turns `AnalyzePolicies` off."""
    forecast: Forecast
    too_new: str
    """What to say, if a later release wrote what the resource holds. That is then left out of the forecast."""

    @property
    def values(self) -> Values:
        return self.resource.values

    @property
    def current(self) -> Revision | None:
        return self.values.stack.revisions.get(self.resource.id)

    @cached_property
    def entries(self) -> list[tuple[tuple[str, str], Path, dict[str, Any]]]:
        """Each object that names a secret, after its container's name and its own, and its path."""
        found = secret_entries(self.spec.request)
        return [((container, name.removeprefix("log:")), path, written) for path, container, name, written in found]


Rehearsals = Mapping[StackPath, Mapping[str, Sequence[Rehearsal]]]
"""By stack, and by the logical id of the custom resource: one for each of the definition's first branches."""


def rehearse(application: Application, overlay: Overlay, config: Config | None) -> Rehearsals:
    @cache
    def assuming(path: StackPath, guards: Guards) -> tuple[Values, Overlay]:
        values = application.stacks[path].values.assuming(guards)
        if not guards:
            return values, overlay
        stacks = [values if at == path else each.values for at, each in application.stacks.items()]
        return values, lay_over(stacks, overlay.today)

    read = []
    for path, evaluation in application.stacks.items():
        for name, branches in evaluation.definitions.items():
            for values, laid in (assuming(path, guards) for guards in list(branches.uses)[:_MOST_BRANCHES]):
                resource = (values if name in values.made else evaluation.values).resource(name)
                read.append((resource, laid, read_definition(resource, laid)))
    overlay.describe(each.source for _, _, spec in read for binding in spec.bindings.values() for each in binding.reads)

    found: dict[StackPath, dict[str, list[Rehearsal]]] = {path: {} for path in application.stacks}
    for resource, laid, spec in read:
        viewpoint = Viewpoint(resource.values.path, spec.unordered_policies, partial(application.waits_for, resource))
        found[viewpoint.stack].setdefault(resource.id, []).append(_run_stages(resource, laid, spec, viewpoint, config))
    return found


def read_definition(resource: Resource, overlay: Overlay) -> TaskSpec:
    stack, before = resource.values.stack, resource.values.before
    written = {key: each for key, each in resource.properties.items() if key not in _CLOUDFORMATIONS_OWN}
    shape = ecs.request_shape(overlay.today.aws)
    spec = read_spec(_properties(written, overlay), Owner(stack.id, resource.id), shape, stack.tags)
    updated = before.resource(resource.id) if before and resource.id in before.made else None
    replaced = resource.id if resource.id in stack.physical_ids else spec.name
    return with_kept_images(
        overlay.today.aws,
        spec,
        replaces=stack.physical_ids.get(replaced),
        written=written_images(updated.properties) if updated else None,
        running=stack.running.get(spec.settings.images_from or ""),
        previous=stack.revisions.get(replaced),
    )


def _run_stages(
    resource: Resource, overlay: Overlay, spec: TaskSpec, viewpoint: Viewpoint, config: Config | None
) -> Rehearsal:
    aws, account = overlay.today.aws, PlannedAccount(overlay, spec, viewpoint)
    bounds = config and Lenient(**vars(config), stand_ins=overlay.today.stand_ins)
    findings = analysis = preflight(spec, account, bounds)
    if findings.problems and resource.values.stack.deployed and not viewpoint.with_added:
        return _run_stages(resource, overlay, spec, replace(viewpoint, with_added=True), config)
    if not spec.settings.analyze_policies:
        analysis = preflight(replace(spec, settings=replace(spec.settings, analyze_policies=True)), account, bounds)
    try:
        expected, too_new = forecast(aws, spec, findings, account, resource.values.stack.revisions.get(resource.id)), ""
    except NewerFormat as error:
        expected, too_new = forecast(aws, spec, findings, account), str(error)
    return Rehearsal(resource, overlay, account, viewpoint, config, spec, findings, analysis, expected, too_new)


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
    if not isinstance(node, str) or not overlay.today.stand_ins.origins(node) or key in _ANY_TEXT:
        return node
    if key in ("ExecutionRoleArn", "TaskRoleArn"):
        return node if overlay.roles.made(node) else UNKNOWN
    return node if key in ("ValueFrom", "CredentialsParameter") and _has_its_form(node, overlay) else UNKNOWN


def _has_its_form(value_from: str, overlay: Overlay) -> bool:
    """Whether the known parts settle what kind of source it is, and where."""
    origins = overlay.today.stand_ins.origins
    if Origin.ANYWHERE not in origins(value_from):
        return True
    for kind in (None, Kind.SECRETS_MANAGER):
        try:
            source = parse(value_from, overlay.today.home, kind)
        except Invalid:
            continue
        start = ":".join(value_from.split(":")[:5]) if value_from.startswith("arn:") else value_from[:6]
        if overlay.creator(source) or not origins(start):
            return True
    return False
