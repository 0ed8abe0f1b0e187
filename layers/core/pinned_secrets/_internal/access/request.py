"""The calls that the container agent makes, with the condition keys that AWS gives each."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from pinned_secrets._internal.access.facts import Key, Role, Tags, Target
from pinned_secrets._internal.model.references import Location

ABSENT: tuple[str, ...] = ()
ECS_TASKS = "ecs-tasks.amazonaws.com"


@dataclass(frozen=True)
class Either:
    """A key that has one of these values, and we can't tell which."""

    options: tuple[tuple[str, ...], ...]


Values = tuple[str, ...] | Either | None
Context = Mapping[str, Values]
"""By lower-case key. A key that ends in `/` or `:` answers for the others with that prefix. The rest are unknown."""


@dataclass(frozen=True)
class IamRequest:
    """One call, as IAM sees it."""

    action: str
    resource: str
    context: Context
    resource_known: bool = True

    def values(self, key: str) -> Values:
        key = key.lower()
        if key in self.context:
            return self.context[key]
        prefixes = (key.partition("/")[0] + "/", ":".join(key.split(":")[:2]) + ":", key.partition(":")[0] + ":")
        return next((self.context[prefix] for prefix in prefixes if prefix in self.context), None)


def read(role: Role, target: Target, now: datetime) -> IamRequest:
    context = {
        **caller_context(role, Location.of(target.arn), now),
        **_tags("aws:resourcetag/", target.tags),
        **_tags(f"{target.service}:resourcetag/", target.tags),
        f"{target.service}:": None,
        "aws:viaawsservice": ("false",),
        **dict.fromkeys(("aws:calledvia", "aws:calledviafirst", "aws:calledvialast"), ABSENT),
        **dict.fromkeys(("aws:sourcearn", "aws:sourceaccount"), ABSENT),
    }
    if target.service == "ssm":
        return IamRequest(
            "ssm:GetParameters", target.arn, {**context, "ssm:overwrite": ABSENT, "ssm:recursive": ABSENT}
        )
    context["secretsmanager:secretid"] = (target.arn,) if target.exact else None
    # These two come from the call alone. For one that names neither, AWS's own examples suggest the default stage.
    unnamed_stage = ABSENT if target.asks_for_id else Either((ABSENT, ("AWSCURRENT",)))
    context["secretsmanager:versionid"] = (target.version_id,) if target.asks_for_id else ABSENT
    context["secretsmanager:versionstage"] = (target.version_stage,) if target.version_stage else unnamed_stage
    return IamRequest("secretsmanager:GetSecretValue", target.arn, context, target.exact)


def decrypt(role: Role, target: Target, key: Key, now: datetime) -> IamRequest:
    home = Location.of(key.arn or target.arn)
    encryption = encryption_context(target)
    context = {
        **caller_context(role, home, now),
        **_tags("aws:resourcetag/", key.tags),
        "aws:viaawsservice": ("true",),
        "kms:": None,
        "kms:viaservice": (f"{target.service}.{Location.of(target.arn).region}.amazonaws.com",),
        "kms:calleraccount": (role.account,),
        "kms:resourcealiases": key.aliases,
        "kms:encryptionalgorithm": ("SYMMETRIC_DEFAULT",),
        "kms:grantisforawsresource": ABSENT,
        # The advanced tier encrypts through the Encryption SDK, which may add keys of its own.
        "kms:encryptioncontext:": None if target.advanced else ABSENT,
        "kms:encryptioncontextkeys": None if target.advanced else tuple(encryption),
        **{f"kms:encryptioncontext:{name.lower()}": (value,) if value else None for name, value in encryption.items()},
    }
    if not key.arn and not key.aws_managed:
        context["aws:resourceaccount"] = None
    return IamRequest("kms:Decrypt", key.arn or home.arn("kms", "key/(unknown)"), context, key.arn is not None)


def encryption_context(target: Target) -> dict[str, str]:
    """A value that isn't known is empty."""
    if target.service == "ssm":
        return {"PARAMETER_ARN": target.arn}
    return {"SecretARN": target.arn if target.exact else "", "SecretVersionId": target.version_id}


def assume(role: Role, principal: str, home: Location, source_arn: str | None) -> IamRequest:
    """ECS, or another role, assumes the role."""
    if principal == ECS_TASKS:
        context = {"aws:sourceaccount": (role.account,), "aws:sourcearn": (source_arn,) if source_arn else None}
    else:
        context = {"aws:principalarn": (principal,), "aws:principalaccount": (home.account,)}
    return IamRequest(
        "sts:AssumeRole", role.arn, {**context, "sts:externalid": ABSENT, "aws:securetransport": ("true",)}
    )


def caller_context(role: Role, resource: Location, now: datetime) -> dict[str, Values]:
    return {
        **_tags("aws:principaltag/", role.tags),
        **dict.fromkeys(("ssm:", "secretsmanager:", "kms:", "aws:requesttag/", "aws:tagkeys", "aws:username"), ABSENT),
        **dict.fromkeys(("aws:principalservicename", "aws:multifactorauthage", "lambda:sourcefunctionarn"), ABSENT),
        "aws:principalarn": None if role.name_hint else (role.arn,),
        "aws:principalaccount": (role.account,),
        "aws:principaltype": ("AssumedRole",),
        "aws:principalisawsservice": ("false",),
        # ECS names the session after the task, so no policy can name it.
        "aws:userid": (f"{role.id}:{'0' * 32}",) if role.id else None,
        "aws:multifactorauthpresent": Either((ABSENT, ("false",))),
        "aws:securetransport": ("true",),
        "aws:requestedregion": (resource.region,),
        "aws:resourceaccount": (resource.account,),
        "aws:currenttime": (now.isoformat(),),
        "aws:epochtime": (str(int(now.timestamp())),),
    }


def _tags(prefix: str, tags: Tags | None) -> dict[str, Values]:
    found: dict[str, Values] = {prefix: None if tags is None else ABSENT}
    for key, value in (tags or {}).items():
        name = prefix + key.lower()
        found[name] = None if name in found else (value,)  # Two keys that differ in case: AWS may take either.
    return found
