"""Many definitions that share many policies or writers: every order is kept, and the output stays linear."""

import json
import random

import pytest

from benchmarks.macro import crowd
from pinned_secrets._internal.macro import Request, expand
from tests.macro.test_writers import before, parameter, ref, sub
from tests.support.macro import HOME, PROVIDER, lookup, run


def each_of(template, prefix):
    return [
        (name.removeprefix(prefix), each) for name, each in template["Resources"].items() if name.startswith(prefix)
    ]


def with_inputs(template):
    """There can be 200 parameters at most."""
    for number, policy in each_of(template, "Shared"):
        name = f"P{int(number) // 2}"
        template.setdefault("Parameters", {})[name] = {"Type": "String", "Default": "on"}
        template.setdefault("Conditions", {})[f"C{number}"] = {"Fn::Equals": [ref(name), "on"]}
        policy["Condition"] = f"C{number}"
        policy["Properties"]["PolicyName"] = ref(name)


def with_conditional_definitions(template):
    with_inputs(template)
    for number, task in each_of(template, "Task"):
        task["Condition"] = f"C{number}"


def chained(template):
    for number, task in each_of(template, "Task")[:-1]:
        task["DependsOn"] = f"Task{int(number) + 1}"


def as_possible_writers(template):
    template["Metadata"] = {"PinnedSecrets": {"PinAll": True}}
    for number, _ in each_of(template, "Shared"):
        template.setdefault("Parameters", {})[f"P{int(number) // 2}"] = {"Type": "String", "Default": "on"}
        template["Resources"][f"Shared{number}"] = parameter(f"/shop/{number}", ref(f"P{int(number) // 2}"))
    for number, task in each_of(template, "Task"):
        secrets = [{"Name": "V", "ValueFrom": {"Fn::ImportValue": f"name-{number}"}}]
        task["Properties"]["ContainerDefinitions"][0]["Secrets"] = secrets


def each_policy_runs_a_task(template):
    for number, policy in each_of(template, "Shared"):
        policy["Properties"]["PolicyName"] = sub(f"${{Task{number}}}")


def size(template):
    return len(json.dumps(template, separators=(",", ":")))


def changed(count, change):
    template = crowd(count)
    change(template)
    return template


@pytest.mark.parametrize(
    "change", [lambda _: None, with_inputs, with_conditional_definitions, chained, as_possible_writers]
)
def test_each_definition_comes_after_all_that_they_share(change):
    template = changed(249, change)

    output = run(template)

    shared, order = {name for name in template["Resources"] if name.startswith("Shared")}, before(output)
    assert all(order[f"Task{number}Pinned"] >= {*shared, "RolePinnedSecrets"} for number in range(249))
    assert len(output["Resources"]) == 500
    assert size(output) < 2 * size(template)


def test_policies_that_each_name_a_definition_close_no_cycle():
    template = changed(240, each_policy_runs_a_task)

    output = run(template)

    assert before(output)["Task7Pinned"] >= {"RolePinnedSecrets", *(f"Shared{number}" for number in range(7))}
    assert output["Resources"]["Task7Pinned"]["Properties"]["PinnedSecrets"]["Unordered"] == ["Shared7"]
    assert size(output) < 2 * size(template)


def test_one_policy_that_names_a_definition_is_still_awaited_by_the_others():
    template = crowd(20)
    template["Resources"]["Shared3"]["Properties"]["PolicyName"] = ref("Task5")

    order = before(run(template))

    assert [number for number in range(20) if "Shared3" not in order[f"Task{number}Pinned"]] == [5]


def test_no_definition_waits_through_one_that_is_left_out():
    output = run(changed(40, with_conditional_definitions), {"P0": "off"})

    assert {"Task0Pinned", "Task1Pinned"}.isdisjoint(before(output)["Task9Pinned"])


@pytest.mark.parametrize(
    ("kind", "values", "again"),
    [("String", {}, False), ("String", {"P3": "off"}, True), ("AWS::SSM::Parameter::Value<String>", {}, True)],
)
def test_a_shared_policys_input_runs_every_definition_again(kind, values, again):
    template = changed(40, with_inputs)
    template["Parameters"]["P3"]["Type"] = kind

    first, second = (
        expand(Request(template, HOME, given, request), PROVIDER, lookup)["Resources"]["Task9Pinned"]["Properties"]
        for given, request in (({}, "1"), (values, "2"))
    )

    assert (first != second) == again


@pytest.mark.parametrize("seed", range(30))
def test_any_tangle_of_definitions_and_policies_stays_free_of_cycles_and_awaits_what_is_free(seed):
    chance, template = random.Random(seed), changed(12, with_inputs)
    resources = template["Resources"]
    names = chance.sample(sorted(resources.keys() - {"Role"}), 24)
    for index, name in enumerate(names):
        resources[name]["DependsOn"] = [each for each in names[:index] if chance.random() < 0.08]
    for number, task in chance.sample(each_of(template, "Task"), 4):
        task["Condition"] = f"C{number}"
    tasks = {name for name in names if name.startswith("Task")}
    free = {name for name, earlier in before(template).items() if name.startswith("Shared") and not earlier & tasks}

    order = before(run(template, {"P0": "off", "P1": "off"}))

    assert all(order[f"{task}Pinned"] >= free for task in tasks)
