"""The setting `Versions`."""

import copy
import re

import pytest

from pinned_secrets._internal.model.problems import Refusal
from tests.support.macro import run, template_with

ARN = "arn:aws:ssm:us-east-1:123456789012:parameter/shop/db"


def secret(value_from="/shop/db", name="DB"):
    return {"Name": name, "ValueFrom": value_from}


def with_versions(versions, container=None, settings=None, **sections):
    template = template_with(container or {"Secrets": [secret()]}, **sections)
    template["Resources"]["Task"]["Metadata"] = {"PinnedSecrets": {"Versions": versions, **(settings or {})}}
    return template


def properties(template):
    return run(template)["Resources"]["TaskPinned"]["Properties"]


@pytest.mark.parametrize("version", [3, "3"])
@pytest.mark.parametrize(
    ("plain", "by_hand"),
    [
        ("/shop/db", "/shop/db:3"),
        (ARN, f"{ARN}:3"),
        ({"Fn::ImportValue": "db"}, {"Fn::Join": [":", [{"Fn::ImportValue": "db"}, "3"]]}),
        ({"Fn::If": ["Prod", "/a", {"Ref": "AWS::NoValue"}]}, {"Fn::If": ["Prod", "/a:3", {"Ref": "AWS::NoValue"}]}),
    ],
)
def test_it_is_as_if_the_version_had_been_written(plain, by_hand, version):
    conditions = {"Prod": {"Fn::Equals": [1, 1]}}
    template = with_versions({"web": {"DB": version}}, {"Secrets": [secret(plain)]}, Conditions=conditions)
    written = with_versions({}, {"Secrets": [secret(by_hand)]}, {"Enabled": True}, Conditions=conditions)
    untouched = copy.deepcopy(template)

    assert properties(template) == properties(written)
    assert template == untouched


def test_the_version_may_be_an_attribute():
    version = {"Fn::GetAtt": ["Key", "Version"]}
    template = with_versions({"web": {"DB": version}}, Resources={"Key": {"Type": "Custom::Key"}})

    (entry,) = properties(template)["ContainerDefinitions"][0]["Secrets"]
    assert entry["ValueFrom"] == {"Fn::Join": [":", ["/shop/db", version]]}


def test_containers_and_log_options_that_share_a_name_are_kept_apart():
    container = {"Secrets": [secret()], "LogConfiguration": {"LogDriver": "splunk", "SecretOptions": [secret()]}}
    template = with_versions({"web": {"DB": 1, "log:DB": 2}, "worker": {"log:DB": 3}}, container)
    template["Resources"]["Task"]["Properties"]["ContainerDefinitions"].append({"Name": "worker", **container})

    assert [
        [each["Secrets"][0]["ValueFrom"], each["LogConfiguration"]["SecretOptions"][0]["ValueFrom"]]
        for each in properties(template)["ContainerDefinitions"]
    ] == [["/shop/db:1", "/shop/db:2"], ["/shop/db", "/shop/db:3"]]


@pytest.mark.parametrize("defaults", [{"Enabled": False}, {"PinAll": True}, {"PinAll": True, "Exclude": ["DB"]}])
def test_it_outranks_the_templates_defaults(defaults):
    template = with_versions({"web": {"DB": 3}}, Metadata={"PinnedSecrets": defaults})

    assert properties(template)["ContainerDefinitions"][0]["Secrets"] == [secret("/shop/db:3")]


DB = {"web": {"DB": 3}}
SECRET = "arn:aws:secretsmanager:us-east-1:123456789012:secret:db-AbCdEf"
REFUSED = {
    "no such variable": (with_versions({"web": {"BD": 3}}), "Task/web/BD: Versions names no entry .* web/DB"),
    "no such container": (with_versions({"app": {"DB": 3}}), "Task/app/DB: Versions names no entry"),
    "not a log option": (with_versions({"web": {"log:DB": 3}}), "Task/web/log:DB: Versions names no entry"),
    "a reference": (
        with_versions(DB, {"Environment": [{"Name": "DB", "Value": "{{resolve:ssm-secure:/shop/db}}"}]}),
        "Versions names no entry .* none",
    ),
    "a second version": (
        with_versions(DB, {"Secrets": [secret("/shop/db:2")]}),
        "Task/web/DB: this is no parameter name",
    ),
    "not a parameter": (with_versions(DB, {"Secrets": [secret(SECRET)]}), "Task/web/DB: "),
    "unchecked": (with_versions(DB, settings={"Unchecked": ["DB"]}), "Task/web/DB: .*Unchecked"),
    "disabled": (with_versions(DB, settings={"Enabled": False}), "Task: Enabled: false would ignore Versions"),
    "for the template": (
        template_with({}, Metadata={"PinnedSecrets": {"Versions": DB}}),
        "Template: Versions is not a setting",
    ),
    **{
        f"shape {shape}": (with_versions(shape), "Task: Versions must give")
        for shape in (None, 3, [DB], {"DB": 3}, {"Ref": "All"}, {"web": {"Ref": "All"}})
    },
    **{
        f"version {version}": (with_versions({"web": {"DB": version}}), "Task/web/DB: its version .* whole number")
        for version in (0, -1, 1.5, True, None, "", "live", {"Ref": "Version"})
    },
}


@pytest.mark.parametrize(("template", "message"), REFUSED.values(), ids=REFUSED)
def test_what_could_leave_a_secret_at_another_version_is_refused(template, message):
    with pytest.raises(Refusal) as refusal:
        run(template)

    assert re.search(message, re.sub(r" \(at \S+\)", "", str(refusal.value)))
