"""Each slip is named, unless this deploy doesn't take its branch, and no template makes the macro raise."""

import copy
import json
import random

import pytest

from pinned_secrets._internal.macro import Request, plan
from pinned_secrets._internal.model.problems import Refusal
from tests.macro.test_cases import CASES, names, read
from tests.macro.test_expansion import REFERENCE, paths
from tests.macro.test_writers import CONDITIONS, MAYBE, PARAMETERS, ROTATED, SAME, reading, ref, schedule, sub
from tests.support.evaluator import Evaluator
from tests.support.macro import HOME, PROVIDER, lookup, run, template_with

UNQUOTED = {"{resolve:ssm-secure:/shop/db:3=null}": None}


def variable(value, key="Value", name="V"):
    return {"Environment": [{"Name": name, key: value}]}


def secret(value, key="ValueFrom", name="V"):
    return {"Secrets": [{"Name": name, key: value}]}


def template(container, **settings):
    return template_with(
        container,
        Metadata={"PinnedSecrets": {"Unchecked": ["LOOSE"], **settings}},
        Parameters=PARAMETERS,
        Conditions=CONDITIONS,
    )


NAMED = [
    (variable(UNQUOTED), "Put it in quotes"),
    (variable({"resolve:ssm-secure:/shop/db": None}), "Put it in quotes"),
    (secret(UNQUOTED), "Put it in quotes"),
    ({"LogConfiguration": {"Options": {"token": UNQUOTED}}}, "Put it in quotes"),
    (secret(REFERENCE), "ValueFrom takes a name or an ARN"),
    (secret(sub("{{resolve:ssm-secure:/${Stage}/db}}")), "ValueFrom takes a name or an ARN"),
    (secret(REFERENCE, "Value"), "Secrets takes ValueFrom, not Value"),
    (variable("/shop/db:3", "ValueFrom"), "Environment takes Value, not ValueFrom"),
    (variable(REFERENCE, "ValueFrom"), "Environment takes Value, not ValueFrom"),
    (variable("{{resolve:ssm-secure:/aws/reference/secretsmanager/db}}"), "Write {{resolve:secretsmanager:"),
    (variable(sub("{{resolve:ssm-secure:/aws/reference/secretsmanager/${Hidden}:1}}")), "resolve:secretsmanager:"),
    (variable(REFERENCE, name="LOOSE"), "Remove the name from Unchecked"),
    (secret("/shop/db:3", name="LOOSE"), "Remove the version"),
    (secret("/shop/db:label", name="LOOSE"), "Remove the version"),
    (variable("{{resolve:ssm-secure:/shop/db"), "malformed"),
    (variable("{{resolve:ssm-secure:/shop/db:0}}"), "whole numbers"),
    (variable({"Fn::Base64": REFERENCE}), "can't move"),
    ({"Command": [REFERENCE]}, "ECS takes no secret here"),
]


@pytest.mark.parametrize(("container", "expected"), NAMED)
def test_the_real_mistake_is_named(container, expected):
    with pytest.raises(Refusal) as refusal:
        run(template(container))

    (problem,) = refusal.value.problems
    assert expected in problem.message
    assert problem.where.startswith("Task/web")


@pytest.mark.parametrize("container", [each for each, _ in NAMED])
def test_nothing_is_refused_in_a_container_that_is_left_out(container):
    written = template(container)
    containers = written["Resources"]["Task"]["Properties"]["ContainerDefinitions"]
    containers[0] = {"Fn::If": ["No", containers[0], ref("AWS::NoValue")]}

    assert "{{resolve" not in json.dumps(run(written, look=None))


@pytest.mark.parametrize("unused", ["", "none at all", "/k:", "arn:aws:ssm:us-east-1:999999999999:parameter/k"])
@pytest.mark.parametrize("condition", ["Yes", "Unknown"])
def test_a_placeholder_is_refused_only_where_it_is_taken(condition, unused):
    output = run(template(secret({"Fn::If": [condition, "/k:1", unused]})))

    (container,) = output["Resources"]["TaskPinned"]["Properties"]["ContainerDefinitions"]
    assert Evaluator(output, {"Indirect": "on"}).value(container["Secrets"]) == [{"Name": "V", "ValueFrom": "/k:1"}]
    with pytest.raises(Refusal, match="Task/web/V"):
        run(template(secret({"Fn::If": ["No", "/k:1", unused]})))


