"""Deploying stacks with boto3 alone, so that the demo needs no SAM CLI."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.names import PROVIDER_STACK
from pinned_secrets_tools._internal.provider import archives, source, templates

PROJECT = source.PROJECT
_CAPABILITIES = ["CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"]


@dataclass(frozen=True)
class Outcome:
    """How a stack operation ended."""

    status: str
    outputs: dict[str, str]
    failure: str
    """The first reason that this operation's events give."""


class Stack:
    """One stack, which each operation waits for."""

    def __init__(self, aws: Aws, name: str, poll_seconds: float = 0.1) -> None:
        self.name, self.id = name, ""
        self._aws, self._poll_seconds = aws, poll_seconds
        self._seen: set[str] = set()

    def deploy(self, template: dict[str, Any], parameters: Mapping[str, str] | None = None, **options: Any) -> Outcome:
        self.id = self._aws.call(
            "cloudformation:UpdateStack" if self.id else "cloudformation:CreateStack",
            StackName=self.name,
            TemplateBody=json.dumps(template),
            Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in (parameters or {}).items()],
            Capabilities=_CAPABILITIES,
            **options,
        )["StackId"]
        return self.settled()

    def delete(self) -> Outcome:
        self._aws.call("cloudformation:DeleteStack", StackName=self.id)
        return self.settled()

    def settled(self) -> Outcome:
        while True:
            time.sleep(self._poll_seconds)
            (stack,) = self._aws.call("cloudformation:DescribeStacks", StackName=self.id)["Stacks"]
            if not stack["StackStatus"].endswith("_IN_PROGRESS"):
                break
        events = self._aws.pages("cloudformation:DescribeStackEvents", "StackEvents", StackName=self.id)
        new = [event for event in events if event["EventId"] not in self._seen]
        self._seen.update(event["EventId"] for event in new)
        failed = (event for event in new if event["ResourceStatus"].endswith(("_FAILED", "ROLLBACK_IN_PROGRESS")))
        failures = [event["ResourceStatusReason"] for event in failed if event.get("ResourceStatusReason")]
        outputs = {each["OutputKey"]: each["OutputValue"] for each in stack.get("Outputs", ())}
        return Outcome(stack["StackStatus"], outputs, failures[-1] if failures else "")


def install_provider(aws: Aws, parameters: Mapping[str, str] | None = None, stack: Stack | None = None) -> Outcome:
    """For the emulator only: the layer gets our package alone, since functions there see its other packages."""
    template, bucket = source.template(), "pinned-secrets-artifacts"
    built = archives.build(template, with_dependencies=False)
    aws.call("s3:CreateBucket", Bucket=bucket)
    for archive in built:
        aws.call("s3:PutObject", Bucket=bucket, Key=archive.name, Body=archive.zipped)
    located = templates.located(template, built, lambda name: f"s3://{bucket}/{name}")
    return (stack or Stack(aws, PROVIDER_STACK)).deploy(located, parameters)
