"""The provider stack that a region has."""

from dataclasses import dataclass

from pinned_secrets._internal.aws import cloudformation, lambdas
from pinned_secrets._internal.aws.change_sets import UNDER_REVIEW
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.names import PROVIDER_STACK, RESOURCE_FUNCTION
from pinned_secrets._internal.model.phases import Phase

_FIXED_BY = {"UPDATE_ROLLBACK_FAILED": "continue-update-rollback", "UPDATE_FAILED": "rollback-stack"}


@dataclass(frozen=True)
class Installed:
    """The stack, and what its status and outputs mean."""

    name: str
    stack: cloudformation.StackDetails

    @property
    def version(self) -> str:
        return self.stack.outputs.get("Version", "0.1.0")  # That release had no such output.

    @property
    def empty(self) -> bool:
        """A first install was never confirmed, or failed and was undone."""
        return self.stack.status in (UNDER_REVIEW, "ROLLBACK_COMPLETE")

    @property
    def is_provider(self) -> bool:
        """It isn't until its first deploy has succeeded, nor if it only shares the name."""
        return "ProviderRoleArn" in self.stack.outputs

    @property
    def busy(self) -> bool:
        return Phase.of(self.stack.status).in_progress

    def patterns(self, parameter: str, default: str = "") -> list[str]:
        return self.stack.parameters.get(parameter, default).replace(",", " ").split()

    @property
    def auto_repin_clusters(self) -> list[str]:
        """None, unless the stack has made the pass."""
        return self.patterns("AutoRepinClusters") if "AutoRepinFunctionArn" in self.stack.outputs else []

    def remedy(self, region: str) -> str | None:
        """What to do before the stack can be updated, if anything."""
        options = f"--stack-name {self.name} --region {region}"
        if self.busy:
            return "Wait until CloudFormation has finished, and run this again."
        if self.stack.status.endswith("_FAILED"):
            command = _FIXED_BY.get(self.stack.status, "delete-stack")
            return f"Fix the cause that its events give, and run `aws cloudformation {command} {options}`."
        if not self.is_provider:
            return "It lacks the provider's outputs, so it is some other stack. Move what it holds, and delete it."
        return None


def find(aws: Aws) -> Installed | None:
    """A StackSet names its stacks itself, so without our name this asks which stack made the function."""
    if stack := cloudformation.stack(aws, PROVIDER_STACK):
        return Installed(PROVIDER_STACK, stack)
    try:
        function = lambdas.function(aws, RESOURCE_FUNCTION) or {}
    except AwsError as error:
        if not error.code.startswith("AccessDenied"):
            raise
        return None  # Whoever has no StackSet shouldn't need that right.
    if unread := function.get("TagsError"):
        raise AwsError(
            "lambda:ListTags", unread["ErrorCode"], f"the tags of {RESOURCE_FUNCTION} name the provider's stack"
        )
    name = function.get("Tags", {}).get("aws:cloudformation:stack-name")
    return Installed(name, stack) if name and (stack := cloudformation.stack(aws, name)) else None
