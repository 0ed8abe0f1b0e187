"""`status` in a large account, served from memory: 500 stacks, each with a service and 20 ACTIVE revisions."""

import json
from collections import Counter
from datetime import UTC, datetime

import pytest

from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.stored import snapshots
from pinned_secrets._internal.stored.records import RevisionRecord
from tests.support.account import HOME
from tests.support.fleet import CloudFormation, Described, page
from tests.support.stack import current, task

STACKS, REVISIONS = 500, 20
DEPLOYED, LATER = datetime(2021, 1, 1, tzinfo=UTC), datetime(2022, 1, 1, tzinfo=UTC)


def arn(family, number):
    return HOME.arn("ecs", f"task-definition/{family}:{number}")


class Fleet:
    """Every pin is behind. With `scans`, a search pages through all parameters and filters each page afterwards."""

    def __init__(self, *, own, running, updated, scans):
        self.scans, self.running, self.own = scans, running, own
        self.parameters, self.held, stacks = [self.parameter("/shop/db", version=2)], {}, []
        recipe = [snapshots.Origin(Parameter(HOME, "/shop/db", "1"), 1)]
        for name in (f"shop{number}" for number in range(STACKS)):
            owner = snapshots.Owner(HOME.arn("cloudformation", f"stack/{name}/id-{name}"), "Task")
            self.held[name] = owner, snapshots.name(owner.folder("exec"), recipe)
            self.parameters += [self.parameter(self.held[name][1], snapshots.describe(recipe, HOME))]
            self.parameters += [self.parameter(f"/other/{name}")]
            template = {"Resources": {"Task": {"Type": RESOURCE_TYPE, "Properties": task({"DB": current("/shop/db")})}}}
            resources = {"Task": (RESOURCE_TYPE, arn(name, own))}
            stacks.append(Described(owner.stack_id, template, resources, {"LastUpdatedTime": updated}))
        self.cloudformation = CloudFormation(*stacks)
        self.revisions = [arn(name, number) for name in self.held for number in range(REVISIONS, 0, -1)]

    @staticmethod
    def parameter(name, description="", version=1):
        more = {"Type": "SecureString", "LastModifiedDate": DEPLOYED}
        return {"Name": name, "Version": version, "Description": description, **more}

    def __call__(self, call):
        given = call.parameters
        match call.action:
            case "ssm:DescribeParameters":
                return self.search(call)
            case "ecs:ListTaskDefinitions":
                return page(call, "taskDefinitionArns", self.revisions, 100, "nextToken")
            case "ecs:DescribeTaskDefinition":
                return self.revision(*given["taskDefinition"].rpartition("/")[2].split(":"))
            case "ecs:ListClusters":
                return {"clusterArns": [HOME.arn("ecs", "cluster/main")]}
            case "ecs:ListServices":
                return page(call, "serviceArns", list(self.held), 100, "nextToken")
            case "ecs:DescribeServices":
                found = [
                    {"serviceName": name, "taskDefinition": arn(name, self.running(name))} for name in given["services"]
                ]
                return {"services": found}
        return self.cloudformation(call)

    def search(self, call):
        (wanted,) = call.parameters["ParameterFilters"]

        def matching(items):
            if wanted["Option"] == "Equals":
                return [each for each in items if each["Name"] in wanted["Values"]]
            return [each for each in items if each["Name"].startswith(wanted["Values"][0])]

        found = page(call, "Parameters", self.parameters if self.scans else matching(self.parameters), 50)
        return {**found, "Parameters": matching(found["Parameters"])}

    def revision(self, family, number):
        """Those after the stack's own are clones without tags."""
        owner, snapshot = self.held[family]
        at = round(DEPLOYED.timestamp() * 1000) + int(number) - self.own
        record = RevisionRecord(owner.path, "d", ("p",), keep=REVISIONS, at=at).sealed(arn(family, number))
        container = {"name": "web", "image": "web:1", "secrets": [{"name": "DB", "valueFrom": snapshot}]}
        definition = {"taskDefinitionArn": arn(family, number), "status": "ACTIVE", "containerDefinitions": [container]}
        tags = record.tags() if int(number) <= self.own else {}
        return {"taskDefinition": definition, "tags": [{"key": key, "value": value} for key, value in tags.items()]}


@pytest.mark.parametrize(
    ("own", "updated", "scans", "relation"),
    [(20, DEPLOYED, True, "own"), (20, LATER, False, "own"), (10, LATER, True, "clone")],
    ids=["deployed last", "updated since", "clones"],
)
def test_the_calls_for_500_services(account, own, updated, scans, relation):
    rolled_back = {"shop7", "shop8"}
    fleet = Fleet(own=own, running=lambda name: 5 if name in rolled_back else 20, updated=updated, scans=scans)
    account.before.append(fleet)

    rows = json.loads(account.cli("status", "--json").stdout)["rows"]

    assert Counter(row["relation"] for row in rows) == {relation: STACKS - 2, "rollback": 2}
    assert {(pin["pinned"], pin["current"], pin["state"]) for row in rows for pin in row["pins"]} == {
        ("1", "2", "behind")
    }
    assert len(account.calls) <= 1200
    described = [
        call.parameters["taskDefinition"].rpartition("/")[2]
        for call in account.calls
        if call.action == "ecs:DescribeTaskDefinition"
    ]
    assert sorted(described) == sorted([*(row["revision"] for row in rows), *(f"{name}:{own}" for name in rolled_back)])
