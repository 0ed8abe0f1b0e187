import copy
import json
from dataclasses import replace

import pytest

from pinned_secrets._internal.macro import Request, plan
from pinned_secrets._internal.model.references import Location, Parameter
from pinned_secrets._internal.stored import ciphertext
from tests.support import provider
from tests.support.declared import NAME, TOKEN
from tests.support.evaluator import Evaluator
from tests.support.macro import PROVIDER, lookup, run, template_with
from tests.support.provider import HOME

WRITER = replace(PROVIDER, writable_names=("/shop/*",))
ARN = HOME.arn("ssm", f"parameter{NAME}")
ARN_START = "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter"
SEALED = ciphertext.pack(b"blob", Parameter(HOME, NAME))
SECTIONS = {
    "Parameters": {
        "Leaf": {"Type": "String", "Default": "key"},
        "Own": {"Type": "String", "Default": "yes"},
        "Hidden": {"Type": "String", "NoEcho": True, "Default": "key"},
    },
    "Conditions": {
        "IsOwn": {"Fn::Equals": [{"Ref": "Own"}, "yes"]},
        "IsNotOwn": {"Fn::Not": [{"Condition": "IsOwn"}]},
        "IsHidden": {"Fn::Equals": [{"Ref": "Hidden"}, "key"]},
    },
}


def secret(name=NAME, condition=None, **properties):
    resource = {"Type": "PinnedSecrets::SecureString", "Properties": {"Name": name, **(properties or {"Generate": {}})}}
    return {**resource, "Condition": condition} if condition else resource


def reference(body, variables=None):
    text = f"{{{{resolve:ssm-secure:{body}}}}}"
    return {"Environment": [{"Name": "KEY", "Value": {"Fn::Sub": [text, variables] if variables else text}}]}


def value_from(node):
    return {"Secrets": [{"Name": "KEY", "ValueFrom": node}]}


def template(container, key=None, *, pin_all=True, **resources):
    metadata = {"PinnedSecrets": {"PinAll": pin_all}}
    return template_with(container, **SECTIONS, Metadata=metadata, Resources={"Key": key or secret(), **resources})


def received(output, **parameters):
    """The task definition's properties, with Key at version 3 and Other at version 5."""
    attributes = {"Key": NAME, "Key.Arn": ARN, "Key.Version": "3", "Other.Version": "5"}
    return Evaluator(output, parameters, attributes).value(output["Resources"]["TaskPinned"]["Properties"])


def pinned(output, **parameters):
    entry = received(output, **parameters)["ContainerDefinitions"][0]["Secrets"][0]
    times = {"3": "Key-WrittenAt", "5": "Other-WrittenAt"}
    assert entry.get("WrittenAt", "") == times.get(entry["ValueFrom"][-1], "")
    return entry["ValueFrom"]


def at_deploy(output):
    return "Deploy" in output["Resources"]["TaskPinned"]["Properties"]["PinnedSecrets"]


def problems(resources, home=HOME, writer=WRITER, **sections):
    return plan(Request({**SECTIONS, "Resources": resources, **sections}, home), writer, lookup).problems


def no_lookup(parameters):
    raise AssertionError(parameters)


def test_a_template_of_secrets_alone_keeps_ids_and_attributes():
    written = {
        "Resources": {"Key": {**secret(), "DeletionPolicy": "Retain"}},
        "Outputs": {"A": {"Value": {"Ref": "Key"}}},
    }
    before = copy.deepcopy(written)

    output = run(written, provider=WRITER, look=no_lookup)

    assert written == before
    assert output["Outputs"] == written["Outputs"]
    assert output["Resources"] == {
        "Key": {
            "Type": "Custom::PinnedSecureString",
            "DeletionPolicy": "Retain",
            "Properties": {"ServiceToken": TOKEN, "ServiceTimeout": 360, "Name": NAME, "Generate": {}},
        }
    }
    function = provider.properties("SecureStringFunction", {"WritableNames": "*"})
    assert (function["FunctionName"], function["Timeout"]) == (TOKEN.rpartition(":")[2], "300")


