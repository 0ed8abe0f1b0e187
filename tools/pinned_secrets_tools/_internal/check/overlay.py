"""The account as it will be when the definition's resource runs: today's, under what the template creates."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from pinned_secrets._internal.access import Finding, Key, Policy, Role, Target, judge_read
from pinned_secrets._internal.aws import secretsmanager, ssm
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.documents import listed, policy_of
from pinned_secrets._internal.model.images import Repository
from pinned_secrets._internal.model.names import SNAPSHOT_ROOT
from pinned_secrets._internal.model.onboarding import namespace_of
from pinned_secrets._internal.model.references import Location, Parameter, Secret, Source, rooted
from pinned_secrets._internal.preflight import TaskSpec
from pinned_secrets._internal.preflight.inspector import Inspector, call_for
from pinned_secrets._internal.preflight.pull_rules import pulls
from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets._internal.template.unknown import Origin, StandIns
from pinned_secrets_tools._internal.check import policies
from pinned_secrets_tools._internal.check.roles import PlannedRoles
from pinned_secrets_tools._internal.check.values import (
    ALIAS,
    ATTACHMENT,
    DATABASE_SECRET,
    DATABASES,
    KEY,
    PARAMETERS,
    PLAIN_PARAMETER,
    REPOSITORY,
    ROTATION,
    SECRET,
    Deployed,
    Lookups,
    Values,
)

_POLICY = "AWS::SecretsManager::ResourcePolicy"
_RESOURCE_POLICY = "the secret's resource policy"
_DEFAULT_SECRET_KEY = "alias/aws/secretsmanager"
_KEY_NAME = re.compile(r"(arn:[a-z-]+:kms:[a-z\d-]+:\d{12}:(?=key/|alias/))?[\w/-]+", re.ASCII)
_SUFFIX = len("-AbCdEf")


class Overlay(Inspector):
    """An inspector for which the template's roles, policies, secrets, parameters and keys exist."""

    def __init__(
        self, aws: Aws, template: dict[str, Any], scope: Scope, stand_ins: StandIns, stack: Deployed | None
    ) -> None:
        super().__init__(aws)
        self._account, self._stand_ins, self._home = Inspector(aws), stand_ins, scope.home
        self._existing: dict[str, ssm.Metadata | None] = {}
        self.values = values = Values(
            template, scope, stand_ins, stack, Lookups(self._secret_arn, self._existing_parameter)
        )
        self.roles = PlannedRoles(values, self._account)
        self._made_parameters = {
            Parameter(self._home, rooted(values.attribute(each))).arn: each for each in values.of_type(*PARAMETERS)
        }
        self._made_secrets = {values.attribute(each): each for each in values.of_type(SECRET)}
        self._made_secrets |= {values.attribute(each, DATABASE_SECRET): each for each in values.of_type(*DATABASES)}
        self._made_keys = {values.attribute(each, "Arn"): each for each in values.of_type(KEY)}
        self._properties = {
            each: values.properties(each)
            for each in values.of_type(
                *PARAMETERS, *DATABASES, SECRET, KEY, ALIAS, ROTATION, ATTACHMENT, REPOSITORY, _POLICY
            )
        }
        self._late_policies: tuple[str, ...] = ()
        self._repositories: list[str] = []
        self._planned: dict[str, Role | None] = {}
        self._new_version = stand_ins.of("new version", "<new>", Origin.GENERATED)

    def turn_to(self, spec: TaskSpec) -> None:
        """Call it before judging a definition. A policy that names the definition isn't there yet when it runs."""
        self._late_policies, self._planned = spec.unordered_policies, {}
        self._repositories = [pull.image.repository.arn for pull in pulls(spec).values()]

    def creator(self, source: Source) -> str | None:
        """The logical id of the resource that is that parameter or secret."""
        if isinstance(source, Parameter):
            return self._made_parameters.get(source.arn)
        return self._made_secrets.get(self._made_arn(source) or "")

    def is_new(self, source: Source) -> bool:
        """Whether the template creates it, and the account isn't known to have it yet."""
        if not self.creator(source):
            return False
        if isinstance(source, Parameter):
            return self._existing_parameter(source.name) is None
        return bool(self._stand_ins.origins(self._made_arn(source) or ""))

    def is_unnamed(self, source: Source) -> bool:
        """Whether only the deploy will know which parameter, secret or version this is."""
        selector = source.selector if isinstance(source, Parameter) else source.stage + source.version
        if selector != self._new_version and self._stand_ins.origins(selector):
            return True
        return bool(self._stand_ins.origins(source.arn)) and not self.creator(source)

    def role(self, arn: str, *, with_policies: bool = True) -> Role | None:
        role = self.roles.role(arn, with_policies=with_policies, late=self._late_policies)
        if role is None or not with_policies:
            return role
        self._planned[role.arn] = role
        folder = f"{SNAPSHOT_ROOT}{namespace_of(role.tags or {})}/"
        snapshot = self._home.arn("ssm", f"parameter{folder}snapshot")
        return self._settled(role, policies.Subjects([snapshot, *self._repositories], role.arn))

    def repository_policy(self, repository: Repository) -> Any:
        made = {self.values.attribute(each, "Arn"): each for each in self.values.of_type(REPOSITORY)}
        written = self._properties[made[repository.arn]].get("RepositoryPolicyText") if repository.arn in made else None
        policy = policies.written_policy("", written) if written else Policy("", super().repository_policy(repository))
        for role in self._planned:
            policy = policies.settled(policy, policies.Subjects([repository.arn], role), self._stand_ins)
        return policy.document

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
        for each in parameters:
            if (logical_id := self.creator(each)) and each.arn not in self.parameters:
                self.parameters[each.arn] = self._made_parameter(each.name, logical_id)
        super().describe_parameters(each for each in parameters if not self.creator(each) and self.knows(each))

    def knows(self, parameter: Parameter) -> bool:
        return super().knows(parameter) and not self.is_unnamed(parameter.at(""))

    def secret(self, secret: Secret) -> secretsmanager.Metadata | None:
        if self.is_unnamed(secret):
            stages = {secret.stage or "AWSCURRENT": secret.version or self._new_version}
            return secretsmanager.Metadata(secret.arn, "", rotates=False, deleted=False, tags={}, stages=stages)
        arn = self._made_arn(secret)
        found = None if self.is_new(secret) else self._account.secret(secret)
        if arn is None:
            return found and replace(found, rotates=found.rotates or bool(self._naming(found.arn, ROTATION)))
        properties = self._properties[self._made_secrets[arn]]
        managed = self.values.resources[self._made_secrets[arn]]["Type"] in DATABASES
        filled = (
            managed or properties.keys() & {"SecretString", "GenerateSecretString"} or self._naming(arn, ATTACHMENT)
        )
        key = (section(properties, "MasterUserSecret") if managed else properties).get("KmsKeyId")
        return secretsmanager.Metadata(
            arn=arn,
            key=self.values.text(key or _DEFAULT_SECRET_KEY),
            rotates=managed or bool(self._naming(arn, ROTATION)) or bool(found and found.rotates),
            deleted=bool(found and found.deleted),
            tags=dict(self._tags(self._made_secrets[arn], found.tags if found else {}) or {}),
            stages=found.stages if found and found.stages else {"AWSCURRENT": self._new_version} if filled else {},
        )

    def version_ids(self, secret: Secret) -> set[str] | None:
        return set() if self.is_new(secret) else None if self.is_unnamed(secret) else self._account.version_ids(secret)

    def target(self, source: Source, role: Role) -> Target | None:
        if isinstance(source, Parameter):
            target, creator = super().target(source, role), self.creator(source)
            return replace(target, tags=self._tags(creator, target.tags)) if target and creator else target
        named = replace(source, version="") if source.version == self._new_version else source
        call = replace(call_for(source), label=str(named))
        if self.is_unnamed(source):
            return replace(call, policy=Policy(_RESOURCE_POLICY, None), exact=False)
        if self.is_new(source) and (found := self.secret(source)):
            key = self.key(found.key, source.home, role)
            target = replace(call, arn=found.arn, key=key, tags=self._tags(self._made_secrets[found.arn], {}))
        else:
            target = super().target(source, role)
        written = self._naming(target.arn, _POLICY) if target else []
        if not target or not written:
            return target
        documents = [
            policies.written_policy("", self._properties[each].get("ResourcePolicy", "unknown"), self._doubts(each))
            for each in written
        ]
        statements = (statement for each in documents for statement in listed(each.document["Statement"]))
        return replace(target, policy=Policy(_RESOURCE_POLICY, policy_of(*statements)))

    def key(self, name: str, home: Location, role: Role) -> Key:
        meant = self._aliases.get(name.rpartition(":")[2], name) if home == self._home else name
        arn = meant if meant.startswith("arn:") else home.arn("kms", f"key/{meant}")
        if arn not in self._made_keys:
            known = _KEY_NAME.fullmatch(meant) and not self._stand_ins.origins(meant)
            return super().key(meant, home, role) if known else Key(name)
        logical_id = self._made_keys[arn]
        properties = self._properties[logical_id]
        account = f"arn:{home.partition}:iam::{home.account}:root"
        default = policy_of({"Effect": "Allow", "Principal": {"AWS": account}, "Action": "kms:*", "Resource": "*"})
        return Key(
            name=arn,
            arn=arn,
            state="Disabled" if properties.get("Enabled") == "false" else "Enabled",
            policy=policies.written_policy("the key policy", properties.get("KeyPolicy", default)),
            grants=() if self._stand_ins.origins(arn) else super().key(arn, home, role).grants,
            tags=self._tags(logical_id, {}),
            aliases=tuple(alias for alias, key in self._aliases.items() if arn.endswith(key)) or None,
        )

    @cached_property
    def _aliases(self) -> dict[str, str]:
        """The key that each alias in the template means."""
        written = (self._properties[each] for each in self.values.of_type(ALIAS))
        return {self.values.text(each.get("AliasName")): self.values.text(each.get("TargetKeyId")) for each in written}

    def _settled(self, role: Role, subjects: policies.Subjects) -> Role:
        def settle(policy: Policy) -> Policy:
            return policies.settled(policy, subjects, self._stand_ins)

        return replace(
            role,
            trust=settle(role.trust),
            policies=tuple(map(settle, role.policies)),
            boundary=role.boundary and settle(role.boundary),
        )

    def _made_parameter(self, name: str, logical_id: str) -> ssm.Metadata:
        properties, existing = self._properties[logical_id], self._existing_parameter(name)
        return ssm.Metadata(
            name=name,
            version=existing.version if existing else 1,
            modified=existing.modified if existing else int(self.now.timestamp() * 1000),
            secure=self.values.resources[logical_id]["Type"] != PLAIN_PARAMETER,
            key=self.values.text(properties.get("KeyId") or "alias/aws/ssm"),
            description="",
            advanced=properties.get("Tier") == "Advanced",
        )

    def _made_arn(self, secret: Secret) -> str | None:
        """A secret's name, and its ARN without the suffix, mean it too."""
        return next((arn for arn in self._made_secrets if secret.arn in (arn, arn[:-_SUFFIX])), None)

    def _naming(self, arn: str, kind: str) -> list[str]:
        """The resources of that type whose `SecretId` is that secret."""
        spellings = (arn, arn[:-_SUFFIX], arn[:-_SUFFIX].rpartition(":")[2])
        return [each for each in self.values.of_type(kind) if self._properties[each].get("SecretId") in spellings]

    def _doubts(self, logical_id: str) -> list[str]:
        return [] if self.values.exists(logical_id) else [f"the condition of {logical_id}"]

    def _tags(self, logical_id: str, existing: Mapping[str, str] | None) -> Mapping[str, str] | None:
        """CloudFormation adds the stack's tags, and some of its own."""
        written, stack = policies.tags(self._properties[logical_id].get("Tags"), self._stand_ins), self.values.stack
        own = {"stack-name": stack.id.split("/")[1], "stack-id": stack.id, "logical-id": logical_id}
        added = {f"aws:cloudformation:{key}": value for key, value in own.items()}
        return None if written is None else {**(existing or {}), **added, **stack.tags, **written}

    def _existing_parameter(self, name: str) -> ssm.Metadata | None:
        if name not in self._existing:
            parameter = Parameter(self._home, name)
            found = {} if self._stand_ins.origins(name) else ssm.describe(self._aws, [parameter])
            self._existing[name] = found.get(parameter.arn)
        return self._existing[name]

    def _secret_arn(self, name: str) -> str | None:
        try:
            found = None if self._stand_ins.origins(name) else self._account.secret(Secret(self._home, name))
        except AwsError:
            return None
        return found.arn if found else None
