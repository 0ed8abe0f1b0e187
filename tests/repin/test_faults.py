"""A fault at every call, and a pipeline, a deploy or a revocation at every moment."""

import itertools
from collections import Counter
from datetime import UTC, datetime

import pytest
from botocore.exceptions import ReadTimeoutError

from tests.repin.test_function import revoke
from tests.support.iam.guard import refusal

WRITES = ("ssm:PutParameter", "ecs:RegisterTaskDefinition", "ecs:TagResource", "ecs:UpdateService")


class Killed(BaseException):
    """The function's timeout: nothing more runs."""


class RolledBack:
    """A service on older code than its family's latest, which takes two registrations."""

    def __init__(self, account, region):
        self.account, self.region, self.stack = account, region, region.deploy()
        self.values = (f"value-{number}" for number in itertools.count())
        account.service("web", self.stack.revision)
        region.release(self.stack.revision, "web:2")
        self.rotate()

    def rotate(self):
        self.value = next(self.values)
        self.account.put("/shop/db", self.value)

    def repin(self, hook=None, hooks=None):
        hooks = self.account.before if hooks is None else hooks
        hooks.insert(0, hook or (lambda *_: None))
        self.account.calls.clear()
        try:
            return self.account.cli("repin", "--service", "web", "--yes").exit_code
        finally:
            hooks.pop(0)

    def calls(self):
        """Those from the function's first, each with how many of its kind came before it."""
        assert self.repin() == 0
        actions = [call.action for call in self.account.calls]
        self.rotate()
        numbered = [(action, actions[:place].count(action)) for place, action in enumerate(actions)]
        return numbered[actions.index("lambda:Invoke") :]

    def images(self):
        arns = self.region.runs(), self.region.latest()
        return [self.account.definition(arn)["containerDefinitions"][0]["image"] for arn in arns]

    def assert_finished(self, *images):
        found = [self.region.holds(arn) for arn in (self.region.runs(), self.region.latest())]
        assert found == [(image, {"DB": self.value}) for image in images or ("web:1", "web:2")]


def at(action, number, work):
    seen = Counter()

    def hook(call, *_):
        seen[call.action] += 1
        if (call.action, seen[call.action] - 1) == (action, number):
            work()

    return hook


def raising(error):
    def work():
        raise error

    return work


@pytest.fixture
def shop(account, region):
    return RolledBack(account, region)


def test_a_refusal_of_any_call_changes_no_code_and_the_next_run_finishes(shop):
    for action, number in shop.calls():
        before = shop.region.runs()
        code = shop.repin(at(action, number, raising(refusal())))
        assert shop.images() == ["web:1", "web:2"], action
        assert (code == 0) == (shop.region.runs() != before), action
        if code == 0:
            shop.assert_finished()
            shop.rotate()
    assert shop.repin() == 0
    shop.assert_finished()


def test_a_lost_reply_to_any_write_registers_nothing_twice(shop, account):
    for action, number in shop.calls():
        if action in WRITES:
            count = len(account.active())
            assert shop.repin(at(action, number, raising(ReadTimeoutError(endpoint_url=""))), account.after) == 0
            shop.assert_finished()
            assert len(account.active()) == count + 2
            shop.rotate()


def test_a_run_that_is_killed_after_any_write_is_finished_by_the_next(shop, account):
    for action, number in shop.calls():
        if action in WRITES:
            count = len(account.active())
            with pytest.raises(Killed):
                shop.repin(at(action, number, raising(Killed())), account.after)
            assert shop.repin() == 0
            shop.assert_finished()
            assert len(account.active()) == count + 2
            shop.rotate()


def test_a_copy_that_cant_be_undone_is_said_to_be_on_top(shop, account):
    account.withhold("ProviderRole", "ecs:DeregisterTaskDefinition")
    account.before.insert(0, at("ecs:RegisterTaskDefinition", 1, raising(refusal())))

    assert "unfinished" in {each["code"] for each in shop.region.ask(shop.stack)["problems"][""]}


@pytest.mark.parametrize(
    ("action", "number", "service"),
    [
        ("lambda:Invoke", 0, "web"),
        ("ecs:RegisterTaskDefinition", 0, None),
        ("ecs:RegisterTaskDefinition", 1, "web"),
        ("ecs:TagResource", 0, "web"),
    ],
)
def test_a_release_at_any_moment_is_repinned_too(shop, action, number, service):
    def release():
        shop.region.release(shop.stack.revision, "web:3", tags=True, service=service)

    assert shop.repin(at(action, number, release)) == 0
    shop.assert_finished("web:3" if service else "web:1", "web:3")


def test_a_release_that_only_the_switch_reveals_is_put_back_and_repinned(shop, account):
    released = shop.region.release(shop.stack.revision, "web:3")
    deployment = {"id": "theirs", "status": "ACTIVE", "taskDefinition": released, "createdAt": datetime.now(UTC)}

    def reveal(call, reply):
        if call.action == "ecs:UpdateService" and account.count(call.action) == 1:
            reply["service"]["deployments"].append(deployment)

    assert shop.repin(reveal, account.after) == 0
    shop.assert_finished("web:3", "web:3")


def test_a_deploy_that_begins_meanwhile_has_its_way(shop, account):
    before = account.active()

    code = shop.repin(at("ecs:RegisterTaskDefinition", 1, lambda: setattr(shop.stack, "status", "UPDATE_IN_PROGRESS")))

    assert (code, account.active(), shop.region.runs()) == (1, before, shop.stack.revision)


def test_a_revocation_that_comes_meanwhile_leaves_no_copy(shop, account):
    before = account.active(), account.snapshots()

    code = shop.repin(at("ssm:PutParameter", 0, lambda: revoke(account, "/shop/db", "2")))

    assert (code, (account.active(), account.snapshots())) == (1, before)
