import pytest

from tests.support.account import READ_ALL, refusal
from tests.support.stack import Stack, task


@pytest.fixture(params=["as on AWS", "as on ministack", "every event twice"])
def stack(request, stack):
    stack.emulated, stack.copies = request.param == "as on ministack", 2 if "twice" in request.param else 1
    return stack


def tags(**values):
    return [{"Key": key, "Value": value} for key, value in values.items()]


def user_tags(account, arn):
    return {key: value for key, value in account.tags(arn).items() if not key.startswith("pinned-secrets:")}


@pytest.mark.parametrize("keep", [1, 2, 10])
def test_only_the_newest_revisions_stay_active(account, stack, keep):
    made = [stack.deploy(task(image=f"web:{n}", settings={"KeepRevisions": str(keep)})) for n in range(4)]

    assert account.active() == made[-keep:]
    assert account.count("ssm:DeleteParameters") == 0


def test_the_new_keep_revisions_counts_and_not_the_old(account, stack):
    first = stack.deploy(task(settings={"KeepRevisions": "1"}))
    second = stack.deploy(task(image="web:2"))
    assert account.active() == [first, second]

    assert [stack.deploy(task(image="web:3", settings={"KeepRevisions": "1"}))] == account.active()


@pytest.mark.parametrize("update_back", [False, True])
@pytest.mark.parametrize("change", [{}, {"Family": "renamed"}, {"ExecutionRoleArn": "other"}])
def test_a_failed_deploy_returns_to_the_same_revision(account, stack, update_back, change):
    account.role("other")
    first = stack.deploy(task(settings={"KeepRevisions": "1"}))
    account.put("/shop/db", "two")

    reply = stack.attempt(
        task({"DB": "/shop/db:2"}, settings={"KeepRevisions": "1"}, **change), then_fail=True, update_back=update_back
    )

    assert reply.ok
    assert (account.active(), account.receives(first)) == ([first], {"DB": "one"})
    assert len(account.snapshots()) == 2
    stack.delete()
    assert account.active() == account.snapshots() == []


def test_a_rollback_checks_nothing(account, stack):
    first = stack.deploy(task())

    def lose_everything():
        account.allow("exec", {**READ_ALL, "Effect": "Deny"})
        account.ssm.delete_parameter(Name="/shop/db")
        account.calls.clear()

    stack.attempt(task(image="web:2"), then_fail=True, update_back=True, meanwhile=lose_everything)

    assert {call.action.partition(":")[0] for call in account.calls}.isdisjoint({"iam", "kms", "ssm", "sts"})
    assert account.count("ecs:RegisterTaskDefinition") == 0
    account.allow("exec", READ_ALL)
    assert account.receives(first) == {"DB": "one"}


@pytest.mark.parametrize("action", ["ecs:DescribeTaskDefinition", "ecs:TagResource", "cloudformation:DescribeStacks"])
def test_a_rollback_completes_though_aws_refuses_it_calls(account, stack, action):
    first = stack.deploy(task(Tags=tags(a="1")))

    stack.attempt(task(Tags=tags(a="2")), then_fail=True, meanwhile=lambda: account.fail(action))

    assert (stack.status, account.active()) == ("UPDATE_ROLLBACK_COMPLETE", [first])


def test_going_back_to_an_old_template_is_a_deploy_and_not_a_rollback(account, stack):
    first = stack.deploy(task())
    stack.deploy(task(image="web:2"))

    assert stack.deploy(task()) not in (first, first[:-1] + "2")


def test_a_rollback_after_several_updates_finds_the_revision_for_its_properties(stack):
    first = stack.deploy(task())
    stack.status = "UPDATE_IN_PROGRESS"
    second = stack.send("Update", task(image="web:2"), first, task()).id
    third = stack.send("Update", task(image="web:3"), second, task(image="web:2")).id
    stack.status = "UPDATE_ROLLBACK_IN_PROGRESS"

    assert stack.send("Update", task(), third, task(image="web:3")).id == first


def test_a_revision_whose_reply_was_never_heard_goes_in_the_rollback(account, stack):
    first = stack.deploy(task())
    stack.status = "UPDATE_IN_PROGRESS"
    stack.send("Update", task(image="web:2"), first, task())
    stack.status = "UPDATE_ROLLBACK_IN_PROGRESS"

    assert stack.send("Update", task(), first, task(image="web:2")).id == first
    assert account.active() == [first]


def test_tags_change_in_place_and_roll_back(account, stack):
    stack.tags = {"team": "shop", "env": "stack", "aws:x": "y"}
    first = stack.deploy(task(Tags=tags(env="own", old="1")))
    assert user_tags(account, first) == {"team": "shop", "env": "own", "old": "1"}
    account.ecs.tag_resource(resourceArn=first, tags=[{"key": "outside", "value": "x"}])

    stack.tags = {}
    assert stack.deploy(task(Tags=tags(new="2"))) == first
    assert user_tags(account, first) == {"new": "2", "outside": "x"}

    stack.attempt(task(Tags=tags(failed="3")), then_fail=True)
    assert user_tags(account, first) == {"new": "2", "outside": "x"}


