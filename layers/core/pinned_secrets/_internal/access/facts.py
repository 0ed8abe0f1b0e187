"""What the analysis is told. `None` always means that something couldn't be read, or wasn't."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pinned_secrets._internal.model.references import Location

Tags = Mapping[str, str]


@dataclass(frozen=True)
class Policy:
    """A policy document."""

    name: str
    """How a message names it, such as `inline policy secrets`."""
    document: Any

    @cached_property
    def _text(self) -> str:
        return json.dumps(self.document, default=str).lower()

    def mentions(self, text: str) -> bool:
        return text.lower() in self._text


@dataclass(frozen=True)
class Role:
    """A role, with all that decides what it may do."""

    arn: str
    trust: Policy
    policies: tuple[Policy, ...] = ()
    boundary: Policy | None = None
    """Here `None` is no boundary. One that can't be read is a policy without a document."""
    tags: Tags | None = field(default_factory=dict)
    id: str | None = None
    name_hint: str = ""
    """For a role that CloudFormation has yet to name: text that its name will hold. `arn` is then a stand-in."""

    @classmethod
    def unreadable(cls, arn: str) -> "Role":
        return cls(arn, Policy("the trust policy", None), (Policy("the role's policies", None),), tags=None)

    @property
    def name(self) -> str:
        return self.arn.rpartition("/")[2]

    @property
    def account(self) -> str:
        return Location.of(self.arn).account

    def is_named_by(self, principal: str) -> bool | None:
        if self.name_hint:
            return None if self.name_hint in principal else False
        return principal in (self.arn, self.id)

    def is_in(self, principal: str) -> bool:
        """Whether the principal is this role's account."""
        return principal in (self.account, self.arn.partition(":role/")[0] + ":root")


@dataclass(frozen=True)
class Grant:
    """A grant on a KMS key."""

    grantee: str
    operations: tuple[str, ...]
    constraints: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Key:
    """A KMS key."""

    name: str
    """The alias, id or ARN that the secret gives."""
    arn: str | None = None
    aws_managed: bool = False
    state: str | None = None
    policy: Policy = field(default_factory=lambda: Policy("the key policy", None))
    grants: tuple[Grant, ...] | None = None
    aliases: tuple[str, ...] | None = None
    tags: Tags | None = None


@dataclass(frozen=True)
class Target:
    """A parameter or a secret."""

    arn: str
    label: str
    key: Key | None
    """`None` for a plain String, which has no key."""
    policy: Policy | None = None
    """`None` if it has no resource policy."""
    tags: Tags | None = None
    version_id: str = ""
    version_stage: str = ""
    older_version: bool = False
    """Whether this version may be under another key than the one that the metadata names today."""
    advanced: bool = False
    deleted: bool = False
    exact: bool = True
    """If not, `arn` may lack the secret's suffix."""
    asks_for_id: bool = False
    """Whether the call itself names `version_id`."""
    all_policies: bool = True
    """If not, the secret may have more resource policies, which couldn't be listed."""

    @property
    def service(self) -> str:
        return self.arn.split(":")[2]
