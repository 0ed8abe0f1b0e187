"""The setting `Versions`, which gives a secret's version outside its `ValueFrom`.

A tool that registers the template's own definition, as a CDK hotswap does, then still has a valid one.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from pinned_secrets._internal.model.names import MACRO
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.model.settings import Settings
from pinned_secrets._internal.template.branches import Place, call, is_object, leaves, map_leaves, objects, section
from pinned_secrets._internal.template.scope import Scope

Object = dict[str, Any]

_SHAPE = "Versions must give a version for each container and variable, such as {web: {DB_PASSWORD: 3}}."
_DISABLED = "Enabled: false would ignore Versions. Remove one of the two."
_NO_VERSION = "its version in Versions must be a whole number from 1, or a declared secret's Version by Fn::GetAtt."
_NO_ENTRY = "Versions names no entry of Secrets or SecretOptions. Correct or remove it. The entries are: {}."


def with_exact_versions(logical_id: str, resource: Object, scope: Scope) -> tuple[Object, list[Problem]]:
    """The task definition as if each version had been written after its `ValueFrom`, and without the setting."""
    if "Versions" not in section(resource, "Metadata", MACRO):
        return resource, []
    resource = json.loads(json.dumps(resource, default=str))  # A copy in which no YAML alias shares an entry.
    settings = resource["Metadata"][MACRO]
    versions, path = settings.pop("Versions"), ("Resources", logical_id, "Metadata", MACRO, "Versions")
    if not (is_object(versions) and all(map(is_object, versions.values()))):
        return resource, [Problem(logical_id, _SHAPE, path, code="bad-setting")]
    if versions:
        settings.setdefault("Enabled", True)
        if Settings().overlaid(settings).enabled is False:
            return resource, [Problem(logical_id, _DISABLED, path, code="bad-setting")]

    entries: dict[tuple[str, str], list[Object]] = {}
    for container, variable, entry in _entries(resource, scope):
        entries.setdefault((container, variable), []).append(entry)
    problems = []
    for container, variables in versions.items():
        for variable, version in variables.items():
            where, at = f"{logical_id}/{container}/{variable}", (*path, container, variable)
            if not (re.fullmatch(r"[1-9][0-9]*", str(version)) or call(version)[0] == "Fn::GetAtt"):
                problems.append(Problem(where, _NO_VERSION, at, code="bad-setting"))
            elif (container, variable) not in entries:
                problems.append(
                    Problem(
                        where, _NO_ENTRY.format(", ".join(map("/".join, entries)) or "none"), at, code="bad-setting"
                    )
                )
            else:
                for entry in entries[container, variable]:
                    entry["ValueFrom"] = _with_version(entry["ValueFrom"], version)
    return resource, problems


def _entries(resource: Object, scope: Scope) -> Iterator[tuple[str, str, Object]]:
    """Each secret in any branch, with its container's name and its own, where those are known."""
    for container, _ in objects(section(resource, "Properties").get("ContainerDefinitions"), Place()):
        drivers = leaves(container.get("LogConfiguration"), Place())
        lists = [("", container.get("Secrets")), *(("log:", section(each).get("SecretOptions")) for each, _ in drivers)]
        for prefix, secrets in lists:
            for entry, _ in objects(secrets, Place()):
                container_name, name = scope.text(container.get("Name")), scope.text(entry.get("Name"))
                if container_name and name and "ValueFrom" in entry:
                    yield container_name, prefix + name, entry


def _with_version(value_from: Any, version: Any) -> Any:
    def joined(leaf: Any, _: Place) -> Any:
        parts = [leaf, version if call(version)[0] else str(version)]
        return ":".join(parts) if all(isinstance(part, str) for part in parts) else {"Fn::Join": [":", parts]}

    return map_leaves(value_from, Place(), joined)
