"""What in a template writes the parameter or secret that a use reads: `Writers(template, scope).of(use)`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from pinned_secrets._internal.macro.uses import Use
from pinned_secrets._internal.model.names import CUSTOM_TYPE, DECLARED_TYPE, RESOURCE_TYPE
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Kind
from pinned_secrets._internal.template import naming
from pinned_secrets._internal.template.branches import call, section
from pinned_secrets._internal.template.existence import exists
from pinned_secrets._internal.template.name_index import NameIndex
from pinned_secrets._internal.template.naming import SECRETS_MANAGER, SSM, Name
from pinned_secrets._internal.template.ordering import Graph
from pinned_secrets._internal.template.rename import referenced
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets._internal.template.text import Choice, Opaque, Text, flatten, rebuild, spelt
from pinned_secrets._internal.template.unknown import STACK_NAME, STAND_IN, UNKNOWN, StandIns


class _Writes(NamedTuple):
    """How a resource type writes a parameter or a secret."""

    service: str
    named_by: str
    """The property with the name. Without it, AWS makes a name up."""
    given_by: tuple[str, ...]
    """`Ref`, or the attributes, that give the name or ARN."""
    rotates: bool = False


_MANAGED = _Writes(SECRETS_MANAGER, "", ("MasterUserSecret.SecretArn",), rotates=True)
_TYPES = {
    **dict.fromkeys((DECLARED_TYPE, CUSTOM_TYPE), _Writes(SSM, "Name", ("Ref", "Arn"))),
    "AWS::SSM::Parameter": _Writes(SSM, "Name", ("Ref", "Arn")),
    "AWS::SecretsManager::Secret": _Writes(SECRETS_MANAGER, "Name", ("Ref", "Id")),
    "AWS::SecretsManager::SecretTargetAttachment": _Writes(SECRETS_MANAGER, "SecretId", ("Ref", "Id")),
    "AWS::SecretsManager::RotationSchedule": _Writes(SECRETS_MANAGER, "SecretId", ("Ref", "Id"), rotates=True),
    "AWS::RDS::DBInstance": _MANAGED,
    "AWS::RDS::DBCluster": _MANAGED,
    "AWS::Redshift::Cluster": _MANAGED._replace(given_by=("MasterPasswordSecretArn",)),
}
_RUNS_ANYTHING = (
    "Custom::",
    "AWS::CloudFormation::CustomResource",
    "AWS::CloudFormation::Stack",
    "AWS::Serverless::App",
)
_LONGEST_NAME = 2048
"""AWS refuses a longer one. Names that repeat one another would otherwise grow without bound."""
_DYNAMIC_REFERENCE = re.compile(r"\{\{resolve:[^{}]*\}\}")


@dataclass(frozen=True)
class Written:
    """The logical ids of the resources that write one source. It is false if there are none."""

    certain: tuple[str, ...] = ()
    """They write it in this deploy, unless a condition that isn't known yet leaves them out."""
    possible: tuple[str, ...] = ()
    """Their name might be the same, their condition is false, or they run the user's code and name the source."""
    upstream: tuple[str, ...] = ()
    """The custom resources and nested stacks that the definition depends on. They could write anything."""
    rotators: tuple[str, ...] = ()
    """Those that make it rotate, whatever their condition."""

    def __bool__(self) -> bool:
        return bool(self.certain or self.possible or self.upstream)


class _Access(NamedTuple):
    """How a resource uses a name."""

    writes: _Writes | None
    """`None` if it only mentions it."""
    plain: bool = False
    """Whether it writes a parameter that is certainly no SecureString."""


_Target = tuple[Name, _Access]


class _Wanted(NamedTuple):
    """What a use reads."""

    names: tuple[Name, ...]
    kind: Kind | None
    derived: bool
    """Whether a resource of this template gives part of the name. If not, it can't be a name that AWS made up."""


