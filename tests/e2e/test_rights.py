"""The rights table in docs/operations.md: each row is enough for its command, and gives nothing that isn't called."""

import json
import re

import pytest
from botocore import xform_name

from pinned_secrets._internal.model.documents import listed
from pinned_secrets_tools._internal.cli.catalogue import COMMANDS
from tests.support import ROOT
from tests.support.docs import documented_rights, documented_statements
from tests.support.emulated import push, put
from tests.support.iam.evaluator import needs_evaluator
from tests.support.iam.requests import ACTIONS
from tests.support.installing import Operator
from tests.support.shop import Shop

WITHOUT_AWS = {"package", "demo"}
TESTED_WITH_THEIR_FEATURE = {"refresh", "repin", "uninstall"}
ASKED_FOR_BY_A_SERVICE = {"iam:PassRole", "lambda:ListTags", "s3:GetObject"}
RUNS = {
    "install": ["--yes --parameter-overrides LogRetentionDays=30"],
    "doctor": [""],
    "encrypt": ["/shop/key"],
    "expand": ["{template} --parameter-overrides Subnets=subnet-1"],
    "onboard": ["{role}"],
    "check": ["{template} --parameter-overrides Subnets=subnet-1"],
    "plan": ["{template} --stack {stack}", "{template} --stack other --parameter-overrides Subnets=subnet-1"],
    "explain": ["--role {role} --secret {secret}"],
    "status": ["", "{stack}", "--secret {secret}"],
    "history": ["--stack {stack}"],
    "where": ["{secret}", "{secret} --stack {stack}"],
    "verify": ["{stack}"],
    "rollback": ["{stack} --yes", "{stack} --current-secrets --yes"],
    "prune": ["--min-age 0 --keep-revisions 1 --yes"],
    "revoke": ["{secret}:3 --yes", "{secret}:3 --undo --yes"],
}
"""In an order in which each finds something to do."""


@pytest.fixture(scope="module")
def runs(aws, tmp_path_factory):
    """By command: its results, and each right that it needed with whether it had it."""
    operator = Operator(aws.region)
    operator.install("WritableNames=/shop/*", "SharedFamilies=false")
    put(aws, "/shop/prod/api-key", "key")
    put(aws, "/ecs-pin/role/deleted-stack/Task/db.v1.0", "left")
    push(aws, "web", "prod")
    shop = Shop(aws)
    shop.template["Metadata"] = {"PinnedSecrets": {"PinImages": True}}
    pull = {"Effect": "Allow", "Action": "ecr:*", "Resource": "*"}
    shop.resources["ExecutionRole"]["Properties"]["Policies"][0]["PolicyDocument"]["Statement"].append(pull)
    shop.resources["Task"]["Properties"]["Family"] = shop.name
    container = shop.resources["Task"]["Properties"]["ContainerDefinitions"][0]
    container["Image"] = f"{'0' * 12}.dkr.ecr.{aws.region}.amazonaws.com/web:prod"
    aws.call("ssm:LabelParameterVersion", Name="/shop/prod/api-key", Labels=["live"])
    container["Secrets"] = [{"Name": "LABELLED", "ValueFrom": "/shop/prod/api-key:live"}]
    shop.deploy().rotate().deploy().rotate("three").deploy()
    template = tmp_path_factory.mktemp("rights") / "template.json"
    template.write_text(json.dumps(shop.template))
    role = shop.running.definition["executionRoleArn"]

    found = {}
    for command, lines in RUNS.items():
        results, asked = [], set()
        for line in lines:
            words = line.format(template=template, role=role, stack=shop.name, secret=shop.secret).split()
            results.append(operator.run(command, *words, input="value"))
            asked |= operator.asked.items()
        found[command] = results, asked
    return found


def test_every_command_is_covered():
    assert RUNS.keys() | TESTED_WITH_THEIR_FEATURE | WITHOUT_AWS >= set(COMMANDS)


@needs_evaluator
@pytest.mark.parametrize("command", RUNS)
def test_its_row_is_enough_and_each_statement_in_it_is_used(runs, command):
    results, asked = runs[command]

    assert [right for right, allowed in asked if not allowed] == []
    assert [each.output for each in results if each.exit_code == 2] == []
    for_auto_repin = ["ecs:ListServiceDeployments"] if command == "status" else []  # Tested with that feature.
    used = {"iam:PassRole", *for_auto_repin, *(right for right, _ in asked)}
    assert [each["Sid"] for each in documented_statements([command]) if used.isdisjoint(listed(each["Action"]))] == []


def test_each_right_is_for_a_call_that_the_source_makes():
    source = "".join(path.read_text() for path in (ROOT / "layers/core/pinned_secrets/_internal").rglob("*.py"))
    calls = {right: call for call, right in ACTIONS.items() if call in source}

    def is_called(right):
        call = calls.get(right, right)
        return f'"{call}"' in source or re.search(rf"\.{xform_name(call.partition(':')[2])}\b", source)

    assert [right for right in documented_rights(COMMANDS) - ASKED_FOR_BY_A_SERVICE if not is_called(right)] == []
