"""In a change set with nested stacks, a child's parameter that isn't known yet reaches the macro as a placeholder."""

import json

import pytest

from pinned_secrets._internal.macro import Provider, Request, expand
from tests.support.macro import HOME, PROVIDER, lookup, template_with

PLACEHOLDERS = [
    "{{IntrinsicFunction:root/Data.Outputs.Name/Fn::GetAtt}}",
    "{{changeSet:KNOWN_AFTER_APPLY}}",
    "/shop/{{IntrinsicFunction://parent/Bucket/Ref}}/db",
]
GIVEN = {"Ref": "Given"}
IMAGE = "111122223333.dkr.ecr.eu-west-1.amazonaws.com/web:${Given}"


def variable(value):
    return {"Environment": [{"Name": "DB", "Value": value}]}


def secret(value_from):
    return {"Secrets": [{"Name": "DB", "ValueFrom": value_from}]}


def expanded(container, given, *, kind="String", **sections):
    """The parameter's default must not take the placeholder's place."""
    declared = {"Given": {"Type": kind, "Default": "/shop/default"}}
    settings = {"PinnedSecrets": {"PinAll": True, "PinImages": True}}
    written, asked = template_with(container, Parameters=declared, Metadata=settings, **sections), []
    output = expand(
        Request(written, HOME, {"Given": given}, "this-deploy"),
        Provider(PROVIDER.service_token, PROVIDER.role, writable_names=("/shop/*",)),
        lambda parameters: asked.extend(each.name for each in parameters) or lookup(parameters),
        images=lambda images: asked.extend(images) or {},
    )
    assert "IntrinsicFunction" not in json.dumps(output)
    assert "KNOWN_AFTER_APPLY" not in json.dumps(output)
    return output["Resources"]["TaskPinned"]["Properties"], asked


@pytest.mark.parametrize("given", PLACEHOLDERS)
@pytest.mark.parametrize(
    "container",
    [
        variable({"Fn::Sub": "{{resolve:ssm-secure:${Given}}}"}),
        variable({"Fn::Sub": "x://{{resolve:ssm-secure:/shop/${Given}/db}}@db"}),
        variable({"Fn::Sub": "{{resolve:secretsmanager:${Given}:SecretString:password}}"}),
        secret(GIVEN),
        secret({"Fn::FindInMap": ["Names", GIVEN, "Db"]}),
        {"Image": {"Fn::Sub": IMAGE}},
        {"Image": GIVEN},
    ],
)
def test_it_is_left_to_the_deploy(container, given):
    properties, asked = expanded(container, given, Mappings={"Names": {"prod": {"Db": "/shop/db"}}})

    assert (asked, properties["PinnedSecrets"]["Deploy"]) == ([], "this-deploy")


@pytest.mark.parametrize("given", [f"/shop/a,{PLACEHOLDERS[0]}", ["/shop/a", PLACEHOLDERS[1]]])
def test_an_item_of_a_list_is_left_to_the_deploy(given):
    properties, asked = expanded(secret({"Fn::Select": [1, GIVEN]}), given, kind="CommaDelimitedList")

    assert (asked, properties["ContainerDefinitions"][0]["Secrets"][0]["ValueFrom"]) == ([], {"Fn::Select": [1, GIVEN]})


@pytest.mark.parametrize("given", PLACEHOLDERS)
def test_a_condition_on_it_decides_nothing(given):
    chosen = secret({"Fn::If": ["IsProd", "/shop/prod", "/shop/missing"]})

    properties, _ = expanded(chosen, given, Conditions={"IsProd": {"Fn::Equals": [GIVEN, "prod"]}})

    _, yes, no = properties["ContainerDefinitions"][0]["Secrets"][0]["Fn::If"]
    assert (yes["ValueFrom"], no["ValueFrom"]) == ("/shop/prod:7", "/shop/missing")


def test_a_mappings_default_is_not_taken_for_its_row():
    chosen = secret({"Fn::FindInMap": ["Names", GIVEN, "Db", {"DefaultValue": "/shop/other"}]})

    assert expanded(chosen, PLACEHOLDERS[0], Mappings={"Names": {"prod": {"Db": "/shop/db"}}})[1] == []


@pytest.mark.parametrize("given", PLACEHOLDERS)
def test_a_declared_secret_may_take_it(given):
    declared = {"Type": "PinnedSecrets::SecureString", "Properties": {"Name": GIVEN, "Generate": {"Length": GIVEN}}}

    properties, _ = expanded(secret(GIVEN), given, Resources={"Key": declared})

    assert {"Fn::GetAtt": ["Key", "Version"]} in properties["ContainerDefinitions"][0]["Secrets"][0]["ValueFrom"][
        "Fn::Join"
    ][1]
