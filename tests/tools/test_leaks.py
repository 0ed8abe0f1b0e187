"""What the commands say during a leak."""

import json

from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.stored.revocations import describe_marker, marker_name, read_marker
from tests.support.account import HOME
from tests.support.fleet import CloudFormation, described
from tests.support.stack import Stack, current, task
from tests.tools.test_operate import ROLLBACK, data

OTHER = "eu-west-1"
BOTH = ("--regions", f"{HOME.region},{OTHER}")
URL = {"Parts": [current("/shop/user"), {"Text": ":"}, current("/shop/db")]}


def test_a_floating_user_is_named(account, stack):
    account.service("web", stack.deploy(task({"DB": "/shop/db"})))

    revoked = account.cli("revoke", "/shop/db:1", "--yes").stdout
    found = data(account, "where", "/shop/db:1")

    assert [(each["name"], each["version"]) for each in found["users"]] == [("main/web", None)]
    assert (found["revisions"], found["services"]) == ([], [])
    assert "still the current version" in revoked
    assert "  aws ecs update-service --cluster main --service web --force-new-deployment" in revoked
    assert account.cli("revoke", "/shop/db:11", "--yes").exit_code == 2


def test_the_answers_stay_true_once_the_copies_are_gone(account, stack):
    account.put("/shop/user", "me")
    account.service("plain", stack.deploy(task()))
    account.service("web", stack.deploy(task({"URL": URL})))
    account.put("/shop/db", "two")

    for _ in range(3):
        revoked = data(account, "revoke", "/shop/db:1", "--yes")
        assert (revoked["services"], revoked["revisions"]) == (["main/plain", "main/web"], ["shop:1", "shop:2"])
    found = data(account, "where", "/shop/db:1")
    composed, plain = data(account, "history", "shop")["revisions"]

    assert (found["revisions"], found["revoked"], found["untraced"]) == (["shop:1", "shop:2"], ["/shop/db:1"], [])
    assert "/shop/db (version 1) was revoked at 20" in account.cli("where", "/shop/db").stdout
    assert "Write a new" not in account.cli("revoke", "/shop/db:1").stdout
    assert (composed["pins"][0]["sources"], plain["pins"][0]["sources"]) == (["/shop/db:1", "?"], ["/shop/db:1"])
    assert [each["revoked"] for each in (composed, plain)] == [["/shop/db (version 1)"]] * 2
    assert account.cli("history", "shop").stdout.count("can't launch: the snapshot of") == 2
    for result in (account.cli("verify", "shop:2"), account.cli(*ROLLBACK, "--to", 1, "--force", "--yes")):
        assert result.exit_code == 1
        assert "/shop/db (version 1) has been revoked" in result.stdout
        assert ("--current-secrets" in result.stdout, "--undo" in result.stdout) == (True, False)


def test_a_marker_of_an_earlier_release_is_listed_and_leaves_a_composed_value_in_doubt(account, stack):
    account.put("/shop/user", "me")
    stack.deploy(task({"URL": URL}))
    account.ssm.delete_parameters(Names=account.snapshots())
    assert account.cli("revoke", "--list").stdout == f"Nothing is revoked in account {HOME.account}, {HOME.region}.\n"
    for name in ("/shop/db", "/deleted"):
        account.put(marker_name(Parameter(HOME, name, "1")), "arn", Type="String", Description="Pinned Secrets")
    account.cli("revoke", f"/shop/other:{account.put('/shop/other', 'x')}", "--yes")

    listed = data(account, "revoke", "--list")["revocations"]

    assert {each["version"] for each in listed} == {"/shop/db:1", "/shop/other:1", None}
    assert account.cli("revoke", "--list").stdout.count("aws ssm get-parameter --name /ecs-pin-revoked/") == 1
    assert "whose snapshot is gone:\n  shop:1" in account.cli("where", "/shop/db:1").stdout


def test_a_markers_description_always_fits_and_counts_only_under_its_own_name():
    version = Parameter(HOME, "/shop/db", "3")
    text = describe_marker(version, [f"{number:012}" for number in range(200)])

    assert len(text) <= 1024
    assert len(read_marker(marker_name(version), 0, text, HOME).copies) > 50
    assert read_marker(marker_name(version.at("4")), 0, text, HOME).version is None


