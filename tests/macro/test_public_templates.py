import copy
import functools
import json
from unittest import mock

import pytest
from cfnlint.api import lint
from cfnlint.config import ConfigMixIn
from cfnlint.rules import Rules
from cfnlint.runner import Runner

from pinned_secrets._internal.template.branches import Place, objects
from pinned_secrets_tools._internal.templates import template_file
from tests.support import SHARED, needs_shared
from tests.support.macro import run, template_with

PATHS = sorted(path for path in SHARED.glob("templates/*/*") if path.suffix in (".json", ".yaml", ".yml"))
pytestmark = needs_shared


def definitions(template):
    return {
        name: each["Properties"]
        for name, each in template["Resources"].items()
        if each["Type"] == "AWS::ECS::TaskDefinition"
    }


@functools.cache
def error_rules():
    return Rules({name: rule for name, rule in Runner(ConfigMixIn([])).rules.items() if rule.severity == "error"})


def new_errors(template, output):
    """What cfn-lint finds in the macro's output, and not in the template."""
    before, after = template["Resources"], output["Resources"]
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    affected = {name for name, each in after.items() if any(other in f"{name} {each}" for other in changed)}
    found = errors(output, affected)
    return found and found - errors(template, affected | {*changed})


def errors(template, resources):
    """Every rule sees the whole template, but for the slow check of properties, which looks at those resources."""
    rule = error_rules()["E3002"]
    validate = rule.validate

    def validate_some(validator, *arguments):
        return validate(validator, *arguments) if validator.context.path.path[1] in resources else ()

    with mock.patch.object(rule, "validate", validate_some):
        found = lint(json.dumps(template), error_rules(), regions=["us-east-1"])
    return {(match.rule.id, match.message) for match in found}


def test_a_reference_that_the_macro_missed_would_be_found():
    topic = {"Type": "AWS::SNS::Topic", "Properties": {"DisplayName": {"Ref": "Task"}}}
    template = template_with({}, Resources={"Topic": topic}, Metadata={"PinnedSecrets": {"PinAll": True}})
    output = run(copy.deepcopy(template))
    assert new_errors(template, output) == set()

    output["Resources"]["Topic"] = topic
    assert [rule for rule, _ in new_errors(template, output)] == ["E1020"]


def test_they_are_all_there():
    assert len(PATHS) == 60


@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_public_template(path):
    template = template_file.read(path).template
    assert run(copy.deepcopy(template)) == template

    for properties in definitions(template).values():
        properties.setdefault("ExecutionRoleArn", "arn:aws:iam::123456789012:role/exec")
    with_references = copy.deepcopy(template)
    for properties in definitions(with_references).values():
        for container, _ in objects(properties["ContainerDefinitions"], Place()):
            container.setdefault("Environment", []).extend(
                {"Name": f"ADDED{n}", "Value": {"Fn::Sub": value}}
                for n, value in enumerate(
                    ("{{resolve:ssm-secure:/${AWS::Region}/a}}", "${AWS::StackName}:{{resolve:ssm-secure:/b:1}}")
                )
            )
    with_pin_all = {**template, "Metadata": {**template.get("Metadata", {}), "PinnedSecrets": {"PinAll": True}}}

    for changed in (with_references, with_pin_all):
        values = {name: "x" for name, each in changed.get("Parameters", {}).items() if "Default" not in each}
        output = run(copy.deepcopy(changed), values)
        assert definitions(output) == {}
        assert "resolve:ssm-secure" not in json.dumps(output)
        assert new_errors(template, output) == set()
