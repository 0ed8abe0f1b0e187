"""The two pure decisions, as tables."""

from dataclasses import replace

import pytest

from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Parameter, Secret
from pinned_secrets._internal.model.revisions import number_of
from pinned_secrets._internal.model.value import Value
from pinned_secrets._internal.preflight.bindings import Binding, Mode, Read
from pinned_secrets._internal.preflight.held import Held
from pinned_secrets._internal.preflight.pins import Chooser
from pinned_secrets._internal.resources.task_definition.retention import DeleteFacts, decide
from pinned_secrets._internal.stored import snapshots
from pinned_secrets._internal.stored.records import RevisionRecord
from pinned_secrets._internal.stored.revocations import marker_name
from pinned_secrets._internal.stored.snapshots import Description, Origin
from tests.support.provider import HOME

CLEANING, ROLLING_BACK = "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS"
DELETING, UNDOING = "DELETE_IN_PROGRESS", "ROLLBACK_IN_PROGRESS"

# The status, the revision to delete, the one that the stack names, those of ours that are ACTIVE, and KeepRevisions.
# Then the revisions that go, and whether the snapshots may. Revision 0 is the id of a Create that failed.
DELETES = {
    "update, within keep": (CLEANING, 2, 3, [1, 2, 3], 3, [], False),
    "update, past keep": (CLEANING, 3, 4, [1, 2, 3, 4], 2, [1, 2], False),
    "update, keeping one": (CLEANING, 1, 2, [1, 2], 1, [1], False),
    "update, with the old id still named": ("UPDATE_IN_PROGRESS", 1, 1, [1, 2], 1, [1], False),
    "late duplicate during a later update": ("UPDATE_IN_PROGRESS", 1, 3, [2, 3], 1, [], False),
    "late duplicate, after a rollback to its own": (CLEANING, 2, 1, [1, 2, 3], 1, [2], False),
    "late duplicate whose successor is gone": (CLEANING, 1, 3, [1, 3], 1, [], False),
    "late duplicate in a rollback": (ROLLING_BACK, 1, 2, [1, 2], 1, [], False),
    "late duplicate in a deletion": (DELETING, 1, 3, [3], 1, [], False),
    "failed update": (ROLLING_BACK, 2, 1, [1, 2], 1, [2], False),
    "resource added by a failed update": (ROLLING_BACK, 1, 1, [1], 1, [1], True),
    "resource removed": (CLEANING, 2, None, [1, 2], 9, [1, 2], True),
    "stack deleted": (DELETING, 2, 2, [1, 2], 9, [1, 2], True),
    "stack deleted, after its revision": (DELETING, 2, 2, [1], 9, [1], True),
    "id that nothing vouches for": (CLEANING, 5, None, [1], 9, [], False),
    "failed create": (UNDOING, 0, None, [1], 9, [1], True),
    "failed create, in an update": (ROLLING_BACK, 0, None, [1], 9, [1], True),
    "failed create, but the resource has a history": (UNDOING, 0, None, [1, 2], 9, [], False),
    "failed create, tried again since": (DELETING, 0, 1, [1], 9, [], False),
    "failed create, outside a rollback": (CLEANING, 0, None, [1], 9, [], False),
}


def arn(number):
    return HOME.arn("ecs", f"task-definition/shop:{number}") if number else "not-created"


def record(number, keep=9):
    return RevisionRecord("owner", "d", ("p",), keep, at=number, previous=f"shop:{number - 1}" if number > 1 else "")


@pytest.mark.parametrize("case", DELETES.values(), ids=DELETES)
def test_what_a_delete_ends(case):
    status, number, named, active, keep, *expected = case
    ours = {arn(each): record(each, keep) for each in active}

    plan = decide(DeleteFacts(status, arn(number), ours.get(arn(number)), False, named and arn(named), "p", ours))

    assert [list(map(number_of, plan.revisions)), plan.snapshots] == expected


@pytest.mark.parametrize(("named", "expected"), [(arn(2), (arn(1),)), (None, ())])
def test_a_revision_without_its_tags_stays_even_if_the_stack_names_it(named, expected):
    assert decide(DeleteFacts(DELETING, arn(2), None, True, named, "p", {arn(1): record(1)})).revisions == expected


