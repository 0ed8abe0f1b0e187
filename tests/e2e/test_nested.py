"""`refresh` on a nested stack, which it updates through the root."""

import json
import re

import pytest

from pinned_secrets._internal.aws import cloudformation, ecs
from pinned_secrets_tools._internal.demo.story import with_failing_resource
from tests.support.emulated import nested, snapshots
from tests.support.shop import Shop
from tests.support.templates import ref, resource, sub


class NestedShop(Shop):
    """Its stack is a root. One child has the service, and another has what takes the first one's outputs."""

    def __init__(self, aws):
        super().__init__(aws)
        self.resources["Task"]["Properties"]["Family"] = self.name
        self.resources["Cluster"]["Properties"]["ClusterName"] = self.name
        self.template["Outputs"]["Name"] = {"Value": {"Fn::GetAtt": ["Service", "Name"]}}
        named = resource("SSM::Parameter", Name=sub(f"/notes/{self.name}/${{Name}}"), Type="String", Value="same")
        sibling = {
            "Parameters": {"Name": {"Type": "String"}, "Revision": {"Type": "String"}},
            "Resources": {"Named": named, "Note": resource("SSM::Parameter", Type="String", Value=ref("Revision"))},
        }
        taken = {"Name": sub("${Web.Outputs.Name}"), "Revision": {"Fn::GetAtt": "Web.Outputs.TaskDefinition"}}
        self.child, self.nesting = self.template, nested(aws, self.template, **self.parameters)
        self.template = {"Resources": {"Web": self.nesting, "Sibling": nested(aws, sibling, **taken)}}
        self.parameters = {}
        self.deploy().rotate()
        self.child_id = cloudformation.physical_id(aws, self.name, "Web")
        self.child_name = self.child_id.split("/")[1]


@pytest.fixture(scope="module")
def behind(aws, provider):
    """For the tests that change nothing."""
    return NestedShop(aws)


def test_it_goes_through_the_root_and_a_later_failure_takes_the_child_back(aws, cli, provider):
    shop = NestedShop(aws)

    result = cli("refresh", shop.child_name, "--yes")

    assert (result.exit_code, f"{shop.name}: refreshed" in result.stdout, shop.password) == (0, True, "two")
    assert sorted(re.findall(r"updates \S+/(\w+)", result.stdout)) == ["Note", "Service", "Task"]
    assert "no stack to update" in shop.refreshed(cli)

    failed = shop.rotate("three").stack.deploy(with_failing_resource(shop.template, after="Web"))
    assert (failed.status, shop.running.name, shop.password) == ("UPDATE_ROLLBACK_COMPLETE", f"{shop.name}:2", "two")
    assert len(ecs.list_revisions(aws, shop.name)) == 2

    assert shop.stack.delete().status == "DELETE_COMPLETE"
    assert (snapshots(aws, shop.child_id), ecs.list_revisions(aws, shop.name)) == ([], [])


def test_a_childs_template_that_was_replaced_in_s3(aws, cli, behind):
    def upload(text):
        aws.call("s3:PutObject", Bucket=bucket, Key=key, Body=text)

    bucket, key = behind.nesting["Properties"]["TemplateURL"].split("/")[-2:]
    upload(json.dumps(behind.child).replace('"Cpu": "256"', '"Cpu": "512"'))
    try:
        assert "Properties/Cpu" in behind.refused(cli)
    finally:
        upload(json.dumps(behind.child))


def test_a_change_set_that_doesnt_show_the_child(cli, behind):
    def hide(reply):
        for change in reply["Changes"]:
            change["ResourceChange"].pop("ChangeSetId", None)

    cli.edits["cloudformation:DescribeChangeSet"] = hide

    assert "doesn't show what happens in Web" in behind.refused(cli)


@pytest.mark.parametrize(
    ("status", "reason"),
    [("UPDATE_IN_PROGRESS", "when it has finished"), ("UPDATE_ROLLBACK_FAILED", "Repair it first")],
)
def test_a_child_that_isnt_settled_though_its_root_is(cli, behind, status, reason):
    def unsettle(reply):
        for stack in (each for each in reply["Stacks"] if each["StackId"] == behind.child_id):
            stack["StackStatus"] = status

    cli.edits["cloudformation:DescribeStacks"] = unsettle

    assert reason in behind.refused(cli)


def test_an_update_that_leaves_the_old_version_is_a_failure(aws, cli, provider):
    def keep_the_first_revision(reply):
        for each in reply["StackResourceSummaries"]:
            each["PhysicalResourceId"] = each["PhysicalResourceId"].replace(f"{shop.name}:2", f"{shop.name}:1")

    shop = NestedShop(aws)
    cli.edits["cloudformation:ListStackResources"] = keep_the_first_revision

    result = cli("refresh", shop.name, "--yes")

    assert (result.exit_code, f"but {shop.name}:1 holds {shop.secret} 1 → 2" in result.stdout) == (1, True)
