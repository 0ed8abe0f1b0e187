"""`status` must not say that all is well while something holds an old version, or can't start."""

from datetime import UTC, datetime, timedelta

import pytest

from pinned_secrets._internal.aws import ecs
from tests.fleet.test_status import FOLLOWING, rows, serve
from tests.support import images, quirks, users
from tests.support.account import HOME, READ_ALL
from tests.support.fleet import Described, described
from tests.support.iam.guard import refusal
from tests.support.repin import Region
from tests.support.stack import current, task

SECRET = ("--secret", "/shop/db")


def run_tasks(account, **tasks):
    """Each is a revision, and the minutes from now at which the task was created."""
    account.ecs.create_cluster(clusterName="main")
    now = datetime.now(UTC)
    found = [
        {
            "taskArn": HOME.arn("ecs", f"task/main/{name}"),
            "taskDefinitionArn": arn,
            "createdAt": now + timedelta(minutes=at),
        }
        for name, (arn, at) in tasks.items()
    ]
    replies = {
        "ecs:ListTasks": {"taskArns": [each["taskArn"] for each in found]},
        "ecs:DescribeTasks": {"tasks": found},
    }
    account.before.append(lambda call: replies.get(call.action))


def native(account, value_from):
    container = {"name": "n", "image": "n", "memory": 8, "secrets": [{"name": "DB", "valueFrom": value_from}]}
    return ecs.register(account.aws, {"family": "native", "containerDefinitions": [container]}, {})


def states(account, *words):
    return {row["name"]: [pin["state"] for pin in row["pins"]] for row in rows(account, *words)}


def verdict(account, *words):
    return account.cli("status", "--fail-on-stale", *words).exit_code


def test_a_task_still_holds_the_old_version(account, stack):
    old = stack.deploy(FOLLOWING)
    account.put("/shop/db", "two")
    account.service("web", new := stack.deploy(task({"DB": current("/shop/db")}, image="web:2")))
    run_tasks(account, old=(old, 0), new=(new, 0))
    serve(account, described(stack))

    assert states(account, *SECRET) == {"main/web": ["current"], "main/old": ["behind"]}
    assert (verdict(account, *SECRET), verdict(account)) == (1, 0)


def test_users_that_dont_pin_it_are_listed(account, stack):
    account.put("/shop/key", "k")
    account.service("mixed", stack.deploy(task({"KEY": current("/shop/key"), "DB": "/shop/db"})))
    account.service("plain", plain := native(account, HOME.arn("ssm", "parameter/shop/db")))
    account.service("other", native(account, "/shop/other"))
    serve(account, described(stack), Described(stack.id.replace("shop/", "old/x"), {}, {"Task": ("Native", plain)}))

    assert [(row["stack"], row["name"]) for row in rows(account, *SECRET)] == [
        ("old", "main/plain"),
        ("shop", "main/mixed"),
    ]
    assert states(account, "--secret", "/shop/db:1", "--stack", "old") == {"main/plain": ["floating"]}
    assert states(account, *SECRET, "--stack", "shop") == {"main/mixed": ["floating"]}
    assert (verdict(account, *SECRET), "/shop/db (not pinned)" in account.cli("status", *SECRET).stdout) == (0, True)

    run_tasks(account, early=(plain, -5), late=(plain, 5))
    assert states(account, *SECRET) == {
        "main/mixed": ["floating"],
        "main/plain": ["floating"],
        "main/early": ["behind"],
    }
    assert verdict(account, *SECRET) == 1


