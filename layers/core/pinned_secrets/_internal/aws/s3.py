"""S3, for what CloudFormation must fetch: the provider's archives, long templates and nested ones."""

import re
from contextlib import closing
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.references import Location

_BLOCKS = ("BlockPublicAcls", "IgnorePublicAcls", "BlockPublicPolicy", "RestrictPublicBuckets")
_WITHOUT_ACCOUNT_NAMESPACES = ("me-central-1", "me-south-1")
_HOST = re.compile(r"(?:(?P<bucket>.+)\.)?s3(?:[.-][a-z\d-]+){0,2}\.amazonaws\.com(?:\.cn)?")


def read_object(aws: Aws, url: str, most_bytes: int) -> bytes | None:
    """`None` if the URL isn't S3's. Only its bucket, key and version are used, so no other host is ever called."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    host, path = _HOST.fullmatch(parts.netloc), unquote(parts.path.removeprefix("/"))
    if parts.scheme == "s3" or (host and host["bucket"]):
        bucket, key = host["bucket"] if host else parts.netloc, path
    elif host or parts.netloc == urlsplit(aws.client("s3").meta.endpoint_url).netloc:
        bucket, _, key = path.partition("/")
    else:
        return None
    query = parse_qs(parts.query)
    version: dict[str, Any] = {"VersionId": query["versionId"][0]} if "versionId" in query else {}
    with closing(aws.call("s3:GetObject", Bucket=bucket, Key=key, **version)["Body"]) as body:
        return bytes(body.read(most_bytes))


@dataclass(frozen=True)
class Bucket:
    """One for each account and region. S3 refuses every call here unless that account owns it."""

    aws: Aws
    home: Location

    @property
    def name(self) -> str:
        """S3 keeps the ending `-an` for an account's regional namespace. One pattern in a policy matches both names."""
        name = f"pinned-secrets-{self.home.account}-{self.home.region}-an"
        return name if self._in_own_namespace else f"{name}-global"

    @property
    def _in_own_namespace(self) -> bool:
        """There, no other account can take the name first."""
        return self.home.region not in _WITHOUT_ACCOUNT_NAMESPACES

    def prepare(self) -> None:
        """Creates it if it is missing, and blocks public access unless that is so already."""
        try:
            blocks = self._blocks()
        except AwsError as error:
            if error.code != "NoSuchBucket":
                raise
            self._create()
            blocks = self._blocks()
        if not all(blocks.get(name) for name in _BLOCKS):
            self._call("s3:PutPublicAccessBlock", PublicAccessBlockConfiguration=dict.fromkeys(_BLOCKS, True))

    def put(self, key: str, body: bytes) -> str:
        """Returns the object's URL."""
        self._call("s3:PutObject", Key=key, Body=body, ServerSideEncryption="AES256")
        return f"{self.aws.client('s3').meta.endpoint_url}/{self.name}/{key}"

    def delete(self, key: str) -> None:
        self._call("s3:DeleteObject", Key=key)

    def keys(self) -> list[str] | None:
        """`None` if there is no such bucket."""
        try:
            page = self._call("s3:ListObjectsV2")
        except AwsError as error:
            if error.code != "NoSuchBucket":
                raise
            return None
        found = page.get("Contents", [])
        while token := page.get("NextContinuationToken"):
            page = self._call("s3:ListObjectsV2", ContinuationToken=token)
            found += page.get("Contents", [])
        return [each["Key"] for each in found]

    def remove(self) -> None:
        """It must be empty."""
        self._call("s3:DeleteBucket")

    def _blocks(self) -> dict[str, bool]:
        try:
            return dict(self._call("s3:GetPublicAccessBlock")["PublicAccessBlockConfiguration"])
        except AwsError as error:
            if error.code != "NoSuchPublicAccessBlockConfiguration":
                raise
            return {}

    def _create(self) -> None:
        request: dict[str, Any] = {"Bucket": self.name}
        if self._in_own_namespace:
            request["BucketNamespace"] = "account-regional"
        if self.home.region != "us-east-1":  # S3 refuses to be told its default region.
            request["CreateBucketConfiguration"] = {"LocationConstraint": self.home.region}
        try:
            self.aws.call("s3:CreateBucket", **request)
        except AwsError as error:
            if error.code == "BucketAlreadyExists":
                cause = (
                    f"another account owns bucket {self.name}. Deploy from a bucket of your own: see docs/provider.md"
                )
                raise AwsError(error.action, error.code, cause) from None
            if error.code != "BucketAlreadyOwnedByYou":
                raise

    def _call(self, action: str, **parameters: Any) -> Any:
        try:
            return self.aws.call(action, Bucket=self.name, ExpectedBucketOwner=self.home.account, **parameters)
        except AwsError as error:
            if error.code != "AccessDenied":
                raise
            cause = f"bucket {self.name} doesn't belong to account {self.home.account}, or you lack a right to it"
            raise AwsError(action, error.code, f"{cause} ({error.detail})") from None
