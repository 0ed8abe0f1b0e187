"""A fault at every call of the pass, and a release at every moment. The repin function's own are in tests/repin."""

import contextlib

import pytest
from botocore.exceptions import ReadTimeoutError

from pinned_secrets._internal.repin.automatic.function import PassFailed
from tests.repin.test_faults import at, raising
from tests.support.iam.guard import refusal


class Rotations:
    """Two services of one revision. Each rotation is of a value of its own."""

    def __init__(self, account, auto):
        self.account, self.auto, self.count = account, auto, 0
        auto.service("b", auto.service("a"))
        self.rotate()
        auto.run()
        own = [call.action for call in account.calls if call.caller == "AutoRepinRole"]
        self.calls = [(action, own[:place].count(action)) for place, action in enumerate(own)]
        auto.finish()

    def rotate(self):
        self.count += 1
        self.account.put("/shop/db", f"value-{self.count}")

    def run(self, hooks, action, number, work):
        hook = at(action, number, work)
        hooks.insert(0, lambda call, *reply: hook(call, *reply) if call.caller == "AutoRepinRole" else None)
        try:
            return self.auto.run()
        finally:
            hooks.pop(0)

    def have_it(self):
        return [name for name in "ab" if self.auto.password(name) == f"value-{self.count}"]


def test_after_a_refusal_or_a_lost_reply_at_any_call_one_service_goes_first(account, auto):
    rotations = Rotations(account, auto)
    faults = [(account.before, call, refusal()) for call in rotations.calls]
    writes = [call for call in rotations.calls if call[0] in ("lambda:Invoke", "ecs:UpdateService", "ecs:TagResource")]
    faults += [(account.after, call, ReadTimeoutError(endpoint_url="")) for call in writes]

    for hooks, call, error in faults:
        rotations.rotate()
        with contextlib.suppress(PassFailed):
            rotations.run(hooks, *call, raising(error))
        if call in writes or not rotations.have_it():
            auto.run()
        assert len(rotations.have_it()) == 1, call
        auto.finish()
    assert len(writes) == 3


def test_a_fault_is_counted_for_the_alarms(account, auto):
    rotations = Rotations(account, auto)
    rotations.rotate()

    with pytest.raises(PassFailed, match="ecs:ListClusters failed with AccessDenied"):
        rotations.run(account.before, "ecs:ListClusters", 0, raising(refusal()))
    with pytest.raises(PassFailed, match="unexpected ValueError") as bug:
        rotations.run(account.before, "ecs:ListClusters", 0, raising(ValueError("hunter2")))
    summary = rotations.run(account.before, "ecs:UpdateService", 0, raising(refusal()))

    assert "hunter2" not in str(bug.value)
    assert (summary["failed"], list(summary["switched"])) == (["main/a"], ["main/b"])


def test_nothing_moves_while_a_services_history_cant_be_read(account, auto):
    auto.service("b", auto.service("a"))
    account.put("/shop/db", "two")
    auto.run()
    auto.fail("a")
    account.withhold("AutoRepinRole", "ecs:ListServiceDeployments")

    with pytest.raises(PassFailed, match="ListServiceDeployments"):
        auto.run()


def test_a_release_at_any_moment_wins_and_is_then_repinned(account, auto):
    rotations = Rotations(account, auto)
    account.ecs.delete_service(cluster="main", service="b", force=True)

    for number, call in enumerate(rotations.calls[rotations.calls.index(("lambda:Invoke", 0)) :]):
        rotations.rotate()
        image, base = f"web:{number + 2}", auto.runs("a")
        rotations.run(account.before, *call, lambda: auto.switch("a", auto.release(base, image)))  # noqa: B023
        assert auto.holds(auto.runs("a"))[0] == image, call
        auto.finish()
        auto.run()
        auto.finish()
        assert auto.holds(auto.runs("a")) == (image, {"DB": f"value-{rotations.count}"}), call


def test_a_first_service_that_someone_else_moves_meanwhile_is_still_the_only_one(account, auto):
    rotations = Rotations(account, auto)
    rotations.rotate()

    rotations.run(account.before, "ecs:DescribeServices", 1, lambda: auto.switch("a", auto.latest("a")))

    assert rotations.have_it() == ["a"]