def test_revoke_takes_what_status_prints_and_agrees_with_verify(account, stack):
    made = account.secrets.create_secret(Name="shop/stripe", SecretString="key")
    account.service("web", stack.deploy(task({"KEY": {"ValueFrom": "shop/stripe", "Type": "SecretsManager"}})))
    account.secrets.put_secret_value(SecretId="shop/stripe", SecretString="new")
    name, short = made["ARN"].rpartition(":")[2], made["VersionId"][:8]

    for written in (f"{name}:{short}", f"shop/stripe:::{short}", f"{made['ARN']}:::{short}"):
        assert data(account, "revoke", written)["native"] == ["shop:1"]
    for key in ("user", "password"):
        assert data(account, "where", f"shop/stripe:{key}")["native"] == ["shop:1"]
    for no_version in ("password", "00000000"):
        assert account.cli("revoke", f"shop/stripe:{no_version}", "--yes").exit_code == 2
    revoked, verified = data(account, "revoke", f"{name}:{short}", "--yes"), account.cli("verify", "shop:1", "--json")
    (listed,) = data(account, "revoke", "--list")["revocations"]

    assert (revoked["revisions"], json.loads(verified.stdout)["can_launch"], verified.exit_code) == ([], True, 1)
    assert account.receives(stack.revision) == {"KEY": "key"}
    assert data(account, "where", listed["version"])["revoked"] == [f"{name}:{made['VersionId']}"]


def test_regions(account, stack):
    account.put("/far/db", "far", region=OTHER)
    stack.deploy(task({"DB": f"arn:aws:ssm:{OTHER}:{HOME.account}:parameter/far/db:1"}))

    found = data(account, "where", "/far/db:1", *BOTH)["regions"]
    asked = account.cli("revoke", "/far/db:1", *BOTH)
    done = account.cli("revoke", "/far/db:1", *BOTH, "--yes")
    listed = data(account, "revoke", "--list", *BOTH)["revocations"]

    assert [(each["region"], each["revisions"]) for each in found] == [(HOME.region, ["shop:1"]), (OTHER, [])]
    assert (asked.exit_code, f"{HOME.region} and {OTHER}" in asked.stderr) == (4, True)
    assert (done.exit_code, account.snapshots(), len(listed)) == (0, [], 2)
    assert account.cli("revoke", "/far/bd:1", *BOTH, "--yes").exit_code == 2
    assert account.cli("revoke", "/far/db:1", *BOTH, "--undo", "--yes").exit_code == 0
    assert data(account, "revoke", "--list", *BOTH) == {"revocations": []}


def test_a_region_that_fails_doesnt_stop_the_next(account, stack):
    stack.deploy(task())
    account.put("/shop/db", "far", region=OTHER)
    account.fail("ssm:PutParameter", when=lambda call: call.region == OTHER)

    result = account.cli("revoke", "/shop/db:1", "--regions", f"{OTHER},{HOME.region}", "--yes")

    assert (result.exit_code, account.snapshots(), f"error: {OTHER}" in result.stderr) == (2, [], True)


def test_stack_narrows_where_and_prune_but_never_a_revocation(account, stack):
    billing = Stack(account, "billing")
    for each, family in ((stack, "shop"), (billing, "bills")):
        account.ecs.deregister_task_definition(taskDefinition=each.deploy(task(Family=family)))
    account.before.append(CloudFormation(described(stack), described(billing)))
    account.service("web", account.clone(stack.revision))

    assert data(account, "where", "/shop/db", "--stack", "shop")["services"] == ["main/web"]
    elsewhere = data(account, "where", "/shop/db", "--stack", "billing")
    assert (elsewhere["users"], elsewhere["revisions"], len(elsewhere["snapshots"])) == ([], [], 1)
    assert account.cli("where", "/shop/db", "--stack", "billing").stdout.startswith("/shop/db, within billing, in")
    assert data(account, "prune", "--min-age", 0, "--stack", "shop")["unused"] == []
    assert data(account, "prune", "--min-age", 0, "--stack", "billing")["unused"] == elsewhere["snapshots"]
    assert account.cli("revoke", "/shop/db:1", "--stack", "shop", "--yes").exit_code == 2
    assert len(account.snapshots()) == 2
