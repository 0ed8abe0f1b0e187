"""The grammar of dynamic references and of `ValueFrom`.

Errors never repeat the text that they refuse: it may be a secret pasted in the wrong place.
"""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

from pinned_secrets._internal.model.problems import Invalid

_PARAMETER = re.compile(
    r"(?:arn:(?P<partition>[\w-]+):ssm:(?P<region>[\w-]+):(?P<account>\w+):parameter(?=/))?"
    r"/?(?P<name>[\w.-]+(?:/[\w.-]+)*)(?::(?P<selector>[\w.-]*))?",
    re.ASCII,
)
_SECRET_ARN = re.compile(r"arn:([\w-]+):secretsmanager:([\w-]+):(\w+):secret:[\w/+=.@!-]+", re.ASCII)
_SECRET_NAME = re.compile(r"[\w/+=.@!-]+", re.ASCII)
_PARTITIONS = {
    "cn-": "aws-cn",
    "us-gov-": "aws-us-gov",
    "us-iso-": "aws-iso",
    "us-isob-": "aws-iso-b",
    "us-isof-": "aws-iso-f",
    "eu-isoe-": "aws-iso-e",
    "eusc-": "aws-eusc",
}


class Kind(StrEnum):
    """The dynamic reference that an entry came from: the `Type` of an entry in `Secrets`."""

    SSM_SECURE = "SecureString"
    SECRETS_MANAGER = "SecretsManager"


@dataclass(frozen=True)
class Location:
    """Where a stack, a parameter or a secret lives. An empty account is one that isn't known."""

    partition: str
    region: str
    account: str

    @classmethod
    def of(cls, arn: str) -> "Location":
        _, partition, _, region, account, _ = arn.split(":", 5)
        return cls(partition, region, account)

    @classmethod
    def in_region(cls, region: str, account: str) -> "Location":
        partition = next((name for prefix, name in _PARTITIONS.items() if region.startswith(prefix)), "aws")
        return cls(partition, region, account)

    def arn(self, service: str, resource: str) -> str:
        return f"arn:{self.partition}:{service}:{self.region}:{self.account}:{resource}"

    def role_arn(self, role: str) -> str:
        """ECS takes a role's bare name as well as its ARN."""
        return role if role.startswith("arn:") else replace(self, region="").arn("iam", f"role/{role}")


@dataclass(frozen=True)
class Parameter:
    """A parameter in Parameter Store, or one version of it."""

    home: Location
    name: str
    """Always with a leading slash: `x` and `/x` are one parameter."""
    selector: str = ""
    """A version, a label or nothing."""
    spelling: str = ""
    """For one that is registered as it was written: the name that the container agent will ask for."""

    @property
    def arn(self) -> str:
        return self.home.arn("ssm", f"parameter{self.name}")

    @property
    def version(self) -> str:
        return self.selector if self.selector.isdigit() else ""

    @property
    def pinnable(self) -> bool:
        """AWS's own parameters, such as `/aws/reference/...`, have no metadata in the account."""
        return not self.name.startswith("/aws/")

    def at(self, selector: str) -> "Parameter":
        return Parameter(self.home, self.name, selector)

    def value_from(self, seen_from: Location | None = None) -> str:
        base = self.name if seen_from == self.home else self.arn
        return f"{base}:{self.selector}" if self.selector else base

    def __str__(self) -> str:
        if not self.selector:
            return self.name
        return f"{self.name} ({'version' if self.version else 'label'} {self.selector})"


@dataclass(frozen=True)
class Secret:
    """A secret in Secrets Manager, or one version or JSON key of it."""

    home: Location
    id: str
    """A name, a partial ARN or a complete one."""
    key: str = ""
    stage: str = ""
    version: str = ""

    @property
    def name(self) -> str:
        return self.id.rpartition(":")[2]

    @property
    def arn(self) -> str:
        return self.home.arn("secretsmanager", f"secret:{self.name}")

    def value_from(self, seen_from: Location | None = None) -> str:
        """Always an ARN, since ECS takes a bare name for a parameter's."""
        fields = (self.key, self.stage, self.version)
        return ":".join((self.arn, *fields)) if any(fields) else self.arn

    def __str__(self) -> str:
        return f"{self.name} (version {self.version})" if self.version else self.name


Source = Parameter | Secret


@dataclass(frozen=True)
class Current:
    """What the macro looks up about a parameter."""

    version: str
    modified: str
    secure: bool
    abandoned: str = ""
    """The parameter's latest version, if its owner has rolled that back to `version`."""


def rooted(name: str) -> str:
    """A parameter's name as `Parameter` holds it."""
    return "/" + name.lstrip("/")


def parse(text: str, home: Location, kind: Kind | None = None) -> Source:
    """Reads an ECS `ValueFrom` or, given a kind, what follows `{{resolve:<service>:` in a dynamic reference."""
    if kind is Kind.SECRETS_MANAGER:
        return _secret_reference(text, home)
    if kind is None and ":secretsmanager:" in text and text.startswith("arn:"):
        secret, fields = _secret_and_fields(text, home)
        if len(fields) not in (0, 3):
            raise Invalid(
                "a secret's ARN takes three more fields or none. Write ARN:json-key:version-stage:version-id.",
                code="bad-reference",
            )
        return _with_fields(secret, fields)
    return _parameter(text, home)


def _parameter(text: str, home: Location) -> Parameter:
    match = _PARAMETER.fullmatch(text)
    if not match:
        raise Invalid(
            "this is no parameter name. Write a name or an ARN, of letters, digits and _.-/ without spaces, "
            "and then :version if you want one.",
            code="bad-reference",
        )
    name, selector = "/" + match["name"], match["selector"]
    if selector == "":
        raise Invalid("the name ends in a colon. Put a version after it, or remove it.", code="bad-reference")
    if selector and selector[0].isdigit():
        if not selector.isdigit() or not selector.strip("0"):
            raise Invalid(
                "versions are whole numbers from 1, and a label can't start with a digit. Correct it.",
                code="bad-reference",
            )
        selector = selector.lstrip("0")
    if match["account"]:
        if home.account and match["account"] != home.account:
            raise Invalid(
                f"{name} is in account {match['account']}, and ECS can't read another account's parameter. "
                "Copy it to this account, or share it through Secrets Manager.",
                code="bad-reference",
            )
        home = Location(match["partition"], match["region"], match["account"])
    return Parameter(home, name, selector or "")


def _secret_reference(text: str, home: Location) -> Secret:
    secret, fields = _secret_and_fields(text, home)
    if len(fields) > 4 or fields[:1] not in ([], [""], ["SecretString"]):
        raise Invalid(
            "write {{resolve:secretsmanager:secret-id:SecretString:json-key:version-stage:version-id}}.",
            code="bad-reference",
        )
    return _with_fields(secret, fields[1:])


def _secret_and_fields(text: str, home: Location) -> tuple[Secret, list[str]]:
    fields = text.split(":")
    if arn := _SECRET_ARN.fullmatch(":".join(fields[:7])):
        return Secret(Location(*arn.groups()), arn[0]), fields[7:]
    if fields[0] == "arn" or not _SECRET_NAME.fullmatch(fields[0]):
        raise Invalid(
            "this is no secret's name or ARN. Write one of letters, digits and /_+=.@- without spaces.",
            code="bad-reference",
        )
    return Secret(home, fields[0]), fields[1:]


def _with_fields(secret: Secret, fields: list[str]) -> Secret:
    secret = Secret(secret.home, secret.id, *fields)
    if secret.stage and secret.version:
        raise Invalid("it has both a version stage and a version id. Remove one.", code="bad-reference")
    return secret
