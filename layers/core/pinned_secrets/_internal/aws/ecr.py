"""ECR's API. No registry's own host is ever contacted."""

import json
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.clients import pages
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.session import Aws, chunks, in_parallel
from pinned_secrets._internal.model.images import Image, Repository

if TYPE_CHECKING:
    from types_boto3_ecr.type_defs import ImageFailureTypeDef, ImageIdentifierTypeDef

# With every kind accepted, ECR converts nothing, and a multi-platform image comes back as its index.
_MEDIA_TYPES = [
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.v1+json",
]
_FILLING_A_CACHE = ("ecr:BatchImportUpstreamImage", "ecr:CreateRepository")
_NO_SUCH_IMAGE = ("ImageNotFound", "InvalidImageDigest", "InvalidImageTag")
_FAILURES = {
    "ImageInaccessible": "the image exists but is out of reach, as an archived one is. Restore it",
    "KmsError": "ECR can't use the repository's KMS key. Check that it is enabled, and that ECR's grants on it remain",
    "UpstreamAccessDenied": "the registry behind the pull-through cache refused it. Check the cache rule's credentials",
    "UpstreamTooManyRequests": "the registry behind the pull-through cache is throttling it. Try again later",
    "UpstreamUnavailable": "the registry behind the pull-through cache can't be reached. Try again later",
}
_MAY_PASS = ("KmsError", "UpstreamTooManyRequests", "UpstreamUnavailable")
_RETRY_SECONDS = 5

Digests = dict[Image, str | AwsError | None]
"""`None`: the image doesn't exist."""


def digests(aws: Aws, images: Iterable[Image]) -> Digests:
    """One call for each repository. A refusal is given for each of that repository's images."""
    by_repository: dict[Repository, list[Image]] = {}
    for image in dict.fromkeys(images):
        by_repository.setdefault(image.repository, []).append(image)
    batches = [batch for each in by_repository.values() for batch in chunks(each, 100)]
    return {
        image: digest
        for found in in_parallel(lambda batch: _get_patiently(aws, batch), batches)
        for image, digest in found.items()
    }


def known_digests(aws: Aws, images: Iterable[Image]) -> dict[Image, str]:
    """Only those that can be found in time."""
    try:
        return {image: digest for image, digest in digests(aws, images).items() if isinstance(digest, str)}
    except OutOfTime:
        return {}


def _get_patiently(aws: Aws, images: Collection[Image]) -> Digests:
    """These failures come with status 200, so the call itself isn't retried."""
    found: Digests = {}
    for _ in aws.patiently(_RETRY_SECONDS):
        found |= _get(aws, images)
        images = [image for image, each in found.items() if isinstance(each, AwsError) and each.code in _MAY_PASS]
        if not images:
            break
    return found


def _get(aws: Aws, images: Collection[Image]) -> Digests:
    repository = next(iter(images)).repository
    ids: list[ImageIdentifierTypeDef] = [
        {"imageDigest": each.digest} if each.digest else {"imageTag": each.tag} for each in images
    ]
    try:
        reply = clients.ecr(aws, repository.home.region).batch_get_image(
            registryId=repository.home.account,
            repositoryName=repository.name,
            imageIds=[each for number, each in enumerate(ids) if each not in ids[:number]],
            acceptedMediaTypes=_MEDIA_TYPES,
        )
    except AwsError as error:
        not_cached_yet = error.denied and any(action in error.detail for action in _FILLING_A_CACHE)
        return dict.fromkeys(images, None if error.code == "RepositoryNotFoundException" or not_cached_yet else error)
    found = [each["imageId"] for each in reply.get("images", ())]
    named = {name: each["imageDigest"] for each in found for name in (each.get("imageTag"), each["imageDigest"])}
    failed = {name: _failure(each) for each in reply.get("failures", ()) for name in each["imageId"].values()}

    def digest(image: Image) -> str | AwsError | None:
        name = image.digest or image.tag
        if name in named or name in failed or not found:
            return named.get(name) or failed.get(name)
        # The reply gives it under another of its tags.
        return found[0]["imageDigest"] if len(images) == 1 else _get(aws, [image])[image]

    return {image: digest(image) for image in images}


def _failure(failure: "ImageFailureTypeDef") -> AwsError | None:
    code = failure.get("failureCode", "Unknown")
    if code in _NO_SUCH_IMAGE:
        return None
    return AwsError("ecr:BatchGetImage", code, _FAILURES.get(code) or failure.get("failureReason", ""))


def sign_in(aws: Aws, region: str) -> None:
    """The agent's first call. The token is dropped."""
    clients.ecr(aws, region).get_authorization_token()


def ask_for_layer(aws: Aws, repository: Repository, digest: str) -> None:
    """Raises only if the right is missing: ECR checks that before it looks for a layer of that digest."""
    try:
        clients.ecr(aws, repository.home.region).get_download_url_for_layer(
            registryId=repository.home.account, repositoryName=repository.name, layerDigest=digest
        )
    except AwsError as error:
        if error.denied:
            raise


def policy(aws: Aws, repository: Repository) -> Any:
    """One without statements if it has none."""
    client = clients.ecr(aws, repository.home.region)
    try:
        reply = client.get_repository_policy(registryId=repository.home.account, repositoryName=repository.name)
    except AwsError as error:
        if error.code.endswith("NotFoundException"):
            return {"Statement": []}
        raise
    return json.loads(reply["policyText"])


def lifecycle_rules(aws: Aws, repository: Repository) -> list[Any]:
    client = clients.ecr(aws, repository.home.region)
    reply = client.get_lifecycle_policy(registryId=repository.home.account, repositoryName=repository.name)
    return list(json.loads(reply["lifecyclePolicyText"]).get("rules", ()))


def is_cache(aws: Aws, repository: Repository) -> bool:
    """Whether a pull-through cache rule covers the repository."""
    client = clients.ecr(aws, repository.home.region)
    found = pages(client.describe_pull_through_cache_rules, registryId=repository.home.account)
    prefixes = [rule["ecrRepositoryPrefix"] for page in found for rule in page.get("pullThroughCacheRules", ())]
    return any(prefix == "ROOT" or repository.name.startswith(prefix.rstrip("/") + "/") for prefix in prefixes)
