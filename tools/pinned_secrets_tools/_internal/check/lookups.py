"""What the account tells today of the things that a template names."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.aws import ssm, stack_outputs
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model.references import Parameter, Secret
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.template.unknown import StandIns

T = TypeVar("T")


class Lookups(Inspector):
    """A name that holds a stand-in is never asked for. `None` means that there is no answer."""

    def __init__(self, account: Inventory) -> None:
        super().__init__(account.aws)
        self.account, self.aws, self.home, self.stand_ins = account, account.aws, account.home, StandIns()
        self._existing: dict[str, ssm.Metadata | None] = {}

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        return self._once(key, compute)

    def look_for(self, names: Iterable[str]) -> None:
        """In bulk, for parameters that may well not exist. So it doesn't wait for one that is missing."""
        new = (name for name in names if name not in self._existing and not self.stand_ins.origins(name))
        wanted = [Parameter(self.home, name) for name in new]
        found = ssm.describe(self.aws, wanted)
        self._existing |= {each.name: found.get(each.arn) for each in wanted}

    def parameter(self, name: str) -> ssm.Metadata | None:
        self.look_for([name])
        return self._existing.get(name)

    def tags(self, name: str) -> dict[str, str] | None:
        """A parameter's. Raises `AwsError` if they can't be read."""
        return self._once(("tags", name), lambda: ssm.tags_if_exists(self.aws, name)) if self.parameter(name) else None

    def secret_arn(self, name: str) -> str | None:
        try:
            found = None if self.stand_ins.origins(name) else self.secret(Secret(self.home, name))
        except AwsError:
            return None
        return found.arn if found else None

    def export(self, name: str) -> str | None:
        exports = None if self.stand_ins.origins(name) else self._fetch(stack_outputs.exports)
        return exports.get(name) if exports else None

    def output(self, stack: str, name: str, region: str) -> str | None:
        found = None if self.stand_ins.origins(stack + region) else self._fetch(stack_outputs.outputs, stack, region)
        return found.get(name) if found else None
