"""What the checks share."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pinned_secrets._internal.access import Role
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.stacks import processed_template
from pinned_secrets._internal.aws import cloudformation, iam, ssm
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.names import SNAPSHOT_ROOT
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets_tools._internal.provider.installed import Installed


@dataclass(frozen=True)
class Examination:
    """One region's provider, and the facts about it, each fetched once."""

    inventory: Inventory
    installed: Installed
    source: dict[str, Any]
    """The command's own `template.yaml`."""

    @property
    def aws(self) -> Aws:
        return self.inventory.aws

    @property
    def home(self) -> Location:
        return self.inventory.home

    @property
    def outputs(self) -> dict[str, str]:
        return self.installed.stack.outputs

    @cached_property
    def inspector(self) -> Inspector:
        return Inspector(self.aws)

    @cached_property
    def template(self) -> Any:
        """The stack's own."""
        return processed_template(self.aws, self.installed.name)

    def made(self, resource_type: str) -> list[tuple[str, str]]:
        """The logical and physical ids of the stack's resources of that type."""
        return sorted((name, each.physical_id) for name, each in self._resources.items() if each.type == resource_type)

    @cached_property
    def _resources(self) -> dict[str, cloudformation.Resource]:
        return cloudformation.resources(self.aws, self.installed.name)

    @cached_property
    def parameters(self) -> list[dict[str, Any]]:
        return ssm.describe_all(self.aws)

    @property
    def snapshots(self) -> list[dict[str, Any]]:
        return [each for each in self.parameters if each["Name"].startswith(SNAPSHOT_ROOT)]

    @cached_property
    def provider_role(self) -> Role | None:
        return self.role(self.outputs["ProviderRoleArn"])

    def role(self, arn: str) -> Role | None:
        """`None` if it doesn't exist. Raises AWS's own reason if it can't be read."""
        return self.inspector.role(arn) if iam.role(self.aws, arn.rpartition("/")[2]) else None

    @property
    def reinstall(self) -> str:
        """The fix for damage that an update wouldn't notice. It keeps the key and the parameters."""
        defaults = {name: str(each["Default"]) for name, each in self.source["Parameters"].items()}
        values = self.installed.stack.parameters | {"ExistingKeyArn": self.outputs["SnapshotKeyArn"]}
        overrides = shlex.join(
            f"{name}={value}" for name, value in values.items() if value != defaults.get(name, value)
        )
        command = f"pinned-secrets install --region {self.home.region} --parameter-overrides {overrides}"
        return f"delete stack {self.installed.name}, and run `{command}`."
