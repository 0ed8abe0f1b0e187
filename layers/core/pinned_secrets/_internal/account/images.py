"""Whether a revision's images can still be pulled. A lifecycle rule can delete one, and only ECR can be asked."""

from collections.abc import Iterable

from pinned_secrets._internal.aws import ecr
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.images import Image, ecr_image
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.preflight.inspector import Inspector


def ecr_images(revision: Revision) -> dict[str, Image]:
    """By container."""
    return {container: image for container, text in revision.images.items() if (image := ecr_image(text))}


def unavailable(aws: Aws, images: Iterable[Image]) -> dict[Image, AwsError | None]:
    """Those that are gone, with `None`, and those that can't be looked up. A cache would fetch an image again."""
    inspector = Inspector(aws)
    return {
        image: found
        for image, found in ecr.digests(aws, images).items()
        if not isinstance(found, str) and (found or not inspector.is_cache(image.repository))
    }
