"""A failed deploy leaves everything that was there before it."""

import pytest
from botocore.exceptions import ReadTimeoutError

from pinned_secrets._internal.stored.repins import RepinRecord
from pinned_secrets._internal.stored.rollbacks import RolledBack
from tests.resource.test_races import just_before
from tests.support.declared import NAME, encrypted, generated, latest, read, tagged, tags
from tests.support.operations import AWS, MINISTACK, STATUS_ALONE, Operations
from tests.support.stack import task
from tests.support.users import rule, running_task, service

either = pytest.mark.parametrize("evidence", [AWS, STATUS_ALONE], ids=["on AWS", "with the status alone"])
FAILURES = {"later": {"then_fail": True}, "cancelled": {"cancel": ("Key", "ssm:PutParameter")}}


def retained(account, evidence=AWS, properties=None):
    stack = Operations(account, evidence, retain=True)
    assert stack.deploy({"Key": properties or generated()})
    assert stack.deploy({})
    return stack, read(account)


def as_0_2_0_left_it(account):
    versions = " ".join(each.partition("/")[0] for each in tags(account)["pinned-secrets:versions"].split())
    old = {"pinned-secrets:versions": versions, "pinned-secrets:requests": "9ffce0d72c04"}
    account.ssm.add_tags_to_resource(ResourceType="Parameter", ResourceId=NAME, Tags=tagged(**old))


@pytest.mark.parametrize("evidence", [AWS, MINISTACK, STATUS_ALONE])
@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_a_secret_that_is_put_back_outlives_the_rollback(account, evidence, failure):
    stack, value = retained(account, evidence)

    assert not stack.deploy({"Key": generated()}, **failure)
    assert (read(account), latest(account)) == (value, "1")


def test_a_cancelled_create_that_never_ran_leaves_a_retained_secret(account):
    stack, value = retained(account)
    account.fail("ssm:PutParameter")

    assert not stack.deploy({"Key": generated()}, cancel=("Key", "never"))
    assert read(account) == value


@pytest.mark.parametrize("failure", [{"then_fail": True}, {"cancel": ("Key", "ssm:ListTagsForResource")}])
def test_a_secret_that_the_failed_deploy_created_goes(account, failure):
    stack = Operations(account, retain=True)
    stack.deploy({})

    assert not stack.deploy({"Key": generated()}, **failure)
    assert read(account) is None


@either
@pytest.mark.parametrize("release", ["this", "0.2.0"])
def test_only_a_change_to_generate_gives_a_retained_secret_a_new_value(account, evidence, release):
    stack, value = retained(account, evidence)
    if release == "0.2.0":
        as_0_2_0_left_it(account)

    assert not stack.deploy({"Key": generated(Description="Signs cookies")})
    assert (read(account), latest(account)) == (value, "1")
    assert stack.deploy({"Key": generated(2)})
    assert latest(account) == "2"


def test_a_retained_secret_that_is_rotated_and_rolled_back_is_on_its_old_version(account):
    stack, _ = retained(account)

    assert not stack.deploy({"Key": generated(2)}, then_fail=True)
    assert RolledBack.read(tags(account)).abandons(2)
    assert stack.deploy({"Key": generated()})
    assert (stack.resources["Key"].data["Version"], latest(account)) == ("1", "2")


def test_putting_back_an_earlier_ciphertext_writes_it(account):
    first = encrypted(account, "one")
    stack, _ = retained(account, properties=first)
    for template in ({"Key": encrypted(account, "two")}, {}, {"Key": first}):
        assert stack.deploy(template)

    assert read(account) == "one"


@either
@pytest.mark.parametrize("update_back", [False, True])
def test_going_back_to_a_retained_name_in_a_deploy_that_fails(account, evidence, update_back):
    stack = Operations(account, evidence, retain=True)
    for name in ("/shop/a", "/shop/b"):
        stack.deploy({"Key": generated(name=name)})
    before = read(account, "/shop/a"), read(account, "/shop/b")

    stack.deploy({"Key": generated(name="/shop/a")}, then_fail=True, update_back=update_back)

    assert (read(account, "/shop/a"), read(account, "/shop/b")) == before
    assert all(before)


def test_a_rolled_back_rotation_is_on_record_until_the_next(account):
    stack = Operations(account)
    stack.deploy({"Key": generated()})
    for serial in (2, 3):
        stack.deploy({"Key": generated(serial)}, then_fail=True)

    assert RolledBack.read(tags(account)) == RolledBack(1, int(stack.resources["Key"].data["WrittenAt"]), 3)
    stack.deploy({"Key": generated(2)})
    assert RolledBack.read(tags(account)) is None


