"""What a name on the command line stands for. One that stands for nothing must never read as an all-clear."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.pins import is_among
from pinned_secrets._internal.aws import secretsmanager, ssm
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.markers import find_revocations
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.commands import suggested
from pinned_secrets._internal.model.names import REVOCATION_ROOT, SNAPSHOT_ROOT
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Kind, Location, Parameter, Secret, Source, parse, rooted
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.stored.revocations import Revocation, marker_name
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.operate.naming import nearest

_SHORTEST_VERSION_ID = 32
_CALLS_FOR_SUGGESTIONS = 4
_OUR_OWN = (SNAPSHOT_ROOT, REVOCATION_ROOT)
_SECONDS_BEFORE_LOOKING_AGAIN = (1, 2)
_VERSIONS_TRIED = 1000
_SHORTEST_PREFIX = 8


class NoMatch(UsageError):
    """The name stands for nothing in that region."""


def any_version(source: Source) -> Source:
    return source.at("") if isinstance(source, Parameter) else replace(source, version="")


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


def resolved(inventory: Inventory, text: str) -> list[Source]:
    """Its meanings. A secret may be written as commands print it: with its suffix, a key or the start of an id."""
    name, _, short = text.rpartition(":")
    name = re.sub(r":[^:]*:$", "", name)  # A JSON key, and no stage.
    may_be_key = not re.fullmatch(r"[0-9a-f-]*", short)
    may_be_id = len(short) >= _SHORTEST_PREFIX
    if (may_be_key or may_be_id) and len(short) < _SHORTEST_VERSION_ID and ":" not in name.rpartition(":secret:")[2]:
        with suppress(Invalid):
            secret = _complete(inventory.aws, meanings(name, inventory.home)[-1])
            if isinstance(secret, Secret) and secret.id == secret.arn:
                ids = sorted(secretsmanager.version_ids(inventory.aws, secret)) if may_be_id else []
                if may_be_key and not any(each.startswith(short) for each in ids):
                    return [secret]
                return [replace(secret, version=_whole_id(secret, ids, short))]
    return [_complete(inventory.aws, each) if each.version else each for each in meanings(text, inventory.home)]


def _complete(aws: Aws, source: Source) -> Source:
    """With its whole ARN, by which a marker is found, if it is a secret that exists."""
    if isinstance(source, Secret):
        for spelling in dict.fromkeys((source.id, source.arn)):
            if found := Inspector(aws).secret(replace(source, id=spelling)):
                return replace(source, id=found.arn)
    return source


def _whole_id(secret: Secret, ids: Sequence[str], start: str) -> str:
    found = [each for each in ids if each.startswith(start)]
    if len(found) == 1:
        return found[0]
    advice = nearest(start, found or ids) or f" {suggested('where', secret.name)} lists those in use."
    raise UsageError(f"{secret.name} has {len(found) or 'no'} versions whose id starts with {start}.{advice}")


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
    return bool(revoked(inventory, sources))


def revoked(inventory: Inventory, sources: Sequence[Source]) -> list[Revocation]:
    """The revocations of those versions, or of any version of a source that is given without one."""
    numbers = [str(number) for number in range(1, _VERSIONS_TRIED)]
    parameters = [each for each in sources if isinstance(each, Parameter) and not each.version]
    guesses = [*sources, *(each.at(number) for each in parameters for number in numbers)]
    return [each for each in _identified(inventory, guesses) if each.version and is_among(each.version, sources)]


def all_revocations(inventory: Inventory) -> list[Revocation]:
    """The newest first."""
    parameters = ssm.search(inventory.aws, "BeginsWith", ["/"])  # Read only if a marker doesn't name its version.
    guesses = (
        Parameter(inventory.home, rooted(each.name), str(number))
        for each in parameters
        for number in range(1, each.version + 1)
    )
    return sorted(_identified(inventory, guesses), key=lambda each: -each.at)


def _identified(inventory: Inventory, guesses: Iterable[Source]) -> list[Revocation]:
    """An earlier release's marker is known only by the hash in its name, which can confirm a guess."""
    unnamed = {each.marker for each in inventory.revocations if each.version is None}
    found = {name: guess for guess in (guesses if unnamed else ()) if (name := marker_name(guess)) in unnamed}
    return [replace(each, version=each.version or found.get(each.marker)) for each in inventory.revocations]


def is_latest(aws: Aws, version: Source) -> bool:
    """Whether a deploy, or a task with a floating reference, would still get it. `False` if that can't be told."""
    with suppress(AwsError, OutOfTime):
        if isinstance(version, Secret):
            secret = secretsmanager.describe(aws, version)
            return secret is not None and secret.stages.get("AWSCURRENT") == version.version
        return any(
            str(each.version) == version.version for each in ssm.describe(aws.within(math.inf, 2), [version]).values()
        )
    return False


def nothing_matches(inventory: Inventory, sources: Sequence[Source], place: str = "") -> NoMatch:
    source = sources[0]
    if isinstance(source, Parameter) and source.version:
        found = ssm.describe(inventory.aws, [source]).get(source.arn)
        if found:
            return NoMatch(
                f"{source.name} has no version {source.version}, and nothing holds one. "
                f"Its current version is {found.version}."
            )
    place = place or f"account {inventory.home.account}, {inventory.home.region}"
    advice = nearest_secret(inventory.aws, sources) or " Check the name, the version and --region."
    return NoMatch(
        f"nothing in {place} matches {source}: no parameter, secret, snapshot, revision or revocation.{advice}"
    )


def nearest_secret(aws: Aws, sources: Sequence[Source]) -> str:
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
