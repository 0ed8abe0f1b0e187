"""`refresh` on a nested stack. The emulator has no change sets for those, so CloudFormation is played here."""

import copy
import json

import pytest

from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets_tools._internal.refresh.proof import NESTED_STACK
from tests.support.account import HOME
from tests.support.fleet import CloudFormation, Described, described
from tests.support.stack import current, task

ROOT_ID = HOME.arn("cloudformation", "stack/parent/id")
OF_ROOT, OF_CHILD = (HOME.arn("cloudformation", f"changeSet/{name}/id") for name in ("root", "child"))


def modified(name, kind, source, target=None, **more):
    details = [{"Target": {"Attribute": "Properties", "Name": target}, "ChangeSource": source}]
    return {"Action": "Modify", "LogicalResourceId": name, "ResourceType": kind, "Details": details, **more}


class Tree(CloudFormation):
    def __init__(self, stack):
        self.stack, self.child = stack, described(stack, RootId=ROOT_ID)
        root = Described(ROOT_ID, {"Resources": {"Child": {"Type": NESTED_STACK}}}, {"Child": (NESTED_STACK, stack.id)})
        super().__init__(root, self.child)
        self.proposed, self.events, self.deploys = copy.deepcopy(self.child.template), [], True
        self.changes = {
            OF_ROOT: modified("Child", NESTED_STACK, "Automatic", PhysicalResourceId=stack.id, ChangeSetId=OF_CHILD),
            OF_CHILD: modified("Task", RESOURCE_TYPE, "DirectModification", "PinnedSecrets"),
        }

    def __call__(self, call):
        name = call.parameters.get("ChangeSetName")
        match call.action.removeprefix("cloudformation:"):
            case "CreateChangeSet":
                assert (call.parameters["StackName"], call.parameters["IncludeNestedStacks"]) == (ROOT_ID, True)
                return {"Id": OF_ROOT, "StackId": ROOT_ID}
            case "DescribeChangeSet":
                return {"Status": "CREATE_COMPLETE", "Changes": [{"ResourceChange": self.changes[name]}]}
            case "GetTemplate" if name == OF_CHILD:
                return {"TemplateBody": json.dumps(self.proposed)}
            case "ExecuteChangeSet":
                if self.deploys:
                    self.child.resources["Task"] = (RESOURCE_TYPE, self.stack.deploy(self.stack.properties))
                self.events = [{"EventId": "1", "PhysicalResourceId": ROOT_ID, "ResourceStatus": "UPDATE_COMPLETE"}]
                return {}
            case "DescribeStackEvents":
                return {"StackEvents": self.events}
            case "DeleteChangeSet":
                return {}
        return super().__call__(call)


@pytest.fixture
def tree(account, stack):
    stack.deploy(task({"DB": current("/shop/db")}))
    account.put("/shop/db", "two")
    # IAM decides a call on a change set by its stack, which the test account doesn't know.
    account.give("refresh", {"Effect": "Allow", "Action": "cloudformation:*ChangeSet", "Resource": "*"})
    account.before.append(tree := Tree(stack))
    return tree


def test_it_goes_through_the_root(account, tree):
    result = account.cli("refresh", "shop", "--yes")

    assert (result.exit_code, "parent: refreshed" in result.stdout) == (0, True)
    assert account.receives(tree.stack.revision) == {"DB": "two"}


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda tree: tree.proposed["Resources"]["Task"]["Properties"].update(Cpu="512"), "Properties/Cpu"),
        (lambda tree: tree.changes[OF_ROOT].pop("ChangeSetId"), "doesn't show what happens in Child"),
        (lambda tree: tree.child.more.update(StackStatus="UPDATE_IN_PROGRESS"), "when it has finished"),
        (lambda tree: tree.child.more.update(StackStatus="UPDATE_ROLLBACK_FAILED"), "Repair it first"),
    ],
)
def test_the_nested_stack_is_held_to_the_same_rule(account, tree, spoil, reason):
    spoil(tree)

    result = account.cli("refresh", "--yes")

    assert (result.exit_code, reason in result.stdout) == (1, True), result.stdout
    assert account.count("cloudformation:ExecuteChangeSet") == 0
    assert account.count("cloudformation:DeleteChangeSet") == account.count("cloudformation:CreateChangeSet")


def test_an_update_that_leaves_the_old_version_is_a_failure(account, tree):
    tree.deploys = False

    result = account.cli("refresh", "--yes")

    assert (result.exit_code, "but shop:1 holds /shop/db 1 → 2" in result.stdout) == (1, True)
