"""A declared secret that leaves its template and comes back, through real stack operations."""

import json

from pinned_secrets._internal.aws import ssm
from pinned_secrets_tools._internal.demo import stacks
from pinned_secrets_tools._internal.demo.story import with_failing_resource

NAME = "/shop/key"
RETAINED = {"DeletionPolicy": "RetainExceptOnCreate", "UpdateReplacePolicy": "Retain"}
PROPERTIES = {"Name": NAME, "Generate": {"Serial": "1"}}
# Stands for Lambda, which sends an old event again while the stack is busy with something else.
REPEATER = """
import boto3, json, urllib.request
def handler(event, context):
    if event["RequestType"] == "Create":
        late = {**json.loads(event["ResourceProperties"]["Late"]), "ResponseURL": event["ResponseURL"] + "-old"}
        boto3.client("lambda").invoke(FunctionName="pinned-secrets-secure-string", Payload=json.dumps(late))
    reply = {**event, "Status": "SUCCESS", "PhysicalResourceId": "repeater"}
    urllib.request.urlopen(urllib.request.Request(event["ResponseURL"], json.dumps(reply).encode(), method="PUT"))
"""


def template(policies=None, **more):
    function = {"Runtime": "python3.13", "Handler": "index.handler", "Timeout": 60, "Code": {"ZipFile": REPEATER}}
    resources = {"Function": {"Type": "AWS::Lambda::Function", "Properties": {**function, "Role": "repeater"}}, **more}
    if policies is not None:
        resources["Key"] = {"Type": "PinnedSecrets::SecureString", "Properties": PROPERTIES, **policies}
    return {"Transform": "PinnedSecrets", "Resources": resources}


def test_it_outlives_a_late_delete_and_a_rollback(aws):
    assert stacks.install_provider(aws, {"WritableNames": "/shop/*"}).status == "CREATE_COMPLETE"
    stack = stacks.Stack(aws, "web")
    for step in (template({}), template()):
        assert not stack.deploy(step).failure
    assert ssm.times(aws, NAME) == {}
    stack.deploy(template(RETAINED))
    written = ssm.times(aws, NAME)

    late = {"RequestType": "Delete", "RequestId": "old", "StackId": stack.id, "LogicalResourceId": "Key"}
    late |= {"PhysicalResourceId": NAME, "ResourceProperties": PROPERTIES}
    properties = {"ServiceToken": {"Fn::GetAtt": ["Function", "Arn"]}, "ServiceTimeout": 90, "Late": json.dumps(late)}
    assert not stack.deploy(template(RETAINED, Busy={"Type": "Custom::Repeater", "Properties": properties})).failure
    assert not stack.deploy(template()).failure
    assert stack.deploy(with_failing_resource(template(RETAINED), after="Key")).status == "UPDATE_ROLLBACK_COMPLETE"

    assert ssm.times(aws, NAME) == written != {}
