"""The room that is left for snapshots, and the snapshots whose stack is gone."""

from collections.abc import Iterator

from pinned_secrets._internal.aws import cloudformation, ecs
from pinned_secrets._internal.model.commands import suggested
from pinned_secrets._internal.model.revisions import family_of, number_of
from pinned_secrets_tools._internal.operate.pruning import Pruning
from pinned_secrets_tools._internal.provider.doctor.diagnosis import Diagnosis, Status
from pinned_secrets_tools._internal.provider.doctor.examination import Examination

_QUOTA = 10_000
"""Of standard parameters in a region. AWS doesn't raise it."""
_WARN_AT, _FAIL_AT = 8_000, 9_000


def quota(examination: Examination) -> Iterator[Diagnosis]:
    used, ours = (
        sum(each.get("Tier", "Standard") == "Standard" for each in parameters)
        for parameters in (examination.parameters, examination.snapshots)
    )
    message = (
        f"{used:,} of the {_QUOTA:,} standard parameters ({used * 100 // _QUOTA}%) are in use, {ours:,} by snapshots."
    )
    if used < _WARN_AT:
        yield Diagnosis(Status.OK, message)
        return
    prune = suggested("prune", region=examination.home.region)
    fix = (
        f"At the quota, no deploy can pin a new version. Run {prune}, or delete other parameters. "
        "If old revisions hold the snapshots, add --keep-revisions and the number that each family needs."
    )
    yield Diagnosis(Status.WARNING if used < _FAIL_AT else Status.BROKEN, message, fix)


def orphans(examination: Examination) -> Iterator[Diagnosis]:
    """The snapshots are listed before the stacks, so that a new stack's can't be taken for orphans."""
    names = [each["Name"] for each in examination.snapshots]
    live = {stack_id.rpartition("/")[2] for stack_id in cloudformation.live_stack_ids(examination.aws)}
    gone = {name for name in names if live.isdisjoint(name.split("/"))}
    if not gone:
        yield Diagnosis(Status.OK, "No snapshot has outlived its stack.")
        return
    pruning, region = Pruning(examination.inventory), examination.home.region
    unused = gone.intersection(pruning.unused(min_age_days=0))
    if unused:
        command = suggested("prune", "--min-age", 0, region=region)
        message = f"Snapshots whose stack is gone, and that nothing uses: {_some(unused)}."
        yield Diagnosis(Status.BROKEN, message, f"When no deploy is under way, run {command}.")
    idle = {
        name for name in gone if name in pruning.holders and pruning.runners.keys().isdisjoint(pruning.holders[name])
    }
    if idle:
        commands = " and ".join(_freeing(examination, {each for name in idle for each in pruning.holders[name]}))
        message = f"Snapshots whose stack is gone, and that only ACTIVE revisions hold: {_some(idle)}."
        fix = f"To deregister those revisions, run {commands}. It keeps any that a rule, a schedule or a pipe starts."
        yield Diagnosis(Status.WARNING, message, fix)
    if kept := gone - unused - idle:
        message = f"Snapshots whose stack is gone, but that are in use or whose description was changed: {_some(kept)}."
        fix = "Move the services and tasks that run them to another revision. `where` lists those."
        yield Diagnosis(Status.WARNING, message, fix)


def _freeing(examination: Examination, revisions: set[str]) -> Iterator[str]:
    """Commands that deregister those revisions, and no later one: a new stack may have taken the family over."""
    newest = {family_of(name): number_of(name) for name in sorted(revisions, key=number_of)}
    active = ecs.list_revisions(examination.aws)
    options: dict[int, list[str]] = {}
    for family, number in sorted(newest.items()):
        later = sum(family_of(arn) == family and number_of(arn) > number for arn in active)
        options.setdefault(later, []).extend(["--family", family])
    for later, families in options.items():
        yield suggested("prune", "--keep-revisions", later, *families, "--min-age", 0, region=examination.home.region)


def _some(names: set[str]) -> str:
    return min(names) + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")
