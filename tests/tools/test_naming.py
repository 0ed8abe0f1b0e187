"""One way to name a stack, a service, a revision and a secret."""

import json

import pytest

from tests.support.account import HOME, open_account
from tests.support.fleet import CloudFormation, Described, described
from tests.support.stack import Stack, task
from tests.support.users import schedule

THERE = f"account {HOME.account}, {HOME.region}"
APP, MIDDLE = (HOME.arn("cloudformation", f"stack/{name}/{name}-id") for name in ("app", "app-Middle"))


@pytest.fixture(scope="module")
def fleet():
    """`shop` has one service. `billing`, two levels down in `app`, has two. `jobs` has none."""
    with open_account() as account:
        account.role()
        account.put("/shop/db", "one")
        account.secret("shop/login", "one")
        shop, billing, jobs = (Stack(account, name) for name in ("shop", "billing", "jobs"))
        shop.deploy(task(Family="shop-Task-X"))
        account.service("web", shop.deploy(task(Family="shop-Task-X", image="web:2")), cluster="shop")
        account.service("api", billing.deploy(task(Family="bills")), cluster="main")
        account.service("web", account.clone(billing.revision, family="mail"), cluster="main")
        schedule(account, jobs.deploy(task(Family="nightly")))
        stacks = CloudFormation(
            described(shop, AliasName="store"),
            described(billing, RootId=APP, ParentId=MIDDLE),
            described(jobs),
            Described(APP, {}, {}),
            Described(MIDDLE, {}, {}, {"RootId": APP, "ParentId": APP}),
        )
        account.before.append(stacks)
        account.shop = shop
        yield account


def answer(fleet, words):
    result = fleet.cli(*words.replace("ID", fleet.shop.id).split(), "--json")
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("words", "users"),
    [
        *((name, ["shop/web"]) for name in ("shop", "--stack store", "ID", "shop/web", "shop-Task-X:1")),
        ("app-Middle", ["main/api", "main/web"]),
        *((name, ["main/api"]) for name in ("bills", "bills:1", "--service main/api", "billing --service api")),
        ("main/api --stack shop", ["main/api", "shop/web"]),
    ],
)
def test_status_takes_any_name(fleet, words, users):
    assert [row["name"] for row in answer(fleet, f"status {words}")["rows"]] == users


@pytest.mark.parametrize(
    ("words", "revision"),
    [
        *((name, "shop-Task-X:2") for name in ("--stack shop", "store", "ID", "shop/web", "shop-Task-X:2")),
        ("--stack app --service web", "mail:1"),
        ("--service api", "bills:1"),
        ("--cluster main --service web", "mail:1"),
        ("--stack jobs", "nightly:1"),
    ],
)
def test_history_and_verify_take_any_name(fleet, words, revision):
    assert answer(fleet, f"history {words}")["revisions"][0]["revision"] == revision
    assert answer(fleet, f"verify {words}")["revision"].endswith(f"/{revision}")


def test_status_takes_the_name_of_a_schedule_as_it_prints_it(fleet):
    (row,) = answer(fleet, "status jobs")["rows"]

    assert (row["kind"], answer(fleet, f"status {row['name']}")["rows"]) == ("schedule", [row])


@pytest.mark.parametrize("words", ["bills:1", "main/api --cluster main"])
def test_repin_goes_no_further_than_what_was_named(fleet, words):
    assert [each["name"] for each in answer(fleet, f"repin {words} --dry-run")["targets"]] == ["main/api"]


def test_a_number_is_a_revision_of_the_stacks_family(fleet):
    assert answer(fleet, "verify 1 --stack shop")["revision"].endswith("/shop-Task-X:1")


@pytest.mark.parametrize(
    "words",
    [
        *("--stack shop", "shop", "shop/web", "--service shop/web", "--cluster shop", "web --stack store"),
        f"--service {HOME.arn('ecs', 'service/shop/web')}",
    ],
)
def test_rollback_takes_any_name(fleet, words):
    planned = answer(fleet, f"rollback {words}")

    assert (planned["service"], planned["to"].rpartition("/")[2]) == ("shop/web", "shop-Task-X:1")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        *(
            (f"{command} --stack billing", "Add one of these:\n  --service main/api\n  --service main/web\n")
            for command in ("rollback", "history", "verify")
        ),
        ("rollback --service web --yes", "  --service main/web\n  --service shop/web\n"),
        ("rollback --stack jobs", "jobs has no service"),
        ("rollback --stack shop --service main/web --yes", "It has shop/web."),
        ("rollback --cluster main --service shop/web --yes", "is not in cluster main"),
        ("rollback --service arn:aws:ecs:eu-west-1:123456789012:service/shop/web --yes", "there is no arn:"),
        ("explain --role exec --secret /shop/bd", "Did you mean /shop/db"),
        ("rollback shop-Task-X:9 --yes", "The nearest revisions are"),
        ("rollback shop-Task-X:2 --to 1 --yes", "Give one of them"),
        ("status shop billing --service web", "one stack and region"),
        ("history api", "main/api?"),
        ("rollback", "give --stack NAME"),
        ("history", "--stack NAME"),
        ("status shpo", f"there is no stack shpo in {THERE}. Did you mean shop?"),
        ("status shop/wbe", "Did you mean shop/web"),
        ("history --stack biling", "Did you mean billing?"),
        ("history nightyl", "Did you mean nightly?"),
        ("rollback --cluster mian --service api", f"there is no cluster mian in {THERE}. Did you mean main?"),
        ("rollback --cluster main --service apj", "Did you mean main/api"),
        ("rollback shop --to 9", "The nearest revisions are shop-Task-X:2, shop-Task-X:1."),
        ("verify bils:1", "Did you mean bills:1"),
        ("verify bills:x", "The nearest revisions are bills:1."),
        ("where /shop/bd", "Did you mean /shop/db"),
        ("status --secret shop/lgoin", "Did you mean shop/login"),
    ],
)
def test_a_name_that_fits_several_or_none_gets_the_names_that_do(fleet, words, message):
    result = fleet.cli(*words.split())

    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("words", ["shop-Task-X:2", "shop-Task-X:2 --stack shop", "shop-Task-X:2 --cluster shop"])
def test_a_bare_revision_is_where_a_rollback_goes(fleet, words):
    assert answer(fleet, f"rollback {words} --yes")["message"] == "shop/web already runs shop-Task-X:2."


def test_going_back_to_the_stacks_own_revision_is_no_drift(fleet):
    back = fleet.cli("rollback", "shop", "--yes").stdout
    forth = fleet.cli("rollback", "shop", "--to", "2", "--yes").stdout

    assert "The stack now differs" in back
    assert back.endswith("\n  pinned-secrets history shop-Task-X --references 1\n")
    assert "the stack and the service agree" in forth
