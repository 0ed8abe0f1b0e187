"""The automatic pass as it is installed: started by the emulator's events, and examined by `doctor`."""

import json

import pytest

from pinned_secrets._internal.aws import cloudformation
from pinned_secrets_tools._internal.demo.stacks import install_provider
from tests.support.emulated import put
from tests.support.emulator import CIRCUIT_BREAKER, Deployments
from tests.support.shop import Shop


@pytest.fixture(scope="module")
def function(aws):
    topic = aws.call("sns:CreateTopic", Name="oncall")["TopicArn"]
    put(aws, "/shop/prod/api-key", "key")
    put(aws, "/shop/prod/shared", "one")
    installed = install_provider(aws, {"AutoRepinClusters": "other,shop*", "AlarmTopicArn": topic})
    return installed.outputs["AutoRepinFunctionArn"]


def physical_id(aws, logical_id):
    return cloudformation.physical_id(aws, "pinned-secrets", logical_id)


def test_a_write_reaches_one_service_and_stops_there_when_it_is_rolled_back(aws, function, cli):
    first, second = shops = [Shop(aws, "/shop/prod/shared") for _ in range(2)]
    for shop in shops:
        shop.resources["Task"]["Metadata"] = {"PinnedSecrets": {"AutoRepin": True}}
        shop.resources["Service"]["Properties"]["DeploymentConfiguration"] = CIRCUIT_BREAKER
        shop.deploy()
    deployments = Deployments(aws, first.name, "web")
    deployments.hold()

    def run():
        return json.load(aws.call("lambda:Invoke", FunctionName=function, Payload="{}")["Payload"])

    first.rotate("two")
    assert any(first.password == "two" for _ in aws.patiently(60))
    deployments.fail()

    assert [each["state"] for each in run()["services"]] == ["held", "held"]
    assert (first.password, second.password) == ("one", "one")
    assert second.status(cli)[0]["auto_repin"]["state"] == "held"

    aws.call("events:DisableRule", Name=physical_id(aws, "ParameterChangesRule"))  # The event is lost.
    first.rotate("three")
    assert [list(run()["switched"]) for _ in shops] == [[f"{shop.name}/web"] for shop in shops]
    assert (first.password, second.password) == ("three", "three")
    aws.call("events:EnableRule", Name=physical_id(aws, "ParameterChangesRule"))


def test_doctor_finds_what_would_stop_it(aws, function, cli):
    def trouble():
        (region,) = json.loads(cli("doctor", "--json").stdout)["regions"]
        return sorted(each["message"] for each in region["checks"] if each["check"] == "pass" and each["fix"])

    # The emulator's CloudFormation leaves this property out.
    aws.call("lambda:PutFunctionConcurrency", FunctionName=function, ReservedConcurrentExecutions=1)
    assert trouble() == []
    names = ("Deployments", "ParameterChanges", "Schedule", "SecretChanges")
    rules = [physical_id(aws, f"{name}Rule") for name in names]
    aws.call("events:DisableRule", Name=rules[0])
    aws.call("events:RemoveTargets", Rule=rules[1], Ids=["pass"])
    aws.call("events:PutRule", Name=rules[2], ScheduleExpression="rate(1 day)")
    statements = json.loads(aws.call("lambda:GetPolicy", FunctionName=function)["Policy"])["Statement"]
    (sid,) = (each["Sid"] for each in statements if rules[3] in json.dumps(each))
    aws.call("lambda:RemovePermission", FunctionName=function, StatementId=sid)
    aws.call("lambda:DeleteFunctionConcurrency", FunctionName=function)

    expected = ("can overlap", "is disabled", "no longer has the pass", "changed outside", "may not invoke")
    assert [words in message for words, message in zip(expected, trouble(), strict=True)] == [True] * 5
