"""Stacks in moto as `repin` sees them, and its function in this process."""

import io
import json
from types import SimpleNamespace

from pinned_secrets._internal.repin.function import handle
from pinned_secrets._internal.repin.protocol import FUNCTION
from tests.support.fleet import CloudFormation, described
from tests.support.iam.guard import refusal
from tests.support.stack import Stack, current, task

CONTEXT = SimpleNamespace(get_remaining_time_in_millis=lambda: 300_000)


def composed(*parts):
    """Each part is a text, or the rest of its entry."""
    return {"Parts": [{"Text": part} if isinstance(part, str) else part for part in parts]}


class Region:
    """`written` has a stack's properties as its template has them, if that is with intrinsic functions."""

    def __init__(self, account):
        self.account, self.written, self.has_function = account, {}, True
        account.before.append(self._answer)
        account.role()
        account.put("/shop/db", "one")

    def deploy(self, secrets=None, name="shop", **more):
        stack = Stack(self.account, name)
        stack.deploy(task(secrets or {"DB": current("/shop/db")}, **{"Family": name} | more))
        return stack

    def invoke(self, event):
        return json.loads(json.dumps(handle(event, CONTEXT, session=self.account.session, clock=self.account.clock)))

    def ask(self, stack, *revisions, action="repin", **more):
        request = {"format": 1, "action": action, "stack": stack.id, "logical_id": stack.logical_id}
        return self.invoke({**request, "revisions": list(revisions or [stack.revision]), **more})

    def repinned(self, stack, revision=None, **more):
        reply = self.ask(stack, revision or stack.revision, **more)
        assert not reply["problems"]
        return reply["copies"][revision or stack.revision]

    def refused(self, stack, *revisions, **more):
        """The codes of its problems. Nothing may have been registered."""
        before = self.account.active()
        reply = self.ask(stack, *revisions, **more)
        assert (reply["copies"], self.account.active()) == ({}, before)
        return {each["code"] for found in reply["problems"].values() for each in found}

    def release(self, arn, image, *, tags=False, service=None, **changes):
        """As a pipeline does."""
        found = self.account.definition(arn)
        made = self.account.ecs.register_task_definition(
            family=found["family"],
            containerDefinitions=[{**found["containerDefinitions"][0], "image": image, **changes}],
            executionRoleArn=found["executionRoleArn"],
            tags=[{"key": key, "value": value} for key, value in self.account.tags(arn).items() if tags],
        )["taskDefinition"]["taskDefinitionArn"]
        if service:
            self.account.ecs.update_service(cluster="main", service=service, taskDefinition=made)
        return made

    def holds(self, arn):
        """Its image, and what its container gets."""
        return self.account.definition(arn)["containerDefinitions"][0]["image"], self.account.receives(arn)

    def latest(self, family="shop"):
        arns = (arn for arn in self.account.active() if f"/{family}:" in arn)
        return max(arns, key=lambda arn: int(arn.rpartition(":")[2]))

    def runs(self, service="web"):
        return self.account.ecs.describe_services(cluster="main", services=[service])["services"][0]["taskDefinition"]

    def _answer(self, call):
        if call.action == "lambda:Invoke":
            if not self.has_function:
                raise refusal("ResourceNotFoundException", "Function not found")
            assert call.parameters["FunctionName"] == FUNCTION
            return {"Payload": io.BytesIO(json.dumps(self.invoke(json.loads(call.parameters["Payload"]))).encode())}
        if not call.action.startswith("cloudformation:"):
            return None
        stacks = [each for each in self.account.stacks.values() if isinstance(each, Stack) and each.properties]
        served = CloudFormation(*(described(each, self.written.get(each), **each.description()) for each in stacks))
        if call.action == "cloudformation:DescribeStacks" and call.parameters.get("StackName") in served.stacks:
            return {"Stacks": [served.stacks[call.parameters["StackName"]].description()]}
        return served(call)
