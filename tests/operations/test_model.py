"""Random operations on a stack of both resources, with duplicates, late events and one stale status in each event."""

import os
import random

import pytest

from pinned_secrets._internal.stored.rollbacks import RolledBack
from tests.support.declared import generated, read, tagged, tags
from tests.support.operations import AWS, MINISTACK, OLDER_BOUNDARY, UNSIGNED, Operations
from tests.support.stack import task
from tests.support.users import rule

NAMES = ("/shop/a", "/shop/b")
SEEDS = int(os.environ.get("MODEL_SEEDS", "4"))
STEPS = 10
FAILURES = (
    {"then_fail": True},
    {"then_fail": True, "update_back": True},
    *({"cancel": ("Key", each)} for each in ("ssm:PutParameter", "ssm:AddTagsToResource")),
    *({"cancel": ("Task", each)} for each in ("ssm:PutParameter", "ecs:RegisterTaskDefinition", "never")),
)
STALE = ("REVIEW_IN_PROGRESS", "UPDATE_IN_PROGRESS", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_IN_PROGRESS")


class Model:
    def __init__(self, account, seed):
        self.account, self.choose = account, random.Random(seed)
        self.evidence = (AWS, MINISTACK, OLDER_BOUNDARY, UNSIGNED)[seed % 4]
        self.stack = Operations(account, self.evidence)
        self.stack.deploy({})
        self.stack.pause = self.disturb
        self.started, self.expected, self.copies = None, {}, 0

    def values(self):
        """Of every version of each declared secret."""
        found = self.account.ssm.describe_parameters()["Parameters"]
        versions = [(each["Name"], n + 1) for each in found if each["Name"] in NAMES for n in range(each["Version"])]
        return {each: read(self.account, *each) for each in versions}

    def state(self):
        return self.values(), self.account.active(), self.account.snapshots()

    def disturb(self, where):
        stack, choose = self.stack, self.choose
        # Unsigned, an old event can pass for the one that its resource is waiting for.
        telling = self.evidence.signed or not where.startswith(("Create", "Update", "Delete"))
        copies = stack.sent[-12:] * telling + stack.sent[-1:] * 4 * where.endswith("answered")
        if copies and choose.random() < 0.35:
            before = self.state()
            stack.deliver(choose.choice(copies))
            assert self.state() == before, where
            self.copies += 1
        stack.stale[:] = [None] * choose.randrange(3) + [
            choose.choice([stack.earlier, {"StackStatus": choose.choice(STALE)}])
        ]

    def template(self, chance=0.8):
        choose, template = self.choose, {}
        if choose.random() < chance:
            name = choose.choice([NAMES[0]] * 3 + [NAMES[1]])
            template["Key"] = generated(choose.choice([1, 1, 2]), name, Tags=tagged(n=choose.choice("ab")))
        image, keep = choose.choice(["web:1", "web:2"]), choose.choice("12")

        def definition(key):
            entry = (
                {"ValueFrom": f"{key.id}:{key.data['Version']}", "WrittenAt": key.data["WrittenAt"]} if key else None
            )
            secrets = {"DB": "/shop/db:1", **({"KEY": entry} if "Key" in template else {})}
            return task(secrets, image=image, settings={"KeepRevisions": keep})

        return template | ({"Task": definition} if choose.random() < chance else {})

    def steps(self):
        """Chance seldom rolls back a change to both resources, or their return, so one stretch makes sure of it."""
        choose = self.choose
        stretch = choose.randrange(STEPS)
        for step in range(STEPS):
            yield self.template(), choose.choice(FAILURES) if choose.random() < 0.45 else {}, choose.random() < 0.5
            if step == stretch:
                both, late = self.template(1), choose.choice(FAILURES[:2])
                for template, failure in ((both, {}), (self.template(1), late), ({}, {}), (both, late)):
                    yield template, failure, True

    def deploy(self, template, failure, retain):
        stack = self.stack
        stack.retain = retain
        values, active, _ = self.state()
        had = stack.resources.get("Key")

        if stack.deploy(template, **failure):
            self.check_success(had)
        else:
            assert failure, stack.reason
            assert values.items() <= self.values().items()
            assert self.account.active() == active

    def check_success(self, had):
        key, definition = (self.stack.resources.get(name) for name in ("Key", "Task"))
        if had and key and (had.id, had.properties["Generate"]) == (key.id, key.properties["Generate"]):
            assert key.data == had.data
        if had and (not key or key.id != had.id):
            assert (read(self.account, had.id) is not None) == self.stack.retain
        if definition:
            wanted = {"DB": "one"} | ({"KEY": read(self.account, key.id, key.data["Version"])} if key else {})
            assert self.expected.setdefault(definition.id, wanted) == wanted
            image = self.account.definition(definition.id)["containerDefinitions"][0]["image"]
            assert image == definition.properties["ContainerDefinitions"][0]["Image"]
            if self.choose.random() < 0.3:
                self.started = definition.id
                rule(self.account, definition.id)

    def check(self):
        key, definition = (self.stack.resources.get(name) for name in ("Key", "Task"))
        active = self.account.active()
        assert {self.started, definition and definition.id} - {None} <= set(active)
        assert {each: self.account.receives(each) for each in active} == {each: self.expected[each] for each in active}
        if key:
            version, last = int(key.data["Version"]), max(n for name, n in self.values() if name == key.id)
            mark = RolledBack.read(tags(self.account, key.id))
            assert (mark and (mark.kept, mark.last)) == ((version, last) if version < last else None)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_order_of_events_loses_a_value_or_a_revision(account, seed):
    model = Model(account, seed)
    for step in model.steps():
        model.deploy(*step)
        model.check()

    key, model.stack.retain = model.stack.resources.get("Key"), False
    model.stack.delete()

    model.check()
    assert model.copies > STEPS / 2
    assert not key or read(account, key.id) is None
