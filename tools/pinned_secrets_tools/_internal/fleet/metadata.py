"""The metadata of a whole fleet's snapshots and sources, in few calls."""

import math
from collections.abc import Collection, Iterable

from pinned_secrets._internal.aws import ssm
from pinned_secrets._internal.aws.budget import OverBudget
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.names import REVOCATION_ROOT
from pinned_secrets._internal.model.references import Location, Parameter, Source
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.stored.snapshots import Origin
from pinned_secrets_tools._internal.operate.staleness import Standing, standings


class FleetInspector(Inspector):
    """AWS may page through all of a region's parameters for each search. If it does, one listing answers them all."""

    def __init__(self, aws: Aws, home: Location) -> None:
        super().__init__(aws)
        self._home, self._listed = home, False

    def snapshots(self, wanted: Collection[Parameter]) -> dict[str, ssm.Metadata]:
        """Those that exist, by ARN."""
        searches = math.ceil(len(wanted) / ssm.NAMES_A_FILTER)
        try:
            return ssm.describe(self._aws.within(math.inf, searches + 1) if searches > 1 else self._aws, wanted)
        except OverBudget:
            found = ssm.search(self._aws, "BeginsWith", ["/"])
            self.parameters |= {Parameter(self._home, each.name).arn: each for each in found}
            self._listed = True
            return self.parameters

    def standings(self, origins: Iterable[Origin]) -> dict[Origin, Standing]:
        markers = {
            each.name: each.modified for each in self.parameters.values() if each.name.startswith(REVOCATION_ROOT)
        }
        return standings(self._aws, self._home, origins, self, markers if self._listed else None)

    def describe_parameters(self, sources: Iterable[Source]) -> None:
        super().describe_parameters(each for each in sources if not self._was_listed(each))

    def _was_listed(self, source: Source) -> bool:
        """A name of one level may be stored without its slash, and so be missing from the listing."""
        return self._listed and source.home == self._home and (source.arn in self.parameters or "/" in source.name[1:])
