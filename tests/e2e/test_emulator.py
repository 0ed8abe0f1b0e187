"""The tests' emulator has the ways of AWS that other tests rely on. None of the product runs here."""

import functools
import itertools
import json
import time

import pytest

from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets_tools._internal.demo.stacks import Stack
from pinned_secrets_tools._internal.demo.story import with_failing_resource
from tests.support.emulated import nested, put
from tests.support.emulator import CIRCUIT_BREAKER, Deployments

_numbers = itertools.count(1)
ECHO = """
def handler(event, context):
    given = event["templateParameterValues"]["Given"]
    fragment = event["fragment"] | {"Outputs": {"Seen": {"Value": given}}}
    status = "failure" if given == "bad" else "success"
    return {"requestId": event["requestId"], "status": status, "errorMessage": "no", "fragment": fragment}
"""
RECORD = """
import json, boto3
def handler(event, context):
    boto3.client("sqs").send_message(QueueUrl="events", MessageBody=json.dumps(event))
"""


def resource(kind, **properties):
    return {"Type": f"AWS::{kind}", "Properties": properties}


def function(code):
    role = f"arn:aws:iam::{'0' * 12}:role/any"
    return resource(
        "Lambda::Function", Runtime="python3.13", Handler="index.handler", Role=role, Code={"ZipFile": code}
    )


