"""A program written against a release keeps working. released_api.txt only ever gains lines."""

import re
from itertools import takewhile
from pathlib import Path

from pinned_secrets.aws import ecs
from tests.support import api
from tests.support.account import HOME
from tests.support.docs import page
from tests.support.stack import task

LINES = Path(__file__).with_name("released_api.txt").read_text().splitlines()
RELEASED = {name: arguments for name, *arguments in map(str.split, LINES)}


def test_each_released_name_takes_the_same_arguments():
    def still_takes(old, new):
        in_order = list(takewhile(lambda each: not each.startswith("*"), old))
        added = [each for each in new if each not in old]
        return new[: len(in_order)] == in_order and {*old} <= {*new} and all(each.endswith("=") for each in added)

    assert {name: old for name, old in RELEASED.items() if not still_takes(old, api.arguments(name))} == {}


def test_the_reference_has_each_public_name_that_is_new():
    released = {id(api.find(name)) for name in RELEASED if "." not in name.partition(":")[2]}
    documented = set(re.findall(r"\w+", page("reference").partition("## The Python API")[2]))
    names = (name for name in api.public_names() if "." not in name.partition(":")[2])

    assert [
        name for name in names if id(api.find(name)) not in released and name.partition(":")[2] not in documented
    ] == []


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
