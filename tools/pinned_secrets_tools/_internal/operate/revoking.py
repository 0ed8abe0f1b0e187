"""Revoking a version: the marker, then the copies. Nothing about ECS comes before those, or can undo them."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from pinned_secrets._internal.account.inventory import Inventory, Stored
from pinned_secrets._internal.aws import ssm
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.markers import write_marker
from pinned_secrets._internal.model.references import Parameter, Source
from pinned_secrets._internal.stored.revocations import copy_id, marker_name, read_marker
from pinned_secrets_tools._internal.operate.holders import Holders, Search, copies_among
from pinned_secrets_tools._internal.operate.lookup import exists, is_known, is_marked, nothing_matches

_CALLS_BEFORE_THE_MARKER = 6
_LAG_SECONDS = 5
"""How long a new snapshot is given to show in DescribeParameters. AWS states no bound."""


def preview(inventory: Inventory, source: Source) -> Holders:
    """What a revocation would end. Raises `UsageError` if the name matches nothing."""
    search = Search(inventory, [source], inventory.all_snapshots(), reporting=True)
    found = search.holders(only_copies=True)
    if not search.matched and not is_known(inventory, [source]):
        raise nothing_matches(inventory, [source])
    return found


def revoke_previewed(inventory: Inventory, source: Source, previewed: Holders) -> Holders:
    """Returns the preview, with the snapshots that were deleted in the end."""
    _, stored = end_version(inventory, source)
    return replace(previewed, snapshots=sorted(copies_among(stored, [source])))


def revoke_at_once(inventory: Inventory, source: Source, done: Callable[[], None]) -> Holders:
    """Calls `done` when the copies are gone, and then searches for who held them.

    Where ruling out a mistyped name takes a long search, the marker goes first, and is taken back if nothing matches.
    """
    known = _known_at_a_glance(inventory, source)
    if known is False:  # There is nothing to delete and nothing to pin, so there is no hurry.
        return revoke_previewed(inventory, source, preview(inventory, source))
    marker_is_new, stored = end_version(inventory, source)
    search = Search(inventory, [source], stored, reporting=True)
    known = known or search.matched or not marker_is_new or exists(inventory.aws, source, patiently=True)
    if known:
        done()
    found = search.holders(only_copies=True)
    if not known and not search.matched:
        ssm.delete(inventory.aws, [marker_name(source)])
        raise nothing_matches(inventory, [source])
    return found


def end_version(inventory: Inventory, source: Source) -> tuple[bool, list[Stored]]:
    """Writes the marker and deletes the copies. Returns whether the marker is new, and every snapshot that it saw."""
    recorded = _recorded_copies(inventory, source)
    marker_is_new = write_marker(inventory.aws, source, recorded)
    stored = _delete_copies(inventory, source)
    composed = [each for each in stored if each.description and each.description.composed]
    if deleted := set(map(copy_id, copies_among(composed, [source]))) - recorded:
        with suppress(AwsError, OutOfTime):  # Only later reports need this.
            write_marker(inventory.aws, source, recorded | deleted)
    return marker_is_new, stored


def _recorded_copies(inventory: Inventory, source: Source) -> frozenset[str]:
    """Those of an earlier revocation, if a call or two can tell."""
    marker = Parameter(inventory.home, marker_name(source))
    with suppress(AwsError, OutOfTime):
        for each in ssm.describe(inventory.aws.within(math.inf, 2), [marker]).values():
            return read_marker(marker.name, each.modified, each.description, inventory.home).copies
    return frozenset()


def _delete_copies(inventory: Inventory, source: Source) -> list[Stored]:
    """Call it once the marker is written. Returns every snapshot that it saw, the deleted ones too.

    A deploy writes its copies and then reads the markers. So a deploy that missed the marker wrote its copies before
    it, and they show by the time that the listing has caught up.
    """
    clock = inventory.aws.clock
    caught_up = clock.now() + _LAG_SECONDS
    seen: dict[str, Stored] = {}
    while True:
        started = clock.now()
        stored = inventory.all_snapshots()
        copies = sorted(copies_among(stored, [source]))
        inventory.progress(f"Deleting {len(copies)} snapshots")
        ssm.delete(inventory.aws, copies)
        nothing_new = seen.keys() >= set(copies)
        seen |= {each.name: each for each in stored}
        if started >= caught_up and nothing_new:
            return list(seen.values())
        clock.sleep(max(0, caught_up - clock.now()))


def _known_at_a_glance(inventory: Inventory, source: Source) -> bool | None:
    """Whether there is such a source, copy or revocation. `None` if a few calls can't tell."""
    brief = Inventory(inventory.aws.within(math.inf, _CALLS_BEFORE_THE_MARKER), inventory.home)
    try:
        if exists(brief.aws, source) or copies_among(brief.all_snapshots(), [source]):
            return True
        return is_marked(brief, [source])
    except (AwsError, OutOfTime):
        return None
