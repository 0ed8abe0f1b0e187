"""Finding an execution role and its policies in the template, and preparing the role."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from pinned_secrets._internal.model.documents import parsed_policy, policy_of
from pinned_secrets._internal.model.names import NAMESPACE_TAG, SNAPSHOT_ROOT, digest, shorten
from pinned_secrets._internal.model.onboarding import ProviderRole, grant_statement
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.template.branches import Place, extended, is_object, leaves, map_leaves, objects, section
from pinned_secrets._internal.template.rename import referenced
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets._internal.template.text import Opaque, atoms, flatten, rebuild, settle

Resource = dict[str, Any]

ATTACHED_BY = {"AWS::IAM::Policy": "Roles", "AWS::IAM::ManagedPolicy": "Roles", "AWS::IAM::RolePolicy": "RoleName"}
_NAMED_IN = {
    "AWS::ECR::Repository": "RepositoryPolicyText",
    "AWS::KMS::Key": "KeyPolicy",
    "AWS::SecretsManager::ResourcePolicy": "ResourcePolicy",
}
_STACK_UUID = {"Fn::Select": [2, {"Fn::Split": ["/", {"Ref": "AWS::StackId"}]}]}


class Roles:
    """Tells which resources an expression for a role is about, however each of them spells the role."""

    def __init__(self, resources: dict[str, Resource], scope: Scope) -> None:
        self._resources, self._scope = resources, scope
        self._roles = {name for name, resource in resources.items() if resource.get("Type") == "AWS::IAM::Role"}
        self._by_name = {
            self._name(written): role
            for role in sorted(self._roles)
            for written, _ in leaves(section(resources[role], "Properties").get("RoleName"), Place())
        }

    def in_template(self, expression: Any) -> list[str]:
        return sorted(self._identities(expression) & self._roles)

    def policies(self, expression: Any) -> list[str]:
        """The resources that give that role rights, or take them away."""
        return sorted({name for identity in self._identities(expression) for name in self._policies.get(identity, ())})

    @cached_property
    def _policies(self) -> dict[str, list[str]]:
        policies: dict[str, list[str]] = {}
        for name, resource in self._resources.items():
            kind, properties = str(resource.get("Type")), section(resource, "Properties")
            if kind in ATTACHED_BY:
                identities = self._identities(properties.get(ATTACHED_BY[kind]))
            elif kind in _NAMED_IN:
                identities = referenced(properties.get(_NAMED_IN[kind])) & self._roles
            else:
                continue
            for identity in identities:
                policies.setdefault(identity, []).append(name)
        return policies

    def _identities(self, expression: Any) -> set[str]:
        """Logical ids for roles in the template, and a stand-in for the name of any other."""
        found: set[str] = set()
        for leaf, _ in leaves(expression, Place()):
            if isinstance(leaf, list):
                found.update(*map(self._identities, leaf))
            elif roles := referenced(leaf) & self._roles:
                found |= roles
            else:
                name = self._name(leaf)
                found.add(self._by_name.get(name, name))
        return found

    def _name(self, node: Any) -> str:
        parts = (
            atom if isinstance(atom, str) else self._scope.text(atom.node) or f"<{digest(_core(atom.node))}>"
            for atom in atoms(flatten(node, self._scope))
        )
        return "role/" + "".join(parts).rpartition("/")[2]


def _core(node: Any) -> Any:
    """CDK takes an imported role's name out of its ARN with Fn::Select and Fn::Split."""
    match node:
        case {"Fn::Select": [_, {"Fn::Split": [_, inner]}]}:
            return _core(inner)
    return node


def grant_id(role_id: str) -> str:
    return shorten(f"{role_id}PinnedSecrets", 255)


def prepare(role_id: str, role: Resource, provider: ProviderRole, prefix: str = "") -> tuple[Resource, Resource]:
    """The role with the trust statement and the tag, and the policy resource that grants it its namespace."""
    properties = dict(section(role, "Properties"))
    statement = provider.trust_statement()
    properties["AssumeRolePolicyDocument"] = map_leaves(
        properties.get("AssumeRolePolicyDocument"), Place(), lambda document, _: _trusting(document, statement)
    )
    namespace = next(_own_namespaces(properties.get("Tags")), None)
    if namespace is None:
        stack = {"Fn::Join": ["", [prefix, _STACK_UUID]]} if prefix else _STACK_UUID
        namespace = {"Fn::Join": ["-", [stack, shorten(role_id, 64)]]}
        properties["Tags"] = extended(properties.get("Tags"), [{"Key": NAMESPACE_TAG, "Value": namespace}], "Tags")
    root = {"Fn::Sub": "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter" + SNAPSHOT_ROOT}
    resource = rebuild(settle((Opaque(root), Opaque(namespace), "/*"), {}))
    grant = {
        "Type": "AWS::IAM::Policy",
        **({"Condition": role["Condition"]} if "Condition" in role else {}),
        "Properties": {
            "PolicyName": "pinned-secrets-snapshots",
            "Roles": [{"Ref": role_id}],
            "PolicyDocument": policy_of(grant_statement(resource)),
        },
    }
    return {**role, "Properties": properties}, grant


def _own_namespaces(tags: Any) -> Iterator[Any]:
    return (tag.get("Value") for tag, _ in objects(tags, Place()) if str(tag.get("Key")).lower() == NAMESPACE_TAG)


def _trusting(document: Any, statement: dict[str, Any]) -> Any:
    document = parsed_policy(document)
    if not is_object(document):
        raise Invalid(
            "the macro must add to AssumeRolePolicyDocument, which is not an object. Write it as one.",
            code="not-editable",
        )
    statements = map_leaves(document.get("Statement"), Place(), lambda leaf, _: [leaf] if is_object(leaf) else leaf)
    if any(each.get("Sid") == statement["Sid"] for each, _ in objects(statements, Place())):
        return document
    return {**document, "Statement": extended(statements, [statement], "the trust policy's Statement")}
