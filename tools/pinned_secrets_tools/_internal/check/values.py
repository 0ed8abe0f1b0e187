"""A template's expressions as the deploy will evaluate them, with a stand-in for each part that isn't known yet."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pinned_secrets._internal.aws import ssm
from pinned_secrets._internal.model.images import url_suffix
from pinned_secrets._internal.model.names import CUSTOM_TYPE, DECLARED_TYPE
from pinned_secrets._internal.model.references import Location, rooted
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.template.branches import NO_VALUE, as_if, call, fork, section
from pinned_secrets._internal.template.existence import exists
from pinned_secrets._internal.template.scope import Scope, as_sub, literal, sub_parts
from pinned_secrets._internal.template.unknown import STACK_NAME, Origin, StandIns

ROLE, KEY, ALIAS = "AWS::IAM::Role", "AWS::KMS::Key", "AWS::KMS::Alias"
MANAGED_POLICY, SECRET = "AWS::IAM::ManagedPolicy", "AWS::SecretsManager::Secret"
PLAIN_PARAMETER = "AWS::SSM::Parameter"
PARAMETERS = (PLAIN_PARAMETER, DECLARED_TYPE, CUSTOM_TYPE)
DATABASES = ("AWS::RDS::DBInstance", "AWS::RDS::DBCluster")
DATABASE_SECRET = "MasterUserSecret.SecretArn"
ROTATION = "AWS::SecretsManager::RotationSchedule"
ATTACHMENT = "AWS::SecretsManager::SecretTargetAttachment"
REPOSITORY = "AWS::ECR::Repository"
SNIPPET = "Fn::Transform"
_NEW_STACK_UUID = "00000000-0000-0000-0000-000000000000"

_PLAIN_REFERENCE = re.compile(r"\{\{resolve:ssm:[^{}]*\}\}")
_LONGEST_TEXT = 200_000


@dataclass(frozen=True)
class Deployed:
    """The stack that the template will update."""

    id: str
    tags: Mapping[str, str] = field(default_factory=dict)
    physical_ids: Mapping[str, str] = field(default_factory=dict)
    """By logical id."""
    running: Mapping[str, Revision] = field(default_factory=dict)
    """What each service runs, by its logical id."""
    written_images: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For `ImagesFrom`: each container's `Image` in the last deploy, by the custom resource's logical id."""

    @classmethod
    def new(cls, home: Location, name: str) -> "Deployed":
        """One that doesn't exist yet."""
        return cls(home.arn("cloudformation", f"stack/{name}/{_NEW_STACK_UUID}"))


@dataclass(frozen=True)
class Lookups:
    """What the account tells of a resource that the template names, and that may exist already."""

    secret_arn: Callable[[str], str | None] = lambda name: None
    parameter: Callable[[str], ssm.Metadata | None] = lambda name: None


class AssumingScope(Scope):
    """Takes the outcome of some conditions as given."""

    def __init__(
        self, template: dict[str, Any], home: Location, parameters: Mapping[str, Any], assumed: Mapping[str, bool]
    ) -> None:
        super().__init__(template, home, parameters)
        self._assumed = assumed

    def condition(self, name: str) -> bool | None:
        return self._assumed[name] if name in self._assumed else super().condition(name)


