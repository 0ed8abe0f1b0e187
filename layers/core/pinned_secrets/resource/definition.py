"""The resource's properties, read and checked without AWS."""

import copy
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pinned_secrets import messages
from pinned_secrets.names import MACRO, digest
from pinned_secrets.preflight.bindings import Binding, Mode, Read, read_entry
from pinned_secrets.preflight.convert import convert, label
from pinned_secrets.problems import Invalid, Problem
from pinned_secrets.reference import Kind, parse
from pinned_secrets.resource.protocol import Event
from pinned_secrets.revision import CREDENTIALS, secret_lists
from pinned_secrets.settings import Settings, mistakes
from pinned_secrets.stored import records as marks

MAX_BYTES = 64 * 1024
_MACRO_KEYS = ("LogicalId", "Policies", "After", "Deploy")
"""Under `PinnedSecrets`, beside the settings. All but the first only make CloudFormation wait, or send an Update."""
_OPTIONAL_NAMES = ("Family", "ExecutionRoleArn", "TaskRoleArn")


@dataclass(frozen=True)
class Definition:
    name: str
    request: dict[str, Any]
    """For RegisterTaskDefinition, without tags, and with its secrets still as they were written."""
    settings: Settings
    needs: dict[int, Binding]
    """By the `id` of the object in `request` that each was read from."""

    def bound(self, value_from: Mapping[Binding, str], roles: Mapping[str, str]) -> dict[str, Any]:
        """The request to register. A need that has no new `valueFrom` keeps the one that was written."""
        request = copy.deepcopy(self.request)
        for written, container in zip(
            self.request["containerDefinitions"], request["containerDefinitions"], strict=True
        ):
            for (entries, key), (holder, _) in zip(secret_lists(written), secret_lists(container), strict=True):
                holder[key] = [
                    {"name": entry["Name"], "valueFrom": value_from.get(self.needs[id(entry)]) or _floating(entry)}
                    for entry in entries[key]
                ]
        return {**request, **roles}


def _floating(entry: dict[str, Any]) -> str:
    return str(entry["ValueFrom"].rpartition(":")[0] if "LookedUp" in entry else entry["ValueFrom"])


def settings_of(properties: Mapping[str, Any]) -> Settings:
    return Settings().overlaid(_written_settings(properties))


def family_of(event: Event, properties: Mapping[str, Any]) -> str:
    """Without `Family`, as natively: `<stack>-<logical id>-<random>`, except that it is the same every time."""
    generated = f"{event.owner.stack_name}-{event.name}"[:200] + "-" + digest(event.owner.path, 12)
    return str(properties.get("Family") or generated)


def tags_of(properties: Mapping[str, Any]) -> dict[str, str]:
    tags = properties.get("Tags")
    found = (tag for tag in tags if isinstance(tag, dict) and "Key" in tag) if isinstance(tags, list) else ()
    return {str(tag["Key"]): str(tag.get("Value", "")) for tag in found}


def read_definition(event: Event, shape: Any, problems: list[Problem]) -> Definition:
    """Adds what is wrong to `problems`, and reads on, so that the user learns of everything at once."""
    name, home, settings = event.name, event.owner.home, settings_of(event.properties)
    problems += [Problem(name, text) for _, text in mistakes(_written_settings(event.properties))]
    native = {
        key: value
        for key, value in event.properties.items()
        if key not in (MACRO, "TaskDefinitionArn") and not (key in _OPTIONAL_NAMES and value == "")
    }
    request = convert({**native, "Family": family_of(event, native)}, shape, name, problems)
    request.pop("tags", None)
    if len(request.get("family", "")) > marks.LONGEST_FAMILY:
        problems.append(Problem(name, f"Family is too long. Shorten it to {marks.LONGEST_FAMILY} characters."))

    needs: dict[int, Binding] = {}
    for number, container in enumerate(request.get("containerDefinitions", ())):
        prefix = f"{name}/{label(container, number)}"
        for holder, key in secret_lists(container):
            problems += _clashes(holder, key, prefix)
            for position, entry in enumerate(holder[key]):
                where = f"{prefix}/{label(entry, position)}"
                try:
                    needs[id(entry)] = read_entry(entry, where, home, settings)
                except Invalid as error:
                    problems.append(Problem(where, str(error)))
        credentials = container.get("repositoryCredentials", {})
        if credentials.get("credentialsParameter"):
            where = f"{prefix}/{CREDENTIALS}"
            try:
                source = parse(credentials["credentialsParameter"], home, Kind.SECRETS_MANAGER)
                needs[id(credentials)] = Binding(where, (Read(source),), Mode.FLOATING)
            except Invalid as error:
                problems.append(Problem(where, str(error)))

    if "executionRoleArn" not in request:
        in_container = '"ExecutionRoleArn":' in json.dumps(native.get("ContainerDefinitions"))
        message = messages.no_execution_role(has_task_role="taskRoleArn" in request, in_container=in_container)
        problems += [Problem(need.where, message) for need in needs.values()]
    return Definition(name, request, settings, needs)


def oversize(request: Mapping[str, Any], name: str) -> Iterator[Problem]:
    size = len(json.dumps(request, separators=(",", ":"), ensure_ascii=False).encode())
    if size > MAX_BYTES:
        yield Problem(
            name,
            f"with its snapshots' ARNs the definition is {size} bytes, and ECS takes 64 KiB. "
            "Move plain variables to EnvironmentFiles, or keep several secrets in one value.",
        )


def _written_settings(properties: Mapping[str, Any]) -> dict[str, Any]:
    written = properties.get(MACRO, {})
    if not isinstance(written, dict):
        return {MACRO: written}
    return {key: value for key, value in written.items() if key not in _MACRO_KEYS}


def _clashes(holder: dict[str, Any], key: str, prefix: str) -> Iterator[Problem]:
    if key == "secrets":
        plain, lists = {each.get("name") for each in holder.get("environment", ())}, ("Environment", "Secrets")
    else:
        plain, lists = set(holder.get("options", ())), ("Options", "SecretOptions")
    secrets = (label(entry, position) for position, entry in enumerate(holder[key]))
    return (Problem(f"{prefix}/{name}", message) for name, message in messages.clashes(plain, secrets, *lists))
