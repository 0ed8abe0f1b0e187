"""Revoking a version, and finding whether one is. A marker's name can be computed, so no search has to find it."""

from collections.abc import Collection, Iterable

from pinned_secrets._internal.aws import ssm
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.log import logger
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.names import REVOCATION_ROOT
from pinned_secrets._internal.model.references import Location, Parameter, Source
from pinned_secrets._internal.stored.revocations import describe_marker, marker_name, whole


def write_marker(aws: Aws, version: Source, copies: Collection[str] = ()) -> bool:
    """Returns whether the marker is new.

    A write just after a lift may be dropped, and the command line can't read a marker back. So it writes until a
    reply shows that it has overwritten one.
    """
    name, text = marker_name(version), whole(version).value_from()
    was_new: list[bool] = []

    def write() -> bool:
        was_new.append(ssm.put_plain(aws, name, text, describe_marker(version, copies)))
        return not was_new[-1]

    if not ssm.until_stored(aws, write):
        raise AwsError("ssm:PutParameter", "NotStored", f"{version} is NOT revoked. Run this again")
    return was_new[0]


def find_revocations(aws: Aws, home: Location, versions: Iterable[Source]) -> dict[str, int]:
    """The time of each marker, from metadata. The command line has no right to read any parameter."""
    markers = {Parameter(home, marker_name(version)) for version in versions}
    return {each.name: each.modified for each in ssm.describe(aws, markers).values()}


def read_revocations(aws: Aws, versions: Iterable[Source]) -> dict[str, int]:
    """The same for the provider, which may read the markers themselves. That is quicker, and doesn't lag."""
    try:
        return ssm.times_by_name(aws, {marker_name(version) for version in versions})
    except AwsError as error:
        if not error.denied:
            raise
        logger().warning(f"Searching for revocations. Allow the provider ssm:GetParameters on {REVOCATION_ROOT}*.")
        return ssm.times(aws, REVOCATION_ROOT)
