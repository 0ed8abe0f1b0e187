"""CloudFormation, for what one stack reads of another."""

from pinned_secrets._internal.aws.session import Aws


def exports(aws: Aws) -> dict[str, str]:
    return {each["Name"]: each["Value"] for each in aws.pages("cloudformation:ListExports", "Exports")}


def outputs(aws: Aws, stack: str, region: str) -> dict[str, str]:
    (found,) = aws.call("cloudformation:DescribeStacks", region, StackName=stack)["Stacks"]
    return {each["OutputKey"]: each["OutputValue"] for each in found.get("Outputs", ())}
