import pytest

from tests.support.stack import Stack, task


@pytest.fixture
def other(account, stack):
    account.configure_provider(SharedFamilies="false")
    return Stack(account, "billing")


def test_by_default_stacks_share_a_family(account, stack):
    assert [stack.deploy(task({})), Stack(account, "billing").deploy(task({}))] == account.active()


def test_another_live_stacks_family_is_refused_before_anything_is_written(account, stack, other):
    stack.deploy(task({}))
    other.deploy(task({}, Family="billing"))
    account.calls.clear()

    for each in (other, Stack(account, "new")):
        assert "family shop belongs to stack shop, which registered shop:1" in each.refused(task())

    assert account.count("ecs:RegisterTaskDefinition") == account.count("ssm:PutParameter") == 0


def test_a_pipelines_clones_neither_hide_the_owner_nor_make_one(account, stack, other):
    theirs = other.deploy(task({}, Family="billing"))
    for _ in range(11):
        account.clone(theirs, tags=True, family="shop")

    stack.deploy(task({}))

    assert "belongs to stack shop" in other.refused(task({}))


def test_the_stack_that_came_first_keeps_a_family_that_was_shared(account, stack):
    other = Stack(account, "billing")
    stack.deploy(task({}))
    other.deploy(task({}))
    account.configure_provider(SharedFamilies="false")

    stack.deploy(task({}, image="web:2"))

    assert "belongs to stack shop" in other.refused(task({}, image="web:2"))


def test_a_deleted_stacks_family_is_free_although_a_revision_was_retained(account, stack, other):
    retained = stack.deploy(task({}))
    stack.status = "DELETE_COMPLETE"

    assert [retained, other.deploy(task({}))] == account.active()


def test_a_native_definitions_family_belongs_to_its_stack(account, stack, other):
    native = account.ecs.register_task_definition(
        family="shop",
        containerDefinitions=[{"name": "web", "image": "web:1", "memory": 128}],
        tags=[{"key": "aws:cloudformation:stack-id", "value": stack.id}],
    )["taskDefinition"]["taskDefinitionArn"]

    assert "belongs to stack shop" in other.refused(task({}))
    assert [native, stack.deploy(task({}))] == account.active()


def test_a_search_that_fails_refuses_only_a_stack_that_doesnt_own_the_family(account, stack, other):
    stack.deploy(task({}))
    account.withhold("ProviderRole", "cloudformation:ListStacks")

    stack.deploy(task({}, image="web:2"))

    assert "cloudformation:ListStacks" in other.refused(task({}))
