import json
import subprocess

import pytest

from pinned_secrets._internal.model.references import Location, Parameter
from pinned_secrets._internal.stored import ciphertext
from tests.macro.test_cases import CASES
from tests.support import ROOT, tool

TRANSFORM = "Transform: PinnedSecrets\n"
EXAMPLE = (ROOT / "examples/fargate-service.yaml").read_text()
DECLARED = (ROOT / "examples/declared-secret.yaml").read_text()
REFERENCE = "{{resolve:ssm-secure:/shop/prod/api-key:1}}"
GENERATE = "Generate: {Length: 40, Serial: 1}"
SEALED = ciphertext.pack(b"blob", Parameter(Location("aws", "eu-west-1", "111122223333"), "/shop/key"))
ALONE = f"""{TRANSFORM}
Parameters:
  Serial: {{Type: Number}}
Resources:
  Key:
    Type: PinnedSecrets::SecureString
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties: {{Name: /shop/key, Encrypted: {SEALED}, Tags: [{{Key: serial, Value: !Ref Serial}}]}}
Outputs:
  All: {{Value: !Sub "${{Key}} ${{Key.Arn}} ${{Key.Version}}"}}
"""
LOOP = """Transform: [{}]
Resources:
  Fn::ForEach::Keys:
    - Leaf
    - [a, b]
    - Key${{Leaf}}: {{Type: PinnedSecrets::SecureString, Properties: {{Name: !Sub "/shop/${{Leaf}}", Generate: {{}}}}}}
"""


def case(name):
    return (CASES / f"{name}.in.yaml").read_text().replace(
        "- Name: web\n", "- Name: web\n          Image: web\n"
    ) + TRANSFORM


TEMPLATES = {
    **{
        name: (case(name), set())
        for name in ("literal", "sub", "join", "mapping", "conditions", "log-options", "value-from")
    },
    "mapping read elsewhere": (
        case("mapping").replace(
            "Resources:",
            "Resources:\n  Queue: {Type: AWS::SQS::Queue, Properties: {QueueName: !FindInMap [Db, prod, Password]}}",
        ),
        {"E1027"},
    ),
    "label": (EXAMPLE.replace("api-key:1", "api-key:live"), set()),
    "no transform": (EXAMPLE.replace(TRANSFORM, ""), {"E1027", "E9701"}),
    "no transform, ValueFrom": (case("value-from").replace(TRANSFORM, ""), {"E9701"}),
    "disabled": (EXAMPLE + "Metadata: {PinnedSecrets: {Enabled: false}}\n", {"E1027"}),
    "another resource": (EXAMPLE.replace("ClusterName: !Ref AWS::StackName", f'ClusterName: "{REFERENCE}"'), {"E1027"}),
    "command": (
        EXAMPLE.replace("Image: !Ref Image", f'Image: !Ref Image\n          Command: ["{REFERENCE}"]'),
        {"E1027", "E9701"},
    ),
    "setting": (EXAMPLE + "Metadata: {PinnedSecrets: {Nope: 1}}\n", {"E9701"}),
    "snippet": (EXAMPLE.replace("ClusterName: !Ref AWS::StackName", "Fn::Transform: {Name: PinnedSecrets}"), {"E9701"}),
    "native mistake": (EXAMPLE.replace("NetworkMode", "NetworkMod"), {"E3002", "E3048"}),
    "declared, encrypted": (DECLARED.replace(GENERATE, f"Encrypted: {SEALED}"), set()),
    "declared alone": (ALONE, set()),
    "declared, SAM": (ALONE.replace(TRANSFORM, "Transform: [AWS::Serverless-2016-10-31, PinnedSecrets]\n"), set()),
    "declared, loop": (LOOP.format("AWS::LanguageExtensions, PinnedSecrets"), set()),
    "declared, loop too late": (LOOP.format("PinnedSecrets, AWS::LanguageExtensions"), {"E9701"}),
    "declared, by ARN": (DECLARED.replace("${SessionKey}}}", "${SessionKey.Arn}:${SessionKey.Version}}}"), set()),
    "declared, no transform": (ALONE.replace(TRANSFORM, ""), {"E9701"}),
    "declared, plain text": (DECLARED.replace(GENERATE, "Encrypted: hunter2"), {"E9701"}),
    "declared, length": (DECLARED.replace("Length: 40", "Length: 0"), {"E9701"}),
    "declared, attribute": (DECLARED.replace("SessionKey.Version", "SessionKey.Value"), {"E9701"}),
    "declared, no such parameter": (DECLARED.replace("Serial: 1", "Serial: !Ref Serial"), {"E1020"}),
    "wrong order": (
        EXAMPLE.replace(TRANSFORM, "Transform: [PinnedSecrets, AWS::LanguageExtensions]\n")
        + "  Fn::ForEach::Names: [Name, [A], {'Out${Name}': {Value: x}}]\n",
        {"E9701"},
    ),
}


def lint(*paths):
    command = [tool("dev", "cfn-lint"), "-a", "pinned_secrets_tools.lint", "--format", "json", "--", *paths]
    return json.loads(subprocess.run(command, capture_output=True, text=True).stdout)


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lint")
    for name, (text, _) in TEMPLATES.items():
        (folder / f"{name}.yaml").write_text(text)
    found = [each for each in lint(*folder.iterdir()) if each["Level"] == "Error" or "/declared" in each["Filename"]]
    return {name: [each for each in found if each["Filename"].endswith(f"/{name}.yaml")] for name in TEMPLATES}


@pytest.mark.parametrize("name", TEMPLATES)
def test_the_rules_that_fire(findings, name):
    assert {each["Rule"]["Id"] for each in findings[name]} == TEMPLATES[name][1], findings[name]


def test_a_refusal_has_its_line(findings):
    lines = TEMPLATES["command"][0].splitlines()

    assert all("Command" in lines[each["Location"]["Start"]["LineNumber"] - 1] for each in findings["command"])


def test_the_examples_and_the_provider_are_clean():
    assert lint(ROOT / "template.yaml", *(ROOT / "examples").glob("*.yaml")) == []
