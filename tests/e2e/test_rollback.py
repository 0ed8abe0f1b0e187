"""`rollback` goes by ECS's history of the service's deployments."""

import json

import pytest

from tests.support.emulator import CIRCUIT_BREAKER, Deployments
from tests.support.shop import Shop


@pytest.fixture
def rollback(cli, shop):
    def run(*more):
        return cli("rollback", "--cluster", shop.name, "--service", "web", *more)

    shop.resources["Service"]["Properties"]["DeploymentConfiguration"] = CIRCUIT_BREAKER
    return run


def test_the_target_is_what_the_service_last_ran(aws, shop, rollback):
    first, second = shop.deploy().running.arn, shop.rotate().deploy().running.arn
    for _ in range(100):  # The history has a second page.
        aws.call("ecs:UpdateService", cluster=shop.name, service="web", forceNewDeployment=True)
    shop.rotate("three").deploy().switch(second)
    fourth = shop.rotate("four").deploy().running.arn

    assert (rollback("--yes", "--wait").exit_code, shop.password) == (0, "two")

    shop.switch(fourth)
    aws.call("ecs:DeregisterTaskDefinition", taskDefinition=second)
    plan = json.loads(rollback("--json").stdout)
    assert (plan["to"], "no longer ACTIVE" in plan["notes"][0]) == (first, True)


def test_neither_a_failed_release_nor_another_stacks_revision_is_the_target(aws, shop, rollback):
    first, deployments = shop.deploy().running.arn, Deployments(aws, shop.name, "web")
    deployments.fail()
    shop.release("web:broken")
    shop.switch(Shop(aws).deploy().running.arn)
    shop.rotate().deploy()

    plan = json.loads(rollback("--json").stdout)

    assert (plan["to"], "belongs to another stack" in plan["notes"][0]) == (first, True)


def test_wait_tells_of_a_switch_that_is_rolled_back(aws, cli, shop, rollback):
    def fail_at_the_second_look():
        cli.before["ecs:DescribeServices"] = deployments.fail

    shop.deploy().rotate().deploy()
    deployments = Deployments(aws, shop.name, "web")
    deployments.hold()
    cli.before["ecs:UpdateService"] = lambda: cli.before.update({"ecs:DescribeServices": fail_at_the_second_look})

    result = rollback("--yes", "--wait")

    assert (result.exit_code, "ECS has moved the service" in result.output, shop.password) == (1, True, "two")
