"""The decision alone."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinned_secrets._internal.repin.automatic.stages import AT_A_TIME, Follower, Rollout, SecretVersion, next_steps

DB, KEY = SecretVersion("arn:db", "2", "/db"), SecretVersion("arn:key", "5", "/key")
ONLY_DB, BOTH = frozenset({DB}), frozenset({DB, KEY})


def behind(name, wants=ONLY_DB, **more):
    return Follower(name, wants=wants, **more)


def on_it(rollout=Rollout.RUNNING, **more):
    return Follower("first", holds=ONLY_DB, rollout=rollout, **{"repinned": True} | more)


def states(*followers):
    return " ".join(step.state for step in next_steps(followers).values())


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        (behind("first"), "moving waiting waiting"),
        (on_it(Rollout.IN_PROGRESS), "moving waiting waiting"),
        (on_it(Rollout.SHORT), "current waiting waiting"),
        (on_it(), "current moving moving"),
        (on_it(Rollout.FAILED), "held held held"),
        (behind("first", taken_back_from=ONLY_DB), "held held held"),
        (behind("first", wants_tasks=False), "moving moving waiting"),
        (on_it(wants_tasks=False), "current moving waiting"),
        (behind("first", wants_tasks=False, taken_back_from=ONLY_DB), "held held held"),
        (on_it(Rollout.FAILED, wants_tasks=False), "held held held"),
        (behind("first", rollout=Rollout.IN_PROGRESS), "waiting moving waiting"),
        (behind("first", waits_for="Its stack is busy."), "waiting moving waiting"),
        (behind("first", held_by="CodeDeploy deploys it."), "held moving waiting"),
        (behind("first", rollout=Rollout.FAILED), "held moving waiting"),
        (behind("first", rollout=Rollout.FAILED, repinned=True), "moving waiting waiting"),
        (Follower("first", stuck="Its source is gone."), "held moving waiting"),
    ],
)
def test_what_one_service_means_for_the_next_two(first, expected):
    assert states(first, behind("a"), behind("b")) == expected


@pytest.mark.parametrize(("count", "deploying", "moving"), [(10, 0, 3), (10, 2, 1), (10, 3, 0), (499, 0, 25)])
def test_the_others_follow_a_few_at_a_time(count, deploying, moving):
    under_way = [replace(on_it(Rollout.IN_PROGRESS), name=f"d{number}") for number in range(deploying)]

    steps = next_steps([on_it(), *under_way, *(behind(str(number)) for number in range(count))])

    assert sum(bool(step.takes) for step in steps.values()) == moving


def test_a_failed_release_doesnt_stop_a_version_that_runs_elsewhere():
    release = replace(on_it(Rollout.FAILED, repinned=False), name="release")

    assert (states(on_it(), release, behind("a")), states(release, behind("a"))) == (
        "current current moving",
        "current held",
    )


def test_a_stopped_version_doesnt_hold_another_secret_back():
    steps = next_steps([behind("a", BOTH, taken_back_from=ONLY_DB)])

    assert steps["a"].takes == {KEY}


def test_a_service_waits_to_take_both_of_its_versions_in_one_deployment():
    assert states(on_it(Rollout.IN_PROGRESS), behind("a", BOTH)) == "moving waiting"


versions = st.frozensets(st.sampled_from([DB, KEY]))
anyone = st.builds(
    Follower,
    name=st.text("abcdef", min_size=3, max_size=3),
    holds=versions,
    wants=versions,
    taken_back_from=versions,
    wants_tasks=st.booleans(),
    rollout=st.sampled_from(Rollout),
).map(lambda each: replace(each, wants=each.wants - each.holds))


@settings(max_examples=60)
@given(st.lists(anyone, max_size=8, unique_by=lambda each: each.name))
def test_no_version_outruns_its_proof_or_returns_after_a_rollback(followers):
    steps = next_steps(followers)

    assert not any(steps[each.name].takes & each.taken_back_from for each in followers)
    live = [each for each in followers if each.wants_tasks]
    for version in BOTH:
        proved = any(version in each.holds and each.rollout is Rollout.RUNNING for each in live)
        tried = any(version in each.holds for each in live)
        assert sum(version in steps[each.name].takes for each in live) <= (AT_A_TIME if proved else 0 if tried else 1)
