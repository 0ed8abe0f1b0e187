import json
import re

import pytest

from tests.support.account import HOME
from tests.support.stack import Stack, current, task


def test_each_revision_keeps_the_value_it_was_deployed_with(account, stack):
    first = stack.deploy(task({"DB": current("/shop/db")}))
    account.put("/shop/db", "two")
    second = stack.deploy(task({"DB": current("/shop/db")}, settings={"Deploy": "again"}))
    account.recreate("/shop/db", "three")

    assert account.receives(first) == {"DB": "one"}
    assert account.receives(second) == {"DB": "two"}


def test_a_selector_is_never_registered(account, stack):
    (secret,) = account.definition(stack.deploy(task()))["containerDefinitions"][0]["secrets"]

    uuid = stack.id.rpartition("/")[2]
    assert re.fullmatch(
        rf"arn:aws:ssm:us-east-1:\d+:parameter/ecs-pin/exec/{uuid}/Task/shop\.db\.v1\.\w+", secret["valueFrom"]
    )


def test_every_form_of_pin_arrives(account, stack):
    account.put("/shop/db", "two")
    account.ssm.label_parameter_version(Name="/shop/db", ParameterVersion=1, Labels=["live"])
    account.put("flat", "f")
    account.put("/shop/plain", "p", Type="String")
    account.put("/shop/far", "far", region="eu-west-1")
    secrets = {
        "V1": "/shop/db:1",
        "V2": "/shop/db:02",
        "ARN": HOME.arn("ssm", "parameter/shop/db:1"),
        "LABEL": "/shop/db:live",
        "NO_SLASH": "shop/db:2",
        "FLAT": "flat:1",
        "FLAT_SLASH": "/flat:1",
        "PLAIN": "/shop/plain:1",
        "FAR": "arn:aws:ssm:eu-west-1:123456789012:parameter/shop/far:1",
    }
    logging = {
        "LogConfiguration": {"LogDriver": "splunk", "SecretOptions": [{"Name": "token", "ValueFrom": "/shop/db:1"}]}
    }

    revision = stack.deploy(task(secrets, container=logging))

    assert account.receives(revision) == {
        **dict.fromkeys(("V1", "ARN", "LABEL", "log:token"), "one"),
        **dict.fromkeys(("V2", "NO_SLASH"), "two"),
        **dict.fromkeys(("FLAT", "FLAT_SLASH"), "f"),
        "PLAIN": "p",
        "FAR": "far",
    }
    assert len(account.snapshots()) == 5


def test_a_secrets_manager_value_gets_a_native_pin_and_no_copy(account, stack):
    arn = account.secret("shop/db", '{"user": "ann", "port": 5432}')
    version = account.secrets.get_secret_value(SecretId=arn)["VersionId"]

    revision = stack.deploy(task({"USER": {"ValueFrom": "shop/db:SecretString:user", "Type": "SecretsManager"}}))
    account.secrets.put_secret_value(SecretId=arn, SecretString='{"user": "bob"}')

    assert (
        account.definition(revision)["containerDefinitions"][0]["secrets"][0]["valueFrom"] == f"{arn}:user::{version}"
    )
    assert account.receives(revision) == {"USER": "ann"}
    assert account.snapshots() == []


def test_a_value_inside_text_is_composed_into_one_snapshot(account, stack):
    account.secret("shop/login", '{"user": "ann", "port": 5432}')
    user, port = ({"ValueFrom": f"shop/login:SecretString:{key}", "Type": "SecretsManager"} for key in ("user", "port"))
    parts = [{"Text": "postgres://"}, user, {"Text": ":"}, current("/shop/db"), {"Text": "@host:"}, port]

    revision = stack.deploy(task({"URL": {"Parts": parts}}))

    assert account.receives(revision) == {"URL": "postgres://ann:one@host:5432"}
    assert account.count("secretsmanager:GetSecretValue") == 1
    assert sorted("/text." in name for name in account.snapshots()) == [False, True]
    assert "postgres" not in json.dumps(account.ssm.describe_parameters(), default=str)


