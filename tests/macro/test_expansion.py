import copy
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinned_secrets._internal.macro import Request, plan
from pinned_secrets._internal.model.problems import Refusal
from pinned_secrets._internal.model.references import Location
from tests.macro.test_cases import CASES, names, read
from tests.support.macro import HOME, PROVIDER, lookup, run, template_with

REFERENCE = "{{resolve:ssm-secure:/shop/db:3}}"


def with_value(value, **sections):
    return template_with({"Environment": [{"Name": "DB", "Value": value}]}, **sections)


def pinned(output):
    return output["Resources"]["TaskPinned"]["Properties"]


@pytest.mark.parametrize("value", ["text", "{{resolve:ssm:/a}}", "{{resolve:secretsmanager:a}}", '{"json": {"a": 1}}'])
def test_a_template_with_nothing_to_pin_comes_back_unchanged(value):
    assert run(with_value(value), look=None) == with_value(value)


def test_explicit_versions_need_no_look_up():
    assert "Deploy" not in pinned(run(with_value(REFERENCE), look=None))["PinnedSecrets"]


def test_all_names_are_looked_up_at_once_and_no_hidden_one_is():
    asked = []
    values = ["{{resolve:ssm-secure:/a}}", "{{resolve:ssm-secure:/b}}", {"Fn::Sub": "{{resolve:ssm-secure:${Hidden}}}"}]
    template = template_with(
        {"Environment": [{"Name": f"V{n}", "Value": value} for n, value in enumerate(values)]},
        Parameters={"Hidden": {"Type": "String", "NoEcho": "true"}},
    )

    output = run(
        template,
        {"Hidden": "/canary"},
        look=lambda found: asked.append(sorted(each.name for each in found)) or lookup(found),
    )

    assert asked == [["/a", "/b"]]
    assert "canary" not in str(output)


def test_another_partition():
    value = {"Fn::Sub": "{{resolve:ssm-secure:arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/a}}"}

    output = run(with_value(value), home=Location.in_region("cn-north-1", "1"))

    (secret,) = pinned(output)["ContainerDefinitions"][0]["Secrets"]
    assert secret["LookedUp"]["Parameter"] == "arn:aws-cn:ssm:cn-north-1:1:parameter/a"


def test_a_missing_parameter_that_a_custom_resource_may_create_is_left_to_the_resource():
    template = with_value("{{resolve:ssm-secure:/missing}}", Resources={"Maker": {"Type": "Custom::Secret"}})
    template["Resources"]["Task"]["DependsOn"] = "Maker"

    assert "Deploy" in pinned(run(template))["PinnedSecrets"]


def test_a_definition_whose_condition_is_false_is_no_error():
    template = with_value("{{resolve:ssm-secure:/missing}}", Conditions={"Never": {"Fn::Equals": [1, 2]}})
    template["Resources"]["Task"]["Condition"] = "Never"

    assert run(template)["Resources"]["TaskPinned"]["Condition"] == "Never"


def test_the_provider_can_forbid_editing_roles():
    template = read(CASES / "role.in.yaml")

    resources = run(template, provider=replace(PROVIDER, edit_roles=False))["Resources"]

    assert resources["Role"] == template["Resources"]["Role"]
    assert "RolePinnedSecrets" not in resources


@pytest.mark.parametrize("edited", ["Role", "Policy", "ProdPolicy", "RunsTask"])
def test_an_edit_to_only_a_policy_changes_the_resource(edited):
    template = read(CASES / "role.in.yaml")
    before = pinned(run(template))
    template["Resources"][edited]["Properties"]["Description"] = "edited"

    assert pinned(run(template)) != before


