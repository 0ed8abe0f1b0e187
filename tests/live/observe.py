"""What AWS did, in a few words: to a task, to a read and to the resource."""

import hashlib
import json
from typing import NamedTuple

from pinned_secrets.aws import sts
from pinned_secrets.aws.errors import AwsError
from pinned_secrets.resource._session import PROPAGATION_SECONDS
from tests.live.sandbox import Unexpected

_TASK_SECONDS, _LOG_SECONDS = 600, 60


class Row(NamedTuple):
    what: str
    expected: str | None
    """What the product relies on. `None` if it is right either way."""
    observed: str

    @property
    def differs(self):
        return self.expected is not None and not self.observed.startswith(self.expected)


def task_receives(box, revision):
    """Runs a Fargate task, and names the value whose hash it prints."""
    task = _run(box, revision)
    if task["containers"][0].get("exitCode") != 0:
        return f"no start: {task.get('stoppedReason')}"
    stream = {"logGroupName": box.base["Logs"], "logStreamName": f"live/main/{task['taskArn'].rpartition('/')[2]}"}
    names = {"": "an empty variable"} | {value: f"version {key.split(':')[1]}" for key, value in box.values.items()}
    hashes = {hashlib.sha256(value.encode()).hexdigest(): name for value, name in names.items()}
    for _ in box.aws.patiently(_LOG_SECONDS):
        for event in box.aws.call("logs:GetLogEvents", **stream, startFromHead=True)["events"]:
            return hashes.get(event["message"].split()[0], "another value")
    raise Unexpected("the task printed nothing")


def _run(box, revision):
    aws, cluster = box.aws, box.base["Cluster"]
    network = {"awsvpcConfiguration": {"subnets": [box.base["Subnet"]], "assignPublicIp": "ENABLED"}}
    started = aws.call(
        "ecs:RunTask", cluster=cluster, taskDefinition=revision, launchType="FARGATE", networkConfiguration=network
    )
    if not started["tasks"]:
        raise Unexpected(started["failures"])
    for _ in aws.patiently(_TASK_SECONDS):
        for task in aws.call("ecs:DescribeTasks", cluster=cluster, tasks=[started["tasks"][0]["taskArn"]])["tasks"]:
            if task["lastStatus"] == "STOPPED":
                return task
    raise Unexpected("the task didn't stop")


def role_reads(box, role_arn, name):
    """A refusal counts only once it has outlasted IAM's propagation."""
    refusal = None
    for _ in box.aws.patiently(PROPAGATION_SECONDS):
        try:
            session = sts.assume_for_reading(box.aws, role_arn, "live")
            if session.call("ssm:GetParameters", Names=[name], WithDecryption=True)["Parameters"]:
                return "allowed"
        except AwsError as error:
            refusal = error
    if refusal is None or refusal.action != "ssm:GetParameters":
        raise Unexpected(refusal or f"{name} doesn't exist")
    return f"refused: {refusal.detail}"


def events_sent(box, stack, *, until=None):
    """Each event that the provider has answered for the stack, with its answer. The log lags, so it waits."""
    found = []
    for _ in box.aws.patiently(_LOG_SECONDS):
        token = ("nextToken", "nextToken")
        lines = box.aws.pages("logs:FilterLogEvents", "events", tokens=token, logGroupName=box.provider["Logs"])
        entries = (json.loads(each["message"]) for each in lines if '"Answering"' in each["message"])
        found = [
            f"{each['request_type']} -> revision {each['physical_id'].rpartition(':')[2]}"
            for each in entries
            if each["stack_id"] == stack.id
        ]
        if until and found and found[-1].startswith(until):
            break
    return ", ".join(found)
