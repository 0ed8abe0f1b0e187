"""The ways of deploying a stack."""

import json
from functools import partial

from pinned_secrets._internal.aws import cloudformation
from pinned_secrets._internal.model.onboarding import grant_statement, namespace_arn
from pinned_secrets_tools._internal.demo.story import with_failing_resource
from tests.live import templates
from tests.live.observe import (
    Row,
    assumed,
    deployed_task_receives,
    ending,
    events_sent,
    role_tries,
    service_receives,
    task_receives,
)
from tests.live.stacks import succeeded
from tests.live.templates import ACCOUNT, allow, pinned, pinning_all, resource, role, with_service


def unchanged_template(box):
    """Does the macro run for an unchanged template, and for `UsePreviousTemplate`? If not, they miss a rotation."""
    stack, name = box.stack("unchanged"), box.parameter("unchanged").partition(":")[0]
    deploy = partial(stack.deploy, pinning_all(box, stack, name))
    succeeded(deploy())

    box.parameter("unchanged")
    yield Row("The same template after a rotation", "unchanged:2", deployed_task_receives(box, deploy))
    box.parameter("unchanged")
    previous = deployed_task_receives(box, partial(stack.update_directly, UsePreviousTemplate=True))
    yield Row("UsePreviousTemplate after a rotation to version 3", None, previous)


def service_role(box):
    """Can a caller who may not invoke Lambda use the macro through a service role?

    As CDK deploys. The execution role is in another stack, so that the service role needs no right to IAM.
    """
    holder, stack = box.stack("cdk-roles"), box.stack("cdk")
    written = pinned(box, stack, box.parameter("cdk"))
    del written["Outputs"]["Role"]
    roles = succeeded(holder.deploy(_cdk_roles(box, stack, written["Resources"].pop("Role"))))
    written["Resources"]["Task"]["Properties"]["ExecutionRoleArn"] = roles["Execution"]

    def invoke(aws):
        aws.call("lambda:Invoke", FunctionName=box.provider["MacroFunctionArn"], InvocationType="DryRun")

    yield Row("The deploying role invokes the macro itself", "refused by IAM", role_tries(box, roles["Caller"], invoke))
    box.parameter("cdk")
    deploy = partial(stack.deploy, written, caller=assumed(box.aws, roles["Caller"]), RoleARN=roles["Service"])
    yield Row("It deploys with a service role, and the task gets", "cdk:1", deployed_task_receives(box, deploy))


def _cdk_roles(box, stack, execution):
    own = f"{box.name}-cdk"
    execution["Properties"]["Tags"] = templates.namespace(own)
    execution["Properties"]["Policies"][0]["PolicyDocument"]["Statement"].append(
        grant_statement(namespace_arn(box.home, own))
    )
    execution["Properties"]["AssumeRolePolicyDocument"]["Statement"].append(
        templates.trusting({"AWS": box.provider["ProviderRoleArn"]})
    )
    places = (f"stack/{stack.name}/*", "changeSet/*", "transform/*")
    deploying = allow("cloudformation:*", [box.home.arn("cloudformation", each) for each in places])
    invoking = allow("lambda:InvokeFunction", [box.provider["MacroFunctionArn"], box.provider["ServiceToken"]])
    return templates.roles(
        Execution=execution,
        Service=role({"Service": "cloudformation.amazonaws.com"}, deploying, invoking),
        Caller=role(ACCOUNT, deploying, allow("iam:PassRole", templates.arn("Service"))),
    )


def nested(box):
    """Does the macro run in an unchanged nested stack? If not, such a deploy misses a rotation."""
    stack, name = box.stack("nested"), box.parameter("nested").partition(":")[0]
    url = box.upload("nested.json", json.dumps(pinning_all(box, stack, name)).encode())
    child = {"Child": resource("CloudFormation::Stack", TemplateURL=url)}
    parent = templates.template(child, Revision={"Fn::GetAtt": ["Child", "Outputs.Revision"]})
    deploy = partial(stack.deploy, parent, IncludeNestedStacks=True)
    revision = succeeded(deploy())["Revision"]
    box.parameter("nested")

    yield Row("A nested stack's task, after a rotation", "nested:1", task_receives(box, revision))
    yield Row("After the same templates are deployed again", None, deployed_task_receives(box, deploy))


def express(box):
    """Does an update in Express mode move the service to the new revision? If not, that mode can't be used."""
    stack = box.stack("express")

    def deploy(**config):
        written = with_service(box, stack, pinned(box, stack, box.parameter("express")))
        return stack.deploy(written, DeploymentConfig={"Mode": "EXPRESS", **config})

    succeeded(deploy(DisableRollback=False))
    succeeded(deploy(DisableRollback=False))
    (described,) = box.aws.call("cloudformation:DescribeStacks", StackName=stack.id)["Stacks"]
    yield Row("The mode that the stack reports", "EXPRESS", described.get("DeploymentConfig", {}).get("Mode", "none"))
    yield Row("After an Express update with rollback on, the service gets", "express:2", service_receives(box, stack))
    outcome = deploy(DisableRollback=True)
    observed = f"The service gets {service_receives(box, stack)}, after {ending(outcome)}"
    yield Row("An Express update to version 3 with rollback off", None, observed)


def disabled_rollback(box):
    """Does `--disable-rollback` refuse a new revision, as users report? If so, that flag can't be used."""
    stack = box.stack("no-rollback")
    succeeded(stack.deploy(pinned(box, stack, box.parameter("no-rollback"))))
    failing = with_failing_resource(pinned(box, stack, box.parameter("no-rollback")), after="Task")

    outcome = stack.update_directly(TemplateBody=json.dumps(failing), DisableRollback=True)
    yield Row("A new revision and a failure, with rollback disabled", None, ending(outcome))
    if outcome.status == "UPDATE_FAILED":
        box.aws.call("cloudformation:RollbackStack", StackName=stack.id)
        outcome = stack.settled()
    yield Row("RollbackStack after that", "UPDATE_ROLLBACK_COMPLETE", outcome.status)
    revision = cloudformation.physical_id(box.aws, stack.id, "TaskPinned")
    yield Row("The stack's revision then gets", "no-rollback:1", task_receives(box, revision))
    yield Row("Events of that create and update", None, events_sent(box, stack))


CHECKS = (unchanged_template, service_role, nested, express, disabled_rollback)
