"""What `Ref` and `Fn::GetAtt` will give for the types of resource that bear on a secret."""

import contextlib

from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model.declaration import Declaration
from pinned_secrets._internal.model.images import url_suffix
from pinned_secrets._internal.model.names import CUSTOM_TYPE, DECLARED_TYPE
from pinned_secrets._internal.model.references import rooted
from pinned_secrets._internal.stored.writes import Record, Version
from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.unknown import Origin
from pinned_secrets_tools._internal.check.values import Values

ROLE, KEY, ALIAS = "AWS::IAM::Role", "AWS::KMS::Key", "AWS::KMS::Alias"
MANAGED_POLICY, SECRET = "AWS::IAM::ManagedPolicy", "AWS::SecretsManager::Secret"
PLAIN_PARAMETER = "AWS::SSM::Parameter"
PARAMETERS = (PLAIN_PARAMETER, DECLARED_TYPE, CUSTOM_TYPE)
DATABASES = ("AWS::RDS::DBInstance", "AWS::RDS::DBCluster")
DATABASE_SECRET = "MasterUserSecret.SecretArn"
ROTATION = "AWS::SecretsManager::RotationSchedule"
ATTACHMENT = "AWS::SecretsManager::SecretTargetAttachment"
SECRET_POLICY = "AWS::SecretsManager::ResourcePolicy"
REPOSITORY = "AWS::ECR::Repository"
LONGEST_NAME = 2048
"""AWS refuses a longer one. Names that repeat one another would otherwise grow without bound."""


def attribute_of(values: Values, logical_id: str, name: str) -> str | None:
    """`None` if nothing is known of it."""
    found = _Attributes(values, logical_id).get(name)
    return found if found and len(found) <= LONGEST_NAME else None


class _Attributes:
    """One resource's. A name that AWS will make up is a stand-in."""

    def __init__(self, values: Values, logical_id: str) -> None:
        self._values, self._id, self._label = values, logical_id, "/".join((*values.path, logical_id))
        self._kind = values.resources.get(logical_id, {}).get("Type")
        self._physical_id = values.stack.physical_ids.get(logical_id)

    def get(self, name: str) -> str | None:
        return self._ref() if name == "Ref" else self._other(name)

    def _ref(self) -> str | None:
        kind, home, physical_id, label = self._kind, self._values.home, self._physical_id, self._label
        if kind == ROLE:
            return self._written("RoleName") or physical_id or self._generated(label)
        if kind == MANAGED_POLICY:
            path = (self._written("Path") or "/") + (self._written("ManagedPolicyName") or self._generated(label))
            return physical_id or f"arn:{home.partition}:iam::{home.account}:policy{path}"
        if kind == KEY:
            return physical_id or self._generated(f"${{{label}}}", holds="")
        if kind == ALIAS:
            return self._written("AliasName")
        if kind in PARAMETERS:
            return self._written("Name") or physical_id or self._generated(f"${{{label}}}")
        if kind in (ATTACHMENT, ROTATION):
            secret = self._written("SecretId")
            return secret if secret.startswith("arn:") else self._secret_named(secret)
        if kind == SECRET:
            own, today = self._written("Name"), self._values.today
            existing = (today and today.secret_arn(own)) if own else physical_id
            return existing or self._new_secret(own or self._generated(label), own, "")
        if kind == REPOSITORY:
            return self._written("RepositoryName") or physical_id or self._generated(f"${{{label}}}", holds="")
        return physical_id

    def _other(self, name: str) -> str | None:
        kind, home, ref = self._kind, self._values.home, self._values.attribute(self._id)
        if (kind, name) in (
            (MANAGED_POLICY, "PolicyArn"),
            (KEY, "KeyId"),
            (ATTACHMENT, "Id"),
            (ROTATION, "Id"),
            (SECRET, "Id"),
        ):
            return ref
        if kind == ROLE and name == "Arn":
            return self._labelled(home.role_arn("") + (self._written("Path") or "/")[1:] + ref, ".Arn")
        if kind == KEY and name == "Arn":
            return self._labelled(home.arn("kms", f"key/{ref}"), ".Arn")
        if kind in PARAMETERS and name == "Arn":
            return home.arn("ssm", f"parameter{rooted(ref)}")
        if kind in PARAMETERS and name in ("Version", "WrittenAt"):
            version = self._version(rooted(ref))
            return version.number if name == "Version" else version.written_at
        if kind in DATABASES and name == DATABASE_SECRET:
            return self._new_secret(self._generated(self._label, holds="rds!"), "", f".{name}")
        if kind == REPOSITORY and name == "Arn":
            return self._labelled(home.arn("ecr", f"repository/{ref}"), ".Arn")
        if kind == REPOSITORY and name == "RepositoryUri":
            registry = f"{home.account}.dkr.ecr.{home.region}.{url_suffix(home.partition)}"
            return self._labelled(f"{registry}/{ref}", f".{name}")
        return None

    def _version(self, name: str) -> Version:
        """The one that the stack is on. After a rollback, or a write from outside, that isn't the latest."""
        today, before = self._values.today, self._values.before
        found = today.parameter(name) if today else None
        if today and found and found.version > 1 and before and before.made.get(self._id) == CUSTOM_TYPE:
            with contextlib.suppress(AwsError):
                record = Record.read(today.tags(name) or {})
                declared = Declaration.if_valid(before.resource(self._id).properties, today.home)
                if version := record.version_of(declared) or next(iter(record.versions.values()), None):
                    return version
        return Version(str(found.version), str(found.modified)) if found else Version("1", "1")

    def _written(self, key: str, logical_id: str = "") -> str:
        return self._values.text(section(self._values.resources[logical_id or self._id], "Properties").get(key, ""))

    def _generated(self, label: str, holds: str | None = None) -> str:
        holds = self._id[:8] if holds is None else holds
        return self._values.stand_ins.of((self._label, "name", label), label, Origin.GENERATED, holds=holds)

    def _labelled(self, arn: str, attribute: str) -> str:
        return self._values.stand_ins.labelled(arn, f"${{{self._label}{attribute}}}")

    def _new_secret(self, start: str, own_name: str, attribute: str) -> str:
        stand_ins = self._values.stand_ins
        whole = stand_ins.labelled(
            f"{start}-{self._generated('??????', holds='')}", stand_ins.shown(own_name) or self._label
        )
        return self._labelled(self._values.home.arn("secretsmanager", f"secret:{whole}"), attribute)

    def _secret_named(self, name: str) -> str | None:
        values = self._values
        names = {self._written("Name", each): each for each, kind in values.made.items() if kind == SECRET}
        if name in names:
            return values.attribute(names[name])
        return values.today.secret_arn(name) if values.today else None