class Writers:
    """Matches each use with the template's resources, however each of them spells the name."""

    def __init__(self, template: dict[str, Any], scope: Scope) -> None:
        self._resources = {
            name: each for name, each in section(template, "Resources").items() if isinstance(each, dict)
        }
        self._scope, self._graph, self._stand_ins = scope, Graph(self._resources), StandIns()
        types = {name: str(resource.get("Type")) for name, resource in self._resources.items()}
        self._writes = {name: _TYPES[kind] for name, kind in types.items() if kind in _TYPES}
        others = {name: kind for name, kind in types.items() if kind not in _TYPES and kind != RESOURCE_TYPE}
        self.runs_user_code = {name for name, kind in others.items() if kind.startswith(_RUNS_ANYTHING)}
        self._spelt: dict[str, str] = {}
        self._found: dict[_Wanted, Written] = {}
        self._written: dict[tuple[frozenset[_Target], frozenset[_Target]], Written] = {}
        self._upstream: dict[str, tuple[str, ...]] = {}

    def of(self, use: Use) -> Written:
        if not (self._writes or self.runs_user_code):
            return Written()
        # Unknown parts that no writer shares all match alike, so one search serves every name of that form.
        text = self._stand_ins.merged(self._spell(use.text), but=self._shared_unknowns)
        if use.kind is Kind.SECRETS_MANAGER:
            service = SECRETS_MANAGER
        else:
            service = "" if use.kind is None and naming.starts_unknown(text) else SSM
        derived = any(name in self._resources for name in referenced(rebuild(use.text)))
        key = _Wanted(naming.names_in(text, service, self._scope.home), use.kind, derived)
        if key not in self._found:
            self._found[key] = self._find(key)
        return replace(self._found[key], upstream=self.upstream(use.definition))

    def upstream(self, definition: str) -> tuple[str, ...]:
        """The custom resources and nested stacks that it depends on."""
        if definition not in self._upstream:
            earlier = self._graph.upstream(definition) if self.runs_user_code else set()
            self._upstream[definition] = tuple(sorted(self.runs_user_code & earlier))
        return self._upstream[definition]

    def _find(self, wanted: _Wanted) -> Written:
        same, similar = set[_Target](), set[_Target]()
        for name in wanted.names:
            for other in self._index.near(name.text):
                if name.service and other.service and name.service != other.service:
                    continue
                for access in self._targets[other]:
                    if access.writes and other.text == name.text and other.sure and name.sure:
                        same.add((other, access))
                    elif _might_write(other, access, name, wanted):
                        similar.add((other, access))
        key = frozenset(same), frozenset(similar)
        if key not in self._written:
            certain = [each for each in self._using(same) if exists(self._resources[each], self._scope) is not False]
            self._written[key] = Written(
                certain=tuple(certain),
                possible=tuple(each for each in self._using(same | similar) if each not in certain),
                rotators=tuple(each for each in self._using(same) if self._writes[each].rotates),
            )
        return self._written[key]

    def _using(self, targets: set[_Target]) -> list[str]:
        return sorted({resource for name, access in targets for resource in self._targets[name][access]})

    @cached_property
    def _targets(self) -> dict[Name, dict[_Access, list[str]]]:
        """The resources that write or mention each name."""
        written = [
            (each, self._name_of(each), _Access(writes, _is_plain(self._resources[each])))
            for each, writes in self._writes.items()
        ]
        mentioned = [(each, word, _Access(None)) for each in self.runs_user_code for word in set(self._mentions(each))]
        targets: dict[Name, dict[_Access, list[str]]] = {}
        for resource, text, access in (*written, *mentioned):
            for name in naming.names_in(text, access.writes.service if access.writes else "", self._scope.home):
                targets.setdefault(name, {}).setdefault(access, []).append(resource)
        return targets

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex(self._targets)

    @cached_property
    def _shared_unknowns(self) -> set[str]:
        return {part for name in self._targets for part in STAND_IN.findall(name.text)}

    def _mentions(self, resource: str) -> Iterator[str]:
        """Each word in its properties and, for a path, whatever is beneath it."""
        pending: list[Any] = [{**section(self._resources[resource], "Properties"), "ServiceToken": ""}]
        while pending:
            node = pending.pop()
            if isinstance(node, list):
                pending += node
            elif isinstance(node, dict) and call(node)[0] in ("", "Fn::If", "Fn::ToJsonString", "Fn::Base64"):
                pending += node.values()
            else:
                for word in naming.words(self._spell_node(node)):
                    yield word
                    if word.startswith("/") and not naming.is_vague(word):
                        yield f"{word.rstrip('/')}/{UNKNOWN}"

    def _name_of(self, resource: str) -> str:
        """The name or ARN of what it writes."""
        if resource not in self._spelt:
            self._spelt[resource] = made_up = f"<{resource}>"  # Also ends a chain of references that is a circle.
            written = section(self._resources[resource], "Properties").get(self._writes[resource].named_by, "")
            name = self._spell_node(written) or made_up
            self._spelt[resource] = name if len(name) <= _LONGEST_NAME else made_up
        return self._spelt[resource]

    def _spell_node(self, node: Any) -> str:
        try:
            return self._spell(flatten(node, self._scope))
        except Invalid:
            return self._stand_ins.of(node)

    def _spell(self, text: Text) -> str:
        return _DYNAMIC_REFERENCE.sub(lambda match: self._stand_ins.of(match[0]), spelt(text, self._scope, self._open))

    def _open(self, piece: Choice | Opaque) -> str:
        """For a piece that the parameters don't settle."""
        match call(piece.node if isinstance(piece, Opaque) else None):
            case "Ref", "AWS::StackName":
                return STACK_NAME
            case "Ref", str(resource) if resource in self._resources:
                return self._attribute(resource, "Ref")
            case "Fn::GetAtt", str(path):
                return self._attribute(*path.partition(".")[::2])
            case "Fn::GetAtt", [str(resource), *attribute]:
                return self._attribute(resource, ".".join(map(str, attribute)))
        return self._stand_ins.of(piece.node if isinstance(piece, Opaque) else piece)

    def _attribute(self, resource: str, attribute: str) -> str:
        writes = self._writes.get(resource)
        if not writes or attribute not in writes.given_by:
            return self._stand_ins.of((resource, attribute))
        name, home = self._name_of(resource), self._scope.home
        if writes.service == SSM:
            return name if attribute == "Ref" else home.arn(SSM, f"parameter/{name}")
        return name if name.startswith("arn:") else home.arn(SECRETS_MANAGER, f"secret:{name}{naming.RANDOM_SUFFIX}")


def _might_write(target: Name, access: _Access, name: Name, wanted: _Wanted) -> bool:
    if target.text.startswith("<") and not wanted.derived:
        return False
    if wanted.kind is Kind.SSM_SECURE and access.plain:
        return False
    if not access.writes and (naming.is_vague(name.text) or naming.is_vague(target.text)):
        return name.text == target.text
    return naming.may_match(name.text, target.text)


def _is_plain(resource: dict[str, Any]) -> bool:
    kind = section(resource, "Properties").get("Type")
    return resource["Type"] == "AWS::SSM::Parameter" and kind in ("String", "StringList")
