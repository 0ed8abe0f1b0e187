"""What AWS did, in a few words: to a task, to a read and to the resource."""

import hashlib
import json
import re
from typing import NamedTuple

from pinned_secrets._internal.aws import ecs, ssm
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.resources.task_definition.role_session import PROPAGATION_SECONDS
from tests.live.stacks import Unexpected, succeeded

NOT_RUN = "not run"
_TASK_SECONDS, _LOG_SECONDS = 600, 60


class Row(NamedTuple):
    """One line of the report."""

    what: str
    expected: str | None
    """What the product relies on. `None` if it is right either way."""
    observed: str
    """Details may follow a colon and a space."""

    @property
    def verdict(self):
        answer = self.observed.partition(": ")[0]
        if answer == NOT_RUN:
            return "NOT RUN"
        return "" if self.expected in (None, answer) else "DIFFERS"


def task_receives(box, revision):
    """Runs a Fargate task, and names the value whose hash it prints."""
    task = _run(box, revision)
    if task["containers"][0].get("exitCode") != 0:
        reason = task.get("stoppedReason", "")
        missing = re.search(r"invalid (ssm )?parameters", reason, re.IGNORECASE)
        return f"no start{', for a missing parameter' if missing else ''}: {reason}"
    stream = {"logGroupName": box.base["Logs"], "logStreamName": f"live/main/{task['taskArn'].rpartition('/')[2]}"}
    names = {"": "an empty variable", **box.labels}
    hashes = {hashlib.sha256(value.encode()).hexdigest(): name for value, name in names.items()}
    for _ in box.aws.patiently(_LOG_SECONDS):
        for event in box.aws.call("logs:GetLogEvents", **stream, startFromHead=True)["events"]:
            return hashes.get(event["message"].split()[0], "another value")
    raise Unexpected("the task printed nothing")


def deployed_task_receives(box, deploy):
    """The same after a deploy that AWS may refuse."""
    try:
        revision = succeeded(deploy())["Revision"]
    except (AwsError, Unexpected) as error:
        return f"no deploy: {error}"
    return task_receives(box, revision)


def service_receives(box, stack):
    return task_receives(box, next(ecs.services(box.aws, box.base["Cluster"], [stack.name])).revision)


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


def assumed(aws, role_arn):
    """With no session policy, so that only the role's own rights can refuse a call."""
    for _ in aws.patiently(PROPAGATION_SECONDS):
        try:
            given = aws.call("sts:AssumeRole", RoleArn=role_arn, RoleSessionName="live")["Credentials"]
        except AwsError as error:
            refusal = error
        else:
            return aws.acting_as(
                {
                    "aws_access_key_id": given["AccessKeyId"],
                    "aws_secret_access_key": given["SecretAccessKey"],
                    "aws_session_token": given["SessionToken"],
                }
            )
    raise Unexpected(refusal)


def role_tries(box, role_arn, call, patience=PROPAGATION_SECONDS):
    """Says who refused the call. A refusal counts only once it has outlasted IAM's propagation."""
    for _ in box.aws.patiently(patience):
        try:
            call(assumed(box.aws, role_arn))
        except AwsError as error:
            if not error.denied:
                return f"failed: {error}"
            refusal = error
        else:
            return "allowed"
    by_kms = re.search(r"perform: kms:|Service: (AWS)?KMS|ciphertext refers to", refusal.detail, re.IGNORECASE)
    return f"refused by {'KMS' if by_kms else 'IAM'}: {refusal.detail}"


def role_reads(box, role_arn, name, *, decrypt=True, patience=PROPAGATION_SECONDS):
    def read(aws):
        if not aws.call("ssm:GetParameters", Names=[name], WithDecryption=decrypt)["Parameters"]:
            raise Unexpected(f"{name} doesn't exist")

    return role_tries(box, role_arn, read, patience)


def snapshots_of(box, *revisions):
    return {name for each in revisions for name in ecs.describe(box.aws, each).snapshots}


def existing(box, names, *, patience=0):
    """Asks by name, since a search may be blind. With `patience`, it waits for them to go."""
    for _ in box.aws.patiently(patience):
        if not (found := ssm.times_by_name(box.aws, names)):
            break
    return f"{len(found)} of {len(names)}"


def ending(outcome):
    return ": ".join(filter(None, (outcome.status, outcome.failure)))


def refusal_naming(outcome, words):
    if "ROLLBACK_COMPLETE" in outcome.status and words in outcome.failure:
        return f"rolled back, saying `{words}`"
    return ending(outcome)


def logged(box, stack, message):
    token = ("nextToken", "nextToken")
    lines = box.aws.pages("logs:FilterLogEvents", "events", tokens=token, logGroupName=box.provider["Logs"])
    entries = (json.loads(each["message"]) for each in lines if f'"{message}"' in each["message"])
    return [each for each in entries if each["stack_id"] == stack.id]


def share(entries, key):
    count = sum(bool(each[key]) for each in entries)
    return "all" if 0 < count == len(entries) else f"{count} of {len(entries)}"


def events_sent(box, stack, *, until=None):
    """Each event that the provider has answered for the stack, with its answer. The log lags, so it waits."""
    found = []
    for _ in box.aws.patiently(_LOG_SECONDS):
        found = [
            f"{each['request_type']} -> revision {each['physical_id'].rpartition(':')[2]}"
            for each in logged(box, stack, "Answering")
        ]
        if until and found and found[-1].startswith(until):
            break
    return ", ".join(found)
