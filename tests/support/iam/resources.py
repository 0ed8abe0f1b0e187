"""Roles, keys, secrets and repositories as IAM sees them. They are read from moto's memory: its API is too slow."""

import json
from dataclasses import dataclass, field

from moto.ecr.models import ecr_backends
from moto.ecs.models import ecs_backends
from moto.iam.models import iam_backends
from moto.kms.models import kms_backends
from moto.secretsmanager.models import secretsmanager_backends
from moto.ssm.models import ssm_backends

from tests.support.iam.evaluator import Identity
from tests.support.provider import HOME


@dataclass(frozen=True)
class Resource:
    """What a request is made on."""

    arn: str
    policy: dict | None = None
    tags: dict = field(default_factory=dict)
    context: dict = field(default_factory=dict)


def policy(*statements):
    return {"Version": "2012-10-17", "Statement": list(statements)}


def statements_of(document):
    found = (json.loads(document) if isinstance(document, str) else document)["Statement"] if document else []
    return found if isinstance(found, list) else [found]


def stored_role(name_or_arn):
    name = name_or_arn.rpartition("/")[2]
    roles = list(iam_backends[HOME.account][HOME.partition].roles.values())
    return next((each for each in roles if each.name == name), None)


def managed_policy(arn):
    found = iam_backends[HOME.account][HOME.partition].get_policy(arn)
    return json.loads(next(each.document for each in found.versions if each.is_default))


def role_identity(name_or_arn):
    if (found := stored_role(name_or_arn)) is None:
        return Identity(name_or_arn)
    return Identity(
        found.arn,
        policies=(*map(json.loads, list(found.policies.values())), *map(managed_policy, list(found.managed_policies))),
        boundary=managed_policy(found.permissions_boundary_arn) if found.permissions_boundary_arn else None,
        tags={tag["Key"]: tag["Value"] for tag in _values(found.tags)},
    )


def role_arn(name_or_arn):
    if name_or_arn.startswith("arn:"):
        return name_or_arn
    found = stored_role(name_or_arn)
    return found.arn if found else HOME.role_arn(name_or_arn)


def trusting(arn):
    """A role, with its trust policy. One that doesn't exist trusts nobody."""
    found = stored_role(arn)
    if found and found.arn == arn:
        return Resource(arn, json.loads(found.assume_role_policy_document))
    return Resource(arn, policy({"Effect": "Deny", "Principal": "*", "Action": "*"}))


def roles_of_revision(region, name_or_arn):
    family, _, number = name_or_arn.rpartition("/")[2].partition(":")
    revisions = ecs_backends[HOME.account][region].task_definitions.get(family, {})
    found = revisions.get(int(number) if number else max(revisions, default=0))
    return [getattr(found, name, None) for name in ("execution_role_arn", "task_role_arn")]


def stored_parameter(region, name):
    """The version that the name or ARN selects, if there is one."""
    return ssm_backends[HOME.account][region].get_parameters([name]).get(name)


def parameter(region, name):
    bare = name.rpartition(":parameter")[2].partition(":")[0].removeprefix("/")
    owner = name.partition(":parameter")[0] if name.startswith("arn:") else f"arn:aws:ssm:{region}:{HOME.account}"
    tags = ssm_backends[HOME.account][region]._resource_tags["Parameter"]
    return Resource(f"{owner}:parameter/{bare}", tags=tags.get(f"/{bare}") or tags.get(bare) or {})


def stored_secret(region, name_or_arn):
    return secretsmanager_backends[HOME.account][region].secrets.get(name_or_arn)


def secret(region, name_or_arn, named_policies):
    """Its policy holds the statements of all of its policies."""
    if (found := stored_secret(region, name_or_arn)) is None:
        named = f"arn:aws:secretsmanager:{region}:{HOME.account}:secret:{name_or_arn}-AbCdEf"
        return Resource(name_or_arn if name_or_arn.startswith("arn:") else named)
    documents = (found.policy, *named_policies.get(found.arn, {}).values())
    statements = [each for document in documents for each in statements_of(document)]
    tags = {tag["Key"]: tag.get("Value", "") for tag in _values(found.tags)}
    return Resource(found.arn, policy(*statements) if statements else None, tags)


def stored_key(region, name):
    backend = kms_backends[HOME.account][name.split(":")[3] if name.startswith("arn:") else region]
    name = name.rpartition(":")[2].removeprefix("key/")
    return next((each for each in list(backend.keys.values()) if name == each.id or name in each.aliases), None)


def key(region, name):
    """The evaluator knows no grants, so each becomes a statement of the key's policy."""
    if (found := stored_key(region, name)) is None:
        return Resource("*")  # moto answers that it doesn't exist.
    statements = [each for each in statements_of(found.policy) if "Resource" in each or "NotResource" in each]
    tags = kms_backends[HOME.account][found.region].list_resource_tags(found.id).get("Tags", ())
    return Resource(
        found.arn,
        policy(*statements, *map(_granted, found.grants.values())),
        {tag["TagKey"]: tag["TagValue"] for tag in tags},
        {"kms:ResourceAliases": list(found.aliases)} if found.aliases else {},
    )


def aws_managed_key(region, service):
    condition = {"kms:CallerAccount": HOME.account, "kms:ViaService": f"{service}.{region}.amazonaws.com"}
    statement = {"Effect": "Allow", "Principal": {"AWS": "*"}, "Action": "kms:*", "Resource": "*"}
    return Resource(
        f"arn:aws:kms:{region}:{HOME.account}:key/aws-managed-{service}",
        policy({**statement, "Condition": {"StringEquals": condition}}),
        context={"kms:ResourceAliases": [f"alias/aws/{service}"]},
    )


def repository(region, name, registry):
    found = ecr_backends[registry][region].repositories.get(name)
    statements = [{"Resource": "*", **each} for each in statements_of(found and found.policy)]
    return Resource(f"arn:aws:ecr:{region}:{registry}:repository/{name}", policy(*statements) if statements else None)


def _granted(grant):
    wanted = {key: value for each in (grant.constraints or {}).values() for key, value in each.items()}
    return {
        "Effect": "Allow",
        "Principal": {"AWS": grant.grantee_principal},
        "Action": [f"kms:{each}" for each in grant.operations],
        "Resource": "*",
        "Condition": {"StringEquals": {f"kms:EncryptionContext:{key}": value for key, value in wanted.items()}},
    }


def _values(tags):
    return tags.values() if isinstance(tags, dict) else tags or ()
