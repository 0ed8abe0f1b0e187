"""Each refusal of `refresh` that whole stacks on the emulator don't reach, and its confirmation."""

import pytest

from tests.support.account import HOME, refusal
from tests.support.change_sets import SERVICE, Played, change, detail
from tests.support.images import PULL, push, uri
from tests.support.provider import SERVICE_TOKEN
from tests.support.stack import current, task

FOLLOWING = {"DB": current("/shop/db")}


def play(account, stack, properties):
    stack.deploy(properties)
    account.put("/shop/db", "two")
    account.before.append(played := Played(account, stack))
    return played


@pytest.fixture
def played(account, stack):
    """A stack whose one pin is behind."""
    return play(account, stack, task(FOLLOWING))


def refused(account, *words):
    """Nothing may be executed, and no change set may stay."""
    result = account.cli("refresh", "--yes", *words)
    assert result.exit_code == 1, result.output
    assert account.count("cloudformation:ExecuteChangeSet") == 0
    assert account.count("cloudformation:DeleteChangeSet") == account.count("cloudformation:CreateChangeSet")
    return result.stdout


def test_with_nothing_in_the_way_it_goes_through(account, played):
    told = account.cli("refresh", "--yes").stdout

    assert "shop: refreshed" in told
    assert "not checked: whether the deploy would pass: Provider: cloudformation:DescribeStacks failed" in told
    assert account.receives(played.stack.revision) == {"DB": "two"}


def test_a_change_set_that_alters_another_resource(account, played):
    played.changes.append(change("Other", SERVICE, detail("DesiredCount")))

    assert "would also modify Other/DesiredCount" in refused(account)


def test_a_change_set_that_failed(account, played):
    played.reply = {"Status": "FAILED", "StatusReason": "The macro said no."}

    assert "the change set failed: The macro said no." in refused(account)


@pytest.mark.parametrize(
    ("action", "code", "reason"),
    [
        ("CreateChangeSet", "ValidationError", "made no change set"),
        ("ExecuteChangeSet", "ChangeSetNotFound", "changed since the plan"),
    ],
)
def test_what_cloudformation_refuses_is_a_refusal_and_no_error(account, played, action, code, reason):
    account.before.insert(0, account.fail(f"cloudformation:{action}", refusal(code)))

    result = account.cli("refresh", "--yes")

    assert (result.exit_code, "shop: refused" in result.stdout, reason in result.stdout) == (1, True, True)


def test_a_service_in_the_middle_of_a_deployment(account, played):
    played.service["deployments"] = [{"taskDefinition": account.clone(played.stack.revision)}]

    assert "in the middle of a deployment" in refused(account)


def test_a_clone_that_is_behind_while_its_stack_isnt(account, played):
    first = played.stack.revision
    played.execute()
    played.switch(account.clone(first))

    assert "a clone that is behind" in refused(account)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda account, _: account.ssm.delete_parameter(Name="/shop/key"), "its source is gone"),
        (lambda account, _: account.ssm.delete_parameter(Name=account.snapshots()[1]), "its snapshot is gone"),
        (lambda _, entry: entry.update(ValueFrom="/shop/key:2"), "the template names another version"),
    ],
)
def test_a_fixed_pin_that_an_update_couldnt_keep(account, stack, spoil, reason):
    account.put("/shop/key", "one")
    play(account, stack, properties := task({**FOLLOWING, "KEY": "/shop/key:1"}))
    account.put("/shop/key", "two")
    spoil(account, properties["ContainerDefinitions"][0]["Secrets"][1])

    assert reason in refused(account)


def test_a_tag_that_is_gone_or_cant_be_looked_up(account, stack):
    account.allow("exec", PULL, policy_name="pull")
    push(account, "web", "prod", "other")
    play(account, stack, task(FOLLOWING, image=f"{uri('web')}:prod", settings={"PinImages": "true"}))

    account.client("ecr").batch_delete_image(repositoryName="web", imageIds=[{"imageTag": "prod"}])
    assert "the tag prod is gone" in refused(account)
    account.fail("ecr:BatchGetImage")
    assert "may have moved" in refused(account)


def test_an_update_that_changed_a_setting_is_a_failure(account, played):
    played.deployed["Cpu"] = "512"

    result = account.cli("refresh", "--yes")

    assert (result.exit_code, "shop:2 also differs from shop:1 in cpu" in result.stdout) == (1, True)


