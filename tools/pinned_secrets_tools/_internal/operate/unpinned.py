"""The users of a secret that no stack pins it for, and whether their running tasks have its present value."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.pins import Pin, Standing, is_among, pins_in
from pinned_secrets._internal.account.processed import Selection
from pinned_secrets._internal.account.sources import Sources
from pinned_secrets._internal.account.usage import User, UserKind
from pinned_secrets._internal.aws import ecs, secretsmanager
from pinned_secrets._internal.model.references import Parameter, Secret, Source
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.stored.snapshots import Origin


def floating_pins(
    inventory: Inventory, running: Mapping[User, Revision], wanted: Collection[Source]
) -> dict[User, list[Pin]]:
    """A variable that floats gets the latest version as its task starts, and keeps that."""
    any_version = [each.at("") if isinstance(each, Parameter) else replace(each, version="") for each in wanted]
    floating = {
        user: [
            Pin(slot, Origin(source), Selection(source, fixed=False), Standing.FLOATING)
            for slot in revision.slots
            if (source := slot.source) and not source.version and is_among(source, any_version)
        ]
        for user, revision in running.items()
    }
    tasks = {user: pins for user, pins in floating.items() if pins and user.kind is UserKind.TASK}
    started = ecs.task_times(inventory.aws, [task.name for task in tasks])
    changed = _change_times(inventory, {pin.source for pins in tasks.values() for pin in pins if pin.source})
    for task, pins in tasks.items():
        floating[task] = [_of_task(pin, started.get(task.name), changed.get(pin.name)) for pin in pins]
    return floating


def native_pins(
    inventory: Inventory, running: Mapping[User, Revision], wanted: Collection[Source]
) -> dict[User, list[Pin]]:
    """In revisions that aren't ours, the versions of Secrets Manager that were written in by hand."""
    held = [
        (user, pin)
        for user, revision in running.items()
        for slot in revision.slots
        for pin in pins_in(slot, {}, [Selection(slot.source, fixed=True)])
        if pin.is_of(wanted)
    ]
    found: dict[User, list[Pin]] = {user: [] for user in running}
    for (user, _), pin in zip(held, Sources(inventory).judged([pin for _, pin in held]), strict=True):
        found[user].append(pin)
    return found


def _change_times(inventory: Inventory, sources: Collection[Source]) -> dict[str, int | None]:
    """By name."""
    looked_at = Sources(inventory)
    looked_at.describe_parameters(sources)

    def changed(source: Source) -> int | None:
        if isinstance(source, Secret):
            return secretsmanager.last_changed(inventory.aws, source)
        found = looked_at.parameters.get(source.arn)
        return found.modified if found else None

    return {source.name: changed(source) for source in sources}


def _of_task(pin: Pin, started: int | None, changed: int | None) -> Pin:
    if started is None or changed is None:
        return replace(pin, standing=Standing.UNKNOWN, reason="which version a task has taken can't be told")
    if started > changed:
        return pin
    # The time of a secret's change may be that of its tags or its description.
    standing = Standing.BEHIND if isinstance(pin.source, Parameter) else Standing.UNKNOWN
    return replace(pin, standing=standing, reason="it isn't pinned, and a task started before its last change")