def test_a_floating_secret_is_proved_and_left_as_written(account, stack):
    revision = stack.deploy(task({"DB": "/shop/db"}))
    account.put("/shop/db", "two")

    assert account.receives(revision) == {"DB": "two"}
    assert account.count("ssm:GetParameters") == 1


def test_pin_all_spares_excluded_names_and_rotating_secrets(account, stack):
    still, rotating = account.secret("still", "a"), account.secret("rotating", "a")
    account.after.append(
        lambda call, reply: reply.update(RotationEnabled=True) if reply.get("Name") == "rotating" else None
    )
    secrets = {"DB": "/shop/db", "LOOSE": "/shop/db", "STILL": still, "ROTATING": rotating}

    revision = stack.deploy(task(secrets, settings={"PinAll": "true", "Exclude": ["LOOSE"]}))
    account.put("/shop/db", "two")
    for arn in (still, rotating):
        account.secrets.put_secret_value(SecretId=arn, SecretString="b")

    assert account.receives(revision) == {"DB": "one", "LOOSE": "two", "STILL": "a", "ROTATING": "b"}


def test_with_auto_repin_pin_all_pins_a_rotating_secret_and_takes_no_tag_for_it(account, stack):
    arn = account.secret("rotating", "a")
    account.after.append(lambda call, reply: reply.update(RotationEnabled=True) if "ARN" in reply else None)
    secrets, tags = {"SEEN": arn, "TOLD": {"ValueFrom": arn, "Rotates": "true"}}, range(45)
    tagged = {"Tags": [{"Key": f"key{number}", "Value": "x"} for number in tags]}

    revision = stack.deploy(task(secrets, settings={"PinAll": "true", "AutoRepin": "true"}, **tagged))
    account.secrets.put_secret_value(SecretId=arn, SecretString="b")

    assert account.receives(revision) == {"SEEN": "a", "TOLD": "a"}


def test_a_looked_up_version_counts_only_for_the_name_it_was_looked_up_for(account, stack):
    for value in ("old", "new"):
        account.put("/shop/other", value)
    looked_up = {"Parameter": HOME.arn("ssm", "parameter/shop/db"), "Modified": "1"}

    revision = stack.deploy(task({"DB": {**current("/shop/other:1"), "LookedUp": looked_up}}))

    assert account.receives(revision) == {"DB": "new"}


@pytest.mark.parametrize("disturb", ["age_out", "recreate"])
@pytest.mark.parametrize("version", [1, 2])
def test_an_image_only_deploy_keeps_its_snapshot(account, stack, disturb, version):
    account.put("/shop/db", "one")
    stack.deploy(task({"DB": f"/shop/db:{version}"}))
    before = account.snapshots()
    getattr(account, disturb)("/shop/db", "other")

    revision = stack.deploy(task({"DB": f"/shop/db:{version}"}, image="web:2"))

    assert account.receives(revision) == {"DB": "one"}
    assert account.snapshots() == before


@pytest.mark.parametrize("looked_up", [False, True])
def test_asking_for_the_current_version_takes_a_recreated_parameter(account, stack, looked_up):
    def properties():
        modified = account.ssm.get_parameter(Name="/shop/db")["Parameter"]["LastModifiedDate"].timestamp()
        hint = {"Parameter": HOME.arn("ssm", "parameter/shop/db"), "Modified": str(round(modified * 1000))}
        entry = {**current("/shop/db:1"), "LookedUp": hint} if looked_up else current("/shop/db")
        return task({"DB": entry}, settings={"Deploy": str(modified)})

    first = stack.deploy(properties())
    account.recreate("/shop/db", "two")
    second = stack.deploy(properties())

    assert [account.receives(each)["DB"] for each in (first, second)] == ["one", "two"]


