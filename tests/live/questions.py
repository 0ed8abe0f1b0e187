"""What AWS's documentation doesn't say. docs/testing.md says what hangs on each answer."""

import json

from pinned_secrets.aws import cloudformation, ecs
from pinned_secrets.aws.errors import AwsError
from pinned_secrets.documents import policy_of
from pinned_secrets_tools.demo.story import with_failing_resource
from tests.live import templates
from tests.live.observe import Row, events_sent, role_reads, task_receives
from tests.live.sandbox import succeeded
from tests.live.templates import ACCOUNT, LAMBDA, allow, arn, function, pinned, ref, resource, role, template

_ECHO_VARIABLE = "import os\ndef handler(event, context): return os.environ.get('WORD')"
_ECHO_PARAMETERS = """
def handler(event, context):
    outputs = {name: {"Value": str(value)} for name, value in event["templateParameterValues"].items()}
    return {"requestId": event["requestId"], "status": "success", "fragment": {**event["fragment"], "Outputs": outputs}}
"""


def reference(box):
    stack, name = box.stack("reference"), box.parameter("reference").partition(":")[0]
    variables = [{"Name": "SECRET", "Value": f"{{{{resolve:ssm-secure:{name}}}}}"}]
    written = {"Transform": box.macro, **templates.task(box, stack.name, [box.read], Environment=variables)}

    def with_previous_template():
        capabilities = ["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"]
        box.aws.call(
            "cloudformation:UpdateStack", StackName=stack.id, UsePreviousTemplate=True, Capabilities=capabilities
        )
        return stack.settled()

    def after(deploy):
        try:
            return task_receives(box, succeeded(deploy())["Revision"])
        except AwsError as error:
            return f"refused: {error.detail}"

    yield Row("`ssm-secure` in Environment, under the Transform", "version 1", after(lambda: stack.deploy(written)))
    box.parameter("reference")
    yield Row("The same template after a rotation", "version 2", after(lambda: stack.deploy(written)))
    box.parameter("reference")
    yield Row("UsePreviousTemplate after a rotation to version 3", None, after(with_previous_template))


def selector(box):
    stack, first = box.stack("selector"), box.parameter("selector")
    box.parameter("selector")
    native = succeeded(stack.deploy(templates.task(box, stack.name, [box.read])))["Revision"]
    found = ecs.describe(box.aws, native).definition
    kept = ("family", "executionRoleArn", "networkMode", "requiresCompatibilities", "cpu", "memory")
    for form, value_from in (("name:1", first), ("ARN:1", box.parameter_arn(first))):
        container = {**found["containerDefinitions"][0], "secrets": [{"name": "SECRET", "valueFrom": value_from}]}
        try:
            request = {key: found[key] for key in kept} | {"containerDefinitions": [container]}
            revision = ecs.register(box.aws, request, {"purpose": box.name})
        except AwsError as error:
            observed = f"refused at registration: {error.detail}"
        else:
            observed = task_receives(box, revision)
        yield Row(f"Native `valueFrom: {form}` on Fargate, with 2 the latest", None, observed)


def boundary(box):
    managed, granted = box.parameter("managed"), box.parameter("granted", KeyId=box.base["Key"])
    resources = {
        "Boundary": resource("IAM::ManagedPolicy", PolicyDocument=policy_of(box.read)),
        "Role": role(ACCOUNT, box.read, PermissionsBoundary=ref("Boundary")),
    }
    bounded = succeeded(box.stack("boundary").deploy(template(resources, Role=arn("Role"))))["Role"]

    yield Row("A boundary silent on KMS, and the key aws/ssm", "allowed", role_reads(box, bounded, managed))
    box.aws.call("kms:CreateGrant", KeyId=box.base["Key"], GranteePrincipal=bounded, Operations=["Decrypt"])
    yield Row("That boundary, and a grant on a customer key", None, role_reads(box, bounded, granted))


def blanket_deny(box):
    resources = {
        "Role": role(LAMBDA, {**allow("kms:Decrypt", "*"), "Effect": "Deny"}),
        "Function": function(_ECHO_VARIABLE, "Role", Environment={"Variables": {"WORD": "readable"}}),
    }
    name = succeeded(box.stack("deny").deploy(template(resources, Function=ref("Function"))))["Function"]
    try:
        observed = str(json.load(box.aws.call("lambda:Invoke", FunctionName=name)["Payload"]))
    except AwsError as error:
        observed = f"refused: {error.code}"
    yield Row("A function's environment, under a blanket Deny of kms:Decrypt", None, observed)


def parameter_values(box):
    macro, name = f"{box.macro}Echo", f"/{box.name}/typed"
    resources = {
        "Role": role(LAMBDA, {**box.read, "Effect": "Deny"}),
        "Function": function(_ECHO_PARAMETERS, "Role"),
        "Macro": resource("CloudFormation::Macro", Name=macro, FunctionName=arn("Function")),
        "Typed": resource("SSM::Parameter", Name=name, Type="String", Value="its value"),
    }
    succeeded(box.stack("echo").deploy({"Resources": resources}))
    parameters = {
        "Hidden": {"Type": "String", "NoEcho": True, "Default": "its value"},
        "Typed": {"Type": "AWS::SSM::Parameter::Value<String>", "Default": name},
    }
    nothing = {"Handle": resource("CloudFormation::WaitConditionHandle")}

    seen = succeeded(box.stack("echoed").deploy({"Transform": macro, "Parameters": parameters, "Resources": nothing}))

    yield Row("What a macro sees of a NoEcho parameter", None, seen.get("Hidden", "nothing"))
    yield Row("And of an SSM-typed one", None, seen.get("Typed", "nothing").replace(name, "its name"))


def disabled_rollback(box):
    stack = box.stack("no-rollback")
    succeeded(stack.deploy(pinned(box, stack, box.parameter("no-rollback"))))
    failing = with_failing_resource(pinned(box, stack, box.parameter("no-rollback")), after="Task")

    outcome = stack.deploy(failing, DisableRollback=True)
    yield Row("A new revision and a failure, with rollback disabled", None, f"{outcome.status}: {outcome.failure}")
    if outcome.status == "UPDATE_FAILED":
        box.aws.call("cloudformation:RollbackStack", StackName=stack.id)
        outcome = stack.settled()
    yield Row("RollbackStack after that", "UPDATE_ROLLBACK_COMPLETE", outcome.status)
    revision = cloudformation.physical_id(box.aws, stack.id, "TaskPinned")
    yield Row("The stack's revision then gets", "version 1", task_receives(box, revision))
    yield Row("Events of that create and update", None, events_sent(box, stack))


CHECKS = (reference, selector, boundary, blanket_deny, parameter_values, disabled_rollback)
