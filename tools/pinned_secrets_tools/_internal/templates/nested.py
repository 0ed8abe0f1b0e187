"""Finding a nested stack's template: beside its parent, among a CDK app's assets, or in S3."""

import os
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pinned_secrets._internal.account.errors import failure
from pinned_secrets._internal.aws import s3
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.template.branches import section
from pinned_secrets_tools._internal.templates import template_file
from pinned_secrets_tools._internal.templates.finding import assets_in
from pinned_secrets_tools._internal.templates.template_file import TemplateFile
from pinned_secrets_tools._internal.templates.text_file import MAX_FILE_BYTES, decoded


class NestedTemplates:
    """Reads each once. It calls S3 only through the client, and fetches no other address."""

    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._assets, self._local, self._stored = cache(assets_in), cache(template_file.read), cache(self._from_s3)

    def read(self, parent: TemplateFile, resource: dict[str, Any], location: str | None) -> TemplateFile:
        """`location` is `None` if it isn't known. Raises `Invalid` if it can't be had, `UsageError` if it is broken."""
        if location is None:
            raise _not_read("its template is in the Serverless Application Repository, or named only at deploy time")
        folder = parent.path.parent
        if "://" in location:
            asset = section(resource, "Metadata").get("aws:asset:path")
            local = self._assets(folder).get(location.rpartition("/")[2]) or (asset and folder / str(asset))
            return self._local(local) if local and local.is_file() else self._stored(location)
        if not parent.path.is_file() or not (folder / location).is_file():
            raise _not_read(f"there is no file {location} beside {parent.path.name}")
        return self._local(Path(os.path.normpath(folder / location)))

    def _from_s3(self, url: str) -> TemplateFile:
        try:
            data = s3.read_object(self._aws, url, MAX_FILE_BYTES + 1)
        except AwsError as error:
            raise _not_read(f"{url.partition('?')[0]} can't be fetched, since {failure(error)}") from None
        if data is None:
            raise _not_read(f"{url.partition('?')[0]} is no address in S3")
        parts = urlsplit(url)
        path = Path(parts.netloc + parts.path)
        return template_file.parse(path, decoded(path, data))


def _not_read(why: str) -> Invalid:
    return Invalid(f"this nested stack wasn't checked: {why}.", code="not-read")
