"""The account as it will be when one definition's resource runs."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from pinned_secrets._internal.access import Finding, Key, Policy, Role, Target, judge_read
from pinned_secrets._internal.aws import secretsmanager, ssm
from pinned_secrets._internal.model.documents import listed, parsed_policy, policy_of
from pinned_secrets._internal.model.images import Repository
from pinned_secrets._internal.model.names import SNAPSHOT_ROOT
from pinned_secrets._internal.model.onboarding import namespace_of
from pinned_secrets._internal.model.references import Location, Parameter, Secret, Source
from pinned_secrets._internal.preflight import TaskSpec
from pinned_secrets._internal.preflight.inspector import Inspector, call_for
from pinned_secrets._internal.preflight.pull_rules import pulls
from pinned_secrets._internal.stored.rollbacks import RolledBack
from pinned_secrets._internal.template.branches import section
from pinned_secrets_tools._internal.check import policies
from pinned_secrets_tools._internal.check.attributes import (
    ATTACHMENT,
    DATABASES,
    PLAIN_PARAMETER,
    ROTATION,
    SECRET_POLICY,
)
from pinned_secrets_tools._internal.check.overlay import Overlay
from pinned_secrets_tools._internal.check.roles import Viewpoint
from pinned_secrets_tools._internal.check.values import Resource

T = TypeVar("T")

_RESOURCE_POLICY = "the secret's resource policy"
_DEFAULT_SECRET_KEY = "alias/aws/secretsmanager"
_KEY_NAME = re.compile(r"(arn:[a-z-]+:kms:[a-z\d-]+:\d{12}:(?=key/|alias/))?[\w/-]+", re.ASCII)


class PlannedAccount(Inspector):
    """An inspector for which the application's roles, policies, secrets, parameters and keys exist."""

    def __init__(self, overlay: Overlay, spec: TaskSpec, viewpoint: Viewpoint) -> None:
        super().__init__(overlay.today.aws)
        self._overlay, self._today, self._viewpoint = overlay, overlay.today, viewpoint
        self._stand_ins, self._home = overlay.today.stand_ins, spec.home
        self._repositories = [pull.image.repository.arn for pull in pulls(spec).values()]
        self._planned: dict[str, Role] = {}

    def role(self, arn: str, *, with_policies: bool = True) -> Role | None:
        role = self._overlay.roles.role(arn, self._viewpoint, with_policies=with_policies)
        if role is None or not with_policies:
            return role
        self._planned[role.arn] = role
        folder = f"{SNAPSHOT_ROOT}{namespace_of(role.tags or {})}/"
        snapshot = self._home.arn("ssm", f"parameter{folder}snapshot")
        return self._settled(role, policies.Subjects([snapshot, *self._repositories], role.arn))

    def repository_policy(self, repository: Repository) -> Any:
        made = self._overlay.by_arn.get(repository.arn)
        written = made and made.properties.get("RepositoryPolicyText")
        policy = policies.written_policy("", written) if written else Policy("", super().repository_policy(repository))
        for role in self._planned:
            policy = policies.settled(policy, policies.Subjects([repository.arn], role), self._stand_ins)
        return policy.document

    def lifecycle_rules(self, repository: Repository) -> list[Any]:
        if made := self._overlay.by_arn.get(repository.arn):
            text = section(made.properties, "LifecyclePolicy").get("LifecyclePolicyText")
            return listed(section(parsed_policy(text)).get("rules", []))
        return super().lifecycle_rules(repository)

    def rolled_back(self, parameter: Parameter) -> RolledBack | None:
        """The version of one that the application declares is this deploy's to choose."""
        return None if self._overlay.creator(parameter) else super().rolled_back(parameter)

    def judge(self, role: Role, source: Source) -> Finding | None:
        role = self._planned.get(role.arn) or role
        target = self.target(source, role)
        if target is None:
            return None
        key = target.key
        subjects = policies.Subjects(
            resources=[target.arn, *([key.arn or self._home.arn("kms", "key/unknown")] if key else [])],
            role=role.arn,
            tag_values=[
                value for tags in (role.tags, target.tags, key and key.tags) for value in (tags or {}).values()
            ],
        )
        if key:
            grantees = (grant.grantee for grant in key.grants or ())
            doubted = any(self._stand_ins.match(each, role.arn) is None for each in grantees)
            policy = policies.settled(key.policy, subjects, self._stand_ins)
            key = replace(key, policy=policy, grants=None if doubted else key.grants)
        own = target.policy and policies.settled(target.policy, subjects, self._stand_ins)
        return judge_read(self._settled(role, subjects), replace(target, key=key, policy=own), self.now)

    def describe_parameters(self, sources: Iterable[Source]) -> None:
        parameters = [each for each in sources if isinstance(each, Parameter)]
        self._overlay.describe(parameters)
        for each in parameters:
            if creator := self._overlay.creator(each):
                self.parameters[each.arn] = self._made_parameter(each.name, creator)
            elif found := self._today.parameters.get(each.arn):
                self.parameters[each.arn] = found

    def knows(self, parameter: Parameter) -> bool:
        return super().knows(parameter) and not self._overlay.is_unnamed(parameter.at(""))

    def revocations(self, home: Location, versions: Iterable[Source]) -> Mapping[str, int]:
        """One listing serves every definition."""
        return self._today.account.markers if versions else {}

    def secret(self, secret: Secret) -> secretsmanager.Metadata | None:
        overlay = self._overlay
        if overlay.is_unnamed(secret):
            stages = {secret.stage or "AWSCURRENT": secret.version or overlay.new_version}
            return secretsmanager.Metadata(secret.arn, "", rotates=False, deleted=False, tags={}, stages=stages)
        made, arn = overlay.creator(secret), overlay.made_arn(secret)
        found = None if overlay.is_new(secret) else self._today.secret(secret)
        if made is None:
            return found and replace(found, rotates=found.rotates or bool(overlay.naming(found.arn, ROTATION)))
        properties, managed = made.properties, made.type in DATABASES
        filled = (
            managed or properties.keys() & {"SecretString", "GenerateSecretString"} or overlay.naming(arn, ATTACHMENT)
        )
        key = (section(properties, "MasterUserSecret") if managed else properties).get("KmsKeyId")
        return secretsmanager.Metadata(
            arn=arn,
            key=made.values.text(key or _DEFAULT_SECRET_KEY),
            rotates=managed or bool(overlay.naming(arn, ROTATION)) or bool(found and found.rotates),
            deleted=bool(found and found.deleted),
            tags=dict(_tags(made, found.tags if found else {}) or {}),
            stages=found.stages if found and found.stages else {"AWSCURRENT": overlay.new_version} if filled else {},
        )

    def version_ids(self, secret: Secret) -> set[str] | None:
        if self._overlay.is_new(secret):
            return set()
        return None if self._overlay.is_unnamed(secret) else super().version_ids(secret)

    def target(self, source: Source, role: Role) -> Target | None:
        overlay, creator = self._overlay, self._overlay.creator(source)
        if isinstance(source, Parameter):
            target = super().target(source, role)
            return replace(target, tags=_tags(creator, target.tags)) if target and creator else target
        named = replace(source, version="") if source.version == overlay.new_version else source
        call = replace(call_for(source), label=str(named))
        if overlay.is_unnamed(source):
            return replace(call, policy=Policy(_RESOURCE_POLICY, None), exact=False)
        if creator and overlay.is_new(source) and (found := self.secret(source)):
            target = replace(call, arn=found.arn, key=self.key(found.key, source.home, role), tags=_tags(creator, {}))
        else:
            target = super().target(source, role)
        written = overlay.naming(target.arn, SECRET_POLICY) if target else []
        if not target or not written:
            return target
        documents = [
            policies.written_policy("", each.properties.get("ResourcePolicy", "unknown"), self._viewpoint.doubts(each))
            for each in written
        ]
        statements = (statement for each in documents for statement in listed(each.document["Statement"]))
        return replace(target, policy=Policy(_RESOURCE_POLICY, policy_of(*statements)))

    def key(self, name: str, home: Location, role: Role) -> Key:
        aliases = self._overlay.aliases
        meant = aliases.get(name.rpartition(":")[2], name) if home == self._home else name
        arn = meant if meant.startswith("arn:") else home.arn("kms", f"key/{meant}")
        made = self._overlay.by_arn.get(arn)
        if made is None:
            known = _KEY_NAME.fullmatch(meant) and not self._stand_ins.origins(meant)
            return super().key(meant, home, role) if known else Key(name)
        account = f"arn:{home.partition}:iam::{home.account}:root"
        default = policy_of({"Effect": "Allow", "Principal": {"AWS": account}, "Action": "kms:*", "Resource": "*"})
        return Key(
            name=arn,
            arn=arn,
            state="Disabled" if made.properties.get("Enabled") == "false" else "Enabled",
            policy=policies.written_policy("the key policy", made.properties.get("KeyPolicy", default)),
            grants=() if self._stand_ins.origins(arn) else super().key(arn, home, role).grants,
            tags=_tags(made, {}),
            aliases=tuple(alias for alias, key in aliases.items() if arn.endswith(key)) or None,
        )

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        return self._today.remembered(key, compute)

    def _settled(self, role: Role, subjects: policies.Subjects) -> Role:
        def settle(policy: Policy) -> Policy:
            return policies.settled(policy, subjects, self._stand_ins)

        return replace(
            role,
            trust=settle(role.trust),
            policies=tuple(map(settle, role.policies)),
            boundary=role.boundary and settle(role.boundary),
        )

    def _made_parameter(self, name: str, made: Resource) -> ssm.Metadata:
        existing = self._today.parameter(name)
        return ssm.Metadata(
            name=name,
            version=existing.version if existing else 1,
            modified=existing.modified if existing else int(self.now.timestamp() * 1000),
            secure=made.type != PLAIN_PARAMETER,
            key=made.text("KeyId") or "alias/aws/ssm",
            description="",
            advanced=made.properties.get("Tier") == "Advanced",
        )


def _tags(made: Resource, existing: Mapping[str, str] | None) -> Mapping[str, str] | None:
    """CloudFormation adds the stack's tags, and some of its own."""
    written, stack = policies.tags(made.properties.get("Tags"), made.values.stand_ins), made.values.stack
    own = {"stack-name": stack.name, "stack-id": stack.id, "logical-id": made.id}
    added = {f"aws:cloudformation:{key}": value for key, value in own.items()}
    return None if written is None else {**(existing or {}), **added, **stack.tags, **written}
