"""CloudFormation's operations in any order, beside what else happens in an account."""

import contextlib

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.support.account import open_account
from tests.support.stack import Stack, current, task

NAMES = ("/shop/a", "/shop/b")
deployed = precondition(lambda self: self.stack.revision)


class Deploys(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.exit = contextlib.ExitStack()
        self.account = self.exit.enter_context(open_account())
        self.stack = Stack(self.account)
        self.versions = {name: {} for name in NAMES}
        self.expected, self.clones, self.in_use, self.pinned = {}, set(), set(), None
        self.counter, self.named = 0, {}

    def teardown(self):
        self.exit.close()

    def fresh(self):
        self.counter += 1
        return f"value-{self.counter}"

    def unambiguous_version(self):
        """A number that stood for another value before a recreation is refused, and the advice is to write again."""
        number, value = max(self.versions["/shop/a"].items())
        if self.named.setdefault(number, value) == value:
            return number, value
        self.rotate("/shop/a")
        return self.unambiguous_version()

    @initialize(emulated=st.booleans())
    def start(self, emulated):
        self.stack.emulated = emulated
        for role in ("exec", "other"):
            self.account.role(role)
        for name in NAMES:
            self.rotate(name)

    @rule(name=st.sampled_from(NAMES))
    def rotate(self, name):
        value = self.fresh()
        self.versions[name][self.account.put(name, value)] = value

    @rule(name=st.sampled_from(NAMES))
    def recreate(self, name):
        value = self.fresh()
        self.versions[name] = {self.account.recreate(name, value): value}

    @precondition(lambda self: self.pinned and self.pinned[0] in self.versions["/shop/a"])
    @rule()
    def age_out(self):
        self.account.age_out("/shop/a", "aged")
        self.versions["/shop/a"] = {max(self.versions["/shop/a"]) + 100: "aged"}

    @rule(
        repin=st.booleans(),
        image=st.sampled_from(["web:1", "web:2"]),
        family=st.sampled_from(["shop", "shop", "shop-2"]),
        role=st.sampled_from(["exec", "exec", "other"]),
        keep=st.sampled_from([1, 2, 10]),
        outcome=st.sampled_from(["succeeds", "succeeds", "is refused", "later fails", "later fails, with an Update"]),
        copies=st.sampled_from([1, 2]),
        late=st.none() | st.integers(0, 50),
    )
    def deploy(self, repin, image, family, role, keep, outcome, copies, late):
        stack, newest = self.stack, max(self.versions["/shop/a"])
        kept = self.pinned and self.pinned[2] == role and (not repin or self.pinned[0] == newest)
        pinned = self.pinned if kept else (*self.unambiguous_version(), role)
        secrets = {"A": f"/shop/a:{pinned[0]}", "B": {"Parts": [{"Text": "b="}, current("/shop/b")]}}
        secrets |= {"C": "/shop/missing:1"} if outcome == "is refused" else {}
        properties = task(
            secrets,
            image=image,
            Family=family,
            ExecutionRoleArn=role,
            settings={"KeepRevisions": str(keep), "Deploy": self.fresh()},
        )
        deletes = [event for event in stack.sent if event["RequestType"] == "Delete"]
        stack.copies = copies

        def duplicate_an_old_delete():
            if late is not None and deletes and not stack.emulated:
                stack.deliver(deletes[late % len(deletes)])

        reply = stack.attempt(
            properties, then_fail="fails" in outcome, update_back="Update" in outcome, meanwhile=duplicate_an_old_delete
        )

        assert reply.ok == (outcome != "is refused"), reply.reason
        if reply.ok:
            values = {"A": pinned[1], "B": "b=" + self.versions["/shop/b"][max(self.versions["/shop/b"])]}
            assert self.expected.setdefault(reply.id, values) == values
        if outcome == "succeeds":
            self.pinned = pinned
        if stack.status == "ROLLBACK_COMPLETE":
            self.stack = Stack(self.account, emulated=stack.emulated)

    @deployed
    @rule(only_resource=st.booleans())
    def delete(self, only_resource):
        assert self.stack.delete(only_resource=only_resource).ok
        assert set(self.account.active()) == self.clones
        if not self.clones and not self.in_use:
            assert self.account.snapshots() == []
        self.stack, self.pinned = Stack(self.account, emulated=self.stack.emulated), None

    @deployed
    @rule(tags=st.booleans())
    def clone(self, tags):
        clone = self.account.clone(self.stack.revision, tags=tags)
        self.clones.add(clone)
        self.expected[clone] = self.expected[self.stack.revision]

    @deployed
    @rule()
    def run_outside_service(self):
        self.account.service(self.fresh(), self.stack.revision)
        self.in_use.add(self.stack.revision)

    @invariant()
    def every_revision_that_can_launch_has_its_original_values(self):
        active = set(self.account.active())
        assert active >= self.clones | {self.stack.revision} - {None}
        for revision in active | self.in_use:
            assert self.account.receives(revision) == self.expected[revision]


TestDeploys = Deploys.TestCase
# Shrinking a failure would take many minutes.
TestDeploys.settings = settings(phases=[Phase.generate], max_examples=12, stateful_step_count=20)
