"""Refusing the calls that AWS would refuse, as it would."""

import json
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from botocore.exceptions import ClientError

from tests.support.iam import resources
from tests.support.iam.evaluator import Identity, Request, decide
from tests.support.iam.requests import ECS_TASKS, Asked, requests
from tests.support.provider import HOME

_SAY_ACCESS_DENIED = ("cloudformation", "iam", "s3", "sts")
_SECRET_WRITES = tuple(f"secretsmanager:{each}" for each in ("CreateSecret", "PutSecretValue", "UpdateSecret"))


@dataclass(frozen=True)
class Denial:
    """A request that was refused. `caller` is a role's logical id or name, or a command."""

    caller: str
    action: str
    resource: str


def refusal(code="AccessDeniedException", message="no", status=400):
    return ClientError(
        {"Error": {"Code": code, "Message": message}, "ResponseMetadata": {"HTTPStatusCode": status}}, ""
    )


class Guard:
    """Decides each call, and remembers what moto forgets: a session's policy and tags, and each version's key."""

    def __init__(self):
        self.denied, self.named_policies, self.withheld = [], {}, []
        self._sessions, self._version_keys = {}, {}

    def assumed(self, access_key):
        """A session has its role's present policies, and the tags that the role had at its start."""
        start = self._sessions[access_key]
        return replace(resources.role_identity(start.arn), tags=start.tags, session_policy=start.session_policy)

    def authorise(self, caller, identity, call):
        asked = Asked(call.action, call.parameters, call.region, self.named_policies, self._version_keys)
        for request in requests(asked):
            request = replace(request, context={"aws:RequestedRegion": call.region, **request.context})
            withheld = any(who == caller and fnmatchcase(request.action, action) for who, action in self.withheld)
            verdict = "ImplicitlyDenied" if withheld else decide(identity, request)
            if verdict != "Allowed":
                self.denied.append(Denial(caller, request.action, request.resource))
                raise _access_denied(asked.service, identity, request, verdict)
            if "kms:ViaService" in request.context:
                _check_key_state(asked, request.resource)

    def start_task(self, role):
        """ECS assumes the execution role."""
        target = resources.trusting(resources.role_arn(role))
        context = {"aws:SourceAccount": HOME.account, "aws:SourceArn": HOME.arn("ecs", "task/main/1")}
        request = Request("sts:AssumeRole", target.arn, context, target.policy)
        if (verdict := decide(Identity(ECS_TASKS), request)) != "Allowed":
            self.denied.append(Denial(ECS_TASKS, request.action, request.resource))
            raise _access_denied("sts", Identity(ECS_TASKS), request, verdict)

    def note(self, call, reply):
        """Takes every successful call, the test's own too."""
        given = call.parameters
        if call.action == "sts:AssumeRole":
            session = replace(
                resources.role_identity(given["RoleArn"]), session_policy=json.loads(given.get("Policy", "null"))
            )
            self._sessions[reply["Credentials"]["AccessKeyId"]] = session
        elif call.action == "ssm:PutParameter" and (found := resources.stored_parameter(call.region, given["Name"])):
            self._note_key(call, resources.parameter(call.region, given["Name"]).arn, found.version, found.keyid)
        elif call.action in _SECRET_WRITES and (found := resources.stored_secret(call.region, reply.get("ARN", ""))):
            # A change of key encrypts the current version again, and may leave older ones as they were.
            self._note_key(call, found.arn, reply.get("VersionId") or found.default_version_id, found.kms_key_id)

    def _note_key(self, call, arn, version, name):
        """An alias may be pointed at another key later."""
        key = name and "alias/aws/" not in name and resources.stored_key(call.region, name)
        self._version_keys[arn, version] = key.arn if key else name


def _check_key_state(asked, arn):
    key = resources.stored_key(asked.region, arn)
    if key and key.key_state != "Enabled":
        raise refusal("InvalidKeyId" if asked.service == "ssm" else "DecryptionFailure", f"{arn} is {key.key_state}.")


def _access_denied(service, identity, request, verdict):
    cause = (
        "with an explicit deny"
        if verdict == "ExplicitlyDenied"
        else f"because no policy allows the {request.action} action"
    )
    message = (
        f"User: {identity.arn} is not authorized to perform: {request.action} on resource: {request.resource} {cause}"
    )
    if service == "secretsmanager" and request.action.startswith("kms:"):
        message = "Access to KMS is not allowed"
    if service in _SAY_ACCESS_DENIED:
        return refusal("AccessDenied", message, 403)
    return refusal("AccessDeniedException", message)
