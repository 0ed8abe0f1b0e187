"""Where AWS is said to be less tidy than the emulators."""

import itertools
import json
from functools import partial

from pinned_secrets._internal.account.usage import Usage
from pinned_secrets._internal.aws import ecs, events, ssm
from pinned_secrets._internal.aws.errors import AwsError
from tests.live import templates
from tests.live.observe import Row, assumed, deployed_task_receives, role_tries
from tests.live.stacks import succeeded
from tests.live.templates import ACCOUNT, allow, pinned, pinning_all, ref, resource, role, with_service
from tests.support.docs import documented_statements

_STATUS_READ = "after-call.cloudformation.DescribeStacks"
_RELEASED, _CHANGED = "busybox:1.37.0", "busybox:1.35.0"


def placeholders(box):
    """Does a nested change set deploy, as `cdk deploy` and the console make them?

    The child gets a name that its change set can't know, since another resource of the parent gives it.
    """
    stack, name = box.stack("placeholders"), box.parameter("placeholders").partition(":")[0]
    child = {**pinning_all(box, stack, ref("Name")), "Parameters": {"Name": {"Type": "String"}}}
    url = box.upload("placeholders.json", json.dumps(child).encode())
    resources = {
        "Pointer": resource("SSM::Parameter", Name=box.path("pointer"), Type="String", Value=name),
        "Child": resource(
            "CloudFormation::Stack", TemplateURL=url, Parameters={"Name": {"Fn::GetAtt": ["Pointer", "Value"]}}
        ),
    }
    parent = templates.template(resources, Revision={"Fn::GetAtt": ["Child", "Outputs.Revision"]})

    observed = deployed_task_receives(box, partial(stack.deploy, parent, IncludeNestedStacks=True))

    yield Row("A nested change set with a name that isn't known yet", "placeholders:1", observed)


def stack_status(box):
    """Does a stack's status go backwards? The provider reads it again either way."""
    stack, seen, hooks = box.stack("status"), [], box.aws.client("cloudformation").meta.events

    def note(parsed, **_):
        seen.extend(each["StackStatus"] for each in parsed.get("Stacks", ()))

    hooks.register(_STATUS_READ, note)
    try:
        for name in ("First", "Second"):
            succeeded(stack.deploy({"Resources": {name: resource("CloudFormation::WaitConditionHandle")}}))
    finally:
        hooks.unregister(_STATUS_READ, note)
    statuses = ", ".join(status for status, _ in itertools.groupby(seen))
    yield Row("The statuses read during a create and an update", None, statuses)


def deleted_name(box):
    """What happens to a write of a name that was just deleted? The provider repeats one for 45 seconds."""
    name = box.path("deleted")

    def write(text):
        ssm.put_plain(box.aws, name, text, box.name)
        box.aws.clock.sleep(2)
        return [each["Value"] for each in box.aws.call("ssm:GetParameters", Names=[name])["Parameters"]] == [text]

    write("first")
    ssm.delete(box.aws, [name])
    try:
        observed = "stored" if write("second") else "dropped"
    except AwsError as error:
        observed = f"refused: {error.code}"
    yield Row("A write of a name that was just deleted", None, observed)
    repeated = ssm.until_stored(box.aws, partial(write, "third"))
    yield Row("The same write, repeated as the provider does", "stored", "stored" if repeated else "dropped")


def starters(box):
    """Are the documented rights enough to find users, beside a schedule under a customer key?

    If not, old revisions are never cleaned up. Run it in a region without Pipes too. The schedule is disabled, and its
    role may start nothing.
    """
    name, rights = f"{box.name}-keyed", documented_statements(["where"])
    written = templates.roles(
        Reader=role(ACCOUNT, *rights),
        Scheduler=role({"Service": "scheduler.amazonaws.com"}, allow("kms:Decrypt", box.base["Key"])),
    )
    roles = succeeded(box.stack("starters").deploy(written))
    box.on_removal(name, partial(box.aws.call, "scheduler:DeleteSchedule", Name=name))
    box.aws.call(
        "scheduler:CreateSchedule",
        Name=name,
        State="DISABLED",
        KmsKeyArn=box.base["Key"],
        ScheduleExpression="rate(1 day)",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target={
            "Arn": box.home.arn("ecs", f"cluster/{box.base['Cluster']}"),
            "RoleArn": roles["Scheduler"],
            "EcsParameters": {"TaskDefinitionArn": box.home.arn("ecs", f"task-definition/{name}:1")},
        },
    )

    searched = role_tries(box, roles["Reader"], lambda aws: Usage(aws).readable_users())
    yield Row("With the documented rights, a search for users, pipes included", "allowed", searched)
    (found,) = (each for each in events.schedules(assumed(box.aws, roles["Reader"])) if each.name.endswith(name))
    yield Row("A schedule under a customer key", None, "needs kms:Decrypt" if found.needs_key else "is read")


def running_image(box):
    """Does a stack still name the native definition during adoption, and do that revision's tags name the stack?

    `ImagesFrom` needs the first, and `SharedFamilies` the second.
    """
    for suffix, image, expected in (("unchanged", templates.IMAGE, _RELEASED), ("changed", _CHANGED, _CHANGED)):
        stack = box.stack(f"image-{suffix}")
        adopted = with_service(box, stack, pinned(box, stack, box.parameter("image").partition(":")[0]))
        native = ecs.describe(
            box.aws, succeeded(stack.deploy({key: adopted[key] for key in ("Resources", "Outputs")}))["Revision"]
        )
        _release(box, stack, native.definition)
        adopted["Metadata"] = {"PinnedSecrets": {"ImagesFrom": "Service"}}
        adopted["Resources"]["Task"]["Properties"]["ContainerDefinitions"][0]["Image"] = image

        revision = ecs.describe(box.aws, succeeded(stack.deploy(adopted))["Revision"])

        yield Row(f"Adopting with ImagesFrom and the Image {suffix} registers", expected, revision.images["main"])
    named = "names its stack" if "aws:cloudformation:stack-id" in native.tags else "has no tag for its stack"
    yield Row("A native revision", None, named)


def _release(box, stack, definition):
    kept = ("family", "executionRoleArn", "networkMode", "requiresCompatibilities", "cpu", "memory")
    container = {**definition["containerDefinitions"][0], "image": _RELEASED}
    request = {key: definition[key] for key in kept} | {"containerDefinitions": [container]}
    service = next(ecs.services(box.aws, box.base["Cluster"], [stack.name]))
    ecs.switch(box.aws, service, ecs.register(box.aws, request, {"purpose": box.name}))


CHECKS = (placeholders, stack_status, deleted_name, starters, running_image)
