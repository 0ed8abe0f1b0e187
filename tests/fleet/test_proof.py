"""What counts as a change of pins and nothing else, in the shapes that CloudFormation's API documents."""

import copy

import pytest

from pinned_secrets._internal.account.processed import Processed
from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets_tools._internal.refresh import mangling, proof
from tests.support.account import HOME
from tests.support.change_sets import SERVICE, change, detail
from tests.support.stack import task

PINS = change(
    "Task", RESOURCE_TYPE, detail("ContainerDefinitions", recreation="Conditionally"), detail("PinnedSecrets")
)
FOLLOWS = detail("TaskDefinition", "ResourceReference", "Task", "Dynamic")


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (change("Web", SERVICE, FOLLOWS), []),
        (change("Web", SERVICE, FOLLOWS, detail("TaskDefinition", evaluation="Dynamic")), []),
        (change("Web", SERVICE, detail("Tags", "ResourceAttribute", "Task.TaskDefinitionArn")), []),
        (change("Child", proof.NESTED_STACK, detail(None, "Automatic", evaluation="Dynamic")), []),
        (change("Web", SERVICE, FOLLOWS, detail("DesiredCount")), ["modify Web/DesiredCount"]),
        (change("Web", SERVICE, FOLLOWS, detail("TaskDefinition")), ["modify Web/TaskDefinition"]),
        (change("Web", SERVICE, detail("Tags", "ParameterReference", "Team")), ["modify Web/Tags, through Team"]),
        (change("Web", SERVICE, detail("Role", "ResourceReference", "Other")), ["modify Web/Role, through Other"]),
        (change("Web", SERVICE), ["modify Web"]),
        (change("Web", SERVICE, action="Remove"), ["remove Web"]),
        (change("Web", SERVICE, detail("Cluster", evaluation="Dynamic")), []),
        (change("Web", SERVICE, detail("Cluster")), ["modify Web/Cluster"]),
        (change("Web", SERVICE, detail("Role", evaluation="Dynamic")), ["modify Web/Role"]),
        (change("Job", RESOURCE_TYPE, detail("Cpu")), ["modify Job/Cpu"]),
        (
            change("Job", RESOURCE_TYPE, detail("ContainerDefinitions", "ParameterReference", "Image")),
            ["modify Job/ContainerDefinitions, through Image"],
        ),
    ],
)
def test_a_change_set(other, expected):
    output = {"Fn::GetStackOutput": {"StackName": "base", "OutputName": "Cluster"}}
    processed = Processed({"Resources": {"Web": {"Properties": {"Cluster": output}}}}, HOME, {})

    assert list(proof.other_changes([PINS, other], processed)) == expected


@pytest.mark.parametrize(("changing", "expected"), [({"Set": {"A"}}, ["replace Set"]), ({"Set": {"B"}}, []), ({}, [])])
def test_a_replacement_counts_only_if_the_value_will_change(changing, expected):
    listed = change("Set", "AWS::ECS::TaskSet", detail("A", "ResourceReference", "Task", recreation="Always"))

    assert list(proof.replaced([PINS, listed], changing)) == expected


def template(entry, **settings):
    return {
        "Resources": {"Task": {"Type": RESOURCE_TYPE, "Properties": task({"DB": entry}, settings=settings or None)}}
    }


def looked_up(value_from):
    return {"ValueFrom": value_from, "LookedUp": {"Parameter": "arn", "Modified": str(value_from)}}


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        (template(looked_up("/db:1")), template(looked_up("/db:2")), True),
        (template({"Parts": [looked_up("/db:1")]}), template({"Parts": [looked_up("/db:12")]}), True),
        (template({"ValueFrom": {"Ref": "N"}}), template(looked_up({"Fn::Join": ["", [{"Ref": "N"}, ":2"]]})), True),
        (template("/db", Deploy="a", Policies=["x"]), template("/db", Writers=["y"], Policies=["z"]), True),
        (template("/db:1"), template("/db:2"), False),
        (template("/db:1"), template(looked_up("/db:2")), False),
        (template(looked_up("/db:1")), template(looked_up("/other:1")), False),
        (template("/db"), template("/db", PinAll=True), False),
        (template({"Parts": [{"Text": "é"}]}), template({"Parts": [{"Text": "?"}]}), False),
    ],
)
def test_two_processed_templates(old, new, same):
    untouched = copy.deepcopy(old)

    assert (proof.template_differences(Processed(old, HOME, {}), new) == []) is same
    assert old == untouched


def test_a_question_mark_can_be_settled_only_where_it_takes_effect():
    choice = {"Fn::If": ["Yes", "taken?", "passed over?"]}
    written = {
        "Description": "?",
        "Conditions": {"Yes": {"Fn::Equals": [1, 1]}, "No": {"Fn::Equals": [1, 2]}},
        "Resources": {
            "A": {"Properties": {"Value": choice, "Map": {"key?": "x"}}},
            "B": {"Condition": "No", "Properties": {"Value": "?"}},
        },
    }
    processed = Processed(written, HOME, {})

    assert [path for path in mangling.doubts(processed) if processed.in_effect(path)] == [
        ("Resources", "A", "Properties", "Value", "Fn::If", 1),
        ("Resources", "A", "Properties", "Map"),
    ]
    assert len(mangling.doubts(processed)) == 5
