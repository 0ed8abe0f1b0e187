"""The benchmarks' large accounts, held to their call counts."""

import os
from unittest import mock

import pytest

from benchmarks import accounts, automatic
from benchmarks.deploys import Stack
from benchmarks.simulator import KEY_ARN, PROVIDER_ROLE, Simulator
from tests.support import provider
from tests.support.account import FakeClock


@pytest.fixture(autouse=True)
def environment():
    with mock.patch.dict(os.environ, provider.environment(PROVIDER_ROLE, KEY_ARN)):
        yield


@pytest.mark.parametrize(("benchmark", "scale"), [(accounts.update, 1), (accounts.revocation, 10)])
def test_call_counts(benchmark, scale):
    counts = [figure for figure in benchmark((scale,)) if figure.unit == "calls"]

    assert counts
    assert [str(figure) for figure in counts if figure.missed] == []


def test_an_automatic_pass_with_nothing_to_do_takes_few_calls():
    aws = automatic.Following(FakeClock(), 10)
    aws.limited = False

    assert (aws.run({})["asked"], aws.calls.total() <= 40) == (10, True)


def test_deleting_a_definition_among_500_services_takes_few_calls():
    aws = Simulator(FakeClock())
    accounts.add_services(aws, 500, 20)
    stack = Stack(aws, 1)
    stack.deploy()
    aws.stack_status = "DELETE_IN_PROGRESS"
    aws.calls.clear()

    stack.delete()

    assert aws.calls["ecs:DeregisterTaskDefinition"] == 1
    assert aws.calls.total() <= 20


@pytest.mark.parametrize(("position", "most_pages"), [(0, 1), (5000, 30)])
def test_a_deploy_stops_paging_once_it_has_its_names_or_has_waited_enough(position, most_pages):
    aws = Simulator(FakeClock(), limited=True, scans=True)
    for number in range(5001):
        if number == position:
            stack = Stack(aws, 5)
        aws.put(f"/other/n{number}")

    stack.deploy()

    assert aws.calls["ssm:PutParameter"] == 5
    assert aws.calls["ssm:DescribeParameters"] <= most_pages
