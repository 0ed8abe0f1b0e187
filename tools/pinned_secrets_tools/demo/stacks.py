"""Deploying stacks with boto3 alone, so that the demo needs no SAM CLI."""

import io
import json
import time
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pinned_secrets
from pinned_secrets.aws.session import Aws
from pinned_secrets.names import PROVIDER_STACK
from pinned_secrets_tools import template_file

_PACKAGED = Path(__file__).with_name("project")
PROJECT = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3]
"""The provider's template and the example: copied into a wheel, or else in the checkout."""
_CAPABILITIES = ["CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"]


@dataclass(frozen=True)
class Outcome:
    status: str
    outputs: dict[str, str]
    failure: str
    """The first reason that this operation's events give."""


class Stack:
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
    template = template_file.read(PROJECT / "template.yaml").template
    bucket = "pinned-secrets-artifacts"
    aws.call("s3:CreateBucket", Bucket=bucket)
    for name, resource in template["Resources"].items():
        properties = resource["Properties"]
        for key in properties.keys() & {"CodeUri", "ContentUri"}:
            layer = (Path(pinned_secrets.__file__).parent, "python/pinned_secrets")
            body = _zipped(*layer) if key == "ContentUri" else _zipped(PROJECT / properties[key], "")
            aws.call("s3:PutObject", Bucket=bucket, Key=f"{name}.zip", Body=body)
            properties[key] = f"s3://{bucket}/{name}.zip"
    return (stack or Stack(aws, PROVIDER_STACK)).deploy(template, parameters)


def _zipped(folder: Path, prefix: str) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(folder.rglob("*.py")):
            archive.write(path, Path(prefix, path.relative_to(folder)))
    return buffer.getvalue()
