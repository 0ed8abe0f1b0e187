"""The commands. Each is given the name of one of the suite's stacks or parameters, so that it changes nothing else."""

import json
import tempfile
from functools import partial
from pathlib import Path

from pinned_secrets._internal.aws import cloudformation
from pinned_secrets._internal.aws.change_sets import UNDER_REVIEW
from pinned_secrets._internal.aws.s3 import Bucket
from pinned_secrets._internal.model.names import MACRO, PROVIDER_STACK
from pinned_secrets_tools._internal.cli.output import Exit
from pinned_secrets_tools._internal.provider import installed
from tests.live.observe import NOT_RUN, Row, existing, refusal_naming, service_receives, snapshots_of, task_receives
from tests.live.sandbox import LISTING_SECONDS
from tests.live.stacks import Stack, Unexpected, succeeded
from tests.live.templates import pinned, pinning_all, with_service

_CREATING_A_CHANGE_SET = "before-parameter-build.cloudformation.CreateChangeSet"


def revoke(box):
    """A revoked version's task can't start, and no stack can pin that version again."""
    stack, leaked = box.stack("leak"), box.parameter("leak")
    revision = succeeded(stack.deploy(pinned(box, stack, leaked)))["Revision"]
    names = snapshots_of(box, revision)
    yield Row("Before `revoke`, the task gets", "leak:1", task_receives(box, revision))

    box.marker(leaked)
    box.command("revoke", leaked, "--yes", exits=(Exit.YES, Exit.UNKNOWN))

    yield Row("Snapshots left after `revoke`", "0 of 1", existing(box, names, patience=LISTING_SECONDS))
    yield Row("That revision's task", "no start, for a missing parameter", task_receives(box, revision))
    other = box.stack("leak-again")
    refused = refusal_naming(other.deploy(pinned(box, other, leaked)), "has been revoked")
    yield Row("A new stack that pins the version", "rolled back, saying `has been revoked`", refused)


def refresh(box):
    """`status` sees a rotation, and `refresh` moves the service to it."""
    stack, name = box.stack("refresh"), box.parameter("refresh").partition(":")[0]
    succeeded(stack.deploy(with_service(box, stack, pinning_all(box, stack, name))))

    def status():
        found = box.command("status", "--stack", stack.name)
        return "no rows" if not found["rows"] else "stale" if found["stale"] else "current"

    box.parameter("refresh")
    yield Row("`status` after a rotation", "stale", status())
    box.command("refresh", stack.name, "--yes")
    yield Row("`status` after `refresh`", "current", status())
    box.parameter("refresh")
    yield Row("After one more rotation, the refreshed service gets", "refresh:2", service_receives(box, stack))


def install(box):
    """`install` makes a provider that works, `doctor` finds no fault in it, and `plan` sees a rotation.

    It uses the fixed names, so it runs only in a region without a provider or its bucket. Run it in me-south-1 and me-
    central-1 too, which have no account-regional buckets.
    """
    if taken := _taken(box):
        yield Row("`install`, `doctor` and `plan`", "installed", f"{NOT_RUN}: {taken}. Use a region that has neither.")
        return
    box.on_removal("the bucket of `install`", partial(_remove_bucket, box))
    box.on_removal(PROVIDER_STACK, partial(_uninstall, box))
    words = ("install", "--yes", "--parameter-overrides", f"AllowedSources=/{box.name}/*")
    box.session.events.register(_CREATING_A_CHANGE_SET, _only_create)
    try:
        first = box.command(*words)
    finally:
        box.session.events.unregister(_CREATING_A_CHANGE_SET, _only_create)
    yield Row("`install`", "installed", first["regions"][0]["state"])
    yield Row("`install` again", "current", box.command(*words)["regions"][0]["state"])
    checks = box.command("doctor", exits=(Exit.YES, Exit.NO, Exit.UNKNOWN))["regions"][0]["checks"]
    unwell = [f"{each['check']} is {each['status']}" for each in checks if each["status"] in ("broken", "unknown")]
    yield Row("`doctor` finds", "no fault", ", ".join(unwell) or "no fault")

    stack, name = box.stack("installed"), box.parameter("installed").partition(":")[0]
    written = {**pinning_all(box, stack, name), "Transform": MACRO}
    revision = succeeded(stack.deploy(written))["Revision"]
    box.parameter("installed")
    yield Row("Under that provider, after a rotation, a task gets", "installed:1", task_receives(box, revision))
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "template.json")).write_text(json.dumps(written))
        plan = box.command("plan", str(file), "--stack", stack.name)
    moves = ", ".join(f"{each['before']} to {each['after']}" for each in plan["changes"])
    yield Row("The versions that `plan` then shows", "1 to 2", moves or "no change")


def _taken(box):
    if found := installed.find(box.aws):
        return f"the region has the provider stack {found.name}"
    bucket = Bucket(box.aws, box.home).name
    if any(each["Name"] == bucket for each in box.aws.call("s3:ListBuckets")["Buckets"]):
        return f"the region has the provider's bucket {bucket}"
    return None


def _only_create(params, **_):
    if params["ChangeSetType"] != "CREATE":
        raise Unexpected("someone else has just installed a provider in this region")


def _uninstall(box):
    """The stack retains its key and the key's alias, so they are removed here."""
    stack = Stack(box.aws, PROVIDER_STACK, box.poll_seconds)
    found = stack.found()
    if not found or not (found.status == UNDER_REVIEW or box.name in found.parameters.get("AllowedSources", "")):
        return
    stack.at_rest()
    key = cloudformation.physical_id(box.aws, stack.id, "SnapshotKey")
    stack.remove()
    if key:
        for alias in box.aws.call("kms:ListAliases", KeyId=key)["Aliases"]:
            box.aws.call("kms:DeleteAlias", AliasName=alias["AliasName"])
        if box.aws.call("kms:DescribeKey", KeyId=key)["KeyMetadata"]["KeyState"] != "PendingDeletion":
            box.aws.call("kms:ScheduleKeyDeletion", KeyId=key, PendingWindowInDays=7)


def _remove_bucket(box):
    if found := installed.find(box.aws):
        raise Unexpected(f"stack {found.name} may need it")
    box.remove_bucket(Bucket(box.aws, box.home).name)


CHECKS = (revoke, refresh, install)