@pytest.mark.parametrize("only_resource", [False, True])
def test_deleting_ends_every_family_and_namespace_it_had(account, stack, only_resource):
    account.role("other")
    for change in ({}, {"Family": "second"}, {"Family": "third", "ExecutionRoleArn": "other"}):
        stack.deploy(task(**change))
    assert (len(account.active()), len(account.snapshots())) == (3, 2)

    assert stack.delete(only_resource=only_resource).ok

    assert account.active() == account.snapshots() == []


@pytest.mark.parametrize("physical_id", [None, "shop-Task-INVENTED"])
@pytest.mark.parametrize("status", ["ROLLBACK_IN_PROGRESS", "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS"])
def test_a_create_that_rolls_back_leaves_nothing(account, stack, physical_id, status):
    stack.status = "CREATE_IN_PROGRESS"
    created = stack.send("Create", task()).id
    stack.status, stack.named = status, physical_id or created

    assert stack.send("Delete", task(), stack.named).ok
    assert account.active() == account.snapshots() == []


@pytest.mark.parametrize(
    "status", ["DELETE_IN_PROGRESS", "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", "UPDATE_ROLLBACK_IN_PROGRESS"]
)
def test_a_delete_with_an_id_that_isnt_ours_changes_nothing(account, stack, status):
    ours = stack.deploy(task())
    foreign = [account.clone(ours, tags=True), Stack(account).deploy(task()), "junk", ours[:-1] + "99"]
    before = account.active(), account.snapshots()
    stack.status = status

    assert all(stack.send("Delete", task(), physical_id).ok for physical_id in foreign)
    assert (account.active(), account.snapshots()) == before


def test_a_late_delete_doesnt_end_what_a_rollback_will_need(account, stack):
    settings = {"KeepRevisions": "1"}
    stack.deploy(task(settings=settings))
    second = stack.deploy(task(image="web:2", settings=settings))
    late = stack.sent[-1]

    stack.attempt(task(image="web:3", settings=settings), then_fail=True, meanwhile=lambda: stack.deliver(late))

    assert (account.active(), account.receives(second)) == ([second], {"DB": "one"})


@pytest.mark.parametrize("with_tags", [False, True])
def test_a_pipelines_clone_stays_and_keeps_its_snapshot(account, stack, with_tags):
    account.put("/shop/db", "two")
    clone = account.clone(stack.deploy(task(settings={"KeepRevisions": "1"})), tags=with_tags)
    stack.deploy(task({"DB": "/shop/db:2"}, settings={"KeepRevisions": "1"}))

    stack.delete()

    assert (account.active(), account.receives(clone), len(account.snapshots())) == ([clone], {"DB": "one"}, 1)


@pytest.mark.parametrize("field", ["taskDefinition", "deployments", "taskSets"])
def test_a_snapshot_that_only_an_outside_service_holds_is_kept(account, stack, field):
    revision = stack.deploy(task())
    account.service("outside", Stack(account).deploy(task({}, Family="x")), cluster="far")
    held = {field: revision if field == "taskDefinition" else [{"taskDefinition": revision}]}
    account.after.append(lambda call, reply: [each.update(held) for each in reply.get("services", ())])

    stack.delete()

    assert revision not in account.active()  # An ACTIVE revision would keep the snapshot by itself.
    assert account.receives(revision) == {"DB": "one"}


@pytest.mark.parametrize(
    "action", ["ecs:ListClusters", "ecs:DescribeServices", "ecs:ListTaskDefinitions", "ssm:DescribeParameters"]
)
def test_if_it_cant_finish_looking_it_keeps_logs_and_succeeds(account, stack, logs, action):
    account.service("unrelated", Stack(account).deploy(task({}, Family="x")))
    revision = stack.deploy(task())
    account.fail(action)

    assert stack.delete().ok
    assert len(account.snapshots()) == 1
    assert revision not in account.active()
    assert any("Couldn't finish looking" in line["message"] for line in logs())


def test_a_stack_deletion_that_cant_delete_fails_so_that_it_can_be_tried_again(account, stack):
    stack.deploy(task())
    hook = account.fail("ssm:DeleteParameters", refusal())
    assert not stack.delete().ok

    account.before.remove(hook)
    assert stack.delete().ok
    assert account.snapshots() == []


def test_resources_that_share_a_family_or_a_prefix_leave_each_other_alone(account, stack):
    sibling = Stack(account, logical_id="Task2")
    sibling.id = stack.id
    stack.status = "CREATE_IN_PROGRESS"
    others = [
        sibling.send("Create", task()).id,
        Stack(account).deploy(task()),
        Stack(account).deploy(task(Family="shop-2")),
    ]
    for image in ("web:1", "web:2"):
        stack.deploy(task(image=image, settings={"KeepRevisions": "1"}))

    stack.delete()

    assert account.active() == others
    assert [account.receives(each) for each in others] == [{"DB": "one"}] * 3


def test_an_empty_page_with_a_token_is_not_the_end(account, stack):
    def empty_first_page(call):
        token = {"ssm:DescribeParameters": "NextToken", "ecs:ListTaskDefinitions": "nextToken"}.get(call.action)
        return {token: "0"} if token and token not in call.parameters else None

    account.before.append(empty_first_page)
    clone = account.clone(stack.deploy(task()))
    account.put("/shop/db", "two")
    stack.deploy(task({"DB": "/shop/db:2"}))

    stack.delete()

    assert (account.active(), len(account.snapshots())) == ([clone], 1)
