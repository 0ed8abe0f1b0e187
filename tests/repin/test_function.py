"""The repin function, entered as Lambda enters it."""

import pytest

from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.repin.recovery import splits
from pinned_secrets._internal.stored.revocations import marker_name
from tests.support.account import ECS_TRUST, HOME, READ_ALL
from tests.support.repin import composed
from tests.support.stack import current, task

URL = composed("pg://app:", current("/shop/db"), "@db/", current("/shop/key"))


def revoke(account, name, version):
    account.put(marker_name(Parameter(HOME, name, version)), "revoked", Type="String")
    for each in account.snapshots():
        found = account.ssm.describe_parameters(ParameterFilters=[{"Key": "Name", "Values": [each]}])["Parameters"]
        if f'"{name}:{version}"' in found[0]["Description"]:
            account.ssm.delete_parameter(Name=each)


def forget_texts(account):
    """As a release before 0.3.0 left it."""
    for name in account.snapshots():
        if "/text." in name:
            account.ssm.delete_parameter(Name=name)


def test_a_copy_differs_only_in_the_pins_that_follow(account, region):
    login = account.secret("login", '{"user": "u1"}')
    for name in ("/shop/key", "/shop/fixed", "/shop/floating"):
        account.put(name, "one")
    account.ssm.label_parameter_version(Name="/shop/key", Labels=["live"])
    secrets = {
        "DB": current("/shop/db"),
        "URL": composed(current("/shop/db"), "+", {"ValueFrom": "/shop/db:1"}),
        "USER": {"ValueFrom": "login:SecretString:user", "Type": "SecretsManager"},
        "KEY": "/shop/key:live",
        "FIXED": "/shop/fixed:1",
        "FLOATING": "/shop/floating",
    }
    container = {"Environment": [{"Name": "A", "Value": "b"}]}
    stack = region.deploy(secrets, container=container, Cpu="256", Tags=[{"Key": "team", "Value": "shop"}])
    for name in ("/shop/db", "/shop/key", "/shop/fixed"):
        account.put(name, "two")
    account.ssm.label_parameter_version(Name="/shop/key", Labels=["live"])
    account.put("/shop/key", "three")
    account.secrets.put_secret_value(SecretId=login, SecretString='{"user": "u2"}')
    assert region.ask(stack, action="labels")["labels"] == {"/shop/key:live": "2"}

    made = region.repinned(stack)

    expected = {"A": "b", "DB": "two", "URL": "two+one", "USER": "u2", "KEY": "two", "FIXED": "one", "FLOATING": "one"}
    assert account.receives(made) == expected
    before, after = account.definition(stack.revision), account.definition(made)
    pairs = zip(*(each["containerDefinitions"][0].pop("secrets") for each in (before, after)), strict=True)
    assert [old["name"] for old, new in pairs if old == new] == ["FIXED", "FLOATING"]
    assert {key for key in before | after if before.get(key) != after.get(key)} <= {
        "taskDefinitionArn",
        "revision",
        "registeredAt",
    }
    assert account.tags(made)["team"] == "shop"
    assert region.repinned(stack) == region.repinned(stack, made) == made
    assert len(account.active()) == 2


def test_the_next_deploy_reuses_its_snapshots(account, region):
    account.put("/shop/key", "k")
    stack = region.deploy({"URL": URL})
    account.put("/shop/db", "two")
    region.repinned(stack)
    before = account.snapshots()

    assert account.receives(stack.deploy(task({"URL": URL}, image="web:2"))) == {"URL": "pg://app:two@db/k"}
    assert account.snapshots() == before


def test_only_the_named_secret_moves_even_within_a_value(account, region):
    account.put("/shop/key", "k1")
    stack = region.deploy({"URL": URL, "KEY": current("/shop/key")})
    account.put("/shop/db", "two")
    account.put("/shop/key", "k2")

    made = region.repinned(stack, secrets=["/shop/db"])

    assert account.receives(made) == {"URL": "pg://app:two@db/k1", "KEY": "k1"}


