"""How pins stand against their sources, from metadata alone and in few calls."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from pinned_secrets._internal.account.errors import failure
from pinned_secrets._internal.account.inventory import Inventory, Stored
from pinned_secrets._internal.account.pins import Pin, Standing
from pinned_secrets._internal.aws import ssm
from pinned_secrets._internal.aws.budget import OverBudget
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.markers import find_revocations
from pinned_secrets._internal.aws.session import in_parallel
from pinned_secrets._internal.model.names import REVOCATION_ROOT
from pinned_secrets._internal.model.references import Parameter, Secret, Source
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.stored.revocations import is_revoked
from pinned_secrets._internal.stored.rollbacks import RolledBack
from pinned_secrets._internal.stored.snapshots import Origin

_LONGEST_WRITE_MILLISECONDS = 600_000
"""How far a declared secret's own note of a write's time can be from Parameter Store's."""


class Sources(Inspector):
    """One look at the metadata of snapshots and sources. For a fresh one, make another.

    AWS may page through all of a region's parameters for each search. If it does, one listing answers them all.
    """

    def __init__(self, inventory: Inventory) -> None:
        super().__init__(inventory.aws)
        self._inventory, self._home, self._listed = inventory, inventory.home, False

    def snapshots(self, revisions: Iterable[Revision]) -> dict[str, Stored]:
        """Those of theirs that exist, by name."""
        wanted = {slot.snapshot for revision in revisions for slot in revision.slots if slot.snapshot}
        new = [each for each in wanted if each.arn not in self._described]
        searches = math.ceil(len(new) / ssm.NAMES_A_FILTER)
        try:
            self.parameters |= ssm.describe(
                self._aws.within(math.inf, searches + 1) if searches > 1 else self._aws, new
            )
        except OverBudget:
            listing = ssm.search(self._aws, "BeginsWith", ["/"])
            self.parameters |= {Parameter(self._home, each.name).arn: each for each in listing}
            self._listed = True
        found = (self.parameters[each.arn] for each in wanted if each.arn in self.parameters)
        return {each.name: self._inventory.stored(each) for each in found}

    def judged(self, pins: Sequence[Pin]) -> list[Pin]:
        """The same pins, each with its standing. It looks at each source once, and at parameters in bulk."""
        sources = {pin.source for pin in pins if pin.source}
        self.describe_parameters(sources)
        markers = self._markers(sources)

        def judge(pin: Pin) -> Pin:
            if pin.origin is None:
                return pin
            found = self._against_source(pin, pin.origin)
            if is_revoked(pin.origin, markers):
                return replace(found, standing=Standing.REVOKED)
            if pin.standing is Standing.LOST and found.standing is not Standing.GONE:
                return replace(found, standing=Standing.LOST)
            return found

        return in_parallel(judge, pins)

    def describe_parameters(self, sources: Iterable[Source]) -> None:
        super().describe_parameters(each for each in sources if not self._was_listed(each))

    def _was_listed(self, source: Source) -> bool:
        """A name of one level may be stored without its slash, and so be missing from the listing."""
        return self._listed and source.home == self._home and (source.arn in self.parameters or "/" in source.name[1:])

    def _markers(self, versions: Collection[Source]) -> dict[str, int]:
        """By name, unless that takes several searches, each of which may page through the whole region."""
        if self._listed:
            listed = self.parameters.values()
            return {each.name: each.modified for each in listed if each.name.startswith(REVOCATION_ROOT)}
        if len(versions) > ssm.NAMES_A_FILTER:
            return ssm.times(self._aws, REVOCATION_ROOT)
        return find_revocations(self._aws, self._home, versions)

    def _against_source(self, pin: Pin, origin: Origin) -> Pin:
        source = origin.source
        if isinstance(source, Parameter):
            if not self.knows(source):
                return replace(pin, standing=Standing.UNKNOWN, reason="Parameter Store gives no metadata for it")
            return self._against_parameter(pin, origin, source)
        try:
            return self._against_secret(pin, source)
        except AwsError as error:
            return replace(pin, standing=Standing.UNKNOWN, reason=str(error))

    def _against_parameter(self, pin: Pin, origin: Origin, parameter: Parameter) -> Pin:
        found = self.parameters.get(parameter.arn)
        if found is None:
            return replace(pin, standing=Standing.GONE)
        pin = _against_latest(pin, origin, found)
        try:
            rolled_back = self.rolled_back(parameter)
        except AwsError as error:
            reason = f"whether its latest version was rolled back can't be told: {failure(error)}"
            return replace(pin, reason=reason) if pin.stale else pin
        return _against_owner(pin, origin, rolled_back) if rolled_back and rolled_back.abandons(found.version) else pin

    def _against_secret(self, pin: Pin, secret: Secret) -> Pin:
        found = self.secret(secret)
        if found is None or found.deleted:
            return replace(pin, standing=Standing.GONE)
        current = found.stages.get(pin.selection.alias or "AWSCURRENT", "")
        if current == secret.version:
            return replace(pin, standing=Standing.CURRENT, current=current)
        pin = _outdated(pin, current) if current or not pin.follows else replace(pin, standing=Standing.GONE)
        if pin.slot.snapshot or secret.version in found.stages.values():
            return pin
        kept = self.version_ids(secret)
        if kept is None:
            reason = "whether that version is still kept can't be told without secretsmanager:ListSecretVersionIds"
            return pin if pin.stale else replace(pin, standing=Standing.UNKNOWN, reason=reason)
        return pin if secret.version in kept else replace(pin, standing=Standing.DROPPED)


def _against_latest(pin: Pin, origin: Origin, found: ssm.Metadata) -> Pin:
    pinned, current = int(origin.source.version or found.version), str(found.version)
    if found.version == pinned and origin.modified in (0, found.modified):
        return replace(pin, standing=Standing.CURRENT, current=current)
    pin = replace(_outdated(pin, current), recreated=found.version <= pinned)
    return replace(pin, standing=Standing.LABEL) if pin.selection.alias else pin


def _against_owner(pin: Pin, origin: Origin, rolled_back: RolledBack) -> Pin:
    """While the latest version is an abandoned one, a pin that follows the parameter follows its owner."""
    pin, kept = replace(pin, rolled_back=rolled_back), str(rolled_back.kept)
    if not pin.follows or pin.selection.alias:
        return pin
    recreated = pin.pinned == kept and 0 < origin.modified < rolled_back.written_at - _LONGEST_WRITE_MILLISECONDS
    standing = Standing.ROLLED_BACK if pin.pinned == kept and not recreated else Standing.BEHIND
    return replace(pin, standing=standing, current=kept, recreated=recreated)


def _outdated(pin: Pin, current: str) -> Pin:
    """For a pin whose source has moved on."""
    if pin.follows:
        return replace(pin, standing=Standing.BEHIND, current=current)
    named = pin.selection.source.version if pin.selection.source else ""
    if named not in ("", pin.pinned):  # The template has moved on too.
        return replace(pin, standing=Standing.BEHIND, current=named)
    return replace(pin, standing=Standing.FIXED, current=current)