@pytest.mark.parametrize(
    ("container", "expected"),
    [
        (reference("${Key}"), NAME),
        (reference("${Key.Arn}"), ARN),
        (reference(NAME), NAME),
        (reference(NAME[1:]), NAME[1:]),
        (reference("/shop/${Leaf}"), NAME),
        (reference(ARN_START + "${Key}"), ARN),
        (reference(ARN_START + NAME), ARN),
        (reference("${Key}:${Key.Version}"), NAME),
        (value_from({"Ref": "Key"}), NAME),
        (value_from({"Fn::GetAtt": "Key.Arn"}), ARN),
        (value_from(NAME), NAME),
        (value_from(ARN), ARN),
    ],
)
@pytest.mark.parametrize("kind", ["PinnedSecrets::SecureString", "Custom::PinnedSecureString"])
def test_a_reference_takes_the_version(container, expected, kind):
    output = run(template(container, {**secret(), "Type": kind}), provider=WRITER, look=no_lookup)

    assert pinned(output) == f"{expected}:3"
    assert not at_deploy(output)
    assert "Key" in output["Resources"]["TaskPinned"]["DependsOn"]


def test_the_form_that_status_reads():
    output = run(template(reference("${Key}")), provider=WRITER)

    assert output["Resources"]["TaskPinned"]["Properties"]["ContainerDefinitions"][0]["Secrets"] == [
        {
            "Name": "KEY",
            "ValueFrom": {"Fn::Join": ["", [{"Ref": "Key"}, ":", {"Fn::GetAtt": ["Key", "Version"]}]]},
            "Type": "SecureString",
            "WrittenAt": {"Fn::GetAtt": ["Key", "WrittenAt"]},
        }
    ]


def test_a_composed_value_takes_each_version_from_its_own_place():
    value = "{{resolve:ssm-secure:${Key}}}@{{resolve:ssm-secure:/shop/other}}/{{resolve:ssm-secure:/shop/db}}"
    container = {"Environment": [{"Name": "URL", "Value": {"Fn::Sub": value}}]}

    output = run(template(container, Other=secret("/shop/other")), provider=WRITER)

    parts = received(output)["ContainerDefinitions"][0]["Secrets"][0]["Parts"]
    assert [part.get("ValueFrom") for part in parts[::2]] == [f"{NAME}:3", "/shop/other:5", "/shop/db:7"]
    assert not at_deploy(output)


@pytest.mark.parametrize("body", [f"{NAME}:2", "${Key}:2", "${Key}:live"])
def test_a_version_that_the_template_names_stays(body):
    assert pinned(run(template(reference(body)), provider=WRITER)) == body.replace("${Key}", NAME)


def test_a_secret_that_floats_stays_as_written():
    container = {"Secrets": [{"Name": "KEY", "ValueFrom": {"Ref": "Key"}}, {"Name": "DB", "ValueFrom": "/shop/db:1"}]}

    assert pinned(run(template(container, pin_all=False), provider=WRITER)) == NAME


@pytest.mark.parametrize(
    ("container", "key", "changed", "then", "known"),
    [
        (reference("/shop/${Leaf}"), secret(), {"Leaf": "db"}, "/shop/db", True),
        (reference(NAME), secret({"Fn::Sub": "/shop/${Leaf}"}), {"Leaf": "db"}, NAME, True),
        (reference(NAME), secret(condition="IsOwn"), {"Own": "no"}, NAME, True),
        (
            reference("${N}", {"N": {"Fn::If": ["IsOwn", {"Ref": "Key"}, "/shop/db"]}}),
            secret(condition="IsOwn"),
            {"Own": "no"},
            "/shop/db",
            True,
        ),
        (reference("/shop/${Hidden}"), secret(), {"Hidden": "db"}, "/shop/db", False),
        (reference(NAME), secret(condition="IsHidden"), {"Hidden": "db"}, NAME, False),
        (
            reference("${N}", {"N": {"Fn::If": ["IsHidden", {"Ref": "Key"}, "/shop/db:1"]}}),
            secret(),
            {"Hidden": "db"},
            "/shop/db:1",
            False,
        ),
    ],
)
def test_the_version_goes_only_with_its_own_name(container, key, changed, then, known):
    output = run(template(container, key), provider=WRITER)

    assert (pinned(output), pinned(output, **changed)) == (f"{NAME}:3", then)
    assert at_deploy(output) != known


def test_one_name_under_two_conditions():
    written = template(reference(NAME), secret(condition="IsOwn"), Other=secret(condition="IsNotOwn"))

    output = run(written, provider=WRITER)

    assert (pinned(output), pinned(output, Own="no")) == (f"{NAME}:3", f"{NAME}:5")


def test_a_name_with_the_stacks_name_is_compared_in_the_deploy():
    output = run(template(reference(NAME), secret({"Fn::Sub": "/${AWS::StackName}/key"})), provider=WRITER)

    assert pinned(output) == f"{NAME}:3"


