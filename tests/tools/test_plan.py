"""`plan`, against stacks that the real macro and resource have deployed."""

import json
from dataclasses import replace

import pytest

from pinned_secrets._internal.model.names import CUSTOM_TYPE
from tests.support.account import READ_ALL
from tests.support.images import PULL, push, uri
from tests.support.macro import PROVIDER, run
from tests.support.templates import OWN_ROLE, TemplateStack, ref, resource, role, run_cli, secure, sub, template

SERVICE = resource("ECS::Service", TaskDefinition=ref("Task"))
VARIABLES = {"DB": secure("/shop/db"), "KEY": secure("/shop/key:1")}


def shop(environment=VARIABLES, *arguments, **more):
    return template(environment, *arguments, Service=SERVICE, **more)


@pytest.fixture
def stack(account):
    account.install_provider()
    account.role("exec", READ_ALL, PULL)
    account.put("/shop/db", "one")
    account.put("/shop/key", "one")
    return TemplateStack(account)


@pytest.fixture
def plan(account, tmp_path):
    def planned(written, *arguments, code=0):
        result = run_cli(account, tmp_path, "plan", written, "--stack", "shop", *arguments)
        assert result.exit_code == code, result.stdout + result.stderr
        return result.stdout

    return planned


def release(account, stack, image):
    """As a pipeline does."""
    own = account.definition(stack.attributes["TaskPinned"])
    containers = [{**each, "image": image} for each in own["containerDefinitions"]]
    clone = account.ecs.register_task_definition(
        family="shop", containerDefinitions=containers, executionRoleArn=own["executionRoleArn"]
    )
    stack.switch(clone["taskDefinition"]["taskDefinitionArn"])


def test_it_lists_only_what_changes(account, stack, plan):
    assert plan(shop()).splitlines()[:3] == [
        "There is no stack shop, so the deploy would create it in account 123456789012, us-east-1.",
        "Task, which is new",
        "  + web/DB  /shop/db (version 1)",
    ]
    assert stack.deploy(shop()) is None
    assert plan(shop()) == "No secret, image or role would change.\n"

    account.put("/shop/db", "two")
    account.role("other")
    changed = shop({"DB": VARIABLES["DB"]}, {"NEW": "/shop/key"}, role="other", container={"Image": "web:2.0.0"})
    before = account.active(), account.snapshots()

    assert plan(changed).splitlines() == [
        "Task, against shop:1, which runs in Service",
        "  ~ web/DB  /shop/db  1 → 2",
        "  - web/KEY  /shop/key (version 1)",
        "  + web/NEW  /shop/key (floating)",
        "  ~ web image  web:1.0.0 → web:2.0.0",
        "  ~ execution role  exec → other",
    ]
    assert (account.active(), account.snapshots()) == before
    first = json.loads(plan(changed, "--json"))["changes"][0]
    assert (first["kind"], first["name"], first["before"], first["after"]) == ("secret", "DB", "1", "2")


def test_the_same_version_with_another_value(account, stack, plan):
    stack.deploy(shop({"DB": VARIABLES["DB"], "URL": "a:" + VARIABLES["KEY"]}))
    account.recreate("/shop/db", "other")

    text = plan(shop({"DB": VARIABLES["DB"], "URL": "b:" + VARIABLES["KEY"]}))

    assert "web/DB  /shop/db  1 → 1  (it was deleted and created again)" in text
    assert "web/URL  /shop/key  1 → 1  (the text round it changes)" in text


def test_it_runs_the_rules_on_the_stack_as_it_is(account, stack, plan, tmp_path):
    stack.deploy(shop())
    account.age_out("/shop/key")

    assert "No secret" in plan(shop())
    assert run_cli(account, tmp_path, "check", shop()).exit_code == 1
    assert "/shop/none doesn't exist" in plan(shop({"A": secure("/shop/none")}), code=1)
    stack.stack.status = "UPDATE_ROLLBACK_FAILED"
    assert "won't update it" in plan(shop(), code=1)


def test_parameters_and_names_come_from_the_stack(account, stack, plan):
    written = shop(
        {"DB": sub(secure("/${AWS::StackName}/${Name}"))},
        {"LOGIN": ref("Secret"), "URL": ref("Url")},
        role=OWN_ROLE,
        settings={"PinAll": True},
        Role=role(READ_ALL),
        Secret=resource("SecretsManager::Secret", SecretString="v"),
        Url=resource("SSM::Parameter", Type="String", Value=ref("Host")),
    ) | {"Parameters": {"Name": {"Type": "String"}, "Host": {"Type": "String", "Default": "a"}}}
    assert stack.deploy(written, Name="db", Host="b") is None

    assert plan(written) == "No secret, image or role would change.\n"
    assert plan(written, "--parameter-overrides", "Name=key", "Host=c").splitlines()[1:] == [
        "  ~ web/URL  /CFN-Url-a1b2c3  1 → known only at deploy time  (this deploy changes Url)",
        "  ~ web/DB  /shop/db (version 1) → /shop/key (version 1)",
    ]


