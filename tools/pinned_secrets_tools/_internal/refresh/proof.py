"""Proving that a change set moves pins and nothing else. No AWS. A reason names places, and never a value."""

import copy
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pinned_secrets._internal.account.processed import Processed, definitions_in
from pinned_secrets._internal.model.names import MACRO, RESOURCE_TYPE
from pinned_secrets._internal.model.problems import Path
from pinned_secrets._internal.preflight.spec import MACRO_KEYS
from pinned_secrets._internal.template.branches import Place, leaves, objects, section
from pinned_secrets._internal.template.rename import referenced
from pinned_secrets._internal.template.scope import Scope, literal
from pinned_secrets._internal.template.text import flatten, rebuild
from pinned_secrets_tools._internal.refresh.mangling import mangled
from pinned_secrets_tools._internal.refresh.outputs import reads_an_output
from pinned_secrets_tools._internal.refresh.reach import NESTED_STACK

_PINS_ARE_IN = ("ContainerDefinitions", MACRO)
_BY_A_RESOURCE = ("ResourceReference", "ResourceAttribute")

Change = Mapping[str, Any]


def template_differences(old: Processed, new: dict[str, Any]) -> list[Path]:
    """Where two processed templates differ, but for looked-up versions and the macro's own notes."""
    return list(_differences(_without_pins(old.template, old.scope), _without_pins(new, old.scope), ()))


def moved_parameters(template: Mapping[str, Any], old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """The SSM-typed parameters that now resolve to something else. CDK's `BootstrapVersion` is only in a rule."""
    used = referenced([template.get(key) for key in ("Resources", "Outputs", "Conditions")])
    return [
        name
        for name, parameter in section(template, "Parameters").items()
        if str(section(parameter).get("Type")).startswith("AWS::SSM::Parameter::Value") and name in used
        if None not in (old.get(name), new.get(name)) and old[name] != new[name]
    ]


def replaced(changes: Collection[Change], changing: Mapping[str, Collection[str]]) -> Iterator[str]:
    """`changing` has each resource's properties that take a new value. For the others, no replacement will happen."""
    for change in (each for each in changes if each["ResourceType"] != RESOURCE_TYPE):
        name = change["LogicalResourceId"]
        fatal = {
            _target(each)
            for each in change.get("Details") or ()
            if each["Target"].get("RequiresRecreation") == "Always"
        }
        if fatal.intersection(changing.get(name, ())):
            yield f"replace {name}"


def other_changes(changes: Collection[Change], template: Processed) -> Iterator[str]:
    """Each change that is neither to a pin, nor a reference's following one, nor a look into another stack."""
    changed = {change["LogicalResourceId"] for change in changes}
    for change in changes:
        name, pinned = change["LogicalResourceId"], change["ResourceType"] == RESOURCE_TYPE
        details = change.get("Details") or ()
        if change["Action"] != "Modify":
            yield f"{change['Action'].lower()} {name}"
        elif not details and change["ResourceType"] not in (RESOURCE_TYPE, NESTED_STACK):
            yield f"modify {name}"
        followed = [_target(each) for each in details if _follows(each, changed)]
        for each in details:
            direct, dynamic = each.get("ChangeSource") == "DirectModification", each.get("Evaluation") == "Dynamic"
            # CloudFormation lists a changed reference a second time, as a direct change whose value it can't tell.
            repeated = direct and dynamic and _target(each) in followed
            a_pin = direct and pinned and _target(each) in _PINS_ARE_IN
            an_output = dynamic and reads_an_output(template.properties(name).get(_target(each)))
            if not (
                _follows(each, changed) or repeated or a_pin or an_output or each.get("ChangeSource") == "Automatic"
            ):
                cause = f", through {each['CausingEntity']}" if each.get("CausingEntity") else ""
                yield f"modify {name}/{_target(each)}{cause}"


def passes_unknowns(parent: Processed, logical_id: str) -> bool:
    """Whether a nested stack takes a parameter that a change set may not know yet."""
    given = parent.properties(logical_id).get("Parameters")
    return reads_an_output(given) or bool(referenced(given) & section(parent.template, "Resources").keys())


def edited(changes: Collection[Change]) -> list[str]:
    """The resources whose own text a change set changes."""
    return [
        change["LogicalResourceId"]
        for change in changes
        if change["Action"] != "Modify"
        or _is_direct(change)
        or not (change.get("Details") or change["ResourceType"] == NESTED_STACK)
    ]


def _is_direct(change: Change) -> bool:
    return any(each.get("ChangeSource") == "DirectModification" for each in change.get("Details") or ())


def _follows(detail: Mapping[str, Any], changed: Collection[str]) -> bool:
    return detail.get("ChangeSource") in _BY_A_RESOURCE and detail.get("CausingEntity", "").partition(".")[0] in changed


def _target(detail: Mapping[str, Any]) -> str:
    return str(detail["Target"].get("Name") or detail["Target"].get("Attribute"))


def _without_pins(template: dict[str, Any], scope: Scope) -> dict[str, Any]:
    bare = copy.deepcopy({key: part for key, part in template.items() if key != "Transform"})
    for resource in definitions_in(bare).values():
        resource.pop("DependsOn", None)
        properties = section(resource, "Properties")
        properties.pop("ServiceTimeout", None)
        properties[MACRO] = {key: each for key, each in section(properties, MACRO).items() if key not in MACRO_KEYS}
        for part in _secret_parts(properties):
            part.pop("Rotates", None)
            if "ValueFrom" in part:
                pieces = flatten(part["ValueFrom"], scope)
                if part.pop("LookedUp", None) and isinstance(pieces[-1], str):
                    pieces = tuple(filter(None, (*pieces[:-1], re.sub(r":\d+\Z", "", pieces[-1]))))
                part["ValueFrom"] = rebuild(pieces)
    return bare


def _secret_parts(properties: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """In every branch."""
    for container, _ in objects(properties.get("ContainerDefinitions"), Place()):
        logging = (section(each) for each, _ in leaves(container.get("LogConfiguration"), Place()))
        for entries in (container.get("Secrets"), *(each.get("SecretOptions") for each in logging)):
            for entry, _ in objects(entries, Place()):
                yield entry
                yield from (part for part, _ in objects(entry.get("Parts"), Place()))


def _differences(old: Any, new: Any, path: Path) -> Iterator[Path]:
    if isinstance(old, dict) and isinstance(new, dict):
        read_back = {key if key in old else mangled(key): each for key, each in new.items()}
        for key in {**old, **read_back}:
            yield from _differences(old.get(key), read_back.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, (*path, index))
    elif (text := literal(new)) is not None:
        if literal(old) not in (text, mangled(text)):
            yield path
    elif old != new:
        yield path