def test_a_version_that_was_written_and_never_recorded_is_abandoned_too(account):
    stack = Operations(account)
    stack.deploy({"Key": generated()})
    account.fail("ssm:AddTagsToResource", times=1, when=lambda call: latest(account) == "2")

    assert not stack.deploy({"Key": generated(2)})
    assert RolledBack.read(tags(account)).abandons(2)


@pytest.mark.parametrize("uncertain", [False, True], ids=["refused", "unanswered"])
def test_only_a_write_that_may_have_happened_is_abandoned(account, uncertain):
    stack = Operations(account)
    stack.deploy({"Key": generated()})
    fault = account.fail("ssm:PutParameter", ReadTimeoutError(endpoint_url="") if uncertain else None)

    assert [stack.deploy({"Key": generated(2)}) for _ in range(2)] == [False, False]
    assert bool(RolledBack.read(tags(account))) == uncertain
    account.before.remove(fault)
    assert stack.deploy({"Key": generated(2)})
    assert RolledBack.read(tags(account)) is None


def test_a_rotation_that_is_cancelled_in_time_writes_nothing(account):
    stack = Operations(account)
    stack.deploy({"Key": generated()})

    assert not stack.deploy({"Key": generated(2)}, cancel=("Key", "ssm:AddTagsToResource"))
    assert latest(account) == "1"


@either
@pytest.mark.parametrize("names", ["the revision", "the family"])
@pytest.mark.parametrize(
    "failure",
    [{"then_fail": True}, {"cancel": ("Task", "ssm:PutParameter")}, {"cancel": ("Task", "ecs:TagResource")}],
    ids=["later", "cancelled early", "cancelled late"],
)
def test_a_definition_that_comes_back_and_fails_leaves_what_a_rule_starts(account, evidence, names, failure):
    stack = Operations(account, evidence)
    stack.deploy({"Task": task()})
    first = stack.resources["Task"].id
    rule(account, first if names == "the revision" else first.rpartition(":")[0])
    stack.deploy({})

    assert not stack.deploy({"Task": task()}, **failure)
    assert (account.active(), account.receives(first)) == ([first], {"DB": "one"})


@pytest.mark.parametrize("user", [rule, service, running_task])
def test_a_failed_revision_stays_while_something_names_it(account, user):
    stack, ends = Operations(account), []
    stack.deploy({"Task": task()})
    stack.pause = lambda where: where == "Service" and ends.append(user(account, stack.named["Task"]))

    stack.deploy({"Task": task(image="web:2")}, then_fail=True)

    assert len(account.active()) == 2
    stack.pause = lambda where: None
    ends[0]()
    stack.deploy({})
    assert account.active() == account.snapshots() == []


def test_a_snapshot_that_is_pruned_just_before_the_registration_is_written_again(account):
    stack = Operations(account)
    account.put("/shop/db", "two")
    for version in (1, 2):
        stack.deploy({"Task": task({"DB": f"/shop/db:{version}"}, settings={"KeepRevisions": "1"})})
    old = account.snapshots()[0]
    just_before(account, "ecs:RegisterTaskDefinition", lambda: account.ssm.delete_parameter(Name=old) and None)

    assert stack.deploy({"Task": task()})
    assert account.receives(stack.resources["Task"].id) == {"DB": "one"}


def test_a_rollback_passes_over_a_repinned_copy_and_a_deletion_ends_it(account):
    stack = Operations(account)
    stack.deploy({"Task": task()})
    first = stack.resources["Task"].id
    copy = account.clone(first)
    marks = RepinRecord(account.tags(first)["pinned-secrets:owner"], 1).sealed(copy, latest=True).tags()
    account.ecs.tag_resource(resourceArn=copy, tags=[{"key": key, "value": value} for key, value in marks.items()])

    stack.deploy({"Task": task(image="web:2")}, then_fail=True, update_back=True)
    assert (stack.resources["Task"].id, account.active()) == (first, [first, copy])

    stack.delete()
    assert account.active() == account.snapshots() == []


def test_a_stack_that_names_anothers_revision_cant_end_it(account):
    theirs, ours = Operations(account), Operations(account)
    theirs.deploy({"Task": task()})
    ours.deploy({"Task": task(Family="ours")})
    ours.resources["Task"].id = ours.named["Task"] = revision = theirs.resources["Task"].id

    ours.delete()

    assert revision in account.active()
    assert account.receives(revision) == {"DB": "one"}
