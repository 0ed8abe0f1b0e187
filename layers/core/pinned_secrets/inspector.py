"""Gathering what the access analysis needs. Metadata only, and each document once."""

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from pinned_secrets.access import Finding, Grant, Key, Policy, Role, Target, judge_read
from pinned_secrets.aws import iam, kms, secretsmanager, ssm
from pinned_secrets.aws.errors import AwsError
from pinned_secrets.aws.session import Aws, in_parallel, together
from pinned_secrets.reference import Location, Parameter, Secret, Source

T = TypeVar("T")


class Inspector:
    """One view of the account. For a fresh one, make another."""

    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._lock = threading.Lock()
        self._results: dict[Hashable, Future[Any]] = {}
        self._described: set[str] = set()
        self.parameters: dict[str, ssm.Metadata] = {}
        """By ARN: those given to `describe_parameters` that exist."""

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
            lambda: boundary and self.managed_policy(boundary, "the permissions boundary"),
        )
        return replace(role, policies=(*inline, *attached), boundary=limit or None)

    def managed_policy(self, arn: str, kind: str = "managed policy") -> Policy:
        return Policy(f"{kind} {arn.rpartition('/')[2]}", self._fetch(iam.managed_policy, arn))

    def describe_parameters(self, sources: Iterable[Source]) -> None:
        """Fetches metadata in bulk. Call it before judging many parameters."""
        new = {each.arn: each for each in sources if isinstance(each, Parameter) and each.arn not in self._described}
        self.parameters |= ssm.describe(self._aws, (each for each in new.values() if each.pinnable))
        self._described |= new.keys()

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
            return None if source.pinnable else Target(source.arn, str(source), Key("its key"))
        return Target(
            source.arn,
            str(source),
            self.key(found.key, source.home, role) if found.secure else None,
            tags=self._fetch(ssm.tags, found.name, source.home.region) if _tested(role, "ResourceTag/") else None,
            older_version=source.selector not in ("", str(found.version)),
            advanced=found.advanced,
        )

    def key(self, name: str, home: Location, role: Role) -> Key:
        """`home` is that of the secret that names the key."""
        key = self._once(("key", name, home), lambda: self._key(name, home, role))
        if key.arn is None:
            return key
        aliases, tags = (
            _tested(role, text) or key.policy.mentions(text) for text in ("ResourceAliases", "ResourceTag/")
        )
        return replace(
            key,
            aliases=self._fetch(kms.aliases, key.arn) if aliases else None,
            tags=self._fetch(kms.tags, key.arn) if tags else None,
        )

    def _key(self, name: str, home: Location, role: Role) -> Key:
        by_alias, aws_managed = "alias/" in name, "alias/aws/" in name
        arn = None if by_alias else name if name.startswith("arn:") else home.arn("kms", f"key/{name}")
        # An alias means another key in another account.
        wanted = name if home.account == role.account or name.startswith("arn:") else arn or home.arn("kms", name)
        try:
            found = kms.describe(self._aws, wanted, home.region)
        except AwsError as error:
            gone = error.code == "NotFoundException" and not by_alias and Location.of(arn or "").account == role.account
            return Key(name, arn, aws_managed, "deleted" if gone else None)
        key = Key(name, found["Arn"], aws_managed or found.get("KeyManager") == "AWS", found.get("KeyState"))
        if key.aws_managed:
            return key
        policy, grants = in_parallel(lambda fetch: self._fetch(fetch, found["Arn"]), (kms.policy, kms.grants))
        if grants is not None:
            grants = tuple(
                Grant(
                    each.get("GranteePrincipal", ""), tuple(each.get("Operations", ())), each.get("Constraints") or {}
                )
                for each in grants
            )
        return replace(key, policy=Policy("the key policy", policy), grants=grants)

    def _secret_target(self, source: Secret, role: Role) -> Target | None:
        name = "the secret's resource policy"
        try:
            found = self.secret(source)
        except AwsError:
            return Target(source.arn, str(source), Key("its key"), Policy(name, None), exact=False)
        if found is None:
            return None
        whole = Secret(source.home, found.arn)
        document = self._once(
            ("policy", whole), lambda: _readable(lambda: secretsmanager.policy(self._aws, whole) or {})
        )
        return Target(
            found.arn,
            str(source),
            self.key(found.key, source.home, role),
            None if document == {} else Policy(name, document),
            found.tags,
            source.version or found.stages.get(source.stage or "AWSCURRENT", ""),
            source.stage,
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

    def _fetch(self, fetch: Callable[..., Any], *arguments: str) -> Any:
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


def _readable(fetch: Callable[[], T]) -> T | None:
    try:
        return fetch()
    except (AwsError, ValueError):
        return None


def _tested(role: Role, text: str) -> bool:
    return any(policy and policy.mentions(text) for policy in (*role.policies, role.boundary))
