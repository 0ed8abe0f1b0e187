"""Writing a revocation's marker."""

from pinned_secrets.aws import _clients
from pinned_secrets.aws.session import Aws
from pinned_secrets.reference import Source
from pinned_secrets.stored.revocations import marker_name, whole


def write(aws: Aws, source: Source) -> bool:
    """Returns whether the marker is new, which the write tells without a search."""
    reply = _clients.ssm(aws).put_parameter(
        Name=marker_name(source),
        Value=whole(source).value_from(),
        Type="String",
        Description="Pinned Secrets: this version is revoked.",
        Overwrite=True,
    )
    return reply.get("Version") == 1