def test_an_unchanged_definition_registers_nothing(account, stack):
    first = stack.deploy(task())
    account.clone(first)

    assert stack.deploy(task(settings={"Deploy": "again"})) == first
    assert account.count("ecs:RegisterTaskDefinition") == 1


def test_a_revision_that_someone_deregistered_is_replaced(account, stack):
    first = stack.deploy(task())
    account.ecs.deregister_task_definition(taskDefinition=first)

    assert stack.deploy(task(settings={"Deploy": "again"})) != first
    assert account.active() == [stack.revision]


def test_a_snapshot_that_someone_deleted_is_written_again(account, stack):
    stack.deploy(task())
    account.ssm.delete_parameters(Names=account.snapshots())

    assert account.receives(stack.deploy(task(image="web:2"))) == {"DB": "one"}


def test_a_value_over_4_kb_uses_the_advanced_tier(account, stack):
    account.put("/shop/big", "é" * 2049, Tier="Advanced")

    stack.deploy(task({"SMALL": "/shop/db:1", "BIG": "/shop/big:1"}))

    assert [call.parameters["Tier"] for call in account.calls if call.action == "ssm:PutParameter"] == [
        "Standard",
        "Advanced",
    ]


def test_bare_role_names_become_arns_with_their_path(account, stack):
    arn = account.role("deep", path="/team/")

    found = account.definition(stack.deploy(task(ExecutionRoleArn="deep", TaskRoleArn="exec")))

    assert (found["executionRoleArn"], found["taskRoleArn"]) == (arn, HOME.role_arn("exec"))


def test_without_a_family_one_is_made_up_and_kept(account, stack):
    first = stack.deploy(task(Family=None, settings={"LogicalId": "Web"}))
    second = stack.deploy(task(Family=None, settings={"LogicalId": "Web"}, image="web:2"))

    assert re.search(r"/shop-Web-\w{12}:1$", first)
    assert second == first[:-1] + "2"
    assert Stack(account).deploy(task(Family=None, settings={"LogicalId": "Web"})) != first


def test_a_definition_without_secrets_needs_no_role(account, stack):
    stack.deploy(task({}, ExecutionRoleArn=None, TaskRoleArn=""))

    (request,) = (call.parameters for call in account.calls if call.action == "ecs:RegisterTaskDefinition")
    assert request["containerDefinitions"] == [{"name": "web", "image": "web:1", "memory": 128}]
    assert "taskRoleArn" not in request


def test_the_role_is_assumed_for_reading_only(account, stack):
    stack.deploy(task())

    (assumed,) = (call.parameters for call in account.calls if call.action == "sts:AssumeRole")
    (statement,) = json.loads(assumed["Policy"])["Statement"]
    assert statement["Action"] == ["ssm:GetParameters", "secretsmanager:GetSecretValue", "kms:Decrypt"]
    assert {call.action for call in account.calls if call.as_role} == {"ssm:GetParameters"}


@pytest.mark.parametrize("count", [1, 10, 11, 100])
def test_call_counts(account, stack, count):
    for number in range(count):
        account.ssm.put_parameter(Name=f"/shop/n{number}", Value="v", Type="SecureString")
    secrets = {f"N{number}": f"/shop/n{number}:1" for number in range(count)}

    def counts(image):
        account.calls.clear()
        stack.deploy(task(secrets, image=image))
        reads = [call.as_role for call in account.calls if call.action == "ssm:GetParameters"]
        writes, searches = account.count("ssm:PutParameter"), account.count("ssm:DescribeParameters")
        return {"writes": writes, "values": reads.count(True), "markers": reads.count(False), "searches": searches}

    batches = -(-count // 10)
    expected = {"values": 2 * batches, "markers": 2 * batches, "searches": -(-count // 50)}
    assert counts("web:1") == {"writes": count, **expected, "values": 3 * batches}
    assert counts("web:2") == {"writes": 0, **expected}