def test_an_imported_name_takes_no_version():
    output = run(template(value_from({"Fn::ImportValue": "arn"})), provider=WRITER)

    assert (pinned(output), at_deploy(output)) == ("imported-arn", True)


def test_a_secret_that_waits_for_its_user_is_refused():
    written = template(reference(NAME), {**secret(), "DependsOn": "Task"})

    (problem,) = plan(Request(written, HOME), WRITER, lookup).problems

    assert "Key writes this secret but depends on Task" in problem.message


@pytest.mark.parametrize(
    ("resource", "path", "expected"),
    [
        (secret("/billing/key"), ("Name",), "WritableNames is /shop/*"),
        (secret({"Fn::Sub": "/billing/${Leaf}"}), ("Name",), "may not write /billing/key"),
        (secret({"Fn::Sub": "/billing/${AWS::StackName}"}), ("Name",), "may not write /billing/..."),
        (secret({"Fn::Sub": "shop/${AWS::StackName}"}), ("Name",), "starts with a slash"),
        (secret(Generate={"Length": {"Ref": "Leaf"}}), ("Generate", "Length"), "whole number"),
        (secret(Generate=None), ("Generate",), "must be an object"),
        (secret("/shop/b", Encrypted=SEALED), ("Encrypted",), "another name"),
        (secret(Encrypted="{{resolve:ssm-secure:/a}}"), ("Encrypted",), "not the whole"),
        (secret(Generate={"Fn::If": ["IsOwn", {"Ref": "AWS::NoValue"}, {}]}), (), "exactly one"),
        ({**secret(), "Properties": {"Fn::If": ["IsOwn", secret()["Properties"], {}]}}, (), "Write it as an object"),
    ],
)
def test_a_refusal_has_its_place(resource, path, expected):
    (problem,) = problems({"Key": resource})

    assert (problem.where, problem.path) == ("Key", ("Resources", "Key", "Properties", *path))
    assert expected in problem.message


@pytest.mark.parametrize(
    "resource",
    [
        secret(Generate={"Length": 40, "ExcludePunctuation": True, "Serial": {"Ref": "Hidden"}}),
        secret("{{resolve:ssm:/names/key}}"),
        secret({"Fn::ImportValue": "name"}, Encrypted=SEALED),
        secret(
            Generate={"Fn::If": ["IsHidden", {}, {"Ref": "AWS::NoValue"}]},
            Encrypted={"Fn::If": ["IsHidden", {"Ref": "AWS::NoValue"}, SEALED]},
        ),
        secret("/billing/key", condition="IsNotOwn"),
    ],
)
def test_what_may_be_right_passes(resource):
    assert problems({"Key": resource}) == []


def test_offline_nothing_is_held_against_a_guess():
    offline = Location.in_region("eu-west-1", "")
    by_parameter = secret({"Fn::Sub": "/shop/${Own}"}, Encrypted=SEALED)

    assert problems({"Key": secret(Encrypted=SEALED), "Other": by_parameter}, offline) == []
    assert "another region" in problems({"Key": secret(Encrypted=SEALED)}, replace(HOME, region="eu-west-1"))[0].message


def test_refusals_of_the_whole_template():
    loop = {"Fn::ForEach::Keys": ["N", ["a"], {"Key${N}": secret()}]}
    outputs = {"Leak": {"Value": {"Fn::Sub": "${Key.Value} ${Key.Version}"}}}

    found = [
        *problems({"Key": secret()}, writer=PROVIDER),
        *problems({"Key": secret(), "Other": secret({"Fn::Sub": "/shop/${Leaf}"})}),
        *problems({"Key": secret()}, Outputs=outputs),
        *problems(loop),
    ]

    expected = ["WritableNames is empty", "Key has the same Name", "no attribute Value", "must be expanded first"]
    assert [text in each.message for text, each in zip(expected, found, strict=True)] == [True] * 4


def test_expand_asks_the_installed_provider(account, tmp_path):
    file = tmp_path / "template.json"
    file.write_text(json.dumps({"Transform": "PinnedSecrets", "Resources": {"Key": secret()}}))

    account.install_provider(WritableNames="/billing/*,/shop/*")
    assert json.loads(account.cli("expand", file).stdout)["Resources"]["Key"]["Properties"]["ServiceToken"] == TOKEN
    account.install_provider(WritableNames="")
    assert "WritableNames is empty" in account.cli("expand", file).stderr
    assert account.cli("expand", file, "--offline").exit_code == 0
