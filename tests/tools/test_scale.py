"""A large account, served from memory in pages, under AWS's rate limits."""

import json
from collections import Counter
from datetime import UTC, datetime

import pytest

from pinned_secrets._internal.aws.clock import RATE_LIMITS, rate_group
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.stored import snapshots
from tests.support.account import HOME


def page(call, key, items, size, token):
    start = int(call.parameters.get(token, 0))
    return {key: items[start : start + size], **({token: str(start + size)} if start + size < len(items) else {})}


class LargeAccount:
    """Two snapshots for each revision, one of them unused, and a service for every fifth."""

    def __init__(self, revisions, scanning=False):
        self.scanning = scanning
        self.revisions = [HOME.arn("ecs", f"task-definition/shop:{n + 1}") for n in range(revisions)]
        self.parameters = {}
        for number in range(2 * revisions):
            recipe = [snapshots.Origin(Parameter(HOME, f"/shop/n{number}", "1"), 1)]
            name = snapshots.name("/ecs-pin/exec/uuid/Task/", recipe)
            moment = datetime(2020, 1, 1, tzinfo=UTC)
            self.parameters[name] = {
                "Name": name,
                "Version": 1,
                "Type": "SecureString",
                "LastModifiedDate": moment,
                "Description": snapshots.describe(recipe, HOME),
            }
        self.names = list(self.parameters)

    def __call__(self, call):
        given = call.parameters
        match call.action:
            case "ssm:DescribeParameters":
                (wanted,) = given["ParameterFilters"]
                equal = wanted["Option"] == "Equals"
                matches = set(wanted["Values"]).__contains__ if equal else lambda n: n.startswith(wanted["Values"][0])
                names = self.names if self.scanning else list(filter(matches, self.names))
                reply = page(call, "Parameters", names, 50, "NextToken")
                return {**reply, "Parameters": [self.parameters[name] for name in filter(matches, reply["Parameters"])]}
            case "ecs:ListTaskDefinitions":
                return page(
                    call, "taskDefinitionArns", self.revisions if given["status"] == "ACTIVE" else [], 100, "nextToken"
                )
            case "ecs:DescribeTaskDefinition":
                number = int(given["taskDefinition"].rpartition(":")[2]) - 1
                container = {"name": "web", "secrets": [{"name": "A", "valueFrom": self.names[number]}]}
                return {
                    "taskDefinition": {
                        "taskDefinitionArn": self.revisions[number],
                        "status": "ACTIVE",
                        "containerDefinitions": [container],
                    }
                }
            case "ecs:ListClusters":
                return page(call, "clusterArns", ["0", "5"], 1, "nextToken")
            case "ecs:ListServices":
                return page(
                    call,
                    "serviceArns",
                    [str(n) for n in range(int(given["cluster"]), len(self.revisions), 10)],
                    30,
                    "nextToken",
                )
            case "ecs:DescribeServices":
                return {
                    "services": [
                        {"serviceName": n, "taskDefinition": self.revisions[int(n)]} for n in given["services"]
                    ]
                }
            case "ecs:ListTasks":
                return {"taskArns": []}
            case "ssm:DeleteParameters":
                return {}
        return None


@pytest.mark.parametrize(
    ("command", "key", "expected"),
    [
        (["history", "shop"], "revisions", 1000),
        (["where", "/shop/n95"], "services", 1),
        (["revoke", "/shop/n5:1", "--yes"], "deleted", 1),
        (["prune", "--yes"], "deleted", 1000),
    ],
)
def test_calls_grow_linearly_and_keep_to_the_rate_limits(account, command, key, expected):
    totals = []
    for revisions in (100, 1000):
        account.before[:], account.calls[:] = [LargeAccount(revisions)], []
        start = account.clock.now()
        printed = account.cli(*command, "--json").stdout
        totals.append(len(account.calls))

    assert len(json.loads(printed)[key]) == expected
    assert totals[1] <= 10 * totals[0]
    described = [
        call.parameters["taskDefinition"] for call in account.calls if call.action == "ecs:DescribeTaskDefinition"
    ]
    assert len(described) == len(set(described)) == 1000
    for group, count in Counter(rate_group(call.action) for call in account.calls).items():
        burst, rate = RATE_LIMITS.get(group, (count, 0))
        assert count <= burst + rate * (account.clock.now() - start)


@pytest.mark.parametrize("scanning", [False, True])
def test_revoke_marks_at_once_and_deletes_before_it_searches_ecs(account, scanning):
    account.before.append(LargeAccount(300, scanning))

    result = json.loads(account.cli("revoke", "/shop/n595:1", "--yes", "--json").stdout)

    actions = [call.action for call in account.calls]
    first_ecs = next(number for number, action in enumerate(actions) if action.startswith("ecs:"))
    assert actions.index("ssm:PutParameter") < 10
    assert "ssm:DeleteParameters" in actions[:first_ecs]
    assert {action for action in actions[first_ecs:] if action.startswith("ssm:")} <= {"ssm:DescribeParameters"}
    assert actions.count("ssm:DescribeParameters") <= 6 + 2 * 12 + 4
    assert len(result["deleted"]) == 1


def test_a_typo_that_takes_long_to_rule_out_leaves_no_marker(account):
    large = LargeAccount(200, scanning=True)
    account.before.append(lambda call: None if call.action == "ssm:DeleteParameters" else large(call))

    result = account.cli("revoke", "/shop/typo:1", "--yes")

    assert [call.action for call in account.calls].index("ssm:PutParameter") < 10
    assert (result.exit_code, account.ssm.describe_parameters()["Parameters"]) == (2, [])
