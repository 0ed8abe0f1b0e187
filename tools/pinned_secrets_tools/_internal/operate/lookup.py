"""What a name on the command line stands for. One that stands for nothing must never read as an all-clear."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.aws import secretsmanager, ssm
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.markers import find_revocations
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.names import REVOCATION_ROOT, SNAPSHOT_ROOT
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Kind, Location, Parameter, Secret, Source, parse, rooted
from pinned_secrets._internal.stored.revocations import marker_name
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.operate.naming import nearest

_SHORTEST_VERSION_ID = 32
_CALLS_FOR_SUGGESTIONS = 4
_OUR_OWN = (SNAPSHOT_ROOT, REVOCATION_ROOT)
_SECONDS_BEFORE_LOOKING_AGAIN = (1, 2)
_VERSIONS_TRIED = 1000
"""A marker's name is a hash of the version, so a parameter's markers are found by trying numbers."""


def meanings(text: str, home: Location) -> list[Source]:
    """A bare name without a version may be a parameter's or a secret's. Raises `Invalid` if it can be neither."""
    name, *fields = text.split(":")
    if name == "arn":
        return [parse(text, home)]
    if len(fields) == 1 and len(fields[0]) >= _SHORTEST_VERSION_ID:
        fields = ["", "", fields[0]]
    if len(fields) == 3:
        return [parse(":".join([name, "", *fields]), home, Kind.SECRETS_MANAGER)]
    secrets: list[Source] = []
    if not fields:
        with suppress(Invalid):
            secrets.append(parse(name, home, Kind.SECRETS_MANAGER))
    try:
        return [parse(text, home), *secrets]
    except Invalid:
        if not secrets:
            raise
        return secrets


def exists(aws: Aws, source: Source, *, patiently: bool = False) -> bool:
    """Whether the source exists, and has had that version. `patiently` allows for metadata that lags a write."""
    if isinstance(source, Secret):
        return _secret_exists(aws, source)

    def listed() -> bool:
        found = ssm.describe(aws, [source]).get(source.arn)
        return found is not None and found.version >= int(source.version or 1)

    return _ever(aws, listed, patiently)


def is_marked(inventory: Inventory, sources: Sequence[Source], *, patiently: bool = False) -> bool:
    """Whether one of those versions is revoked."""
    versions = [each for each in sources if each.version]
    return _ever(inventory.aws, lambda: bool(find_revocations(inventory.aws, inventory.home, versions)), patiently)


def is_known(inventory: Inventory, sources: Sequence[Source]) -> bool:
    """Whether one of those exists or is revoked. Without a version, any revoked version counts."""
    aws = inventory.aws
    if _ever(aws, lambda: any(exists(aws, each) for each in sources), patiently=True) or is_marked(inventory, sources):
        return True
    parameters = [each for each in sources if isinstance(each, Parameter) and not each.version]
    markers = (marker_name(each.at(str(number))) for each in parameters for number in range(1, _VERSIONS_TRIED))
    return any(marker in inventory.markers for marker in markers)


def nothing_matches(inventory: Inventory, sources: Sequence[Source]) -> UsageError:
    source = sources[0]
    if isinstance(source, Parameter) and source.version:
        found = ssm.describe(inventory.aws, [source]).get(source.arn)
        if found:
            return UsageError(
                f"{source.name} has no version {source.version}, and nothing holds one. "
                f"Its current version is {found.version}."
            )
    home = inventory.home
    advice = _nearest(inventory.aws, sources) or " Check the name, the version and --region."
    return UsageError(
        f"nothing in account {home.account}, {home.region} matches {source}: "
        f"no parameter, secret, snapshot, revision or revocation.{advice}"
    )


def _nearest(aws: Aws, sources: Sequence[Source]) -> str:
    """From as many names as a few calls give, starting with the neighbours."""
    name = sources[-1].name
    neighbours = rooted(name).rpartition("/")[0] + "/"
    searches: list[Callable[[Aws], Iterable[str]]] = [
        lambda brief: (each.name for each in ssm.search(brief, "BeginsWith", [neighbours])),
        lambda brief: (each.name for each in ssm.search(brief, "BeginsWith", [rooted(name)[:2]])),
        secretsmanager.names,
    ]
    names: list[str] = []
    for search in searches:
        with suppress(AwsError, OutOfTime):
            names.extend(search(aws.within(math.inf, _CALLS_FOR_SUGGESTIONS)))
    return nearest(name, (each for each in names if each != name and not each.startswith(_OUR_OWN)))


def _secret_exists(aws: Aws, secret: Secret) -> bool:
    found = secretsmanager.describe(aws, secret)
    if found is None or not secret.version or secret.version in found.stages.values():
        return found is not None
    try:
        return secret.version in secretsmanager.version_ids(aws, secret)
    except AwsError:
        return True  # A version without a stage shows only in that list.


def _ever(aws: Aws, look: Callable[[], bool], patiently: bool) -> bool:
    for seconds in _SECONDS_BEFORE_LOOKING_AGAIN if patiently else ():
        if look():
            return True
        aws.clock.sleep(seconds)
    return look()
