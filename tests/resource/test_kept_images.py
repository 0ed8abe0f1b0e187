import pytest

from tests.support.account import HOME
from tests.support.images import PULL, push, uri
from tests.support.stack import Stack, task

FROM_SERVICE, FROM_FAMILY = {"ImagesFrom": "Service"}, {"ImagesFromFamily": "true"}
each_setting = pytest.mark.parametrize("settings", [FROM_SERVICE, FROM_FAMILY], ids=["service", "family"])


def image(account, revision):
    return account.definition(revision)["containerDefinitions"][0]["image"]


def in_stack(account, logical_id, physical_id):
    reply = {"StackResourceDetail": {"PhysicalResourceId": physical_id}}
    account.before.append(lambda call: reply if call.parameters.get("LogicalResourceId") == logical_id else None)


def register(account, image, family="shop", **more):
    container = {"name": "web", "image": image, "memory": 128, **more}
    made = account.ecs.register_task_definition(family=family, containerDefinitions=[container])
    return made["taskDefinition"]["taskDefinitionArn"]


def release(account, revision, image):
    """As a pipeline does: it clones the revision without its tags, and has the stack's service run the clone."""
    found = account.definition(revision)
    clone = register(account, image, found["family"], secrets=found["containerDefinitions"][0].get("secrets", []))
    account.service("web", clone)
    in_stack(account, "Service", HOME.arn("ecs", "service/main/web"))


def sibling(account, stack):
    other = Stack(account, logical_id="Worker")
    other.id, account.stacks[stack.id] = stack.id, other
    return other


@each_setting
def test_an_unchanged_image_keeps_the_pipelines_and_a_changed_one_wins(account, stack, settings):
    assert image(account, stack.deploy(task(settings=settings))) == "web:1"
    release(account, stack.revision, "web:9")
    account.put("/shop/db", "two")

    rotated = stack.deploy(task({"DB": "/shop/db:2"}, settings=settings))

    assert (image(account, rotated), account.receives(rotated)) == ("web:9", {"DB": "two"})
    assert image(account, stack.deploy(task(image="web:2", settings=settings))) == "web:2"


@each_setting
def test_a_change_of_family_keeps_the_pipelines_image(account, stack, settings):
    release(account, stack.deploy(task({}, settings=settings)), "web:9")

    assert image(account, stack.deploy(task({}, settings=settings, Family="store"))) == "web:9"
    assert image(account, stack.deploy(task(settings=settings, Family="store"))) == "web:9"


@each_setting
@pytest.mark.parametrize(("written", "registered"), [("web:1", "web:9"), ("web:2", "web:2")])
def test_the_deploy_that_adopts_the_macro_follows_the_same_rule(account, stack, settings, written, registered):
    native = register(account, "web:1", family="shop-Native-a1B2")
    in_stack(account, "Native", native)
    release(account, native, "web:9")

    adopted = stack.deploy(task(image=written, settings={**settings, "LogicalId": "Native"}, Family=None))

    assert image(account, adopted) == registered


def test_without_a_native_definition_to_compare_with_the_services_image_wins(account, stack):
    release(account, register(account, "web:1"), "web:9")

    assert image(account, stack.deploy(task(image="web:2", settings=FROM_SERVICE))) == "web:9"


def test_a_new_definition_takes_nothing_from_what_its_family_held_before(account, stack):
    register(account, "web:0")

    assert image(account, stack.deploy(task(settings=FROM_FAMILY))) == "web:1"


@each_setting
@pytest.mark.parametrize(("family", "secrets"), [("worker", {}), ("shop", None)], ids=["by family", "by snapshot"])
def test_another_definitions_image_is_never_taken(account, stack, settings, family, secrets):
    web = stack.deploy(task(secrets))
    worker = sibling(account, stack)
    worker.deploy(task({}, image="worker:1", settings=settings, Family=family))
    release(account, web, "web:9")

    assert image(account, worker.deploy(task(image="worker:1", settings=settings, Family=family))) == "worker:1"


def test_a_pipelines_image_is_pinned_like_any_other(account, stack):
    account.allow("exec", PULL, policy_name="images")
    push(account, "web", "first")
    released = push(account, "web", "second")
    settings = {"PinImages": "true", **FROM_SERVICE}
    release(account, stack.deploy(task(image=uri("web:first"), settings=settings)), uri("web:second"))

    revision = stack.deploy(task(image=uri("web:first"), settings={**settings, "Deploy": "again"}))

    assert image(account, revision) == uri(f"web@{released}")


@pytest.mark.parametrize(
    ("settings", "action"), [(FROM_SERVICE, "ecs:DescribeServices"), (FROM_FAMILY, "ecs:ListTaskDefinitions")]
)
def test_a_release_that_cant_be_read_stops_the_deploy(account, stack, settings, action):
    release(account, stack.deploy(task(settings=settings)), "web:9")
    account.fail(action, times=1)

    assert action in stack.refused(task(settings={**settings, "Deploy": "again"}))
