"""How pinned versions stand against their sources, from metadata alone."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from pinned_secrets._internal.aws import secretsmanager, ssm
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.markers import find_revocations
from pinned_secrets._internal.aws.session import Aws, in_parallel
from pinned_secrets._internal.model.names import REVOCATION_ROOT
from pinned_secrets._internal.model.references import Location, Secret
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.stored.revocations import is_revoked
from pinned_secrets._internal.stored.snapshots import Origin


class State(StrEnum):
    """What has become of a pinned version's source."""

    CURRENT = "current"
    BEHIND = "behind"
    """The source has a later version. Metadata can't tell whether it was also recreated on the way there."""
    RECREATED = "recreated"
    REVOKED = "revoked"
    GONE = "gone"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Standing:
    """One pinned version, against its source."""

    state: State
    current: str = ""
    """The source's current version, if it has one."""
    reason: str = ""
    """Why the state is unknown."""


def standings(
    aws: Aws,
    home: Location,
    origins: Iterable[Origin],
    inspector: Inspector | None = None,
    markers: dict[str, int] | None = None,
) -> dict[Origin, Standing]:
    """Looks at each source once, and at parameters in bulk. An inspector saves the calls that it has already made."""
    looker, wanted = inspector or Inspector(aws), list(dict.fromkeys(origins))
    looker.describe_parameters(origin.source for origin in wanted)
    revocations = _revocations(aws, home, wanted) if markers is None else markers

    def standing(origin: Origin) -> Standing:
        found = _against_source(origin, looker)
        return replace(found, state=State.REVOKED) if is_revoked(origin, revocations) else found

    return dict(zip(wanted, in_parallel(standing, wanted), strict=True))


def _revocations(aws: Aws, home: Location, origins: Collection[Origin]) -> dict[str, int]:
    """By name, unless that takes several searches, each of which may page through the whole region."""
    if len(origins) > ssm.NAMES_A_FILTER:
        return ssm.times(aws, REVOCATION_ROOT)
    return find_revocations(aws, home, (origin.source for origin in origins))


def _against_source(origin: Origin, inspector: Inspector) -> Standing:
    source = origin.source
    if isinstance(source, Secret):
        try:
            return _of_secret(source, inspector.secret(source))
        except AwsError as error:
            return Standing(State.UNKNOWN, reason=str(error))
    if not inspector.knows(source):
        return Standing(State.UNKNOWN, reason="Parameter Store gives no metadata for it")
    return _of_parameter(origin, inspector.parameters.get(source.arn))


def _of_secret(pinned: Secret, found: secretsmanager.Metadata | None) -> Standing:
    if found is None or found.deleted:
        return Standing(State.GONE)
    current = found.stages.get("AWSCURRENT", "")
    return Standing(State.CURRENT if current == pinned.version else State.BEHIND, current)


def _of_parameter(origin: Origin, found: ssm.Metadata | None) -> Standing:
    if found is None:
        return Standing(State.GONE)
    pinned, current = int(origin.source.version or found.version), str(found.version)
    if found.version > pinned:
        return Standing(State.BEHIND, current)
    same = found.version == pinned and origin.modified in (0, found.modified)
    return Standing(State.CURRENT if same else State.RECREATED, current)
