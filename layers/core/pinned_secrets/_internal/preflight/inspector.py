"""Gathering what the access analysis needs. Metadata only, and each document once."""

import math
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from pinned_secrets._internal.access import Finding, Grant, Key, Policy, Role, Target, judge_read
from pinned_secrets._internal.aws import ecr, iam, kms, secretsmanager, ssm
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.markers import find_revocations
from pinned_secrets._internal.aws.session import Aws, in_parallel, together
from pinned_secrets._internal.model.documents import listed, policy_of
from pinned_secrets._internal.model.images import Repository
from pinned_secrets._internal.model.references import Location, Parameter, Secret, Source
from pinned_secrets._internal.stored.rollbacks import RolledBack
from pinned_secrets._internal.template.branches import section

T = TypeVar("T")


class Inspector:
    """One view of the account. For a fresh one, make another."""

    def __init__(self, aws: Aws, *, describe_seconds: float = math.inf) -> None:
        self._aws, self._describe_seconds = aws, describe_seconds
        self._lock = threading.Lock()
        self._results: dict[Hashable, Future[Any]] = {}
        self._described: set[str] = set()
        self._late: set[str] = set()
        self.parameters: dict[str, ssm.Metadata] = {}
        """By ARN: those given to `describe_parameters` that exist."""

    def forget_policies(self) -> None:
        """Parameters' metadata is kept, since it can take a search of the whole region."""
        self._results = {}

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(self._aws.clock.now(), UTC)

    def judge(self, role: Role, source: Source) -> Finding | None:
        """`None` if the source doesn't exist."""
        target = self.target(source, role)
        return judge_read(role, target, self.now) if target else None

    def role(self, arn: str, *, with_policies: bool = True) -> Role | None:
        """`None` if it doesn't exist."""
        name = arn.rpartition("/")[2]
        found = self._once(("role", name), lambda: _readable(lambda: iam.role(self._aws, name) or {}))
        if not found:
            return Role.unreadable(arn) if found is None else None
        trust = Policy("the trust policy", found.get("AssumeRolePolicyDocument"))
        tags = {tag["Key"]: tag["Value"] for tag in found.get("Tags", ())}
        role = Role(found["Arn"], trust, tags=tags, id=found.get("RoleId"))
        if not with_policies:
            return role
        boundary = found.get("PermissionsBoundary", {}).get("PermissionsBoundaryArn")
        inline, attached, limit = together(
            partial(self._inline_policies, name),
            partial(self._attached_policies, name),
            lambda: self.managed_policy(boundary, "the permissions boundary") if boundary else None,
        )
        return replace(role, policies=(*inline, *attached), boundary=limit)

    def managed_policy(self, arn: str, kind: str = "managed policy") -> Policy:
        return Policy(f"{kind} {arn.rpartition('/')[2]}", self._fetch(iam.managed_policy, arn))

    def describe_parameters(self, sources: Iterable[Source]) -> None:
        """Fetches metadata in bulk. Call it before judging many parameters."""
        new = {each.arn: each for each in sources if isinstance(each, Parameter) and each.arn not in self._described}
        wanted = [each for each in new.values() if each.pinnable]
        try:
            self.parameters |= ssm.describe(self._aws.within(self._describe_seconds), wanted, expected=True)
        except OutOfTime:
            self._late |= new.keys()
        self._described |= new.keys()

    def knows(self, parameter: Parameter) -> bool:
        """Whether `parameters` tells if it exists. AWS's own have no metadata, and another's may not come in time."""
        return parameter.pinnable and parameter.arn not in self._late

    def rolled_back(self, parameter: Parameter) -> RolledBack | None:
        """For one that was given to `describe_parameters`. Raises `AwsError` if its tags can't be read."""
        found = self.parameters.get(parameter.arn)
        if found is None and parameter.arn not in self._late:
            return None
        return self._once(("rolled back", parameter.arn), lambda: ssm.rolled_back(self._aws, parameter, found))

    def revocations(self, home: Location, versions: Iterable[Source]) -> Mapping[str, int]:
        """The time of each marker on those versions, by its name."""
        return find_revocations(self._aws, home, versions)

    def version_ids(self, secret: Secret) -> set[str] | None:
        """`None` if they can't be listed."""
        found: set[str] | None = self._fetch(secretsmanager.version_ids, Secret(secret.home, secret.id))
        return found

    def repository_policy(self, repository: Repository) -> Any:
        """`None` if it can't be read."""
        return self._fetch(ecr.policy, repository)

    def is_cache(self, repository: Repository) -> bool:
        return bool(self._fetch(ecr.is_cache, repository))

    def lifecycle_rules(self, repository: Repository) -> list[Any]:
        return self._fetch(ecr.lifecycle_rules, repository) or []

    def expiring(self, repository: Repository) -> list[dict[str, Any]]:
        """The selection of each lifecycle rule."""
        return [section(rule, "selection") for rule in self.lifecycle_rules(repository)]

    def expires_untagged(self, repository: Repository) -> bool:
        """Whether a lifecycle rule can take an image away once its tag has moved."""
        return any(each.get("tagStatus") in ("untagged", "any") for each in self.expiring(repository))

    def secret(self, secret: Secret) -> secretsmanager.Metadata | None:
        """`None` if it doesn't exist. Raises `AwsError` if it can't be read."""
        whole = Secret(secret.home, secret.id)
        return self._once(whole, lambda: secretsmanager.describe(self._aws, whole))

    def target(self, source: Source, role: Role) -> Target | None:
        if isinstance(source, Secret):
            return self._secret_target(source, role)
        self.describe_parameters([source])
        found = self.parameters.get(source.arn)
        if found is None:
            return None if self.knows(source) else Target(source.arn, str(source), Key("its key"))
        key = self.key(found.key, source.home, role) if found.secure else None
        older = source.selector not in ("", str(found.version))
        return Target(
            arn=source.arn,
            label=str(source),
            key=key,
            tags=self._fetch(ssm.tags, found.name, source.home.region) if _tested(role, "ResourceTag/") else None,
            older_version=older or (key is not None and self._alias_moved(key, source.home, role, found.modified)),
            advanced=found.advanced,
        )

    def key(self, name: str, home: Location, role: Role) -> Key:
        """`home` is that of the secret that names the key."""
        key = self._once(("key", name, home), lambda: self._key(name, home, role))
        if key.arn is None:
            return key
        tests_aliases = _tested(role, "ResourceAliases") or key.policy.mentions("ResourceAliases")
        tests_tags = _tested(role, "ResourceTag/") or key.policy.mentions("ResourceTag/")
        alias_times = self._fetch(kms.alias_times, key.arn) if tests_aliases else None
        return replace(
            key,
            aliases=None if alias_times is None else tuple(alias_times),
            tags=self._fetch(kms.tags, key.arn) if tests_tags else None,
        )

    def _key(self, name: str, home: Location, role: Role) -> Key:
        by_alias, aws_managed = "alias/" in name, "alias/aws/" in name
        arn = None if by_alias else _key_arn(name, home)
        try:
            found = self._describe_key(name, home, role)
        except AwsError as error:
            gone = error.code == "NotFoundException" and not by_alias and Location.of(arn or "").account == role.account
            return Key(name, arn, aws_managed, "deleted" if gone else None)
        key = Key(name, found["Arn"], aws_managed or found.get("KeyManager") == "AWS", found.get("KeyState"))
        if key.aws_managed:
            return key
        policy, grants = in_parallel(lambda fetch: self._fetch(fetch, found["Arn"]), (kms.policy, kms.grants))
        return replace(key, policy=Policy("the key policy", policy), grants=_grants(grants))

    def _describe_key(self, name: str, home: Location, role: Role) -> dict[str, Any]:
        # A bare id or alias would mean this account's key.
        wanted = name if home.account == role.account else _key_arn(name, home)
        return self._once(("key metadata", wanted, home), lambda: kms.describe(self._aws, wanted, home.region))

    def _alias_moved(self, key: Key, home: Location, role: Role, written: int) -> bool:
        """Whether the alias that a parameter names may have meant another key when the parameter was written."""
        if "alias/" not in key.name or key.aws_managed or key.arn is None:
            return False
        times = self._fetch(kms.alias_times, key.arn)
        if times is None:
            return True
        created = self._describe_key(key.name, home, role).get("CreationDate")
        pointed = times.get(key.name.rpartition(":")[2], 0)
        return bool(max(pointed, created.timestamp() if created else 0) * 1000 > written)

    def _secret_target(self, source: Secret, role: Role) -> Target | None:
        name = "the secret's resource policy"
        call = call_for(source)
        try:
            found = self.secret(source)
        except AwsError:
            return replace(call, policy=Policy(name, None), exact=False)
        if found is None:
            return None
        whole = Secret(source.home, found.arn)
        default = self._once(
            ("policy", whole), lambda: _readable(lambda: secretsmanager.policy(self._aws, whole) or {})
        )
        others = self._fetch(secretsmanager.other_policies, whole)
        document = _merged([default, *others]) if others and default is not None else default
        version = source.version or found.stages.get(source.stage or "AWSCURRENT", "")
        return replace(
            call,
            arn=found.arn,
            key=self.key(found.key, source.home, role),
            policy=None if document == {} else Policy(name, document),
            all_policies=others is not None,
            tags=found.tags,
            version_id=version,
            older_version=version != found.stages.get("AWSCURRENT", ""),
            deleted=found.deleted,
        )

    def _inline_policies(self, role: str) -> list[Policy]:
        names = self._fetch(iam.inline_policy_names, role)
        if names is None:
            return [Policy("the role's inline policies", None)]
        return in_parallel(
            lambda name: Policy(f"inline policy {name}", self._fetch(iam.inline_policy, role, name)), names
        )

    def _attached_policies(self, role: str) -> list[Policy]:
        arns = self._fetch(iam.attached_policy_arns, role)
        return [Policy("the role's managed policies", None)] if arns is None else in_parallel(self.managed_policy, arns)

    def _fetch(self, fetch: Callable[..., Any], *arguments: Hashable) -> Any:
        return self._once((fetch, *arguments), lambda: _readable(lambda: fetch(self._aws, *arguments)))

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        mine: Future[T] = Future()
        with self._lock:
            result: Future[T] = self._results.setdefault(key, mine)
        if result is mine:
            try:
                mine.set_result(compute())
            except Exception as error:
                mine.set_exception(error)
        return result.result()


def call_for(secret: Secret) -> Target:
    """All that the agent's call tells, before any metadata."""
    return Target(
        arn=secret.arn,
        label=str(secret),
        key=Key("its key"),
        version_id=secret.version,
        version_stage=secret.stage,
        asks_for_id=bool(secret.version),
    )


def _key_arn(name: str, home: Location) -> str:
    if name.startswith("arn:"):
        return name
    return home.arn("kms", name if name.startswith("alias/") else f"key/{name}")


def _grants(found: list[dict[str, Any]] | None) -> tuple[Grant, ...] | None:
    if found is None:
        return None
    return tuple(
        Grant(each.get("GranteePrincipal", ""), tuple(each.get("Operations", ())), each.get("Constraints") or {})
        for each in found
    )


def _merged(documents: list[dict[str, Any]]) -> dict[str, Any]:
    return policy_of(*(statement for each in documents for statement in listed(each.get("Statement", []))))


def _readable(fetch: Callable[[], T]) -> T | None:
    try:
        return fetch()
    except (AwsError, ValueError):
        return None


def _tested(role: Role, text: str) -> bool:
    return any(policy and policy.mentions(text) for policy in (*role.policies, role.boundary))