@pytest.mark.parametrize("broken", ["{{resolve:ssm-secure:/k", {"Fn::Base64": REFERENCE}])
@pytest.mark.parametrize("wrap", [lambda each: each, lambda each: {"Fn::Join": ["", [each]]}], ids=["bare", "joined"])
def test_a_broken_branch_that_is_taken_later_reaches_the_resource_as_an_empty_name(broken, wrap):
    output = run(template(variable(wrap({"Fn::If": ["Yes", REFERENCE, broken]}))))

    (container,) = output["Resources"]["TaskPinned"]["Properties"]["ContainerDefinitions"]
    taken = [Evaluator(output, {"Stage": stage}).value(container["Secrets"]) for stage in ("prod", "test")]
    assert [[each["ValueFrom"] for each in secrets] for secrets in taken] == [["/shop/db:3"], [""]]


WORDS = [
    *(None, True, 0, -1, 1.5, 10**400, "", ":", "arn:", "arn:x", "\ud83d", "\U000f0000", "${", "${Task}", "${Writer.}"),
    *("Task", "Writer", "Secret", "Role", "Yes", "Hidden", "AWS::NoValue", "AWS::StackName", "/a:" + "9" * 5000),
    *(REFERENCE, "{{resolve:ssm-secure:", "{{resolve:secretsmanager:a}}", "Custom::X", "AWS::ECS::TaskDefinition"),
    *("AWS::IAM::Role", "AWS::IAM::Policy", "AWS::SSM::Parameter", "AWS::SecretsManager::RotationSchedule", "[" * 2000),
]
KEYS = [
    *("Ref", "Name", "Type", "Condition", "DependsOn", "Properties", "Value", "ValueFrom", "SecretId", "Metadata"),
    *("Parameters", "Conditions", "Mappings", "Transform", "Hooks", "Tags", "Statement", "resolve:ssm-secure:/a"),
    *(f"Fn::{name}" for name in ("If", "Sub", "Join", "GetAtt", "FindInMap", "Select", "Split", "Equals", "Not")),
]
SAMPLES = [
    *(read(CASES / f"{name}.in.yaml") for name in names(".in.yaml")),
    *(reading(value_from, Writer=writer) for value_from, writer in SAME + MAYBE),
    reading(ref("Attachment"), **ROTATED, Writer={**schedule(ref("Secret")), "Condition": "Yes"}),
]


def junk(chance, depth=2):
    shape = chance.randrange(3) if depth else 0
    if shape == 0:
        return chance.choice(WORDS)
    if shape == 1:
        return [junk(chance, depth - 1) for _ in range(chance.randrange(4))]
    return {chance.choice(KEYS): junk(chance, depth - 1) for _ in range(chance.choice([0, 1, 1, 1, 2]))}


def mutated(chance):
    written = json.loads(json.dumps(chance.choice(SAMPLES)))
    for _ in range(chance.randint(1, 3)):
        *parents, last = chance.choice(paths(written) or [("Resources",)])
        holder = written
        for key in parents:
            holder = holder[key]
        match chance.randrange(5):
            case 0 if isinstance(holder, dict):
                holder[chance.choice(KEYS)] = holder.pop(last, None)
            case 1 if isinstance(holder, dict):
                holder[chance.choice(KEYS)] = junk(chance)
            case 2 if written:
                holder[last] = chance.choice([[holder[last]], {chance.choice(KEYS): holder[last]}])
            case _:
                holder[last] = junk(chance)
    return written


@pytest.mark.parametrize("seed", range(3))
def test_no_mutation_raises_or_changes_its_input(seed):
    chance, outcomes = random.Random(seed), set()
    for _ in range(600):
        written = mutated(chance)
        untouched, values = copy.deepcopy(written), {chance.choice(["Stage", "Env"]): junk(chance, 1)}

        outcomes.add(bool(plan(Request(written, HOME, values), PROVIDER, lookup).problems))

        assert written == untouched
    assert outcomes == {True, False}


@pytest.mark.parametrize("version", ["3", "${Version}"])
def test_a_version_after_an_arn_whose_name_isnt_known_is_never_left_to_ecs(version):
    arn = "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${Name}"
    secrets = [{"Name": "DB", "ValueFrom": {"Fn::Sub": f"{arn}:{version}"}}]
    parameters = {name: {"Type": "String"} for name in ("Name", "Version")}

    assert "TaskPinned" in run(template_with({"Secrets": secrets}, Parameters=parameters))["Resources"]
