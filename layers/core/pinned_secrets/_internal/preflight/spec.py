"""A task definition's properties, read and checked without AWS."""

import copy
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pinned_secrets._internal.model import messages
from pinned_secrets._internal.model.names import MACRO, digest
from pinned_secrets._internal.model.problems import Invalid, Path, Problem
from pinned_secrets._internal.model.references import Kind, Location, parse
from pinned_secrets._internal.model.revisions import CREDENTIALS, secret_lists
from pinned_secrets._internal.model.settings import Settings, mistakes
from pinned_secrets._internal.preflight.bindings import Binding, Mode, Read, as_registered, read_entry
from pinned_secrets._internal.preflight.convert import UNKNOWN, convert, label
from pinned_secrets._internal.stored import records
from pinned_secrets._internal.stored.snapshots import Owner

MAX_BYTES = 64 * 1024
MACRO_KEYS = ("LogicalId", "Policies", "After", "Deploy", "Writers", "Unordered", "Images")
"""Under `PinnedSecrets`, beside the settings. Most only make CloudFormation wait, or send an Update."""
_OPTIONAL_NAMES = ("Family", "ExecutionRoleArn", "TaskRoleArn")


@dataclass(frozen=True)
class TaskSpec:
    """What a template asks for."""

    name: str
    """The logical id as the user wrote it."""
    owner: Owner
    request: dict[str, Any]
    """For RegisterTaskDefinition, without tags, and with its secrets still as they were written."""
    settings: Settings = field(default_factory=Settings)
    bindings: Mapping[Path, Binding] = field(default_factory=dict)
    """By the path that `secret_entries` gives each entry."""
    role_is_unknown: bool = False
    """Whether it has an execution role that only the deploy will know."""
    unordered_policies: tuple[str, ...] = ()
    """The role's policy resources that name this definition, and so are applied only after it."""
    looked_up_images: tuple[str, ...] = ()
    """Each as it is written, and then `@` and the digest that the macro found."""
    known_tags: tuple[str, ...] = ()
    """For images that were kept from a running revision: that revision's notes of their tags."""
    problems: tuple[Problem, ...] = ()

    @property
    def home(self) -> Location:
        return self.owner.home


def read_spec(properties: Mapping[str, Any], owner: Owner, shape: Any, stack_tags: Mapping[str, str]) -> TaskSpec:
    """Reads on after a problem, so that the user learns of everything at once. `shape` is `ecs.request_shape`."""
    name, settings = name_of(properties, owner), settings_of(properties)
    problems = [Problem(name, text, code="bad-setting") for _, text in mistakes(_written_settings(properties))]
    native = {
        key: value
        for key, value in properties.items()
        if key not in (MACRO, "TaskDefinitionArn") and not (key in _OPTIONAL_NAMES and value == "")
    }
    request = convert({**native, "Family": family_for(native, owner, name)}, shape, name, problems)
    request.pop("tags", None)
    if len(request.get("family", "")) > records.LONGEST_FAMILY:
        problems.append(
            Problem(name, f"Family is too long. Shorten it to {records.LONGEST_FAMILY} characters.", code="limit")
        )
    problems += records.tag_problems(records.inheritable(stack_tags) | tags_of(properties), name)
    problems += _clashes(request, name)

    role_is_unknown = native.get("ExecutionRoleArn") is UNKNOWN
    bindings: dict[Path, Binding] = {}
    for path, container, variable, entry in secret_entries(request):
        where = f"{name}/{container}/{variable.removeprefix('log:')}"
        try:
            if binding := _binding(path, entry, where, owner.home, settings):
                bindings[path] = replace(binding, container=container, variable=variable)
        except Invalid as error:
            problems.append(error.at(where))
        if "executionRoleArn" not in request and not role_is_unknown:
            problems.append(Problem(where, _no_execution_role(native), code="no-execution-role"))
    return TaskSpec(
        name=name,
        owner=owner,
        request=request,
        settings=settings,
        bindings=bindings,
        role_is_unknown=role_is_unknown,
        unordered_policies=_macros_list(properties, "Unordered"),
        looked_up_images=_macros_list(properties, "Images"),
        problems=tuple(problems),
    )


def secret_entries(request: Mapping[str, Any]) -> Iterator[tuple[Path, str, str, dict[str, Any]]]:
    """Each object that names a secret, after its path, its container's name and its variable's."""
    for number, container in enumerate(request.get("containerDefinitions", ())):
        name = label(container, number)
        for holder, key in secret_lists(container):
            prefix = "" if key == "secrets" else "log:"
            for position, entry in enumerate(holder[key]):
                yield (number, key, position), name, prefix + label(entry, position), entry
        if container.get("repositoryCredentials", {}).get("credentialsParameter"):
            yield (number, CREDENTIALS), name, CREDENTIALS, container["repositoryCredentials"]


