"""The room that is left for snapshots, and the snapshots whose stack is gone."""

from collections.abc import Iterator

from pinned_secrets._internal.aws import cloudformation
from pinned_secrets_tools._internal.operate import copies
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
    prune = f"pinned-secrets prune --region {examination.home.region}"
    fix = f"At the quota, no deploy can pin a new version. Run `{prune}`, or delete other parameters."
    yield Diagnosis(Status.WARNING if used < _FAIL_AT else Status.BROKEN, message, fix)


def orphans(examination: Examination) -> Iterator[Diagnosis]:
    """The snapshots are listed before the stacks, so that a new stack's can't be taken for orphans."""
    names = [each["Name"] for each in examination.snapshots]
    live = {stack_id.rpartition("/")[2] for stack_id in cloudformation.live_stack_ids(examination.aws)}
    gone = {name for name in names if live.isdisjoint(name.split("/"))}
    if not gone:
        yield Diagnosis(Status.OK, "No snapshot has outlived its stack.")
        return
    unused = gone.intersection(copies.unused(examination.inventory, min_age_days=0))
    if unused:
        command = f"pinned-secrets prune --min-age 0 --region {examination.home.region}"
        message = f"Snapshots whose stack is gone, and that nothing uses: {_some(unused)}."
        yield Diagnosis(Status.BROKEN, message, f"When no deploy is under way, run `{command}`.")
    if kept := gone - unused:
        message = f"Snapshots whose stack is gone, but that are in use or whose description was changed: {_some(kept)}."
        fix = "`pinned-secrets prune` deletes a snapshot once no revision, service or task uses it."
        yield Diagnosis(Status.WARNING, message, fix)


def _some(names: set[str]) -> str:
    return min(names) + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")
