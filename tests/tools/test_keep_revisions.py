"""`prune --keep-revisions`."""

import json

import pytest

from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.stored.records import STATE
from tests.support import quirks, users
from tests.support.fleet import CloudFormation, Described, described
from tests.support.repin import composed
from tests.support.stack import current, task

PRUNE = ("prune", "--min-age", "0", "--json", "--keep-revisions")


def active(account):
    return sorted(arn.rpartition("/")[2] for arn in account.active())


@pytest.fixture
def served(account, stack):
    """Revision 1 and its clone 2 hold the first version. The stack's own 3, and its clones 4 and 5, hold the second."""
    account.clone(stack.deploy(task()))
    own = stack.deploy(task({"DB": f"/shop/db:{account.put('/shop/db', 'two')}"}))
    account.clone(account.clone(own, tags=True))
    account.before.append(served := CloudFormation(described(stack)))
    return served


def test_it_frees_what_old_revisions_hold(account, stack, served):
    for _ in range(2):
        ecs.register(
            account.aws, {"family": "n", "containerDefinitions": [{"name": "n", "image": "n", "memory": 8}]}, {}
        )
    before = active(account)

    plan = account.cli(*PRUNE, 1)
    assert (plan.exit_code, active(account), len(account.snapshots())) == (4, before, 2)
    done = json.loads(account.cli(*PRUNE, 1, "--yes").stdout)

    assert done["deregistered"] == json.loads(plan.stdout)["revisions"] == ["shop:1", "shop:2", "shop:4"]
    assert done["deleted"] == json.loads(plan.stdout)["unused"] != []
    assert done["kept_revisions"] == [{"revision": "shop:3", "reason": "it is stack shop's own"}]
    assert active(account) == ["n:1", "n:2", "shop:3", "shop:5"]
    assert account.receives(stack.revision) == {"DB": "two"}


def test_a_deleted_stacks_clones_go_only_with_zero(account, stack, served):
    stack.delete()
    served.stacks.clear()

    account.cli(*PRUNE, 1, "--yes")
    assert (active(account), len(account.snapshots())) == (["shop:5"], 1)
    account.cli(*PRUNE, 0, "--family", "shop", "--yes")
    assert (active(account), account.snapshots()) == ([], [])


def test_only_the_named_family_and_only_old_snapshots(account, served):
    account.clone("shop:5", family="other")

    assert account.cli("prune", "--keep-revisions", 0, "--family", "shop", "--yes").exit_code == 0
    assert (active(account), len(account.snapshots())) == (["other:1", "shop:3"], 2)
    assert account.cli(*PRUNE, 0, "--family", "typo").exit_code == 2
    assert account.cli("prune", "--family", "shop").exit_code == 2


@pytest.mark.parametrize("make", [users.service, users.running_task, users.rule, users.schedule, users.pipe])
def test_what_comes_into_use_while_it_asks_is_kept(account, served, make, monkeypatch):
    clone = account.definition("shop:2")["taskDefinitionArn"]
    monkeypatch.setattr(
        "pinned_secrets_tools._internal.cli.prune.confirmed", lambda *_, **__: bool(make(account, clone))
    )

    account.cli(*PRUNE, 1)

    assert active(account) == ["shop:2", "shop:3", "shop:5"]
    assert account.receives(clone) == {"DB": "one"}


def test_a_native_stack_keeps_its_revision_in_a_shared_family(account, stack, served):
    resources = {"Task": ("AWS::ECS::TaskDefinition", account.definition("shop:2")["taskDefinitionArn"])}
    native = Described(stack.id.replace("shop/", "n/x"), {}, resources)
    served.stacks[native.id] = native

    account.cli(*PRUNE, 1, "--yes")

    assert active(account) == ["shop:2", "shop:3", "shop:5"]


@pytest.mark.parametrize("obstacle", ["UPDATE_IN_PROGRESS", "UPDATE_FAILED", "root", "newer", "search"])
def test_in_doubt_the_whole_family_is_kept(account, stack, served, obstacle):
    if obstacle == "root":
        root = Described(stack.id.replace("shop/", "root/x"), {}, {}, {"StackStatus": "UPDATE_IN_PROGRESS"})
        served.stacks[root.id] = root
        served.stacks[stack.id].more["RootId"] = root.id
    elif obstacle == "newer":
        account.ecs.tag_resource(resourceArn=stack.revision, tags=[{"key": STATE, "value": "format=2"}])
    elif obstacle == "search":
        account.fail("scheduler:ListSchedules")
    else:
        served.stacks[stack.id].more["StackStatus"] = obstacle

    result = account.cli(*PRUNE, 1, "--yes")

    assert (result.exit_code, len(active(account)), len(account.snapshots())) == (
        2 if obstacle == "search" else 0,
        5,
        2,
    )


def test_a_failed_deregistration_deletes_no_snapshot(account, served):
    account.fail("ecs:DeregisterTaskDefinition", when=lambda call: call.parameters["taskDefinition"] == "shop:2")

    assert account.cli(*PRUNE, 1, "--yes").exit_code == 2
    assert len(account.snapshots()) == 2


def test_a_schedule_that_cant_be_read_may_start_any_of_them(account, stack, served):
    users.schedule(account, stack.revision)
    quirks.under_customer_key(account, "scheduler:GetSchedule")

    assert (account.cli(*PRUNE, 1, "--yes").exit_code, len(active(account))) == (0, 5)


def test_a_composed_values_text_stays_and_goes_with_its_revision(account, stack):
    stack.deploy(task({"URL": composed("pg://", current("/shop/db"))}))
    stack.deploy(task())
    account.before.append(CloudFormation(described(stack)))

    account.cli(*PRUNE, 2, "--yes")
    assert len(account.snapshots()) == 3
    account.cli(*PRUNE, 1, "--yes")
    assert len(account.snapshots()) == 1