def test_a_part_that_stays_never_takes_a_recreated_parameters_value(account, region):
    account.put("/shop/key", "k1")
    stack = region.deploy({"URL": URL})
    account.put("/shop/db", "two")
    account.recreate("/shop/key", "other")

    assert region.refused(stack, secrets=["/shop/db"]) == {"recreated"}


def test_a_deleted_source_holds_no_other_pin_back(account, region):
    account.put("/shop/key", "k1")
    stack = region.deploy({"DB": current("/shop/db"), "KEY": current("/shop/key")})
    account.put("/shop/db", "two")
    account.ssm.delete_parameter(Name="/shop/key")

    assert account.receives(region.repinned(stack)) == {"DB": "two", "KEY": "k1"}


def test_a_version_that_a_pipeline_fixed_stays_through_every_repin(account, region):
    stack, login = region.deploy(), account.secret("login", "l1")
    version = account.secrets.get_secret_value(SecretId=login)["VersionId"]
    secrets = account.definition(stack.revision)["containerDefinitions"][0]["secrets"]
    made = region.release(
        stack.revision, "web:2", secrets=[*secrets, {"name": "L", "valueFrom": f"{login}:::{version}"}]
    )
    account.secrets.put_secret_value(SecretId=login, SecretString="l2")

    for value in ("two", "three"):
        account.put("/shop/db", value)
        made = region.repinned(stack, made)
        assert account.receives(made) == {"DB": value, "L": "l1"}


@pytest.mark.parametrize("tags", [False, True])
def test_the_latest_keeps_its_code_and_gets_the_secret(account, region, tags):
    stack = region.deploy()
    older, latest = stack.revision, region.release(stack.revision, "web:2", tags=tags)

    for value in ("two", "three"):
        account.put("/shop/db", value)
        older = region.repinned(stack, older)
        assert region.holds(older) == ("web:1", {"DB": value})
        assert region.holds(region.latest()) == ("web:2", {"DB": value})

    latest = region.release(older, "web:3", tags=tags)
    account.put("/shop/db", "four")
    region.repinned(stack, older)
    assert region.holds(region.latest()) == ("web:3", {"DB": "four"})
    assert region.repinned(stack, latest) == region.latest()


def test_a_latest_that_cant_move_keeps_its_code_all_the_same(account, region):
    stack = region.deploy()
    secrets = account.definition(stack.revision)["containerDefinitions"][0]["secrets"]
    broken = region.release(stack.revision, "web:2", secrets=[*secrets, {"name": "X", "valueFrom": "/shop/absent"}])
    account.put("/shop/db", "two")

    reply = region.ask(stack)

    assert region.holds(reply["copies"][stack.revision]) == ("web:1", {"DB": "two"})
    assert [each["code"] for each in reply["problems"][broken]] == ["missing-source"]
    assert (
        account.definition(region.latest())["containerDefinitions"]
        == account.definition(broken)["containerDefinitions"]
    )


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("revoked", ["/shop/db", "/shop/key"])
def test_it_works_after_a_revocation(account, region, revoked, stored):
    account.put("/shop/key", "one")
    stack = region.deploy({"URL": URL, "DB": current("/shop/db")})
    if stored:
        region.written[stack] = task({"DB": current("/shop/db")})
    else:
        forget_texts(account)
    revoke(account, revoked, "1")
    assert region.refused(stack) == {"revoked"}
    account.put(revoked, "two")

    received = account.receives(region.repinned(stack))

    assert received["URL"] == {"/shop/db": "pg://app:two@db/one", "/shop/key": "pg://app:one@db/two"}[revoked]


def test_an_old_text_that_no_template_tells_comes_from_the_snapshot_or_a_later_deploy(account, region):
    value = composed("one:", current("/shop/db"), "@one.example")
    stack = region.deploy({"URL": value})
    old = stack.revision
    region.written[stack] = task(
        {"URL": composed("one:", current("/shop/db"), {"Text": {"Fn::GetAtt": ["Db", "Host"]}})}
    )
    forget_texts(account)
    account.put("/shop/db", "two")
    assert account.receives(region.repinned(stack)) == {"URL": "one:two@one.example"}

    forget_texts(account)
    revoke(account, "/shop/db", "1")
    ((problem,),) = region.ask(stack)["problems"].values()
    assert (problem["code"], "`pinned-secrets refresh shop`" in problem["message"]) == ("text-lost", True)

    stack.deploy(task({"URL": value}))
    assert account.receives(region.repinned(stack, old)) == {"URL": "one:two@one.example"}


