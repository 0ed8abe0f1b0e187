"""Images in the test account's ECR."""

import contextlib
import json
import uuid

from tests.support.provider import HOME

PULL = {
    "Effect": "Allow",
    "Action": ["ecr:GetAuthorizationToken", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"],
    "Resource": "*",
}


def uri(name, region=HOME.region):
    return f"{HOME.account}.dkr.ecr.{region}.amazonaws.com/{name}"


def push(account, repository, *tags, region=HOME.region):
    """Pushes a new image, and returns its digest."""
    ecr = account.client("ecr", region)
    with contextlib.suppress(ecr.exceptions.RepositoryAlreadyExistsException):
        ecr.create_repository(repositoryName=repository)
    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.docker.distribution.manifest.v2+json",
        "layers": [{"digest": f"sha256:{uuid.uuid4().hex * 2}"}],
    }
    for tag in tags:
        reply = ecr.put_image(repositoryName=repository, imageManifest=json.dumps(manifest), imageTag=tag)
    return reply["image"]["imageId"]["imageDigest"]
