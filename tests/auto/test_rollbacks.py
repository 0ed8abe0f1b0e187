"""The pass never fights a rollback, whatever ECS still tells of it."""

import pytest

from tests.support.automatic import ASKS, Automatic
from tests.support.stack import current

HELD = "held: /shop/db:2 goes no further, since this service was taken back from it."


@pytest.fixture(params=["history", "times"])
def auto(account, request):
    return Automatic(account, request.param)


@pytest.mark.parametrize(
    ("auto", "by"), [("history", "circuit breaker"), ("times", "person"), ("nothing", "person")], indirect=["auto"]
)
def test_a_version_that_was_taken_back_goes_no_further_until_there_is_a_later_one(account, auto, by):
    account.put("/shop/key", "one")
    stack = auto.deploy({"DB": current("/shop/db"), "KEY": current("/shop/key")}, settings=ASKS)
    auto.service("b", auto.service("a", stack.revision))
    account.put("/shop/db", "two")
    assert auto.moved() == ["a"]
    auto.switch("a", stack.revision) if by == "person" else auto.fail("a")
    auto.finish()

    assert auto.why("a").startswith(HELD)
    assert auto.why("b").startswith("held: /shop/db:2 goes no further, since main/a was taken back from it.")

    # Neither a release nor another secret's rotation ends that.
    auto.switch("a", auto.release(stack.revision, "web:2"))
    auto.finish()
    account.put("/shop/key", "two")
    for name in "ab":
        assert (auto.moved(), account.receives(auto.runs(name))) == ([name], {"DB": "one", "KEY": "two"})
        auto.finish()
    assert auto.why("a").startswith(HELD)

    account.put("/shop/db", "three")
    assert (auto.moved(), auto.password("a")) == (["a"], "three")


@pytest.mark.parametrize("auto", ["history"], indirect=True)
def test_a_repin_by_hand_lets_the_others_follow(account, auto):
    auto.service("b", auto.service("a"))
    account.put("/shop/db", "two")
    auto.run()
    auto.fail("a")
    assert auto.why("a").startswith(HELD)

    assert account.cli("repin", "main/a", "--yes").exit_code == 0
    auto.finish()

    assert auto.moved() == ["b"]


@pytest.mark.parametrize(
    ("auto", "taken_by"),
    [("history", "a deploy"), ("times", "a failed deploy"), ("times", "a repin")],
    indirect=["auto"],
)
def test_it_need_not_have_been_the_pass_that_brought_the_version(account, auto, taken_by):
    stack = auto.deploy(settings=ASKS)
    first = auto.service("web", stack.revision)
    account.put("/shop/db", "two")
    later = auto.repinned(stack) if taken_by == "a repin" else stack.deploy({**stack.properties, "Cpu": "256"})
    auto.switch("web", later)
    auto.switch("web", first)
    auto.finish()
    if taken_by == "a failed deploy":
        account.ecs.deregister_task_definition(taskDefinition=later)

    assert auto.why().startswith(HELD)


@pytest.mark.parametrize(("image", "moves"), [("web:1", []), ("web:2", ["web"])])
def test_an_old_pin_in_a_release_is_repinned_unless_that_is_all_it_changes(account, auto, image, moves):
    first = auto.service()
    account.put("/shop/db", "two")
    auto.run()
    auto.finish()
    auto.switch("web", auto.release(first, image))
    auto.finish()

    assert auto.moved() == moves


@pytest.mark.parametrize("auto", ["history"], indirect=True)
def test_a_label_is_followed_forwards_and_back_but_never_twice(account, auto):
    def label(version):
        account.ssm.label_parameter_version(Name="/shop/db", ParameterVersion=version, Labels=["live"])

    label(1)
    auto.service("web", auto.deploy({"DB": "/shop/db:live"}, settings=ASKS).revision)
    account.put("/shop/db", "two")
    assert auto.moved() == []
    for version, value in ((2, "two"), (1, "one")):
        auto.finish()
        label(version)
        assert (auto.moved(), auto.password()) == (["web"], value)
    auto.fail()

    assert auto.why().startswith("held: /shop/db:1 goes no further")


@pytest.mark.parametrize("auto", ["history"], indirect=True)
def test_a_deployment_that_failed_without_a_rollback_gets_the_next_version(account, auto):
    auto.service("b", auto.service("a"))
    account.put("/shop/db", "two")
    auto.run()
    auto.fail("a", rollback=False)

    assert auto.why("b").startswith("held: /shop/db:2 goes no further, since its deployment to main/a failed.")
    account.put("/shop/db", "three")
    assert auto.moved() == ["a"]


@pytest.mark.parametrize("auto", ["history"], indirect=True)
def test_scaling_the_first_service_to_nothing_doesnt_free_the_version(account, auto):
    auto.service("b", auto.service("a"))
    account.put("/shop/db", "two")
    auto.run()
    auto.fail("a")
    account.ecs.update_service(cluster="main", service="a", desiredCount=0)

    assert auto.why("b").startswith("held: /shop/db:2 goes no further, since main/a was taken back")