def test_a_text_is_split_in_every_way():
    assert list(splits("aa-", {1: "a"})) == [[1, 1, "-"], [1, "a-"], ["a", 1, "-"], ["aa-"]]


def test_a_changed_text_is_never_believed(account, region):
    stack = region.deploy({"URL": composed("good:", current("/shop/db"))})
    (name,) = (each for each in account.snapshots() if "/text." in each)
    text = account.ssm.get_parameter(Name=name, WithDecryption=True)["Parameter"]["Value"]
    account.put(name, text.replace("good", "evil"), KeyId=account.key_arn)
    account.put("/shop/db", "two")

    assert account.receives(region.repinned(stack)) == {"URL": "good:two"}


def test_a_lost_snapshot_is_restored_in_place(account, region):
    stack = region.deploy({"DB": "/shop/db:1"})
    account.put("/shop/db", "two")
    account.ssm.delete_parameters(Names=account.snapshots())

    assert region.repinned(stack) == stack.revision
    assert (account.active(), account.receives(stack.revision)) == ([stack.revision], {"DB": "one"})


def test_the_providers_bounds_and_the_roles_rights_bind_it(account, region):
    stack = region.deploy()
    account.put("/shop/db", "two")
    before = account.snapshots()
    for bound in ("AllowedSources", "AllowedRoles"):
        account.configure_provider(**{bound: "other*"})
        assert region.refused(stack) == {"not-allowed"}
        account.configure_provider(**{bound: "*"})
    account.allow("exec", {**READ_ALL, "Resource": HOME.arn("ssm", "parameter/other")})
    assert region.refused(stack) == {"access-denied"}
    assert account.snapshots() == before


def test_it_takes_only_the_resources_own_revisions_and_only_in_its_turn(account, region):
    stack, other = region.deploy(), region.deploy(name="other")
    account.put("/shop/db", "two")

    assert region.refused(stack, other.revision) == {"bad-event"}
    assert region.refused(stack, definition={}) == {"bad-event"}
    stack.status = "UPDATE_IN_PROGRESS"
    assert region.refused(stack) == {"stack-state"}


@pytest.mark.parametrize("event", [None, [], {}, {"format": 2, "action": "repin"}, {"revisions": [1]}])
def test_a_malformed_request_is_answered(region, event):
    assert [each["code"] for each in region.invoke(event)["problems"][""]] == ["bad-event"]


def test_no_value_or_text_reaches_the_log_or_the_reply(account, region, logs):
    stack = region.deploy({"URL": composed("hidden-text", current("/shop/db"))})
    account.put("/shop/db", "hidden-value")

    reply = region.ask(stack)

    assert "hidden" not in str([reply, logs(), account.tags(reply["copies"][stack.revision]), account.snapshots()])


def test_a_latest_that_is_no_stacks_stays_the_latest_and_nobodys(account, region):
    stack, plain = region.deploy(), account.role("plain", trust=[ECS_TRUST], namespace=None)
    container = {"name": "web", "image": "other:1", "memory": 128, "secrets": [{"name": "DB", "valueFrom": "/shop/db"}]}
    account.ecs.register_task_definition(family="shop", containerDefinitions=[container], executionRoleArn=plain)
    account.put("/shop/db", "two")

    assert account.receives(region.repinned(stack)) == {"DB": "two"}
    assert region.holds(region.latest())[0] == "other:1"
    assert "pinned-secrets:owner" not in account.tags(region.latest())


def test_a_revision_with_all_of_a_templates_tags_is_copied_with_them(account, region):
    tags = {f"key{number}": "value" for number in range(45)}
    stack = region.deploy(Tags=[{"Key": key, "Value": value} for key, value in tags.items()])
    account.put("/shop/db", "two")

    assert account.tags(region.repinned(stack)).items() >= tags.items()