def test_secrets_manager_without_us(account):
    made = account.secrets.create_secret(Name="token", SecretString="one")
    account.secrets.put_secret_value(SecretId="token", SecretString="two")
    account.service("by-hand", native(account, f"{made['ARN']}:::{made['VersionId']}"))
    run_tasks(account, early=(native(account, made["ARN"]), -5))
    serve(account)

    assert states(account, "--secret", "token") == {"main/by-hand": ["fixed"], "main/early": ["unknown"]}
    assert verdict(account, "--secret", "token") == 3


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [(None, 1, "image gone"), (refusal(), 0, "ecr:BatchGetImage"), (refusal("LimitExceededException"), 3, "unknown")],
)
def test_a_pinned_image_has_expired(account, stack, fault, code, words):
    account.allow("exec", READ_ALL, images.PULL)
    digest = images.push(account, "web", "1")
    account.service("web", stack.deploy(task(image=images.uri(f"web@{digest}"))))
    serve(account, described(stack))
    assert verdict(account) == 0
    account.client("ecr").batch_delete_image(repositoryName="web", imageIds=[{"imageDigest": digest}])
    if fault:
        account.fail("ecr:BatchGetImage", fault)

    result = account.cli("status", "--fail-on-stale")

    assert (result.exit_code, words in result.stdout, "current" in result.stdout) == (code, True, code == 0)


def test_a_label_is_asked_for_as_the_execution_role(account):
    region = Region(account)

    def label(version):
        account.ssm.label_parameter_version(Name="/shop/db", ParameterVersion=version, Labels=["live"])

    def standing():
        ((pin,),) = (row["pins"] for row in rows(account))
        code = verdict(account)
        assert account.cli("verify", "shop:1", "--fail-on-stale").exit_code == code
        return pin["state"], pin["current"], code

    label(account.put("/shop/db", "two"))
    region.deploy({"DB": "/shop/db:live"})
    label(1)
    assert standing() == ("behind", "1", 1)
    label(2)
    account.put("/shop/db", "three")
    assert standing() == ("current", "2", 0)
    for command in ("status", "verify"):
        account.withhold(command, "lambda:InvokeFunction")
    assert standing() == ("unknown", "3", 3)
    assert "you lack the right lambda:InvokeFunction" in account.cli("status").stdout


def test_a_repinned_service_has_not_drifted_and_its_stack_is_behind(account):
    region = Region(account)
    stack = region.deploy()
    older = stack.revision
    stack.deploy(task({"DB": current("/shop/db")}, image="web:2"))
    released = region.release(stack.revision, "web:3")
    account.put("/shop/db", "two")
    for name, revision in (("own", stack.revision), ("older", older), ("released", released)):
        account.service(name, region.repinned(stack, revision))

    found = {row["name"]: (row["relation"], row["repinned"], row["stack_behind"]) for row in rows(account)}

    assert found == {
        "main/own": ("repinned", True, True),
        "main/older": ("rollback", True, True),
        "main/released": ("clone", True, True),
    }
    result = account.cli("status", "--fail-on-stale")
    assert (result.exit_code, "Stack shop is still behind (/shop/db 1 → 2)" in result.stdout) == (0, True)


def test_a_schedule_that_cant_be_read_may_be_behind(account, stack):
    users.schedule(account, stack.deploy(FOLLOWING))
    serve(account, described(stack))
    quirks.under_customer_key(account, "scheduler:GetSchedule")

    result = account.cli("status", "--fail-on-stale")

    assert (result.exit_code, "kms:Decrypt" in result.stdout) == (3, True)


def test_a_definition_that_nothing_runs_is_current_once_it_is_repinned(account):
    region = Region(account)
    stack = region.deploy()
    account.put("/shop/db", "two")
    assert verdict(account) == 1

    region.repinned(stack)

    assert [(row["revision"], row["relation"], row["stack_behind"]) for row in rows(account)] == [
        ("shop:2", "repinned", True)
    ]
    assert verdict(account) == 0
    region.release(region.latest(), "web:2")
    assert verdict(account) == 0
    account.put("/shop/db", "three")
    assert verdict(account) == 1


def test_a_definition_that_nothing_runs_is_behind_if_a_pipeline_brought_an_old_pin_back(account):
    region = Region(account)
    stack = region.deploy()
    old = stack.revision
    account.put("/shop/db", "two")
    stack.deploy(stack.properties | {"Cpu": "256"})

    region.release(old, "web:2")

    assert verdict(account) == 1
