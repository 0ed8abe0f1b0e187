"""The suite's own corner of an account: its names, what it makes there, and removing all of it."""

import json
import secrets
from functools import partial

from pinned_secrets.aws import cloudformation, ecs, ssm
from pinned_secrets.aws.session import chunks
from pinned_secrets.names import MACRO, PROVIDER_STACK, SNAPSHOT_ROOT
from pinned_secrets.revision import family_of
from pinned_secrets_tools import template_file
from pinned_secrets_tools.demo.stacks import Stack
from tests.live import templates
from tests.support.sam import copy_project, sam


class Unexpected(Exception):
    """A step that the check takes for granted has failed."""


def succeeded(outcome):
    """Returns the stack's outputs."""
    if outcome.status not in ("CREATE_COMPLETE", "UPDATE_COMPLETE", "DELETE_COMPLETE"):
        raise Unexpected(f"{outcome.status}: {outcome.failure}")
    return outcome.outputs


class Sandbox:
    def __init__(self, aws, home, poll_seconds):
        self.aws, self.home, self._poll_seconds = aws, home, poll_seconds
        unique = secrets.token_hex(4)
        self.name, self.macro = f"{PROVIDER_STACK}-live-{unique}", f"{MACRO}Live{unique}"
        self.read = templates.allow("ssm:GetParameters", self.parameter_arn(f"/{self.name}/*"))
        self.base, self.provider = {}, {}
        self.values = {}
        """Each made-up value, by `name:version`."""
        self._stacks, self._has_bucket = [], False

    def parameter_arn(self, name):
        return self.home.arn("ssm", f"parameter{name}")

    def stack(self, suffix):
        self._stacks.append(Stack(self.aws, f"{self.name}-{suffix}", self._poll_seconds))
        return self._stacks[-1]

    def parameter(self, suffix, **more):
        """Writes its next version, and returns `name:version`."""
        name, value = f"/{self.name}/{suffix}", secrets.token_hex(16)
        reply = self.aws.call("ssm:PutParameter", Name=name, Value=value, Type="SecureString", Overwrite=True, **more)
        self.values[f"{name}:{reply['Version']}"] = value
        return f"{name}:{reply['Version']}"

    def snapshots(self, stack):
        uuid = f"/{stack.id.rpartition('/')[2]}/"
        found = ssm.search(self.aws, "Contains", [uuid]) if stack.id else ()
        return [each.name for each in found if each.name.startswith(SNAPSHOT_ROOT) and uuid in each.name]

    def install(self, folder):
        """The provider is renamed, so that one which the account already has is left alone."""
        written = template_file.read(copy_project(folder) / "template.yaml").template
        renamed = json.loads(json.dumps(written).replace(f"{PROVIDER_STACK}-", f"{self.name}-"))
        renamed["Resources"]["Macro"]["Properties"]["Name"] = self.macro
        key = renamed["Resources"]["SnapshotKey"]
        key["DeletionPolicy"], key["Properties"]["PendingWindowInDays"] = "Delete", 7
        (folder / "template.yaml").write_text(json.dumps(renamed))
        (folder / "samconfig.toml").unlink()
        sam(folder, "build")

        region, stack = self.home.region, self.stack("provider")
        place = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
        self.aws.call("s3:CreateBucket", Bucket=self.name, **place)
        self._has_bucket = True
        options = ["--stack-name", stack.name, "--s3-bucket", self.name, "--region", region, "--no-confirm-changeset"]
        bound = ["--parameter-overrides", f"AllowedSources=/{self.name}/*"]
        sam(folder, "deploy", "--capabilities", "CAPABILITY_NAMED_IAM", *options, *bound)
        logs = cloudformation.physical_id(self.aws, stack.name, "TaskDefinitionLogs")
        self.provider = {**cloudformation.stack(self.aws, stack.name).outputs, "Logs": logs}
        self.base = succeeded(self.stack("base").deploy(templates.base()))

    def remove(self):
        """Tries every step, whatever happens to the others. Returns what went wrong."""
        stacks = [(stack.name, partial(self._remove_stack, stack)) for stack in reversed(self._stacks)]
        steps = [
            ("tasks", self._stop_tasks),
            *stacks,
            ("task definitions", self._remove_revisions),
            ("parameters", self._remove_parameters),
            ("bucket", self._remove_bucket),
        ]
        left = []
        for what, step in steps:
            try:
                step()
            except Exception as error:
                left.append(f"{what}: {error}")
        return left

    def _stop_tasks(self):
        cluster = self.base.get("Cluster")
        for task in self.aws.call("ecs:ListTasks", cluster=cluster)["taskArns"] if cluster else ():
            self.aws.call("ecs:StopTask", cluster=cluster, task=task)
            self.aws.client("ecs").get_waiter("tasks_stopped").wait(cluster=cluster, tasks=[task])

    def _remove_stack(self, stack):
        found = cloudformation.stack(self.aws, stack.name)
        if found is None or found.status == "DELETE_COMPLETE":
            return
        stack.id = self.aws.call("cloudformation:DescribeStacks", StackName=stack.name)["Stacks"][0]["StackId"]
        if found.status != "REVIEW_IN_PROGRESS":  # That one waits for a change set, for ever.
            stack.settled()
        succeeded(stack.delete())

    def _remove_revisions(self):
        def ours(status):
            return [arn for arn in ecs.list_revisions(self.aws, None, status) if family_of(arn).startswith(self.name)]

        active = ours("ACTIVE")
        for arn in active:
            ecs.deregister(self.aws, arn)
        for batch in chunks(sorted({*active, *ours("INACTIVE")}), 10):
            if failures := self.aws.call("ecs:DeleteTaskDefinitions", taskDefinitions=batch).get("failures"):
                raise Unexpected(failures)

    def _remove_parameters(self):
        snapshots = [name for stack in self._stacks for name in self.snapshots(stack)]
        ssm.delete(self.aws, [*ssm.times(self.aws, f"/{self.name}/"), *snapshots])

    def _remove_bucket(self):
        if self._has_bucket:
            for each in self.aws.call("s3:ListObjectsV2", Bucket=self.name).get("Contents", ()):
                self.aws.call("s3:DeleteObject", Bucket=self.name, Key=each["Key"])
            self.aws.call("s3:DeleteBucket", Bucket=self.name)
