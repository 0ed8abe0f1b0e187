"""A program written against a release keeps working. The list of names comes from the released commits."""

import inspect
import re
import subprocess
import sys

import pytest

from pinned_secrets._internal.aws import ecs, ssm
from tests.support import ROOT, api
from tests.support.account import HOME
from tests.support.docs import page
from tests.support.releases import COMMITS, released_names
from tests.support.stack import task


@pytest.fixture(scope="module")
def released():
    return {version: released_names(version) for version in COMMITS}


@pytest.mark.parametrize("version", COMMITS)
def test_each_released_name_takes_the_same_arguments(released, version):
    assert "pinned_secrets.macro:expand" in released[version]
    assert api.broken(released[version]) == []


@pytest.mark.parametrize(
    ("signature", "breaks"),
    [
        (lambda aws, names, region: None, True),
        (lambda aws, names, *, region: None, True),
        (lambda names, aws: None, True),
        (lambda aws, wanted: None, True),
        (lambda aws, *, names: None, True),
        (lambda aws, names=(), region=None, *, quick=False: None, False),
    ],
)
def test_a_changed_function_is_noticed(released, monkeypatch, signature, breaks):
    monkeypatch.setattr(ssm.times_by_name, "__signature__", inspect.signature(signature), raising=False)

    assert api.broken(released["0.2.0"]) == ["pinned_secrets.aws.ssm:times_by_name"] * breaks


@pytest.mark.parametrize(
    ("removed", "name"),
    [
        ("pinned_secrets._internal.aws.session.Aws.patiently", "pinned_secrets.aws.session:Aws.patiently"),
        ("pinned_secrets._internal.preflight.plan.Plan.origins", "pinned_secrets.preflight:Plan.origins"),
        ("pinned_secrets._internal.aws.ssm.put_plain", "pinned_secrets.aws.ssm:put_plain"),
    ],
    ids=["method", "method of a re-export", "function"],
)
def test_a_removal_is_noticed(released, monkeypatch, removed, name):
    monkeypatch.delattr(removed)

    assert api.broken(released["0.2.0"]) == [name]


def test_the_reference_has_each_public_name_that_is_new(released):
    documented = set(re.findall(r"\w+", page("reference").partition("## The Python API")[2]))
    new = {name.partition(":")[2] for name in set(api.public_names(ROOT)).difference(*released.values())}

    assert [name for name in new if "." not in name and name not in documented] == []


def test_a_function_keeps_its_place_when_a_module_of_its_name_is_imported():
    program = "import pinned_secrets.access.judge; from pinned_secrets.access import judge; print(type(judge).__name__)"

    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "function\n"


def test_the_released_steps_of_a_deploy_still_fit_together(account, stack):
    from pinned_secrets.reference import Home
    from pinned_secrets.resource import checks, definition, job, pins, proof, protocol, registration, snapshots

    raw = {"RequestType": "Create", "StackId": stack.id, "LogicalResourceId": "Task", "ResourceProperties": task()}
    event, role, problems = protocol.Event.read(raw), HOME.role_arn("exec"), []
    config = job.Config.from_environment(account.installed.environment())
    work = job.Job(account.aws, config, event, "CREATE_IN_PROGRESS", {})

    read = definition.read_definition(event, ecs.request_shape(account.aws), problems)
    (need,) = read.needs.values()
    checked = checks.check(work, read, role, [need])
    reader = proof.Reader(work, checked, role)
    pinner = pins.Pinner(Home.of(stack.id), checked.folder, reader.read([need.reads[0].source]), (), {})
    pin = pinner.pin(need, {})
    faults = snapshots.store(work, reader, [pin])
    revision = registration.ensure(work, read.bound({need: pin.parameter.arn}, {"executionRoleArn": role}), None)

    assert (problems, checked.problems, faults, pinner.stand_in(need)) == ([], [], {}, "")
    assert account.receives(revision) == {"DB": "one"}
    assert revision.encode() in protocol.reply(raw, revision, None)