def test_a_role_given_by_its_name_is_found():
    template = read(CASES / "role.in.yaml")
    template["Resources"]["Role"]["Properties"]["RoleName"] = {"Fn::Sub": "${AWS::StackName}-exec"}
    arn = ["arn:aws:iam::123456789012:role/", {"Ref": "AWS::StackName"}, "-exec"]
    template["Resources"]["Task"]["Properties"]["ExecutionRoleArn"] = {"Fn::Join": ["", arn]}

    assert run(template)["Resources"]["TaskPinned"]["DependsOn"] == ["Policy", "RolePinnedSecrets"]


def test_two_definitions_dont_close_a_cycle_between_them():
    template = with_value(REFERENCE)
    resources = template["Resources"]
    resources["Other"] = copy.deepcopy(resources["Task"])
    resources["Other"]["Properties"]["ExecutionRoleArn"] = "other"
    for role, runs in (("exec", "Other"), ("other", "Task")):
        resources[f"Runs{runs}"] = {"Type": "AWS::IAM::Policy", "Properties": {"Roles": [role], "X": {"Ref": runs}}}

    output = run(template)["Resources"]

    assert (output["TaskPinned"]["DependsOn"], output["OtherPinned"].get("DependsOn")) == (["RunsOther"], None)


def nested(depth, wrap, inner=REFERENCE):
    for level in range(depth):
        inner = wrap(inner, level)
    return inner


LIMITS = {
    "501 resources": {**read(CASES / "role.in.yaml")},
    "and CloudFormation takes 1000000": with_value(REFERENCE, Description="x" * 999_700),
    "more than 100 levels": with_value(nested(5000, lambda inner, _: {"Fn::Join": ["", [inner]]})),
    "over 64 alternatives": with_value({"Fn::Join": ["", [{"Fn::If": [f"C{n}", REFERENCE, ""]} for n in range(40)]]}),
    "over 50000 parts": with_value(nested(25, lambda inner, _: {"Fn::Sub": ["${A}${A}", {"A": inner}]})),
}
LIMITS["501 resources"]["Resources"] |= {f"Topic{n}": {"Type": "AWS::SNS::Topic"} for n in range(494)}


@pytest.mark.parametrize("expected", LIMITS)
def test_limits(expected):
    with pytest.raises(Refusal, match=expected):
        run(LIMITS[expected])


def test_many_conditions_around_a_reference_stay_inside_the_text():
    options = [{"Fn::If": [f"C{n}", f"option{n}", {"Ref": "AWS::NoValue"}]} for n in range(40)]

    output = run(with_value({"Fn::Join": ["&", [REFERENCE, *options]]}))

    assert len(pinned(output)["ContainerDefinitions"][0]["Secrets"]) == 1


def paths(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return [each for key, child in children for each in ((*path, key), *paths(child, (*path, key)))]


JUNK = st.recursive(
    st.sampled_from(
        [None, True, 0, 1.5, "", "Task", "IsProd", "AWS::NoValue", REFERENCE, "{{resolve:ssm-secure:", "${"]
    ),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(
            st.sampled_from(
                [
                    "Ref",
                    "Name",
                    "Condition",
                    *(
                        f"Fn::{name}"
                        for name in ("If", "Sub", "Join", "GetAtt", "FindInMap", "Select", "Split", "Transform")
                    ),
                ]
            ),
            inner,
            max_size=2,
        )
    ),
    max_leaves=6,
)
SAMPLES = [read(CASES / f"{name}.in.yaml") for name in names(".in.yaml")]


@settings(max_examples=1500)
@given(st.data())
def test_no_template_raises(data):
    template = copy.deepcopy(data.draw(st.sampled_from(SAMPLES)))
    *parents, last = data.draw(st.sampled_from(paths(template)))
    holder = template
    for key in parents:
        holder = holder[key]
    holder[last] = data.draw(JUNK)

    expansion = plan(Request(template, HOME), PROVIDER, lookup)

    ours = [each.new_id for each in expansion.definitions if each.taken_over]
    assert expansion.problems or all(
        REFERENCE not in str(expansion.template["Resources"][name]["Properties"]) for name in ours
    )
