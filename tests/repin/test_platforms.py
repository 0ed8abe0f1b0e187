"""What pipelines and later templates make of a revision, and runs that take up where another stopped."""

import json

import pytest

from tests.support.repin import composed
from tests.support.stack import current, task


@pytest.mark.parametrize("renamed", ["container", "variables", "by the template"])
def test_a_pin_under_another_name_is_chosen_as_the_template_chooses_its_source(account, region, renamed):
    account.put("/shop/key", "k1")
    account.put("/shop/cert", "c1")
    account.ssm.label_parameter_version(Name="/shop/cert", Labels=["live"])
    url = composed(current("/shop/db"), "@", {"ValueFrom": "/shop/key:1"})
    secrets = {"URL": url, "KEY": "/shop/key:1", "CERT": "/shop/cert:live"}
    stack = region.deploy(secrets)
    running, container = stack.revision, "app" if renamed == "container" else "web"
    entries = account.definition(running)["containerDefinitions"][0]["secrets"]
    if renamed == "container":
        running = region.release(running, "web:2", name="app")
    elif renamed == "variables":
        running = region.release(running, "web:2", secrets=[{**each, "name": each["name"] + "2"} for each in entries])
    account.service("web", running)
    if renamed == "by the template":
        stack.deploy(task({name + "2": each for name, each in secrets.items()}))
    for name in ("db", "key", "cert"):
        account.put(f"/shop/{name}", "new")

    assert account.cli("repin", "--yes").exit_code == 0

    assert sorted(account.receives(region.runs(), container).values()) == ["c1", "k1", "new@k1"]
    assert account.cli("repin").exit_code == 0


def test_secrets_manager_in_a_clone_follows_its_stage_unless_the_pipeline_chose_the_version(account, region):
    login, other = account.secret("login", "l1"), account.secret("other", "o1")
    account.secrets.put_secret_value(SecretId=login, SecretString="l2")
    whole = {"ValueFrom": login, "Type": "SecretsManager"}
    stack = region.deploy(
        {"NOW": whole, "OLD": whole | {"ValueFrom": f"{login}:SecretString::AWSPREVIOUS"}, "X": whole}
    )
    *entries, _ = account.definition(stack.revision)["containerDefinitions"][0]["secrets"]
    chosen = {"name": "X", "valueFrom": f"{other}:::{account.secrets.get_secret_value(SecretId=other)['VersionId']}"}
    account.service("web", region.release(stack.revision, "web:2", name="app", secrets=[*entries, chosen]))
    account.secrets.put_secret_value(SecretId=login, SecretString="l3")
    account.secrets.put_secret_value(SecretId=other, SecretString="o2")

    assert account.cli("repin", "--yes").exit_code == 0

    assert account.receives(region.runs(), "app") == {"NOW": "l3", "OLD": "l2", "X": "o1"}


def test_the_plan_says_when_it_takes_a_pin_to_follow(account, region):
    account.put("/shop/key", "k1")
    stack = region.deploy({"KEY": current("/shop/key")})
    account.service("web", stack.revision)
    stack.deploy(task({"DB": current("/shop/db")}))
    account.put("/shop/key", "k2")

    assert "/shop/key 1 → 2 (the template no longer has it" in account.cli("repin").stdout


def test_a_copy_in_a_pipelines_own_family_goes_with_the_stack(account, region):
    stack = region.deploy()
    clone = account.clone(stack.revision, family="shop-prod")
    account.put("/shop/db", "two")
    region.repinned(stack, clone)

    stack.delete()

    assert (account.active(), len(account.snapshots())) == ([clone], 1)


@pytest.mark.parametrize(("state", "result", "exit_code"), [("FAILED", "failed", 1), ("COMPLETED", "current", 0)])
def test_a_second_run_waits_for_what_the_first_began(account, region, state, result, exit_code):
    account.service("web", region.deploy().revision)
    account.put("/shop/db", "two")
    account.cli("repin", "--yes")
    shown = [{"status": "PRIMARY", "taskDefinition": region.runs(), "rolloutState": state}]
    account.after.append(lambda _, reply: [each.update(deployments=shown) for each in reply.get("services", ())])

    again = account.cli("repin", "--wait", "--json")

    assert (again.exit_code, json.loads(again.stdout)["targets"][0]["result"]) == (exit_code, result)


def test_stacks_that_share_a_family_take_turns(account, region, monkeypatch):
    for name, family in {"a": "first", "b": "shared", "c": "shared"}.items():
        stack = region.deploy(name=name, Family=family, image=f"{name}:1")
        account.service(name, stack.revision)
    account.put("/shop/db", "two")
    widths = []
    monkeypatch.setattr(
        "pinned_secrets._internal.repin.moving.in_parallel",
        lambda work, items: widths.append(len(items)) or list(map(work, items)),
    )

    assert account.cli("repin", "--yes").exit_code == 0

    assert widths == [1, 1]
    assert [region.holds(region.runs(name)) for name in "abc"] == [(f"{name}:1", {"DB": "two"}) for name in "abc"]
    assert region.holds(region.latest("shared")) == ("c:1", {"DB": "two"})
