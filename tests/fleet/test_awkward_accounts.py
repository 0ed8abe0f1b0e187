"""Every command describes the same account in the same way."""

import json
from typing import NamedTuple

import pytest

from pinned_secrets._internal.stored.records import STATE
from pinned_secrets._internal.stored.rollbacks import RolledBack
from tests.fleet.test_rolled_back import roll_back
from tests.support.fleet import CloudFormation, described
from tests.support.provider import SERVICE_TOKEN
from tests.support.stack import current, task
from tests.support.templates import run_cli

FOLLOWING = task({"DB": current("/shop/db")})


def rotate(account):
    account.put("/shop/db", "two")


def rotate_token(account, times=1):
    for number in range(times):
        account.secrets.put_secret_value(SecretId="token", SecretString=f"later{number}")


def token(account, selector=""):
    first = account.secrets.create_secret(Name="token", SecretString="one")["VersionId"]
    rotate_token(account)
    return task({"DB": {"ValueFrom": f"token{selector.format(first)}", "Type": "SecretsManager"}})


def drop_versions(account):
    rotate_token(account, 2)
    account.after.append(lambda call, reply: call.action.endswith("VersionIds") and reply.update(Versions=[]))


def newer_snapshot(account):
    def rewrite(call, reply):
        for each in reply.get("Parameters", ()):
            each["Description"] = each.get("Description", "").replace('"format":1', '"format":2')

    account.after.append(rewrite)


def newer_clone(account):
    clone = account.clone("shop:1", tags=True, family="pipeline")
    account.ecs.tag_resource(resourceArn=clone, tags=[{"key": STATE, "value": "format=2"}])
    account.ecs.delete_service(cluster="main", service="web", force=True)
    account.service("released", clone)
    return "pipeline:1"


def lose_snapshot(account):
    account.ssm.delete_parameters(Names=account.snapshots())


def on_the_abandoned_version(account):
    rotate(account)
    return FOLLOWING


def abandon_it(account):
    (tag,) = ({"Key": key, "Value": value} for key, value in RolledBack(1, 1, 2).tags().items())
    account.ssm.add_tags_to_resource(ResourceType="Parameter", ResourceId="/shop/db", Tags=[tag])


class Case(NamedTuple):
    event: object
    state: str
    """The pin's, in `status`."""
    exit_code: int
    """Of `status` and `verify`, with --fail-on-stale."""
    launches: bool | None = True
    moves: bool = False
    """Whether `refresh`, `repin` and a deploy would change the pin."""
    properties: object = lambda account: FOLLOWING


CASES = {
    "nothing happened": Case(lambda account: None, "current", 0),
    "rotated": Case(rotate, "behind", 1, moves=True),
    "recreated": Case(lambda account: account.recreate("/shop/db", "new"), "behind", 1, moves=True),
    "source deleted": Case(lambda account: account.ssm.delete_parameter(Name="/shop/db"), "gone", 1),
    "revoked": Case(lambda account: account.cli("revoke", "/shop/db:1", "--yes"), "revoked", 1, launches=False),
    "snapshot deleted": Case(lose_snapshot, "lost", 1, launches=False, moves=True),
    "rotation rolled back": Case(roll_back, "rolled-back", 0),
    "on an abandoned version": Case(abandon_it, "behind", 1, moves=True, properties=on_the_abandoned_version),
    "fixed version dropped": Case(
        drop_versions, "dropped", 1, launches=False, properties=lambda account: token(account, ":SecretString:::{}")
    ),
    "AWSPREVIOUS": Case(
        lambda account: None, "current", 0, properties=lambda account: token(account, ":SecretString::AWSPREVIOUS")
    ),
    "newer snapshot": Case(newer_snapshot, "unknown", 3, launches=None),
    "newer tags in another family": Case(newer_clone, "current", 3, launches=None),
}


def serve(account, stack, **more):
    """Returns its template."""
    found = described(stack, {"ServiceToken": SERVICE_TOKEN, **stack.properties}, **more)
    account.install_provider()
    account.before.append(CloudFormation(found))
    return found.template


def answer(account, *words):
    result = account.cli(*words, "--json")
    return result.exit_code, json.loads(result.stdout)


@pytest.mark.parametrize("name", CASES)
def test_the_commands_agree(account, stack, name, tmp_path):
    case = CASES[name]
    account.service("web", stack.deploy(case.properties(account)))
    template = serve(account, stack)
    running = "pipeline:1" if case.event(account) == "pipeline:1" else "shop:1"

    status_code, status = answer(account, "status", "--fail-on-stale")
    verify_code, verified = answer(account, "verify", running, "--fail-on-stale")
    refresh, repin = account.cli("refresh"), account.cli("repin")
    plan = run_cli(account, tmp_path, "plan", template, "--stack", "shop", "--json")

    ((pin,),) = (row["pins"] for row in status["rows"])
    assert (pin["state"], status_code, verify_code) == (case.state, case.exit_code, case.exit_code)
    assert verified["can_launch"] is case.launches
    assert case.state == "current" or case.state in {each["code"] for each in verified["results"]}
    # The same template doesn't bring a snapshot back, so `refresh` leaves that to `repin`.
    for result, moves in ((refresh, case.moves and case.state != "lost"), (repin, case.moves)):
        assert (result.exit_code == 4, result.exit_code == 0) == (moves, case.exit_code == 0)
    assert (plan.exit_code == 0 and bool(json.loads(plan.stdout)["changes"])) == case.moves
    assert (plan.exit_code == 1) == (case.exit_code == 1 and not case.moves)
    assert answer(account, "prune", "--keep-revisions", 1, "--min-age", 0)[1]["unused"] == []
    if name.startswith("newer"):
        family = running.partition(":")[0]
        for words in (
            ["status"],
            ["refresh"],
            ["verify", running],
            ["history", family],
            ["where", "/shop/db"],
            ["prune"],
        ):
            assert "Upgrade" in account.cli(*words).output, words


def test_an_import_is_an_operation_in_progress(account, stack, tmp_path):
    stack.deploy(FOLLOWING)
    rotate(account)
    template = serve(account, stack, StackStatus="IMPORT_IN_PROGRESS")

    assert (
        "IMPORT_IN_PROGRESS, so what runs may yet change"
        in run_cli(account, tmp_path, "plan", template, "--stack", "shop").stdout
    )
    assert "when it has finished" in account.cli("refresh").stdout


def test_status_says_how_to_end_a_rolled_back_rotation(account, stack):
    stack.deploy(FOLLOWING)
    account.before.append(CloudFormation(described(stack)))
    roll_back(account)

    assert "To end this, deploy that stack with a higher Serial" in account.cli("status").stdout
    account.put("/shop/db", "three")
    assert account.cli("status").stdout.splitlines()[-1].endswith("/shop/db 1 → 3 (behind)")
    account.withhold("status", "ssm:ListTagsForResource")
    assert "you lack the right ssm:ListTagsForResource" in account.cli("status").stdout