class Values:
    """Evaluates one template's expressions."""

    def __init__(
        self,
        template: dict[str, Any],
        scope: Scope,
        stand_ins: StandIns,
        stack: Deployed | None = None,
        lookups: Lookups | None = None,
    ) -> None:
        self.scope, self.home, self.stand_ins = scope, scope.home, stand_ins
        self.resources = {name: section(each) for name, each in section(template, "Resources").items()}
        self.stack = stack or Deployed.new(self.home, STACK_NAME)
        self._lookups = lookups or Lookups()
        self._attributes: dict[tuple[str, str], str | None] = {}
        self._pseudo = {
            "AWS::StackId": self.stack.id,
            "AWS::StackName": self.stack.id.split("/")[1],
        }

    def of_type(self, *types: str) -> Iterator[str]:
        """The logical ids of those that this deploy has, or may have."""
        return (
            name
            for name, each in self.resources.items()
            if each.get("Type") in types and self.exists(name) is not False
        )

    def exists(self, logical_id: str) -> bool | None:
        return exists(self.resources[logical_id], self.scope)

    def properties(self, logical_id: str) -> dict[str, Any]:
        return section(self.resolved(self.resources[logical_id].get("Properties")))

    def resolved(self, node: Any) -> Any:
        """Scalars become text. All that is left of the functions is a snippet, and an `Fn::If` that isn't decided."""
        if choice := as_if(node):
            condition, yes, no = choice
            outcome = self.scope.condition(condition)
            if outcome is None:
                return fork(condition, self.resolved(yes), self.resolved(no))
            return self.resolved(yes if outcome else no)
        if node is None or node == NO_VALUE or call(node)[0] == SNIPPET:
            return node
        if isinstance(node, list):
            return [each for item in node if (each := self.resolved(item)) != NO_VALUE]
        if isinstance(node, dict) and not call(node)[0]:
            return {key: each for key, item in node.items() if (each := self.resolved(item)) != NO_VALUE}
        value = self._value(node)
        if isinstance(value, str):
            return _PLAIN_REFERENCE.sub(lambda found: self.stand_ins.of(found[0], found[0]), value)
        return value

    def text(self, node: Any) -> str:
        value = self.resolved(node)
        return "" if value == NO_VALUE else value if isinstance(value, str) else self._unknown(node)

    def attribute(self, logical_id: str, name: str = "Ref") -> str:
        key = (logical_id, name)
        if key not in self._attributes:
            self._attributes[key] = None  # Ends a chain of references that is a circle.
            self._attributes[key] = self._attribute(logical_id, name)
        label = logical_id if name == "Ref" else f"{logical_id}.{name}"
        return self._attributes[key] or self.stand_ins.of(key, f"${{{label}}}")

    def _value(self, node: Any) -> Any:
        found: Any = None
        match call(node):
            case "", _:
                return literal(node)
            case "Ref", str(name):
                found = self._pseudo.get(name) or self.scope.value(node)
                return self.attribute(name) if found is None else found
            case "Fn::GetAtt", str(dotted):
                return self.attribute(*dotted.partition(".")[::2])
            case "Fn::GetAtt", [str(logical_id), *names]:
                return self.attribute(logical_id, ".".join(map(self.text, names)))
            case "Fn::Sub", argument if sub := as_sub(argument):
                variables = {name: self.text(value) for name, value in sub[1].items()}
                found = self._joined("", [self.text(part) for part in sub_parts(sub[0], variables)])
            case "Fn::Join", [str(delimiter), items]:
                found = self._joined(delimiter, self.resolved(items))
            case "Fn::Split", [str(delimiter), source] if delimiter:
                found = self._split(delimiter, self.text(source))
            case "Fn::Select", [position, source]:
                items = self.resolved(source)
                if isinstance(items, list):
                    found = {str(number): item for number, item in enumerate(items)}.get(self.text(position))
            case "Fn::FindInMap", list(arguments):
                keys = [self.text(key) for key in arguments[:3]]
                if not self.stand_ins.origins("".join(keys)):
                    found = self.scope.value({"Fn::FindInMap": [*keys, *arguments[3:]]})
        return self._unknown(node) if found is None else found

    def _joined(self, delimiter: str, items: Any) -> str | None:
        if not isinstance(items, list):
            return None
        texts = [item if isinstance(item, str) else self._unknown(item) for item in items]
        return delimiter.join(texts) if sum(len(text) + len(delimiter) for text in texts) < _LONGEST_TEXT else None

    def _split(self, delimiter: str, text: str) -> list[str] | None:
        """Neither a stack's name nor a generated one holds a colon or a slash."""
        origins = self.stand_ins.origins(text)
        exact = not origins or (delimiter in (":", "/") and Origin.ANYWHERE not in origins)
        return text.split(delimiter) if exact else None

    def _unknown(self, node: Any) -> str:
        return self.stand_ins.of(node, f"<{call(node)[0] or 'unknown'}>")

    def _attribute(self, logical_id: str, name: str) -> str | None:
        kind, home = self.resources.get(logical_id, {}).get("Type"), self.home
        physical_id = self.stack.physical_ids.get(logical_id)

        def written(key: str) -> str:
            return self.text(section(self.resources[logical_id], "Properties").get(key, ""))

        def generated(label: str, holds: str = logical_id[:8]) -> str:
            return self.stand_ins.of((logical_id, "name", label), label, Origin.GENERATED, holds=holds)

        def arn(text: str) -> str:
            return self.stand_ins.labelled(text, f"${{{logical_id}{'' if name == 'Ref' else f'.{name}'}}}")

        if kind == ROLE and name == "Ref":
            return written("RoleName") or physical_id or generated(logical_id)
        if kind == ROLE and name == "Arn":
            return arn(home.role_arn("") + (written("Path") or "/")[1:] + self.attribute(logical_id))
        if kind == MANAGED_POLICY and name in ("Ref", "PolicyArn"):
            path = (written("Path") or "/") + (written("ManagedPolicyName") or generated(logical_id))
            return physical_id or f"arn:{home.partition}:iam::{home.account}:policy{path}"
        if kind == KEY and name in ("Ref", "KeyId"):
            return physical_id or generated(f"${{{logical_id}}}", holds="")
        if kind == KEY and name == "Arn":
            return arn(home.arn("kms", f"key/{self.attribute(logical_id)}"))
        if kind == ALIAS and name == "Ref":
            return written("AliasName")
        if kind in PARAMETERS and name == "Ref":
            return written("Name") or physical_id or generated(f"${{{logical_id}}}")
        if kind in PARAMETERS and name == "Arn":
            return home.arn("ssm", f"parameter{rooted(self.attribute(logical_id))}")
        if kind in PARAMETERS and name in ("Version", "WrittenAt"):
            today = self._lookups.parameter(rooted(self.attribute(logical_id)))
            return str((today.version if name == "Version" else today.modified) if today else 1)
        if kind in (ATTACHMENT, ROTATION) and name in ("Ref", "Id"):
            secret = written("SecretId")
            return secret if secret.startswith("arn:") else self._secret_named(secret)
        if (kind == SECRET and name in ("Ref", "Id")) or (kind in DATABASES and name == DATABASE_SECRET):
            own = written("Name") if kind == SECRET else ""
            existing = self._lookups.secret_arn(own) if own else physical_id if kind == SECRET else None
            start = own or generated(logical_id, holds=logical_id[:8] if kind == SECRET else "rds!")
            whole = self.stand_ins.labelled(
                f"{start}-{generated('??????', holds='')}", self.stand_ins.shown(own) or logical_id
            )
            return existing or arn(home.arn("secretsmanager", f"secret:{whole}"))
        if kind == REPOSITORY and name == "Ref":
            return written("RepositoryName") or physical_id or generated(f"${{{logical_id}}}", holds="")
        if kind == REPOSITORY and name == "Arn":
            return arn(home.arn("ecr", f"repository/{self.attribute(logical_id)}"))
        if kind == REPOSITORY and name == "RepositoryUri":
            return arn(
                f"{home.account}.dkr.ecr.{home.region}.{url_suffix(home.partition)}/{self.attribute(logical_id)}"
            )
        return physical_id if name == "Ref" else None

    def _secret_named(self, name: str) -> str | None:
        names = {
            self.text(section(self.resources[each], "Properties").get("Name", "")): each
            for each in self.of_type(SECRET)
        }
        return self.attribute(names[name]) if name in names else self._lookups.secret_arn(name)
