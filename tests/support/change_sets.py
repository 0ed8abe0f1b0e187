"""A stack's change sets, played in the test account, for the replies that an emulator can't be made to give."""

import copy
import json

from pinned_secrets._internal.model.names import PROVIDER_STACK, RESOURCE_TYPE
from tests.support.account import HOME, refusal
from tests.support.fleet import CloudFormation, described

SERVICE = "AWS::ECS::Service"
_CHANGE_SET = HOME.arn("cloudformation", "changeSet/refresh/id")


def detail(name, source="DirectModification", cause=None, evaluation="Static", recreation="Never"):
    target = {"Attribute": "Properties", "Name": name, "RequiresRecreation": recreation}
    caused = {"CausingEntity": cause} if cause else {}
    return {"Target": target, "ChangeSource": source, "Evaluation": evaluation, **caused}


def change(name, kind, *details, action="Modify"):
    return {"Action": action, "LogicalResourceId": name, "ResourceType": kind, "Details": list(details)}


class Played(CloudFormation):
    """A hook for `account.before`. It gives a deployed `tests.support.stack.Stack` the service main/web."""

    def __init__(self, account, stack):
        self.account, self.stack, self.described = account, stack, described(stack)
        super().__init__(self.described)
        account.service("web", stack.revision)
        self.resources = self.described.template["Resources"]
        self.resources["Service"] = {"Type": SERVICE, "Properties": {"TaskDefinition": {"Ref": "Task"}}}
        self.described.resources["Service"] = (SERVICE, HOME.arn("ecs", "service/main/web"))
        self.changes = [
            change("Task", RESOURCE_TYPE, detail("PinnedSecrets")),
            change("Service", SERVICE, detail("TaskDefinition", "ResourceReference", "Task", "Dynamic")),
        ]
        self.reply = {"Status": "CREATE_COMPLETE"}
        self.deployed = copy.deepcopy(stack.properties)
        """The properties that the update sends to the resource."""
        self.events, self.status = [], "UPDATE_COMPLETE"
        self.service = {"deployments": []}
        """What ECS says of the service, in place of moto, whose first deployment never ends."""
        account.after.append(lambda _, reply: [each.update(self.service) for each in reply.get("services", ())])
        # IAM decides a call on a change set by its stack, which the test account doesn't know.
        account.give("refresh", {"Effect": "Allow", "Action": "cloudformation:*ChangeSet", "Resource": "*"})

    def switch(self, revision):
        self.account.ecs.update_service(cluster="main", service="web", taskDefinition=revision)

    def execute(self):
        self.described.resources["Task"] = (RESOURCE_TYPE, self.stack.deploy(self.deployed))
        self.switch(self.stack.revision)

    def __call__(self, call):
        match call.action.removeprefix("cloudformation:"):
            case "DescribeStacks" if call.parameters.get("StackName") == PROVIDER_STACK:
                raise refusal()  # As under the policy of 0.2.0.
            case "CreateChangeSet":
                return {"Id": _CHANGE_SET, "StackId": self.stack.id}
            case "DescribeChangeSet":
                return {**self.reply, "Changes": [{"ResourceChange": each} for each in self.changes]}
            case "GetTemplate":
                return {"TemplateBody": json.dumps(self.described.template)}
            case "ExecuteChangeSet":
                self.execute()
                ended = {"EventId": "1", "PhysicalResourceId": self.stack.id, "ResourceStatus": self.status}
                self.events = [ended]
                return {}
            case "DescribeStackEvents":
                return {"StackEvents": self.events}
            case "DeleteChangeSet":
                return {}
        return super().__call__(call)