def until(answer):
    deadline = time.monotonic() + 60
    while not (found := answer()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def new_stack(aws):
    return Stack(aws, f"stack{next(_numbers)}", poll_seconds=0.02)


def change_set(aws, stack, template, **more):
    request = {"StackName": stack.name, "ChangeSetName": f"set{next(_numbers)}", "TemplateBody": json.dumps(template)}
    return described(aws, aws.call("cloudformation:CreateChangeSet", **request, **more)["Id"])


def described(aws, arn):
    found = aws.call("cloudformation:DescribeChangeSet", ChangeSetName=arn)
    changes = (each["ResourceChange"] for each in found["Changes"])
    return found | {"Changes": {each["LogicalResourceId"]: each for each in changes}}


class Web:
    """A stack with a native task definition and its service."""

    def __init__(self, aws, **service):
        self.aws, self.stack = aws, new_stack(aws)
        self.name, self.deployments = self.stack.name, Deployments(aws, self.stack.name, "web")
        self.container = {"Name": "web", "Image": "web:1"}
        service |= {"Cluster": self.name, "ServiceName": "web", "TaskDefinition": {"Ref": "Task"}, "DesiredCount": "1"}
        self.resources = {
            "Task": resource("ECS::TaskDefinition", Family=self.name, ContainerDefinitions=[self.container]),
            "Service": resource("ECS::Service", **service),
        }
        self.template = {"Resources": self.resources}
        assert self.deploy().status == "CREATE_COMPLETE"

    def deploy(self, **container):
        self.container.update(container)
        return self.stack.deploy(self.template)

    def register(self):
        made = self.aws.call(
            "ecs:RegisterTaskDefinition", family=self.name, containerDefinitions=[{"name": "web", "image": "ci"}]
        )
        return made["taskDefinition"]["taskDefinitionArn"]

    def release(self, revision=None):
        request = {"cluster": self.name, "service": "web", "taskDefinition": revision or self.register()}
        return self.aws.call("ecs:UpdateService", **request)["service"]

    @property
    def service(self):
        return self.aws.call("ecs:DescribeServices", cluster=self.name, services=["web"])["services"][0]

    @property
    def rollouts(self):
        return [(number(each["taskDefinition"]), each["rolloutState"]) for each in self.service["deployments"]]

    @property
    def tasks(self):
        arns = self.aws.call("ecs:ListTasks", cluster=self.name, desiredStatus="RUNNING")["taskArns"]
        tasks = self.aws.call("ecs:DescribeTasks", cluster=self.name, tasks=arns)["tasks"]
        return sorted(number(each["taskDefinitionArn"]) for each in tasks)

    @property
    def history(self):
        listed = self.aws.call("ecs:ListServiceDeployments", cluster=self.name, service="web")["serviceDeployments"]
        arns = [each["targetServiceRevisionArn"] for each in listed]
        revisions = self.aws.call("ecs:DescribeServiceRevisions", serviceRevisionArns=arns)["serviceRevisions"]
        return [(number(made["taskDefinition"]), each["status"]) for made, each in zip(revisions, listed, strict=True)]


def number(arn):
    return int(arn.rpartition(":")[2])


def test_a_deployment_settles_unless_it_is_held(aws):
    web = Web(aws)
    assert [each["rolloutState"] for each in web.release()["deployments"]] == ["IN_PROGRESS", "COMPLETED"]
    assert (web.rollouts, web.tasks) == ([(2, "COMPLETED")], [2])

    web.deployments.hold()
    web.release()
    assert (web.rollouts, web.tasks) == ([(3, "IN_PROGRESS"), (2, "COMPLETED")], [2, 3])

    web.release()
    web.deployments.finish()
    assert (web.rollouts, web.tasks) == ([(4, "COMPLETED")], [4])
    assert web.history == [(4, "SUCCESSFUL"), (3, "STOPPED"), (2, "SUCCESSFUL"), (1, "SUCCESSFUL")]


@pytest.mark.parametrize("held", [True, False])
@pytest.mark.parametrize(
    ("breaker", "rollout", "status"),
    [
        ({"Enable": True, "Rollback": True}, (1, "COMPLETED"), "ROLLBACK_SUCCESSFUL"),
        ({"Enable": True, "Rollback": False}, (2, "FAILED"), "STOPPED"),
        ({"Enable": False, "Rollback": False}, (2, "IN_PROGRESS"), "IN_PROGRESS"),
    ],
)
def test_a_failed_deployment_ends_as_the_circuit_breaker_says(aws, held, breaker, rollout, status):
    web = Web(aws, DeploymentConfiguration={"DeploymentCircuitBreaker": breaker})

    for step in (
        (web.deployments.hold, web.release, web.deployments.fail) if held else (web.deployments.fail, web.release)
    ):
        step()

    assert (web.rollouts[0], number(web.service["taskDefinition"])) == (rollout, rollout[0])
    assert web.history == [(2, status), (1, "SUCCESSFUL")]


def test_a_stack_waits_for_its_deployment_and_rolls_back_to_its_own_revision(aws):
    web = Web(aws, DeploymentConfiguration=CIRCUIT_BREAKER)
    web.release()
    web.deployments.hold()
    web.container["Image"] = "web:2"
    aws.call("cloudformation:UpdateStack", StackName=web.name, TemplateBody=json.dumps(web.template))
    until(lambda: web.rollouts[0] == (3, "IN_PROGRESS"))

    web.deployments.fail()

    outcome = web.stack.settled()
    assert (outcome.status, "Circuit Breaker" in outcome.failure) == ("UPDATE_ROLLBACK_COMPLETE", True)
    assert (web.rollouts, web.tasks) == ([(1, "COMPLETED")], [1])
    with pytest.raises(AwsError, match="inactive"):
        web.release(f"{web.name}:3")


def test_only_code_deploy_switches_its_service(aws):
    web = Web(aws, DeploymentController={"Type": "CODE_DEPLOY"})
    revision = web.register()

    with pytest.raises(AwsError, match="Use AWS CodeDeploy"):
        web.release(revision)
    web.deployments.code_deploy(revision)
    refused = web.deploy(Image="web:2")
    web.resources["Service"]["Properties"]["DesiredCount"] = 2
    scaled = web.deploy(Image="web:1")

    assert (refused.status, "Use AWS CodeDeploy" in refused.failure) == ("UPDATE_ROLLBACK_COMPLETE", True)
    assert (scaled.status, web.tasks, web.rollouts) == ("UPDATE_COMPLETE", [2, 2], [])
    assert [each["taskDefinition"] for each in web.service["taskSets"]] == [revision]


def test_a_native_definition_has_the_apis_spelling(aws):
    web, secrets = Web(aws), [{"Name": "DB", "ValueFrom": "/db"}]
    web.deploy(
        Secrets=secrets, LogConfiguration={"LogDriver": "splunk", "Options": {"A": "b"}, "SecretOptions": secrets}
    )

    (found,) = aws.call("ecs:DescribeTaskDefinition", taskDefinition=web.name)["taskDefinition"]["containerDefinitions"]

    assert found["secrets"] == found["logConfiguration"]["secretOptions"] == [{"name": "DB", "valueFrom": "/db"}]
    assert found["logConfiguration"]["options"] == {"A": "b"}


def test_a_change_set_follows_attributes(aws):
    web = Web(aws)
    web.resources |= {
        "Target": resource("ApplicationAutoScaling::ScalableTarget", ResourceId={"Fn::Sub": "service/${Service.Name}"}),
        "Policy": resource("ApplicationAutoScaling::ScalingPolicy", ScalingTargetId={"Ref": "Target"}),
    }
    web.deploy()
    web.container["Image"] = "web:2"

    changes = change_set(aws, web.stack, web.template)["Changes"]

    replaced = {"Task": "True", "Service": "False", "Target": "Conditional", "Policy": "Conditional"}
    assert {name: each["Replacement"] for name, each in changes.items()} == replaced
    assert changes["Target"]["Details"] == [
        {
            "Target": {"Attribute": "Properties", "Name": "ResourceId", "RequiresRecreation": "Always"},
            "Evaluation": "Dynamic",
            "ChangeSource": "ResourceAttribute",
            "CausingEntity": "Service.Name",
        }
    ]


def test_an_export_cant_change_while_it_is_imported(aws):
    web, importer = Web(aws), new_stack(aws)
    web.template["Outputs"] = {"Task": {"Value": {"Ref": "Task"}, "Export": {"Name": web.name}}}
    web.deploy()
    importer.deploy(
        {"Resources": {"Note": resource("SSM::Parameter", Type="String", Value={"Fn::ImportValue": web.name})}}
    )

    refused = web.deploy(Image="web:2")

    assert (refused.status, web.tasks) == ("UPDATE_ROLLBACK_COMPLETE", [1])
    assert refused.failure == f"Export {web.name} cannot be updated as it is in use by {importer.name}"
    importer.delete()
    assert web.deploy().status == "UPDATE_COMPLETE"


@pytest.fixture(scope="module")
def echo(aws):
    """Gives a nested stack whose output `Seen` is its parameter, as its macro saw it."""
    macro = resource("CloudFormation::Macro", Name="Echo", FunctionName={"Ref": "Function"})
    new_stack(aws).deploy({"Resources": {"Function": function(ECHO), "Macro": macro}})
    note = resource("SSM::Parameter", Type="String", Value={"Ref": "Given"})
    template = {"Transform": "Echo", "Parameters": {"Given": {"Type": "String"}}, "Resources": {"Note": note}}
    return functools.partial(nested, aws, template)


def test_a_childs_macro_meets_a_placeholder_only_in_a_change_set_that_includes_it(aws, echo):
    root, second = new_stack(aws), echo(Given={"Fn::GetAtt": "First.Outputs.Seen"})
    outputs = {"Seen": {"Value": {"Fn::GetAtt": "Second.Outputs.Seen"}}}
    template = {"Resources": {"First": echo(Given="real"), "Second": second}, "Outputs": outputs}
    assert root.deploy(template).outputs == {"Seen": "real"}
    assert "ChangeSetId" not in change_set(aws, root, template)["Changes"]["Second"]

    found = change_set(aws, root, template, IncludeNestedStacks=True)

    first, second = (described(aws, found["Changes"][name]["ChangeSetId"]) for name in ("First", "Second"))
    assert ("didn't contain changes" in first["StatusReason"], list(second["Changes"])) == (True, ["Note"])
    assert second["RootChangeSetId"] == second["ParentChangeSetId"] == found["ChangeSetId"]
    aws.call("cloudformation:ExecuteChangeSet", ChangeSetName=found["ChangeSetId"])
    assert root.settled().outputs == {"Seen": f"{{{{IntrinsicFunction:{root.name}/First.Outputs.Seen/Fn::GetAtt}}}}"}
    assert aws.call("ssm:GetParameter", Name=f"/{second['StackName']}/Note")["Parameter"]["Value"] == "real"


def test_a_failed_childs_reason_is_only_in_its_own_change_set(aws, echo):
    template = {"Resources": {"Child": echo(Given="bad")}}

    found = change_set(aws, new_stack(aws), template, IncludeNestedStacks=True, ChangeSetType="CREATE")

    assert (found["Status"], "Echo" in found["StatusReason"]) == ("FAILED", False)
    assert "Echo failed with: no" in described(aws, found["Changes"]["Child"]["ChangeSetId"])["StatusReason"]


def test_a_grandchild_is_made_rolled_back_and_deleted_with_its_root(aws, echo):
    def tree(value):
        return {"Resources": {"Child": nested(aws, {"Resources": {"Grandchild": echo(Given=value)}})}}

    def descendants():
        return [each for each in aws.call("cloudformation:DescribeStacks")["Stacks"] if each.get("RootId") == root.id]

    root = new_stack(aws)
    made = change_set(aws, root, tree("one"), IncludeNestedStacks=True, ChangeSetType="CREATE")
    aws.call("cloudformation:ExecuteChangeSet", ChangeSetName=made["ChangeSetId"])
    root.id = made["StackId"]
    assert root.settled().status == "CREATE_COMPLETE"

    root.deploy(with_failing_resource(tree("two"), after="Child"))

    child, grandchild = descendants()
    assert (child["ParentId"], grandchild["ParentId"]) == (root.id, child["StackId"])
    assert child["StackStatus"] == grandchild["StackStatus"] == "UPDATE_ROLLBACK_COMPLETE"
    assert aws.call("ssm:GetParameter", Name=f"/{grandchild['StackName']}/Note")["Parameter"]["Value"] == "one"
    root.deploy(tree("three"))
    assert [each["StackStatus"] for each in descendants()] == ["UPDATE_COMPLETE"] * 2
    assert (root.delete().status, descendants()) == ("DELETE_COMPLETE", [])


def test_a_rotation_reaches_a_rules_function(aws):
    def arrived():
        reply = aws.call("sqs:ReceiveMessage", QueueUrl=queue, MaxNumberOfMessages=10)
        events.extend(json.loads(each["Body"]) for each in reply.get("Messages", ()))
        return len(events) >= len(expected)

    pattern = {"source": ["aws.ssm", "aws.secretsmanager"], "detail": {"name": [{"prefix": "/watched"}]}}
    rule = resource("Events::Rule", EventPattern=pattern, Targets=[{"Id": "1", "Arn": {"Fn::GetAtt": "Function.Arn"}}])
    new_stack(aws).deploy({"Resources": {"Function": function(RECORD), "Rule": rule}})
    queue, events = aws.call("sqs:CreateQueue", QueueName="events")["QueueUrl"], []
    aws.call("secretsmanager:CreateSecret", Name="/watched", SecretString="a")
    parameter = {"name": "/watched/db", "type": "SecureString"}
    steps = {
        "Create": lambda: put(aws, "/watched/db", "one"),
        "Update": lambda: put(aws, "/watched/db", "two"),
        "LabelParameterVersion": lambda: aws.call("ssm:LabelParameterVersion", Name="/watched/db", Labels=["live"]),
        "Delete": lambda: aws.call("ssm:DeleteParameters", Names=["/watched/db", "/watched/absent"]),
    }
    expected = []

    for operation, step in steps.items():  # One at a time, so that they arrive in order.
        step()
        expected.append(("Parameter Store Change", parameter | {"operation": operation}))
        until(arrived)
    version = aws.call("secretsmanager:PutSecretValue", SecretId="/watched", SecretString="b")["VersionId"]
    expected.append(("Secret Label Updated", {"name": "/watched", "labelUpdated": "AWSCURRENT", "versionId": version}))
    until(arrived)

    assert [(each["detail-type"], each["detail"]) for each in events] == expected
