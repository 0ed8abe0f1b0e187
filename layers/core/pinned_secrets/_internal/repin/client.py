"""Calling the repin function. Its name is fixed, so no call is spent on finding it."""

import json
from collections.abc import Mapping

from pinned_secrets._internal.account.errors import UsageError
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.commands import suggested
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.repin.protocol import FUNCTION, LABELS, RepinReply, RepinRequest
from pinned_secrets._internal.stored.snapshots import Owner


def ask(aws: Aws, request: RepinRequest) -> RepinReply:
    """Any request is safe to send again."""
    try:
        reply = aws.call("lambda:Invoke", FunctionName=FUNCTION, Payload=json.dumps(request.as_json()))
    except AwsError as error:
        if error.denied:  # The right has another name than the call.
            raise AwsError("lambda:InvokeFunction", error.code, error.detail) from None
        if error.code != "ResourceNotFoundException":
            raise
        message = f"the provider in {aws.region} has no repin function. Upgrade it with {suggested('install')}."
        raise UsageError(message) from None
    if "FunctionError" in reply:
        raise AwsError("lambda:InvokeFunction", "FunctionError", f"{FUNCTION} crashed or timed out. See its log")
    return RepinReply.read(json.load(reply["Payload"]))


def label_versions(aws: Aws, owner: Owner, revision: Revision) -> Mapping[str, str]:
    """The version that each `/name:label` of the revision stands for. What its role can't read is left out."""
    return ask(aws, RepinRequest(LABELS, owner, (revision.arn,))).labels
