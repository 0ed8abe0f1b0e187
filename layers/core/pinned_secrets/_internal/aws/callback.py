"""The reply to CloudFormation: a PUT to a signed URL, which must stay out of logs and errors."""

import http.client
import urllib.error
import urllib.request

from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.errors import AwsError


def put(url: str, body: bytes, clock: Clock, deadline: float) -> None:
    if not url.startswith(("https://", "http://")):
        raise AwsError("The reply to CloudFormation", "a ResponseURL that isn't HTTP")
    # The URL is signed for an empty content type.
    request = urllib.request.Request(url, body, {"Content-Type": ""}, method="PUT")
    fault = ""
    for _ in clock.attempts(deadline):
        try:
            urllib.request.urlopen(request, timeout=5).close()
            return
        except urllib.error.HTTPError as error:
            fault = f"HTTP {error.code}"
        except (OSError, ValueError, http.client.HTTPException) as error:
            fault = type(error).__name__
    raise AwsError("The reply to CloudFormation", fault)
