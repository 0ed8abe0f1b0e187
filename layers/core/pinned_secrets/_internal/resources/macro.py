"""The macro as a Lambda function."""

import os
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.log import logger, report_bug
from pinned_secrets._internal.macro import Provider, Request, expand
from pinned_secrets._internal.model.images import Image
from pinned_secrets._internal.model.onboarding import ProviderRole
from pinned_secrets._internal.model.problems import Refusal
from pinned_secrets._internal.model.references import Current, Location, Parameter

if TYPE_CHECKING:
    from pinned_secrets._internal.aws.session import Aws

_LOOKUP_SECONDS = 8


def handle(
    event: Mapping[str, Any], context: Any, *, session: Any = None, clock: Clock | None = None
) -> dict[str, Any]:
    """Always answers: CloudFormation shows an exception only as "malformed response"."""

    # What calls AWS is imported on first use, so that a template with explicit versions doesn't wait for boto3.
    def connect() -> "Aws":
        from pinned_secrets._internal.aws.session import Aws, default_session

        return Aws(session or default_session(), event["region"], clock or Clock()).within(_LOOKUP_SECONDS)

    def images(wanted: Collection[Image]) -> dict[Image, str]:
        from pinned_secrets._internal.aws import ecr

        return ecr.known_digests(connect(), wanted)

    def lookup(parameters: Collection[Parameter]) -> dict[str, Current]:
        from pinned_secrets._internal.aws import ssm

        try:
            return ssm.current_versions(connect(), parameters)
        except OutOfTime:
            logger().warning("Left the versions to the resource: no metadata in time", request_id=event["requestId"])
            raise TimeoutError from None

    reply = {"requestId": event.get("requestId"), "status": "failure", "fragment": event.get("fragment")}
    try:
        role = ProviderRole.from_environment(os.environ)
        writable_names = tuple(os.environ.get("WRITABLE_NAMES", "").split())
        provider = Provider(os.environ["SERVICE_TOKEN"], role, os.environ["EDIT_ROLES"] == "true", writable_names)
        home = Location.in_region(event["region"], event["accountId"])
        request = Request(event["fragment"], home, event.get("templateParameterValues") or {}, event["requestId"])
        return {**reply, "status": "success", "fragment": expand(request, provider, lookup, images=images)}
    except (Refusal, AwsError) as error:
        logger().warning("Refused a template", request_id=event.get("requestId"), reason=str(error))
        return {**reply, "errorMessage": str(error)}
    except Exception as error:
        return {**reply, "errorMessage": report_bug(error)}
