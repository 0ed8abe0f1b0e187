import json
import os

import pytest

from pinned_secrets._internal.preflight import TaskSpec
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.preflight.families import family_problems
from pinned_secrets._internal.stored.snapshots import Owner
from pinned_secrets_tools._internal.check.target import TargetStack
from tests.support.account import HOME
from tests.support.stack import Stack, task
from tests.support.templates import TemplateStack, run_cli, secure, template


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


def test_plan_refuses_what_the_deploy_would_and_check_warns(account, stack, tmp_path):
    account.install_provider(SharedFamilies="false")
    written = template({"DB": secure("/shop/db")})
    assert TemplateStack(account).deploy(written) is None

    def told(*words):
        result = run_cli(account, tmp_path, words[0], written, *words[1:], "--json")
        report = json.loads(result.stdout)
        return result.exit_code, [each["code"] for part in ("errors", "doubts", "warnings") for each in report[part]]

    assert told("plan", "--stack", "shop") == (0, [])
    assert told("plan", "--stack", "billing") == (1, ["family-taken"])
    assert told("check") == (0, ["family-owned"])
    account.withhold("plan", "cloudformation:ListStacks")
    assert told("plan", "--stack", "billing") == (3, ["unreadable"])


def test_a_stack_that_is_known_only_by_its_name_keeps_its_family(account, stack, other):
    stack.deploy(task({}))
    config = Config.from_environment(os.environ)

    def problems(name):
        owner = Owner(TargetStack.new(HOME, name).id, "Task")
        return family_problems(account.aws, TaskSpec("Task", owner, {"family": "shop"}), config)

    assert [len(problems(name)) for name in ("shop", "billing")] == [0, 1]