def test_it_warns_before_undoing_a_rollback(account, stack, plan):
    stack.deploy(shop())
    first = stack.attributes["TaskPinned"]
    account.put("/shop/db", "two")
    stack.deploy(shop())
    stack.switch(first)

    text = plan(shop())

    assert "web/DB  /shop/db  1 → 2" in text
    assert "Service was rolled back from shop:2 to shop:1" in text


@pytest.mark.parametrize("settings", [None, {"ImagesFrom": "Service"}])
def test_a_pipelines_image(account, stack, plan, settings):
    stack.deploy(shop(settings=settings))
    release(account, stack, "web:1.0.1")

    text = plan(shop(settings=settings))

    assert ("web:1.0.1 → web:1.0.0" in text, "a pipeline's image" in text) == (not settings, not settings)
    assert "web:1.0.1 → web:2.0.0" in plan(shop(settings=settings, container={"Image": "web:2.0.0"}))


@pytest.mark.parametrize(("released", "tag"), [("web:v2", "v2"), ("web", "latest")])
def test_pinning_a_pipelines_image_doesnt_undo_it(account, stack, plan, released, tag):
    written = shop(settings={"PinImages": True, "ImagesFrom": "Service"}, container={"Image": uri("web:prod")})
    push(account, "web", "prod")
    stack.deploy(written)
    digest = push(account, "web", tag)
    release(account, stack, uri(released))

    text = plan(written)

    assert f"{uri(released)} → {uri('web')}:{tag}@{digest[:19]}" in text
    assert "a pipeline's image" not in text


def test_a_tag_that_has_moved(account, stack, plan):
    written = shop(settings={"PinImages": True}, container={"Image": uri("web:prod")})
    old = push(account, "web", "prod")
    stack.deploy(written)
    assert "No secret" in plan(written)

    new = push(account, "web", "prod")

    assert f"{uri('web:prod')}@{old[:19]} → {uri('web:prod')}@{new[:19]}" in plan(written)


def test_a_definition_that_is_removed(stack, plan):
    stack.deploy(shop())

    assert "  - web/DB  /shop/db (version 1)" in plan({"Transform": "PinnedSecrets", "Resources": {}})


def test_markdown_keeps_names_as_text(stack, plan):
    stack.deploy(shop())
    odd = "a|b`<i>@team\n# c"

    text = plan(
        shop({**VARIABLES, odd: secure("/shop/db"), "```": secure("/shop/none")}), "--format", "markdown", code=1
    )

    assert "**The deploy would be refused.**" in text
    assert "| `` web/a\\|b`<i>@team\\n# c `` |  | *none* | `/shop/db (version 1)` |" in text.splitlines()
    assert "**Deny** at ```` Task/web/``` ````:\n\n```text\nparameter /shop/none doesn't exist" in text


def test_declared_secrets_with_a_loss_first(account, plan):
    def declaring(**names):
        secrets = {
            key: {"Type": "PinnedSecrets::SecureString", "Properties": {"Name": f"/shop/{name}", "Generate": {}}}
            for key, name in names.items()
        }
        secrets["Kept"]["UpdateReplacePolicy"] = "Retain"
        return {"Transform": "PinnedSecrets", "Resources": secrets}

    account.install_provider(WritableNames="/shop/*")
    stack, before = TemplateStack(account), {"Kept": "kept", "Moved": "moved", "Gone": "gone"}
    stack.stack.status = "CREATE_COMPLETE"
    stack.output = run(declaring(**before), provider=replace(PROVIDER, writable_names=("/shop/*",)))
    stack.made, stack.attributes = dict.fromkeys(before, CUSTOM_TYPE), {key: f"/shop/{before[key]}" for key in before}
    after = declaring(New="new", Kept="kept2", Moved="moved2")

    assert plan(after).splitlines() == [
        "Declared secrets",
        "  - Gone  /shop/gone is DELETED, with all its versions",
        "  ~ Moved  /shop/moved is DELETED, with all its versions; /shop/moved2 is created with a new value",
        "  ~ Kept  /shop/kept leaves the stack, and is kept; /shop/kept2 is created with a new value",
        "  + New  /shop/new is created",
    ]
    assert "#### Declared secrets\n\n- `Gone`: `/shop/gone` is DELETED" in plan(after, "--format", "markdown")


def test_a_policy_that_others_put_on_the_templates_role(account, stack, plan):
    assert stack.deploy(shop(role=OWN_ROLE, Role=role(READ_ALL))) is None
    without_rights = shop(role=OWN_ROLE, Role=role())
    plan(without_rights, code=1)

    account.allow(stack.attributes["Role"], READ_ALL, policy_name="by-hand")

    assert "No secret" in plan(without_rights)
