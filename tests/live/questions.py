"""What AWS's documentation doesn't say."""

import json

from pinned_secrets._internal.aws import ecs, ssm
from pinned_secrets._internal.aws.errors import AwsError
from tests.live import templates
from tests.live.observe import Row, task_receives
from tests.live.sandbox import LISTING_SECONDS
from tests.live.stacks import Unexpected, succeeded
from tests.live.templates import LAMBDA, allow, arn, function, ref, resource, role, template

_TAG_TRIALS, _FILLERS = 10, 120
_ECHO_VARIABLE = "import os\ndef handler(event, context): return os.environ.get('WORD')"
_ECHO_PARAMETERS = """
def handler(event, context):
    outputs = {name: {"Value": str(value)} for name, value in event["templateParameterValues"].items()}
    return {"requestId": event["requestId"], "status": "success", "fragment": {**event["fragment"], "Outputs": outputs}}
"""


def selector(box):
    """Does ECS honour `valueFrom: ARN:3`? If it ever does, a whole value needs no snapshot."""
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


def blanket_deny(box):
    """Does a Deny of all `kms:Decrypt` break a function's environment? If not, the provider's could be wider."""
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
    """How does a macro see NoEcho and SSM-typed parameters? Names that use them are left to the deploy anyway."""
    macro, name = f"{box.macro}Echo", box.path("typed")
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


def tags(box):
    """Do a parameter's tags read back at once, and does an INACTIVE revision keep its tags?

    The first says which stack owns a declared secret. Rollback and clean-up read the second.
    """
    name, fresh = box.path("tagged"), 0
    for trial in range(_TAG_TRIALS):
        written = [{"Key": "trial", "Value": str(trial)}]
        if trial:
            box.aws.call("ssm:AddTagsToResource", ResourceType="Parameter", ResourceId=name, Tags=written)
        else:
            box.aws.call("ssm:PutParameter", Name=name, Value="plain", Type="String", Tags=written)
        fresh += ssm.tags(box.aws, name, box.home.region) == {"trial": str(trial)}
    what = "Writes of a parameter's tags that read back at once"
    yield Row(what, f"{_TAG_TRIALS} of {_TAG_TRIALS}", f"{fresh} of {_TAG_TRIALS}")

    container = {"name": "main", "image": templates.IMAGE, "memory": 128}
    request = {"family": f"{box.name}-tags", "containerDefinitions": [container]}
    ecs.deregister(box.aws, revision := ecs.register(box.aws, request, {"purpose": box.name}))
    box.aws.clock.sleep(LISTING_SECONDS)  # ECS might drop them a little later.
    found = ecs.describe(box.aws, revision)
    kept = "with" if found.tags.get("purpose") == box.name else "without"
    yield Row("A deregistered revision is", "INACTIVE, with its tags", f"{found.definition['status']}, {kept} its tags")


def listing(box):
    """How many pages does `DescribeParameters` take to find one name? Large accounts are slow if it reads all.

    With fewer parameters than fill a page, every search would take one page.
    """
    for number in range(_FILLERS):
        box.aws.call("ssm:PutParameter", Name=box.path(f"filler/{number}"), Value="plain", Type="String")
    name = box.parameter("listed").partition(":")[0]
    for _ in box.aws.patiently(LISTING_SECONDS):
        if (total := sum(map(len, _pages(box)))) > _FILLERS:
            break
    else:
        raise Unexpected(f"DescribeParameters lists only {total} parameters")
    for option, value in (("Equals", name), ("BeginsWith", name), ("Contains", f"{box.name}/listed")):
        pages = list(_pages(box, ParameterFilters=[{"Key": "Name", "Option": option, "Values": [value]}]))
        hits = [number for number, names in enumerate(pages, 1) if name in names]
        observed = f"found: on page {hits[0]} of {len(pages)}, among {total} parameters" if hits else "not found"
        yield Row(f"One parameter, by DescribeParameters with {option}", "found", observed)


def _pages(box, **request):
    while True:
        page = box.aws.call("ssm:DescribeParameters", MaxResults=50, **request)
        yield [each["Name"] for each in page["Parameters"]]
        if not page.get("NextToken"):
            return
        request["NextToken"] = page["NextToken"]


CHECKS = (selector, blanket_deny, parameter_values, tags, listing)
