"""The example's stack on the emulator, and what a test does to it."""

import itertools
import json

from pinned_secrets._internal.aws import ecs
from pinned_secrets_tools._internal.demo import agent
from pinned_secrets_tools._internal.demo.stacks import Stack
from pinned_secrets_tools._internal.templates import template_file
from tests.support import ROOT
from tests.support.emulated import put

WRITABLE = {"WritableNames": "/shop/*"}
_numbers = itertools.count(1)


class Shop:
    """A service's stack, with a password of its own unless it is given one."""

    def __init__(self, aws, secret=None):
        self.aws, self.name = aws, f"shop{next(_numbers):02}"
        self.secret = secret or f"/shop/prod/{self.name}"
        self.stack = Stack(aws, self.name, poll_seconds=0.03)
        self.template = template_file.read(ROOT / "examples/fargate-service.yaml").template
        self.resources, self.parameters = self.template["Resources"], {"Subnets": "subnet-00000001"}
        self.environment = self.resources["Task"]["Properties"]["ContainerDefinitions"][0]["Environment"]
        self.environment[2]["Value"] = f"{{{{resolve:ssm-secure:{self.secret}}}}}"
        if not secret:
            put(aws, self.secret, "one")

    def deploy(self, **options):
        outcome = self.stack.deploy(self.template, self.parameters, **options)
        assert outcome.status in ("CREATE_COMPLETE", "UPDATE_COMPLETE"), outcome.failure
        return self

    def rotate(self, value="two"):
        put(self.aws, self.secret, value)
        return self

    @property
    def running(self):
        return ecs.describe(self.aws, next(ecs.services(self.aws, self.name, ["web"])).revision)

    @property
    def receives(self):
        return agent.launch(self.aws.client, self.running.arn)["web"]

    @property
    def password(self):
        return self.receives["DB_PASSWORD"]

    @property
    def details(self):
        return self.aws.call("cloudformation:DescribeStacks", StackName=self.name)["Stacks"][0]

    @property
    def change_sets(self):
        return self.aws.call("cloudformation:ListChangeSets", StackName=self.name)["Summaries"]

    def switch(self, revision):
        self.aws.call("ecs:UpdateService", cluster=self.name, service="web", taskDefinition=revision)

    def release(self, image, family=None, **changes):
        """As a pipeline does."""
        found = self.running.definition
        request = {key: found[key] for key in ("cpu", "memory", "networkMode", "executionRoleArn")}
        containers = [{**found["containerDefinitions"][0], "image": image, **changes}]
        made = self.aws.call(
            "ecs:RegisterTaskDefinition", family=family or self.name, containerDefinitions=containers, **request
        )
        self.switch(made["taskDefinition"]["taskDefinitionArn"])

    def refreshed(self, cli, *more):
        result = cli("refresh", self.name, "--yes", *more)
        assert result.exit_code == 0, result.output
        return result.stdout

    def refused(self, cli, *more):
        """Nothing may change, and no change set may stay."""
        before = self.details, self.running.arn, self.change_sets
        result = cli("refresh", self.name, "--yes", *more)
        assert result.exit_code == 1, result.output
        assert (self.details, self.running.arn, self.change_sets) == before
        assert result.stdout.splitlines()[-1].startswith(f"{self.name} is still behind. Run `pinned-secrets repin ")
        return result.stdout

    def status(self, cli):
        return json.loads(cli("status", "--stack", self.name, "--json").stdout)["rows"]