def with_secrets(request: Mapping[str, Any], value_from: Mapping[Path, str]) -> dict[str, Any]:
    """The request to register. An entry that has no new `valueFrom` keeps the one that was written."""
    bound = copy.deepcopy(dict(request))
    for number, container in enumerate(bound.get("containerDefinitions", ())):
        for holder, key in secret_lists(container):
            holder[key] = [
                {"name": label(entry, position), "valueFrom": value_from.get((number, key, position)) or _kept(entry)}
                for position, entry in enumerate(holder[key])
            ]
    return bound


def name_of(properties: Mapping[str, Any], owner: Owner) -> str:
    return str(_extras(properties).get("LogicalId", owner.logical_id))


def settings_of(properties: Mapping[str, Any]) -> Settings:
    return Settings().overlaid(_written_settings(properties))


def family_for(properties: Mapping[str, Any], owner: Owner, name: str) -> Any:
    """Without `Family`, as natively: `<stack>-<logical id>-<random>`, except that it is the same every time."""
    return properties.get("Family") or f"{owner.stack_name}-{name}"[:200] + "-" + digest(owner.path, 12)


def tags_of(properties: Mapping[str, Any]) -> dict[str, str]:
    tags = properties.get("Tags")
    found = (tag for tag in tags if isinstance(tag, dict) and "Key" in tag) if isinstance(tags, list) else ()
    return {str(tag["Key"]): str(tag.get("Value", "")) for tag in found}


def oversize(request: Mapping[str, Any], name: str) -> Iterator[Problem]:
    size = len(json.dumps(request, separators=(",", ":"), ensure_ascii=False).encode(errors="replace"))
    if size > MAX_BYTES:
        yield Problem(
            name,
            "with its snapshots' ARNs the definition is too large: ECS takes 64 KiB. "
            "Move plain variables to EnvironmentFiles, or keep several secrets in one value.",
            code="limit",
        )


def _binding(path: Path, entry: dict[str, Any], where: str, home: Location, settings: Settings) -> Binding | None:
    """`None` for an entry that is unchecked, or that only the deploy will know."""
    if path[-1] == CREDENTIALS:
        source = parse(entry["credentialsParameter"], home, Kind.SECRETS_MANAGER)
        return None if CREDENTIALS in settings.unchecked else Binding(where, (Read(source),), Mode.FLOATING)
    if _holds_unknown(entry):
        return None
    if entry.get("Name") not in settings.unchecked:
        return read_entry(entry, where, home, settings)
    if entry.keys() - {"Rotates", "LookedUp"} != {"Name", "ValueFrom"} or _names_a_version(_kept(entry)):
        raise Invalid(
            "the setting Unchecked leaves it as written, and ECS can't take a version or a reference. "
            "Remove it from Unchecked, or give it a plain ValueFrom.",
            code="bad-setting",
        )
    return None


def _names_a_version(value_from: str) -> bool:
    """Of a parameter, which would give the container an empty variable."""
    if not value_from or "{{" in value_from:
        return True
    return ":secretsmanager:" not in value_from and ":" in value_from.rpartition(":parameter")[2]


def _holds_unknown(node: Any) -> bool:
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return node is UNKNOWN or any(map(_holds_unknown, children))


def _kept(entry: dict[str, Any]) -> str:
    return as_registered(entry) if isinstance(entry.get("ValueFrom"), str) else ""


def _extras(properties: Mapping[str, Any]) -> dict[str, Any]:
    written = properties.get(MACRO)
    return written if isinstance(written, dict) else {}


def _macros_list(properties: Mapping[str, Any], key: str) -> tuple[str, ...]:
    written = _extras(properties).get(key)
    return tuple(map(str, written)) if isinstance(written, list) else ()


def _written_settings(properties: Mapping[str, Any]) -> dict[str, Any]:
    written = properties.get(MACRO, {})
    if not isinstance(written, dict):
        return {MACRO: written}
    return {key: value for key, value in written.items() if key not in MACRO_KEYS}


def _no_execution_role(properties: Mapping[str, Any]) -> str:
    in_container = '"ExecutionRoleArn":' in json.dumps(properties.get("ContainerDefinitions"), default=str)
    return messages.no_execution_role(has_task_role="TaskRoleArn" in properties, in_container=in_container)


def _clashes(request: Mapping[str, Any], name: str) -> Iterator[Problem]:
    for number, container in enumerate(request.get("containerDefinitions", ())):
        for holder, key in secret_lists(container):
            if key == "secrets":
                plain, lists = {each.get("name") for each in holder.get("environment", ())}, ("Environment", "Secrets")
            else:
                plain, lists = set(holder.get("options", ())), ("Options", "SecretOptions")
            secrets = (label(entry, position) for position, entry in enumerate(holder[key]))
            for variable, message in messages.clashes(plain, secrets, *lists):
                yield Problem(f"{name}/{label(container, number)}/{variable}", message, code="name-clash")
