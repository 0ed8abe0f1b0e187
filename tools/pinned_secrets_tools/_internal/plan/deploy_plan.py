"""`check`'s result on an existing stack, compared with what its services run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pinned_secrets._internal.access import Verdict
from pinned_secrets._internal.account.difference import Outline, outline
from pinned_secrets._internal.account.inventory import Inventory, Stored
from pinned_secrets._internal.account.sources import Sources
from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.model.revisions import Revision, family_of
from pinned_secrets._internal.preflight.spec import name_of
from pinned_secrets._internal.stored.snapshots import Owner
from pinned_secrets._internal.template.branches import section
from pinned_secrets_tools._internal.check.declared import Action, SecretChange, removed_secrets
from pinned_secrets_tools._internal.check.planned import PlannedDefinition
from pinned_secrets_tools._internal.check.provider import read_provider
from pinned_secrets_tools._internal.check.report import Report, with_problems, worst
from pinned_secrets_tools._internal.check.run import CheckedStack, check_application
from pinned_secrets_tools._internal.check.target import TargetStack, read_target
from pinned_secrets_tools._internal.check.values import STACKS
from pinned_secrets_tools._internal.plan.changes import Change, changes
from pinned_secrets_tools._internal.plan.undoing import undone
from pinned_secrets_tools._internal.templates.template_file import TemplateFile

_NO_LONGER_PINNED = "it would no longer be pinned, so each task would get whatever is latest when it starts."


@dataclass(frozen=True)
class Comparison:
    """One definition, against one revision."""

    nested_stack: str | None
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
    secrets: tuple[tuple[str | None, SecretChange], ...]
    """The declared ones, each after its nested stack. A loss comes first."""
    comparisons: tuple[Comparison, ...]
    checked: tuple[CheckedStack, ...]
    """Their reports are without the variables that are in order."""

    @property
    def verdict(self) -> Verdict:
        return worst([each.report.verdict for each in self.checked])

    @property
    def changes_something(self) -> bool:
        unpins = any(note.code == "no-longer-pinned" for each in self.checked for note in each.report.warnings)
        return unpins or bool(self.secrets) or any(each.changes for each in self.comparisons)


def plan_deploy(account: Inventory, file: TemplateFile, stack: str, overrides: Mapping[str, str]) -> DeployPlan:
    """`stack` is a name or an id."""
    target, declared = read_target(account, stack), section(file.template, "Parameters")
    parameters = {name: value for name, value in target.parameters.items() if name in declared} | dict(overrides)
    checked = check_application(account, file, parameters, target, read_provider(account.aws))
    stacks = [*checked, *(each for parent in checked for each in _removed_stacks(account, parent))]
    revisions = (each for one in stacks for each in (*one.target.revisions.values(), *one.target.running.values()))
    stored = Sources(account).snapshots(revisions)

    comparisons, judged = list[Comparison](), []
    for each in stacks:
        problems = [] if each.path else [*_of_stack(each), *_without_values(each, overrides)]
        found = list(_compare(each, stored))
        comparisons += (one for one in found if isinstance(one, Comparison))
        problems += (one for one in found if isinstance(one, Problem))
        report = with_problems(replace(each.report, variables=each.report.objections), problems, each.file.line)
        judged.append(replace(each, report=report))
    return DeployPlan(target.name, target.deployed is not None, _declared(stacks), tuple(comparisons), tuple(judged))


def reasons(plan: DeployPlan, verdict: Verdict) -> list[str]:
    """Why the deploy is denied, or why that is unknown."""
    found: list[str] = []
    for checked in plan.checked:
        prefix, report = "".join(f"{name}/" for name in checked.path), checked.report
        notes = report.errors if verdict is Verdict.DENY else report.doubts
        found += (f"{prefix}{each.where}: {each.message}" for each in notes if each.code != "nested-refused")
        found += (
            f"{prefix}{each.definition}/{each.container}/{each.name}: {each.reason} {each.fix or ''}".rstrip()
            for each in report.objections
            if each.verdict is verdict
        )
    return list(dict.fromkeys(found))


def _removed_stacks(account: Inventory, parent: CheckedStack) -> Iterator[CheckedStack]:
    """The nested stacks that the deploy would delete, each as if its template were now empty."""
    for name in parent.target.of_type(STACKS[0]):
        if parent.resources is not None and name not in parent.resources and not parent.target.retains(name):
            target = read_target(account, parent.target.physical_ids[name])
            removed = CheckedStack(parent.file, target, Report(), (*parent.path, name), resources={})
            yield from (removed, *_removed_stacks(account, removed))


def _declared(stacks: Sequence[CheckedStack]) -> tuple[tuple[str | None, SecretChange], ...]:
    found = [(each.nested_stack, change) for each in stacks for change in each.secrets]
    for each in stacks:
        if each.resources is not None:
            found += ((each.nested_stack, change) for change in removed_secrets(each.target, each.resources))
    return tuple(sorted(found, key=lambda pair: (pair[1].loses is None, list(Action).index(pair[1].action))))


def _of_stack(root: CheckedStack) -> Iterator[Problem]:
    stack = root.target.deployed
    if stack and stack.busy:
        yield Problem("Stack", f"it is {stack.details.status}, so what runs may yet change.", code="stack-busy")
    elif stack and stack.stuck:
        yield Problem("Stack", f"it is {stack.details.status}, so CloudFormation won't update it.", code="stack-state")


def _without_values(root: CheckedStack, overrides: Mapping[str, str]) -> Iterator[Problem]:
    given = {*overrides, *(root.target.deployed.details.parameters if root.target.deployed else ())}
    for name, parameter in section(root.file.template, "Parameters").items():
        if name not in given and "Default" not in section(parameter):
            message = "it has no value yet, and the deploy needs one. Give it with --parameter-overrides."
            yield Problem(name, message, ("Parameters", name), code="no-value")


def _compare(checked: CheckedStack, stored: Mapping[str, Stored]) -> Iterator[Comparison | Problem]:
    target, pinned_now = checked.target, _pinned_now(checked.target)
    runners = _runners(checked)
    for planned in checked.definitions:
        was_pinned, place = pinned_now.pop(planned.name, None), ("Resources", planned.name)
        if not planned.pinned and not was_pinned:
            continue
        if not planned.pinned:
            yield Problem(planned.name, _NO_LONGER_PINNED, place, code="no-longer-pinned")
        own = was_pinned or target.revisions.get(planned.name)  # The second is native, before it is adopted.
        for revision, services in _running(planned, own, target, runners):
            found = changes(outline(revision, stored) if revision else Outline(), planned.outline, planned.notes)
            yield Comparison(checked.nested_stack, planned.name, services, revision.name if revision else None, found)
            if revision and own:
                yield from (each.at(planned.name, place) for each in undone(revision, own, services, found))
            for each in (stored[name] for name in (revision.snapshots if revision else ()) if name in stored):
                if each.too_new:
                    yield Problem(planned.name, each.too_new, place, code="newer-format")
    for name, revision in pinned_now.items() if checked.resources is not None else ():
        yield Comparison(
            checked.nested_stack, name, (), revision.name, changes(outline(revision, stored), Outline(), {})
        )


def _pinned_now(target: TargetStack) -> dict[str, Revision]:
    """The stack's pinned definitions, each by its logical id as it was written."""
    if target.deployed is None:
        return {}
    return {
        name_of(target.deployed.processed().properties(name), Owner(target.id, name)): target.revisions[name]
        for name in target.of_type(RESOURCE_TYPE)
        if name in target.revisions
    }


def _runners(checked: CheckedStack) -> dict[tuple[str, str], list[str]]:
    """The services that stay, by the resource that they refer to, or else by the family that they run."""
    found: dict[tuple[str, str], list[str]] = {}
    for service, revision in checked.target.running.items():
        if service in checked.services:
            for key in [("resource", each) for each in checked.services[service]] or [
                ("family", family_of(revision.arn))
            ]:
                found.setdefault(key, []).append(service)
    return found


def _running(
    planned: PlannedDefinition, own: Revision | None, target: TargetStack, runners: Mapping[tuple[str, str], list[str]]
) -> list[tuple[Revision | None, tuple[str, ...]]]:
    """Each revision that the definition's services run, with those services. Without any, the stack's own."""
    keys = [("resource", planned.resource_id), *([("family", family_of(own.arn))] if own else [])]
    by_arn: dict[str, list[str]] = {}
    for service in (each for key in keys for each in runners.get(key, ())):
        by_arn.setdefault(target.running[service].arn, []).append(service)
    return [(target.running[services[0]], tuple(services)) for services in by_arn.values()] or [(own, ())]
