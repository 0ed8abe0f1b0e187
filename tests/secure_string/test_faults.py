"""Whatever fails, and whatever the order of events: the right value, one answer, and no value where it mustn't be."""

import itertools
import json
import logging
import random

import pytest
from botocore.exceptions import ReadTimeoutError

from tests.support.account import refusal
from tests.support.declared import NAME, SecretStack, encrypted, generated, latest, read, tagged, tags, user_tags

CANARY = "canary-7f3a9c"
FAULTS = {
    "lost reply": lambda call: ReadTimeoutError(endpoint_url="http://127.0.0.1"),
    "refusal": lambda call: refusal("ValidationException", f"Bad: {call.parameters.get('Value')}"),
    "bug": lambda call: KeyError(CANARY),
}


def fault_at(account, position, when, fault):
    """Fails that call alone. Returns a list that holds it once it has been reached."""
    numbers, hit = itertools.count(), []

    def hook(call, *_):
        if next(numbers) == position:
            hit.append(call)
            raise FAULTS[fault](call)

    getattr(account, when).append(hook)
    return hit, lambda: hook in getattr(account, when) and getattr(account, when).remove(hook)


def assert_no_value_escaped(account, stacks, *texts):
    values = {call.parameters["Value"] for call in account.calls if call.action == "ssm:PutParameter"} | {CANARY}
    shown = [{key: each for key, each in call.parameters.items() if key != "Value"} for call in account.calls]
    everything = "".join([str(shown), *map(str, texts), *(body for stack in stacks for body in stack.bodies)])
    assert len(values) > 1
    assert not any(form in everything for value in values for form in (value, json.dumps(value)[1:-1]))


@pytest.mark.parametrize(
    ("operation", "when", "fault"),
    [
        *((each, "after", "lost reply") for each in ("Create", "Update", "Rollback", "Delete")),
        *((each, "before", "refusal") for each in ("Update", "Rollback", "Delete")),
        *((each, "after", "bug") for each in ("Create", "Update", "Rename", "Rollback")),
    ],
)
def test_a_fault_at_each_call_in_turn(account, logs, caplog, operation, when, fault):
    caplog.set_level(logging.DEBUG)
    stacks = []
    for position in itertools.count():
        stack, name = SecretStack(account), f"/shop/{position}"
        stacks.append(stack)
        old = encrypted(account, f"{CANARY}-old", name)
        new = encrypted(account, f"{CANARY}-new", f"{name}-b" if operation == "Rename" else name, Tags=tagged(a="b"))
        if operation != "Create":
            stack.deploy(old)
        armed = []

        def arm(position=position, armed=armed):
            armed.extend(fault_at(account, position, when, fault))

        if operation == "Rollback":
            stack.attempt(new, then_fail=True, meanwhile=arm)
            assert stack.version == "1" or (fault != "lost reply" and stack.version == "unknown-after-rollback")
        elif operation == "Delete":
            arm()
            reply = stack.delete()
            assert read(account, name) is None or not reply.ok or armed[0][0].action.startswith("cloudformation:")
        else:
            arm()
            reply = stack.attempt(new, meanwhile=armed[1])
            assert reply.ok or fault != "lost reply"
            if stack.name:
                assert stack.value == f"{CANARY}-{'new' if reply.ok else 'old'}"
            else:
                assert read(account, name) is None
        hit, disarm = armed
        disarm()
        if operation != "Delete":
            stack.deploy({**new, "Tags": tagged(c="d")})
            assert stack.value == read(account, stack.name) == f"{CANARY}-new"
        if not hit:
            break

    assert position > 1
    # moto stands for AWS, and does handle the values.
    ours = [record.getMessage() for record in caplog.records if not record.name.startswith(("moto", "responses"))]
    assert_no_value_escaped(account, stacks, logs(), ours)


def test_a_generated_value_stays_out_of_a_refusal_that_quotes_it(account, stack, logs):
    def quote(call):
        if call.action == "ssm:PutParameter":
            raise refusal("ValidationException", call.parameters["Value"])

    account.before.append(quote)

    assert "ssm:PutParameter failed with ValidationException" in stack.refused(generated())
    assert_no_value_escaped(account, [stack], logs())


@pytest.mark.parametrize("seed", range(3))
def test_random_events(account, stack, logs, seed):
    choose = random.Random(seed)
    names, theirs = [NAME, "/shop/b"], "/shop/theirs"
    account.put(theirs, "theirs")
    supplied = {name: [encrypted(account, f"{CANARY}-{n}", name) for n in (0, 1)] for name in [*names, theirs]}
    stack.request_id = "reused" if seed == 0 else None
    stack.deploy(generated())

    def source(properties):
        return {key: value for key, value in properties.items() if key != "Tags"}

    def replay():
        """A late copy of an event that rotated this parameter."""
        rotations = [
            event
            for status, event in stack.sent[since:]
            if status == "UPDATE_IN_PROGRESS"
            and event["ResourceProperties"]["Name"] == event["PhysicalResourceId"] == stack.name
            and event["ResourceProperties"]["Tags"] == event["OldResourceProperties"].get("Tags") == wanted["Tags"]
        ]
        if rotations:
            before = latest(account, stack.name)
            stack.deliver(choose.choice(rotations[-3:]))
            assert latest(account, stack.name) == before

    since = 0
    for _ in range(12):
        name = choose.choice([stack.name] * 6 + [*names, theirs])
        options = [*supplied[name], generated(1, name), generated(2, name), {**stack.properties, "Name": name}]
        wanted = {**choose.choice(options), "Tags": tagged(n=choose.choice("aab"))}
        before, value, before_tags = stack.properties, stack.value, user_tags(account, stack.name)
        stack.copies, fails = choose.choice([1, 2]), choose.random() < 0.4
        reply = stack.attempt(wanted, then_fail=fails, update_back=choose.random() < 0.5, meanwhile=replay)

        assert reply.ok == (name != theirs and ("Generate" in wanted or source(wanted) in supplied[name]))
        if fails or not reply.ok:
            assert (stack.value, user_tags(account, stack.name)) == (value, before_tags)
        elif source(wanted) == source(before):
            assert stack.value == value
        elif "Encrypted" in wanted:
            assert stack.value == f"{CANARY}-{supplied[name].index(source(wanted))}"
        else:
            assert len(stack.value) == 40
            assert stack.value != value
        assert [each for each in names if read(account, each)] == [stack.name]
        if stack.name != before["Name"]:
            since = len(stack.sent)

    assert stack.delete().ok
    assert [read(account, each) for each in [*names, theirs]] == [None, None, "theirs"]
    assert tags(account, theirs) == {}
    assert_no_value_escaped(account, [stack], logs())