def test_an_update_that_lost_the_definition_is_a_failure(account, played):
    played.execute = lambda: played.described.resources.pop("Task")

    result = account.cli("refresh", "--yes")

    assert (result.exit_code, "no longer has a revision for Task/web/DB" in result.stdout) == (1, True)


def test_bad_input_starts_nothing(account, played):
    for words, reason in (
        (["shop", "shpo"], "no stack shpo"),
        (["--secret", "/shop/bd"], "/shop/bd"),
        (["--template", "template.yaml"], "--template is for one stack"),
    ):
        result = account.cli("refresh", "--yes", *words)
        assert (result.exit_code, reason in result.stderr) == (2, True), result.output
    assert account.count("cloudformation:CreateChangeSet") == 0


def test_a_revoked_version_that_the_template_names_needs_no_new_one(account, stack):
    account.put("/shop/key", "one")
    play(account, stack, task({"KEY": "/shop/key:1"}))
    account.put("/shop/key", "two")
    account.cli("revoke", "/shop/key:1", "--yes")

    told = refused(account)

    assert ("1 → 2: it is revoked, and the template names it" in told, "Write a new" in told) == (True, False)


def test_a_change_set_that_would_replace_what_takes_the_revision(account, played):
    played.changes[1]["Details"] = [detail("TaskDefinition", "ResourceReference", "Task", "Dynamic", "Always")]

    assert "would also replace Service" in refused(account)


@pytest.mark.parametrize(
    ("result", "role", "stops"),
    [
        ({"EvalDecision": "implicitDeny"}, None, True),
        ({"EvalDecision": "implicitDeny"}, HOME.role_arn("deployer"), False),
        ({"EvalDecision": "implicitDeny", "MissingContextValues": ["aws:CalledVia"]}, None, False),
        (
            {"EvalDecision": "explicitDeny", "OrganizationsDecisionDetail": {"AllowedByOrganizations": False}},
            None,
            False,
        ),
        ({"EvalDecision": "allowed"}, None, False),
    ],
)
def test_a_right_that_the_update_would_need(account, played, result, role, stops):
    replies = {
        "sts:GetCallerIdentity": {"Account": HOME.account, "Arn": f"arn:aws:sts::{HOME.account}:assumed-role/exec/me"},
        "iam:SimulatePrincipalPolicy": {"EvaluationResults": [result]},
    }
    account.before.append(lambda call: replies.get(call.action))
    played.described.more = {"RoleARN": role} if role else {}

    told = account.cli("refresh").stdout

    assert ("You lack ecs:UpdateService" in told, "You lack iam:PassRole" in told) == (stops, stops)


@pytest.mark.parametrize(("transform", "stops"), [("AWS::LanguageExtensions", True), ("Wrapper", False)])
def test_plan_has_no_say_on_a_template_that_another_macro_rewrites(account, played, transform, stops):
    container = {"Name": "job", "Image": "job", "Environment": [{"Name": "DB", "Value": "{{resolve:ssm-secure:/db}}"}]}
    played.resources["Job"] = {"Type": "AWS::ECS::TaskDefinition", "Properties": {"ContainerDefinitions": [container]}}
    played.described.template["Transform"] = transform

    told = account.cli("refresh", "--yes").stdout

    assert ("the deploy would be refused" in told, "shop: refreshed" in told) == (stops, not stops), told


def test_the_right_to_invoke_the_provider(account, played):
    played.resources["Task"]["Properties"]["ServiceToken"] = SERVICE_TOKEN
    account.withhold("refresh", "lambda:InvokeFunction")

    assert f"You lack lambda:InvokeFunction on {SERVICE_TOKEN}" in refused(account)


def test_a_rollback_leaves_a_release_that_came_meanwhile(account, played):
    played.switch(account.clone(played.stack.revision))
    played.status = "UPDATE_ROLLBACK_COMPLETE"
    played.execute = lambda: played.switch(account.clone(played.stack.revision))

    result = account.cli("refresh", "--yes")

    assert (result.exit_code, account.count("ecs:UpdateService")) == (1, 0)


def test_an_update_whose_end_isnt_seen_says_how_to_put_a_service_back(account, played):
    played.switch(account.clone(played.stack.revision))
    played.execute = lambda: account.before.insert(0, account.fail("cloudformation:DescribeStackEvents"))

    result = account.cli("refresh", "--yes")

    assert (result.exit_code, "--service web --task-definition shop:2`" in result.stdout) == (2, True)
