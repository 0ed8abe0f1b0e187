"""What a deploy would register, in the template's own names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from pinned_secrets._internal.account.difference import ROLES, Content, Outline, Place
from pinned_secrets._internal.macro.definitions import NATIVE_TYPE
from pinned_secrets._internal.model.images import shown
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Kind, Location, Source, parse
from pinned_secrets._internal.model.revisions import CREDENTIALS
from pinned_secrets._internal.preflight import TaskSpec
from pinned_secrets._internal.preflight.bindings import Binding, Mode
from pinned_secrets._internal.preflight.pins import Snapshot
from pinned_secrets._internal.preflight.spec import secret_entries
from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.rename import referenced
from pinned_secrets_tools._internal.check.entries import Entry, entries
from pinned_secrets_tools._internal.check.evaluation import Evaluation
from pinned_secrets_tools._internal.check.images import open_images
from pinned_secrets_tools._internal.check.overlay import Overlay
from pinned_secrets_tools._internal.check.rehearsal import Rehearsal, read_definition
from pinned_secrets_tools._internal.check.target import SERVICE
from pinned_secrets_tools._internal.check.values import Resource, Values
from pinned_secrets_tools._internal.check.writers import SourceWriters, StackWriters, listing
from pinned_secrets_tools._internal.templates import preview

AT_DEPLOY = "known only at deploy time"


@dataclass(frozen=True)
class PlannedDefinition:
    """One task definition after the deploy. Its outline leaves the settings out."""

    name: str
    """Its logical id as it is written."""
    resource_id: str
    """The one that its services refer to, once the macro has run."""
    pinned: bool
    outline: Outline
    notes: Mapping[Place, str] = field(default_factory=dict)
    """Why a version isn't known."""


def planned_definitions(
    evaluation: Evaluation,
    rehearsals: Mapping[str, Sequence[Rehearsal]],
    overlay: Overlay,
    writers: StackWriters,
    writes: Callable[[Resource], bool],
) -> Iterator[PlannedDefinition]:
    """`writes` tells whether this deploy has one of the writers act."""
    values, left_native = evaluation.values, evaluation.values.of_type(NATIVE_TYPE)
    resource_ids, acting = {}, cache(lambda found: listing(filter(writes, found.resources), "and"))
    for name, branches in evaluation.definitions.items():
        main, written_id = rehearsals[name][0], branches.definition.logical_id
        if preview.declares_macro(evaluation.template) or not branches.definition.taken_over:
            yield _pinned_definition(
                main, entries(evaluation, branches, next(iter(branches.uses)), main, writers), acting
            )
        else:
            properties = section(values.resolved(section(evaluation.template, "Resources", written_id, "Properties")))
            left_native.append(Resource(values, written_id, NATIVE_TYPE, properties))
            resource_ids[written_id] = name
    for resource in left_native:
        spec = read_definition(resource, overlay)
        outline = _outline(resource, spec, spec.request, {}, ())
        yield PlannedDefinition(resource.id, resource_ids.get(resource.id, resource.id), False, outline)


def named_definitions(values: Values) -> dict[str, set[str]]:
    """For each service, the resources that its `TaskDefinition` refers to."""
    written = {
        name: section(values.resources[name], "Properties") for name, kind in values.made.items() if kind == SERVICE
    }
    return {
        name: referenced(values.scope.chosen(each.get("TaskDefinition"))) & values.resources.keys()
        for name, each in written.items()
    }


def _pinned_definition(
    rehearsal: Rehearsal, judged: Sequence[Entry], acting: Callable[[SourceWriters], str]
) -> PlannedDefinition:
    """`acting` names the writers that this deploy has act."""
    spec, plan, show = rehearsal.spec, rehearsal.forecast.plan, rehearsal.values.stand_ins.shown
    by_path, contents, notes = {entry.path: entry for entry in judged}, {}, {}
    for path, binding in plan.bindings.items():
        place, sources = (
            (binding.container, binding.variable),
            list(dict.fromkeys(each.source for each in binding.reads)),
        )
        changed = acting(by_path[path].writers) if path in by_path else ""
        unsettled = _unsettled(rehearsal, binding, doubted=bool(changed) or path in rehearsal.forecast.doubts)
        if binding.mode is Mode.FLOATING:
            contents[place] = Content.of(sources, spec.home)
        elif (pin := plan.pins.get(path)) and not unsettled:
            snapshot = pin.parameter.name if isinstance(pin, Snapshot) else ""
            contents[place] = Content.of([each.source for each in plan.origins(path)], spec.home, snapshot)
        else:
            versions = tuple(each.version if each.version and each not in unsettled else AT_DEPLOY for each in sources)
            contents[place] = replace(Content.of(sources, spec.home), versions=versions)
            if changed and unsettled:
                notes[show(place[0]), show(place[1])] = f"this deploy changes {changed}"
    outline = _outline(rehearsal.resource, spec, plan.request, contents, plan.tag_notes)
    return PlannedDefinition(spec.name, rehearsal.resource.id, True, outline, notes)


def _unsettled(rehearsal: Rehearsal, binding: Binding, *, doubted: bool) -> list[Source]:
    following, overlay = (read.source for read in binding.reads if not read.fixed), rehearsal.overlay
    return [each for each in following if doubted or overlay.is_new(each) or overlay.is_unnamed(each)]


def _outline(
    resource: Resource,
    spec: TaskSpec,
    request: Mapping[str, Any],
    contents: Mapping[Place, Content],
    tag_notes: tuple[str, ...],
) -> Outline:
    """A variable that isn't among `contents` is registered as it is written."""
    show, secrets, roles = resource.values.stand_ins.shown, {}, {}
    for _, container, variable, entry in secret_entries(spec.request):
        written = _as_written(entry.get("ValueFrom", entry.get("credentialsParameter")), variable, spec.home)
        content = contents.get((container, variable)) or Content.of(written, spec.home)
        in_own_names = replace(
            content, sources=tuple(map(show, content.sources)), versions=tuple(map(show, content.versions))
        )
        secrets[show(container), show(variable)] = in_own_names
    for key, role in ROLES.items():
        if written_role := resource.text(key[0].upper() + key[1:]):
            roles[role] = show(written_role.rpartition("/")[2]) if key in spec.request else AT_DEPLOY
    containers = request.get("containerDefinitions", ())
    images = {show(each["name"]): each["image"] for each in containers if {"name", "image"} <= each.keys()}
    still_open = {show(name): f"{show(image)} ({AT_DEPLOY})" for name, image in open_images(resource).items()}
    shown_images = {name: shown(image, tag_notes) for name, image in images.items()}
    return Outline(secrets, still_open | images, still_open | shown_images, roles)


def _as_written(value_from: object, variable: str, home: Location) -> list[Source]:
    try:
        kind = Kind.SECRETS_MANAGER if variable == CREDENTIALS else None
        return [parse(value_from, home, kind)] if isinstance(value_from, str) else []
    except Invalid:
        return []