@pytest.mark.parametrize(
    ("status", "number", "named", "keep", "expected"),
    [
        (DELETING, 5, 5, 9, [1, 3, 5, 2, 4]),
        (CLEANING, 3, 5, 2, [1, 2]),
        (CLEANING, 3, 5, 3, []),
        (ROLLING_BACK, 5, 3, 9, [5]),
    ],
)
def test_a_repinned_copy_goes_with_the_revision_before_it(status, number, named, keep, expected):
    ours = {arn(each): replace(record(each, keep), previous=f"shop:{each - 2}") for each in (1, 3, 5)}
    facts = DeleteFacts(status, arn(number), ours[arn(number)], False, arn(named), "p", ours, (), [arn(2), arn(4)])

    assert list(map(number_of, decide(facts).revisions)) == expected


def test_a_failed_create_spares_a_revision_made_for_other_properties():
    assert decide(DeleteFacts(UNDOING, arn(0), None, False, None, "other", {arn(1): record(1)})).revisions == ()


def test_a_failed_update_that_is_already_deregistered_ends_nothing():
    assert decide(DeleteFacts(ROLLING_BACK, arn(2), record(2), False, arn(1), "p", {})).revisions == ()


DB, FOLDER = Parameter(HOME, "/db"), "/ecs-pin/ns/uuid/Task/"
FIXED, FOLLOWS = Read(DB.at("1")), Read(DB)
OLD, NEW = 100, 200

# The read, the time of version 1 today, that of the one that is held, and that of a marker. Then the outcome.
PINS = {
    "first deploy": (FIXED, OLD, None, None, "live"),
    "unchanged": (FIXED, OLD, OLD, None, "live"),
    "aged out, and held": (FIXED, None, OLD, None, "held"),
    "aged out": (FIXED, None, None, None, "has no version 1"),
    "recreated, and fixed": (FIXED, NEW, OLD, None, "held"),
    "recreated, and followed": (FOLLOWS, NEW, OLD, None, "live"),
    "recreated, and looked up since": (Read(DB.at("1"), looked_up=NEW), NEW, OLD, None, "live"),
    "recreated, and looked up before": (Read(DB.at("1"), looked_up=OLD), NEW, OLD, None, "held"),
    "revoked": (FIXED, OLD, None, OLD, "has been revoked"),
    "revoked, and held": (FIXED, None, OLD, OLD + 1, "has been revoked"),
    "revoked, then recreated": (FOLLOWS, NEW, OLD, OLD + 1, "live"),
}


@pytest.mark.parametrize(("read", "live", "held", "marker", "expected"), PINS.values(), ids=PINS)
def test_what_a_variable_points_at(read, live, held, marker, expected):
    values = {DB: Value("later", DB.arn, "101", NEW)}
    if live:
        values = dict.fromkeys((DB, DB.at("1")), Value("live", DB.arn, "1", live))
    origin = Origin(DB.at("1"), held)
    name = snapshots.name(FOLDER, [origin])
    has = Held({("web", "DB"): name}, descriptions={name: Description((origin,), False)}) if held else Held()
    chooser = Chooser(HOME, FOLDER, values, has, {marker_name(DB.at("1")): marker} if marker else {})
    binding = Binding("here", (read,), Mode.PINNED, "web", "DB")

    if expected not in ("live", "held"):
        with pytest.raises(Invalid, match=expected):
            chooser.pin(binding)
    else:
        pin = chooser.pin(binding)
        assert (pin.text, pin.parameter.name == name) == (
            ("live", live == held) if expected == "live" else (None, True)
        )


def test_half_of_a_surrogate_pair_in_a_json_secret_is_refused():
    secret = Secret(HOME, HOME.arn("secretsmanager", "secret:login-AbCdEf"), "user")
    chooser = Chooser(HOME, FOLDER, {secret: Value('{"user": "\\ud83d"}', secret.id, "v")}, Held(), {})

    with pytest.raises(Invalid, match="half of a surrogate pair"):
        chooser.pin(Binding("here", ("u:", Read(secret)), Mode.PINNED))
