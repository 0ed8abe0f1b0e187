"""`repin` on stacks that the macro has deployed, through the provider's real function."""

import json

from pinned_secrets._internal.aws import ecs
from tests.support.emulated import snapshots
from tests.support.emulator import CIRCUIT_BREAKER, Deployments


def test_a_rotation_a_leak_and_a_rollback_reach_a_pipelines_release(aws, cli, shop):
    host = {"Fn::Sub": f"é://app:{{{{resolve:ssm-secure:{shop.secret}}}}}@${{Cluster.Arn}}"}
    shop.environment.append({"Name": "URL", "Value": host})
    shop.resources["Service"]["Properties"]["DeploymentConfiguration"] = CIRCUIT_BREAKER
    first = shop.deploy().receives
    shop.release("web:2")
    shop.release("web:3")

    def state():
        return shop.running.images["web"], shop.receives

    def having(password):
        return first | {"DB_PASSWORD": password, "URL": first["URL"].replace(":one@", f":{password}@")}

    shop.rotate("two")
    assert cli("revoke", f"{shop.secret}:1", "--yes").exit_code == 0
    assert cli("repin", shop.name, "--wait", "--yes").exit_code == 0
    assert state() == ("web:3", having("two"))
    assert cli("status", shop.name, "--fail-on-stale").exit_code == 0

    assert cli("rollback", shop.name, "--current-secrets", "--yes").exit_code == 0
    assert state() == ("web:2", having("two"))
    assert ecs.describe(aws, ecs.list_revisions(aws, shop.name)[0]).images["web"] == "web:3"

    Deployments(aws, shop.name, "web").fail()
    shop.rotate("bad")
    failed = cli("repin", shop.name, "--wait", "--yes", "--json")
    assert (failed.exit_code, json.loads(failed.stdout)["targets"][0]["result"]) == (1, "failed")
    assert state() == ("web:2", having("two"))


def test_a_release_during_the_switch_wins_and_the_stack_takes_its_copies_with_it(aws, cli, shop):
    shop.deploy().rotate()
    cli.before["ecs:UpdateService"] = lambda: shop.release("web:2")

    assert cli("repin", shop.name, "--yes").exit_code == 0

    assert (shop.running.images["web"], shop.password) == ("web:2", "two")
    aws.call("ecs:DeregisterTaskDefinition", taskDefinition=f"{shop.name}:3")
    assert shop.stack.delete().status == "DELETE_COMPLETE"
    assert (ecs.list_revisions(aws, shop.name), snapshots(aws, shop.stack.id)) == ([], [])
