import copy
import json

import pytest
from cfnlint.api import ManualArgs, lint

from pinned_secrets._internal.template.branches import Place, objects
from pinned_secrets_tools._internal.templates import template_file
from tests.support import SHARED, needs_shared
from tests.support.macro import run

PATHS = sorted(path for path in SHARED.glob("templates/*/*") if path.suffix in (".json", ".yaml", ".yml"))
pytestmark = needs_shared


def definitions(template):
    return {
        name: each["Properties"]
        for name, each in template["Resources"].items()
        if each["Type"] == "AWS::ECS::TaskDefinition"
    }


def errors(template):
    found = lint(json.dumps(template), config=ManualArgs(regions=["us-east-1"], ignore_checks=["W", "I"]))
    return {(match.rule.id, match.message) for match in found}


def test_they_are_all_there():
    assert len(PATHS) == 60


@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_public_template(path):
    template = template_file.read(path).template
    assert run(copy.deepcopy(template)) == template

    for properties in definitions(template).values():
        properties.setdefault("ExecutionRoleArn", "arn:aws:iam::123456789012:role/exec")
    known = errors(template)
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
        output = run(
            changed, {name: "x" for name, each in changed.get("Parameters", {}).items() if "Default" not in each}
        )
        assert definitions(output) == {}
        assert "resolve:ssm-secure" not in json.dumps(output)
        assert errors(output) <= known
