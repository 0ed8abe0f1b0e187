"""The reads with which `install` and `doctor` see the provider and the account around it."""

import json
from typing import Any

from pinned_secrets.aws.errors import AwsError
from pinned_secrets.aws.session import Aws


def stack_id(aws: Aws, name: str) -> str:
    return str(aws.call("cloudformation:DescribeStacks", StackName=name)["Stacks"][0]["StackId"])


def processed_template(aws: Aws, stack: str) -> Any:
    """Parsed if it is JSON, as it is after a transform, and otherwise its text."""
    body = aws.call("cloudformation:GetTemplate", StackName=stack, TemplateStage="Processed")["TemplateBody"]
    return json.loads(json.dumps(body))  # botocore's ordered dictionaries differ when only their order does.


def physical_ids(aws: Aws, stack: str, resource_type: str) -> dict[str, str]:
    """By logical id, for the resources that the stack's conditions let it make."""
    found = aws.pages("cloudformation:ListStackResources", "StackResourceSummaries", StackName=stack)
    return {
        each["LogicalResourceId"]: each["PhysicalResourceId"]
        for each in found
        if each["ResourceType"] == resource_type and each.get("PhysicalResourceId")
    }


def live_stack_ids(aws: Aws) -> list[str]:
    found = aws.pages("cloudformation:ListStacks", "StackSummaries")
    return [each["StackId"] for each in found if each["StackStatus"] != "DELETE_COMPLETE"]


def function(aws: Aws, name: str) -> dict[str, Any] | None:
    """Its Configuration, Concurrency and Tags. `None` if it doesn't exist."""
    try:
        return dict(aws.call("lambda:GetFunction", FunctionName=name))
    except AwsError as error:
        if error.code == "ResourceNotFoundException":
            return None
        raise


def parameters(aws: Aws) -> list[dict[str, Any]]:
    """The metadata of every parameter in the region."""
    return list(aws.pages("ssm:DescribeParameters", "Parameters", MaxResults=50))


def trust_policies(aws: Aws) -> dict[str, Any]:
    """Every role's, by its ARN."""
    found = aws.pages("iam:ListRoles", "Roles", tokens=("Marker", "Marker"), MaxItems=1000)
    return {each["Arn"]: each.get("AssumeRolePolicyDocument") or {} for each in found}
