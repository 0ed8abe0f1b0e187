"""Steps that tests take in an emulated account."""

import json
import uuid

from pinned_secrets._internal.aws import ssm
from pinned_secrets._internal.model.names import SNAPSHOT_ROOT
from tests.support.account import ECS_TRUST, READ_ALL, open_inbox, policy


def put(aws, name, value):
    return aws.call("ssm:PutParameter", Name=name, Value=value, Type="SecureString", Overwrite=True)["Version"]


def push(aws, repository, tag):
    """Pushes a new image, and returns its digest."""
    if repository not in (each["repositoryName"] for each in aws.pages("ecr:DescribeRepositories", "repositories")):
        aws.call("ecr:CreateRepository", repositoryName=repository)
    manifest = json.dumps({"schemaVersion": 2, "layers": [{"digest": f"sha256:{uuid.uuid4().hex * 2}"}]})
    reply = aws.call("ecr:PutImage", repositoryName=repository, imageTag=tag, imageManifest=manifest)
    return reply["image"]["imageId"]["imageDigest"]


def snapshots(aws, stack_id):
    return sorted(name for name in ssm.times(aws, SNAPSHOT_ROOT) if stack_id.rpartition("/")[2] in name)


def onboarded_role(aws, name, provider_role):
    """It may read everything."""
    role = aws.call(
        "iam:CreateRole",
        RoleName=name,
        AssumeRolePolicyDocument=json.dumps(policy(ECS_TRUST, provider_role.trust_statement())),
        Tags=[{"Key": "pinned-secrets", "Value": name}],
    )
    aws.call("iam:PutRolePolicy", RoleName=name, PolicyName="secrets", PolicyDocument=json.dumps(policy(READ_ALL)))
    return role["Role"]["Arn"]


def waiting_stack(aws):
    """Returns the id of a stack that stays in progress, waiting for the resource that `create_event` names."""
    waiting = {
        "Handle": {"Type": "AWS::CloudFormation::WaitConditionHandle"},
        "Task": {
            "Type": "AWS::CloudFormation::WaitCondition",
            "Properties": {"Handle": {"Ref": "Handle"}, "Timeout": "900"},
        },
    }
    stack = aws.call("cloudformation:CreateStack", StackName="waiting", TemplateBody=json.dumps({"Resources": waiting}))
    return stack["StackId"]


def create_through(runtime, aws, properties):
    """Sends a function under awslambdaric a Create, and returns its reply."""
    with open_inbox() as inbox:
        runtime.invoke(create_event(waiting_stack(aws), properties, inbox.url))
        (body,) = inbox.replies["/"]
    return json.loads(body)


def create_event(stack_id, properties, url):
    return {
        "RequestType": "Create",
        "RequestId": "request",
        "StackId": stack_id,
        "LogicalResourceId": "Task",
        "ResourceProperties": properties,
        "ResponseURL": url,
    }


def nested(aws, template, **parameters):
    """Uploads a child's template, and returns the resource that nests it."""
    key = f"{uuid.uuid4()}.json"
    aws.call("s3:CreateBucket", Bucket="children")
    aws.call("s3:PutObject", Bucket="children", Key=key, Body=json.dumps(template))
    url = f"{aws.client('s3').meta.endpoint_url}/children/{key}"
    return {"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": url, "Parameters": parameters}}
