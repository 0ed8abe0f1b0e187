"""The stack, its version and its functions."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pinned_secrets._internal.aws import lambdas
from pinned_secrets._internal.model.names import PROVIDER_STACK
from pinned_secrets_tools._internal.provider.doctor.diagnosis import Diagnosis, Status
from pinned_secrets_tools._internal.provider.doctor.examination import Examination
from pinned_secrets_tools._internal.provider.source import is_newer, version_of


def status(examination: Examination) -> Iterator[Diagnosis]:
    found = examination.installed
    message = f"Stack {found.name} is {found.stack.status}."
    if remedy := found.remedy(examination.home.region):
        yield Diagnosis(Status.UNKNOWN if found.busy else Status.BROKEN, message, remedy)
    elif found.stack.status == "UPDATE_ROLLBACK_COMPLETE":
        fix = "Fix the cause that its events give, and update it again."
        yield Diagnosis(Status.WARNING, f"{message} Its last update failed, and it is as it was before.", fix)
    else:
        yield Diagnosis(Status.OK, message)


def version(examination: Examination) -> Iterator[Diagnosis]:
    has, ours = examination.installed.version, version_of(examination.source)
    message = f"The provider is {has}, and this command is {ours}."
    if has == ours:
        yield Diagnosis(Status.OK, f"The provider and this command are both {ours}.")
    elif is_newer(has, than=ours):
        yield Diagnosis(Status.WARNING, message, "Upgrade this command.")
    elif examination.installed.name == PROVIDER_STACK:
        yield Diagnosis(Status.BROKEN, message, f"Run `pinned-secrets install --region {examination.home.region}`.")
    else:
        yield Diagnosis(Status.BROKEN, message, "Update its stack with what `pinned-secrets package out` writes.")


def functions(examination: Examination) -> Iterator[Diagnosis]:
    """Each that the stack made, against the stack's own template, so that any release's can be judged."""
    for logical_id, name in examination.made("AWS::Lambda::Function"):
        yield _function(examination, name, examination.template["Resources"][logical_id]["Properties"])


def _function(examination: Examination, name: str, declared: Mapping[str, Any]) -> Diagnosis:
    found = lambdas.function(examination.aws, name)
    options = f"--function-name {name} --region {examination.home.region}"
    if not found:
        return Diagnosis(Status.BROKEN, f"{name} doesn't exist.", f"Reinstall: {examination.reinstall}")
    actual = found["Configuration"]
    if not examination.role(actual["Role"]):
        message = f"The role of {name}, {actual['Role']}, doesn't exist."
        return Diagnosis(Status.BROKEN, message, f"Reinstall: {examination.reinstall}")
    if found.get("Concurrency", {}).get("ReservedConcurrentExecutions") == 0:
        reserved = declared.get("ReservedConcurrentExecutions")
        restore = f"put-function-concurrency --reserved-concurrent-executions {reserved}"
        fix = f"Run `aws lambda {restore if reserved else 'delete-function-concurrency'} {options}`."
        return Diagnosis(Status.BROKEN, f"{name} can't run, since its reserved concurrency is 0.", fix)
    if changed := list(_differences(actual, declared, _known_values(examination))):
        message = f"{name} was changed outside its stack: {'; '.join(changed)}."
        return Diagnosis(Status.BROKEN, message, f"Undo that, or reinstall: {examination.reinstall}")
    if "Failed" in (actual.get("State"), actual.get("LastUpdateStatus")):
        reason = actual.get("StateReason") or actual.get("LastUpdateStatusReason")
        fix = f"Fix that, and run `aws lambda update-function-configuration {options}`."
        return Diagnosis(Status.BROKEN, f"Lambda failed to set up {name}: {reason}", fix)
    if actual.get("State", "Active") != "Active":
        fix = "Lambda refuses calls while it sets the function up. If a deploy fails, try again in a few minutes."
        return Diagnosis(Status.WARNING, f"{name} is {actual['State']}.", fix)
    return Diagnosis(Status.OK, f"{name} is active.")


def _known_values(examination: Examination) -> dict[str, str]:
    """The values of the template's expressions, by their JSON, as far as the stack and IAM tell them."""
    outputs, role = examination.template["Outputs"], examination.provider_role
    pairs = [(outputs[name]["Value"], value) for name, value in examination.outputs.items()]
    pairs += [({"Ref": name}, value) for name, value in examination.installed.stack.parameters.items()]
    clusters = " ".join(examination.installed.patterns("AutoRepinClusters"))
    pairs += [({"Fn::Join": [" ", {"Ref": "AutoRepinClusters"}]}, clusters)]
    pairs += [({"Fn::GetAtt": ["ProviderRole", "RoleId"]}, role.id)] if role and role.id else []
    return {json.dumps(expression): value for expression, value in pairs}


def _differences(actual: Mapping[str, Any], declared: Mapping[str, Any], known: Mapping[str, str]) -> Iterator[str]:
    for setting in ("Runtime", "Handler", "Timeout", "Role"):
        expected = known.get(json.dumps(declared.get(setting)), declared.get(setting))
        if isinstance(expected, str | int) and str(actual.get(setting)) != str(expected):
            yield f"its {setting} should be {expected}"
    if len(actual.get("Layers", ())) < len(declared.get("Layers", ())):
        yield "its layer is missing"
    if "Error" in actual.get("Environment", {}):
        return  # Lambda couldn't decrypt the variables for this caller.
    variables = actual.get("Environment", {}).get("Variables", {})
    for name, written in declared.get("Environment", {}).get("Variables", {}).items():
        expected = known.get(json.dumps(written))
        if expected is not None and variables.get(name, "").split() != expected.split():
            yield f"its variable {name} should be {expected}"
        elif name not in variables and "AWS::NoValue" not in json.dumps(written):
            yield f"its variable {name} is missing"
