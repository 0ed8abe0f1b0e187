"""The macro's time and memory on large templates."""

import copy
import json
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.figures import Figure, medians, ratio, timed
from tests.support.account import ECS_TRUST, READ_ALL, policy
from tests.support.macro import run
from tests.support.provider import SERVICE_TOKEN

Json = dict[str, Any]


def template(resources: int, *, per_service: int = 10, secrets: int = 10) -> Json:
    """Services of that many resources each, counting the one that the macro adds. Alarms fill what is left."""
    found: Json = {}
    for number in range(resources // per_service):
        found |= _service(f"S{number}", secrets)
        found |= {f"S{number}Alarm{each}": _alarm(f"S{number}") for each in range(per_service - 5)}
    parameters = {"Stage": {"Type": "String", "Default": "prod"}}
    return json.loads(json.dumps({"Parameters": parameters, "Resources": found}))


def _service(name: str, secrets: int) -> Json:
    plain = [{"Name": f"SETTING_{number}", "Value": f"https://service-{number}.internal/v1"} for number in range(40)]
    references = [
        {"Fn::Sub": f"{{{{resolve:ssm-secure:/${{Stage}}/{name}/secret-{number}}}}}"}
        if number % 2
        else f"{{{{resolve:ssm-secure:/prod/{name}/secret-{number}:3}}}}"
        for number in range(secrets)
    ]
    secure = [{"Name": f"SECRET_{number}", "Value": each} for number, each in enumerate(references)]
    task = {
        "ExecutionRoleArn": {"Fn::GetAtt": [f"{name}Role", "Arn"]},
        "ContainerDefinitions": [{"Name": "web", "Image": "web:1", "Environment": plain + secure}],
    }
    rights = {"PolicyName": "secrets", "Roles": [{"Ref": f"{name}Role"}], "PolicyDocument": policy(READ_ALL)}
    return {
        f"{name}Role": {"Type": "AWS::IAM::Role", "Properties": {"AssumeRolePolicyDocument": policy(ECS_TRUST)}},
        f"{name}Policy": {"Type": "AWS::IAM::Policy", "Properties": rights},
        f"{name}Task": {"Type": "AWS::ECS::TaskDefinition", "Properties": task},
        name: {"Type": "AWS::ECS::Service", "Properties": {"TaskDefinition": {"Ref": f"{name}Task"}}},
    }


def crowd(count: int) -> Json:
    """That many definitions of one role, and that many policies of it."""
    found: Json = {"Role": {"Type": "AWS::IAM::Role", "Properties": {"AssumeRolePolicyDocument": policy(ECS_TRUST)}}}
    for number in range(count):
        secure = [{"Name": "DB", "Value": f"{{{{resolve:ssm-secure:/prod/service-{number}/db:3}}}}"}]
        task = {
            "ExecutionRoleArn": {"Fn::GetAtt": ["Role", "Arn"]},
            "ContainerDefinitions": [{"Name": "web", "Image": "web:1", "Environment": secure}],
        }
        rights = {"PolicyName": f"secrets-{number}", "Roles": [{"Ref": "Role"}], "PolicyDocument": policy(READ_ALL)}
        found[f"Task{number}"] = {"Type": "AWS::ECS::TaskDefinition", "Properties": task}
        found[f"Shared{number}"] = {"Type": "AWS::IAM::Policy", "Properties": rights}
    return json.loads(json.dumps({"Resources": found}))


def with_writers(count: int, shape: str) -> Json:
    """That many definitions with `PinAll` and five secrets each, and that many resources that may write those."""
    found: Json = {"Role": {"Type": "AWS::IAM::Role", "Properties": {"AssumeRolePolicyDocument": policy(ECS_TRUST)}}}
    for number in range(count):
        sources, found[f"Writer{number}"] = WRITERS[shape](number)
        secrets = [{"Name": f"SECRET_{each}", "ValueFrom": sources(each)} for each in range(5)]
        task = {
            "ExecutionRoleArn": {"Fn::GetAtt": ["Role", "Arn"]},
            "ContainerDefinitions": [{"Name": "web", "Image": "web:1.0.0", "Secrets": secrets}],
        }
        found[f"Task{number}"] = {"Type": "AWS::ECS::TaskDefinition", "Properties": task}
    return {"Transform": "PinnedSecrets", "Metadata": {"PinnedSecrets": {"PinAll": True}}, "Resources": found}


def _under(path: str, number: int) -> tuple[Callable[[int], Any], Json]:
    seed = {"Type": "Custom::Seed", "Properties": {"ServiceToken": SERVICE_TOKEN, "Path": path}}
    return lambda each: f"/prod/service-{number}/secret-{each}", seed


def _imported(number: int) -> tuple[Callable[[int], Any], Json]:
    parameter = {"Type": "AWS::SSM::Parameter", "Properties": {"Name": f"/prod/p{number}", "Type": "String"}}
    return lambda each: {"Fn::ImportValue": f"secret-{number}-{each}"}, parameter


WRITERS = {
    "custom resources that name one path": partial(_under, "/prod"),
    "custom resources that each name a path": lambda number: _under(f"/prod/service-{number}", number),
    "parameters, with imported names": _imported,
}


def _alarm(service: str) -> Json:
    dimensions = [{"Name": "ServiceName", "Value": {"Fn::GetAtt": [service, "Name"]}}]
    metric = {"Namespace": "AWS/ECS", "MetricName": "CPUUtilization", "Dimensions": dimensions}
    metrics = [{"Id": f"m{n}", "MetricStat": {"Metric": metric, "Period": 60, "Stat": "Average"}} for n in range(12)]
    properties = {"AlarmName": {"Fn::Sub": "${Stage}-${AWS::StackName}"}, "Threshold": 80, "Metrics": metrics}
    return {"Type": "AWS::CloudWatch::Alarm", "Properties": properties}


def _peak_bytes(written: Json) -> int:
    tracemalloc.start()
    try:
        run(written)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def macro() -> Iterator[Figure]:
    large, small = template(500), template(50)
    size = len(json.dumps(run(large), separators=(",", ":"))) / 1e6
    works = (partial(run, large), partial(copy.deepcopy, large), partial(run, small))
    ours, copying, tenth = medians(15, *(partial(timed, work) for work in works))
    yield ratio(f"Macro on 500 resources and {size:.2f} MB, against `copy.deepcopy`", ours, copying, 3)
    dense = template(500, per_service=5, secrets=30)
    densely = medians(15, partial(timed, partial(run, dense)), partial(timed, partial(copy.deepcopy, dense)))
    yield ratio("The same on nothing but services, with 3,000 references", *densely, None)
    yield ratio("Macro on 10 times the size: time", ours, tenth, 12)
    peaks = _peak_bytes(large), _peak_bytes(small)
    detail = f"{peaks[0] / 1e6:.1f} MB against {peaks[1] / 1e6:.1f} MB"
    yield Figure("Macro on 10 times the size: memory", peaks[0] / peaks[1], 12, detail=detail)
    crowds = crowd(240), crowd(24)
    what = "Macro on 240 definitions and 240 policies of one role, against 24 of each"
    yield ratio(f"{what}: time", *medians(15, *(partial(timed, partial(run, each)) for each in crowds)), 12)
    sizes = [len(json.dumps(run(each), separators=(",", ":"))) / 1e3 for each in crowds]
    yield Figure(f"{what}: output", sizes[0] / sizes[1], 12, detail=f"{sizes[0]:.0f} KB against {sizes[1]:.0f} KB")
    for shape in WRITERS:
        works = (partial(timed, partial(run, with_writers(count, shape))) for count in (240, 24))
        yield ratio(f"Macro on 240 definitions beside 240 {shape}, against 24 of each", *medians(9, *works), 12)
