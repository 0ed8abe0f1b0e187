"""`check`'s run on an existing stack, compared with what its services run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pinned_secrets._internal.account.drift import Relation, drift
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets._internal.model.revisions import Revision, family_of, is_revision_arn
from pinned_secrets._internal.preflight.spec import name_of
from pinned_secrets._internal.stored.snapshots import Owner
from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.rename import referenced
from pinned_secrets_tools._internal.check.provider import read_provider
from pinned_secrets_tools._internal.check.rehearsal import Rehearsal
from pinned_secrets_tools._internal.check.report import Note, Report
from pinned_secrets_tools._internal.check.run import Outcome, run
from pinned_secrets_tools._internal.plan.changes import Change, changes
from pinned_secrets_tools._internal.plan.stack import SERVICE, Live, read_stack
from pinned_secrets_tools._internal.templates.template_file import TemplateFile

_STUCK = ("ROLLBACK_COMPLETE", "ROLLBACK_FAILED", "UPDATE_ROLLBACK_FAILED", "DELETE_FAILED")


@dataclass(frozen=True)
class Comparison:
    """One definition, against one revision."""

    definition: str
    services: tuple[str, ...]
    """The logical ids of those that run it. If none does, it is the stack's own revision."""
    revision: str | None
    changes: tuple[Change, ...]


@dataclass(frozen=True)
class DeployPlan:
    """What a deploy would change, and whether it can go ahead."""

    stack: str
    exists: bool
    comparisons: tuple[Comparison, ...]
    report: Report


def plan_deploy(account: Inventory, file: TemplateFile, stack: str, overrides: Mapping[str, str]) -> DeployPlan:
    aws, home = account.aws, account.home
    live = read_stack(aws, home, stack)
    declared = section(file.template, "Parameters")
    parameters = {name: value for name, value in live.parameters.items() if name in declared} | dict(overrides)
    outcome = run(aws, home, file, parameters, read_provider(aws), live.deployed)
    report, comparisons = outcome.report, []
    report.warnings += _cautions(live, file, overrides)
    if live.status in _STUCK:
        report.errors.append(Note("Stack", 1, f"it is {live.status}, so CloudFormation won't update it."))

    for name, rehearsal in outcome.rehearsals.items():
        own = rehearsal.current or _revision_of(name, live, account)  # The second is native, before it is adopted.
        rewritten = _rewritten(outcome, rehearsal, live, overrides)
        for revision, services in _running(rehearsal, own, live):
            found = changes(revision, account.snapshots_of([revision] if revision else []), rehearsal, rewritten)
            comparisons.append(Comparison(name, services, revision.name if revision else None, tuple(found)))
            undone = _undone(revision, own, services, found) if revision and own else ()
            report.warnings += (Note(name, file.line(("Resources", name)), each) for each in undone)

    for name, revision in _dropped(outcome, live, account):
        if name in file.template["Resources"]:
            message = "it would no longer be pinned, or no longer be there, so its secrets aren't compared."
            report.warnings.append(Note(name, file.line(("Resources", name)), message))
        else:
            removed = changes(revision, account.snapshots_of([revision]), None, {})
            comparisons.append(Comparison(name, (), revision.name, tuple(removed)))
    return DeployPlan(live.deployed.id.split("/")[1], live.status is not None, tuple(comparisons), report)


def _cautions(live: Live, file: TemplateFile, overrides: Mapping[str, str]) -> Iterator[Note]:
    if live.status and live.status.endswith("_IN_PROGRESS"):
        yield Note("Stack", 1, f"it is {live.status}, so what runs may yet change.")
    given = {*overrides, *section(live.template, "Parameters")}
    for name, parameter in section(file.template, "Parameters").items():
        if name not in given and "Default" not in section(parameter):
            message = "it has no value yet, and the deploy needs one. Give it with --parameter-overrides."
            yield Note(name, file.line(("Parameters", name)), message)


def _dropped(outcome: Outcome, live: Live, account: Inventory) -> Iterator[tuple[str, Revision]]:
    """The stack's pinned definitions that the template doesn't pin, each after its logical id as it was written."""
    if outcome.report.errors and not outcome.rehearsals:
        return
    kept = {rehearsal.spec.owner.logical_id for rehearsal in outcome.rehearsals.values()}
    for name, kind in live.types.items():
        if kind == RESOURCE_TYPE and name not in kept and (revision := _revision_of(name, live, account)):
            yield (
                name_of(section(live.template, "Resources", name, "Properties"), Owner(live.deployed.id, name)),
                revision,
            )


def _revision_of(logical_id: str, live: Live, account: Inventory) -> Revision | None:
    arn = live.deployed.physical_ids.get(logical_id, "")
    return next(iter(account.revisions([arn] if is_revision_arn(arn) else [])), None)


def _running(rehearsal: Rehearsal, own: Revision | None, live: Live) -> list[tuple[Revision | None, tuple[str, ...]]]:
    """Each revision that the definition's services run, with those services. Without any, the stack's own."""
    resources, found = rehearsal.overlay.values.resources, dict[str, tuple[Revision, tuple[str, ...]]]()
    for service, revision in live.deployed.running.items():
        written = resources.get(service, {})
        named = referenced(rehearsal.overlay.values.scope.chosen(section(written, "Properties").get("TaskDefinition")))
        by_family = not named & resources.keys() and own is not None and family_of(own.arn) == family_of(revision.arn)
        if written.get("Type") == SERVICE and (rehearsal.spec.owner.logical_id in named or by_family):
            found[revision.arn] = revision, (*found.get(revision.arn, (revision, ()))[1], service)
    return [*found.values()] or [(own, ())]


def _rewritten(outcome: Outcome, rehearsal: Rehearsal, live: Live, overrides: Mapping[str, str]) -> dict[str, set[str]]:
    """For each variable, the writers of its source that this deploy creates or changes."""
    after = rehearsal.overlay.values
    before = live.values(after.stand_ins)
    hidden = {name for name in overrides if after.scope.is_no_echo(name)}

    def changed(name: str) -> bool:
        if name not in after.resources or after.exists(name) is False:
            return False
        if name not in before.resources or name not in live.types or hidden & referenced(after.resources[name]):
            return True
        return before.properties(name) != after.properties(name)

    return {where: set(filter(changed, writers)) for where, writers in outcome.writers.items()}


def _undone(running: Revision, own: Revision, services: tuple[str, ...], found: list[Change]) -> Iterator[str]:
    """What the deploy would take back of that which was done to the services outside CloudFormation."""
    moved, who = drift(running, own), ", ".join(services)
    if moved.relation is Relation.ROLLBACK and (found or moved.settings):
        yield (
            f"{who} was rolled back from {own.name} to {running.name}. A deploy that changes the definition or the "
            "service would undo that rollback. To keep it, write that revision's versions and images in the template."
        )
    if moved.relation is not Relation.CLONE:
        return
    for change in found:
        theirs = moved.images.get(change.container or "")
        if change.kind == "image" and theirs and change.after and not _is_pin_of(change.after, theirs[0]):
            yield (
                f"{who} runs {change.before}, a pipeline's image. The deploy would undo that, and run {change.after}. "
                f"To keep a pipeline's image, set ImagesFrom: {services[0]}, and leave Image as it was."
            )
    if moved.settings:
        yield f"{who} runs {running.name}, with its own {', '.join(moved.settings)}. The deploy would undo that."


def _is_pin_of(planned: str, running: str) -> bool:
    """`PinImages` gives a digest to the very tag that is running, which undoes nothing."""
    return planned.partition("@")[0] in (running, f"{running}:latest")
