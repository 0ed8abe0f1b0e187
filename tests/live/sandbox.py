"""The suite's own corner of an account: its names, what it makes there, and removing all of it."""

import json
import re
import secrets
from functools import partial

from typer.testing import CliRunner

from pinned_secrets._internal.aws import ecs, ssm, sts
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws, chunks
from pinned_secrets._internal.model.names import MACRO, PROVIDER_STACK, SNAPSHOT_ROOT
from pinned_secrets._internal.model.references import parse
from pinned_secrets._internal.model.revisions import family_of
from pinned_secrets._internal.stored.revocations import marker_name
from pinned_secrets_tools._internal.cli.app import app
from pinned_secrets_tools._internal.cli.options import Surroundings
from tests.live import templates
from tests.live.stacks import Stack, Unexpected

LISTING_SECONDS = 60
_INTERRUPTED = 130
_NEVER_MADE = ("NoSuchBucket", "RepositoryNotFoundException", "ResourceNotFoundException")


class Sandbox:
    """Each thing is noted for removal before it is made, so an interruption can't come between the two."""

    def __init__(self, session, clock, poll_seconds):
        self.session, self.aws, self.poll_seconds = session, Aws(session, session.region_name, clock), poll_seconds
        self.home, unique = sts.home(self.aws), secrets.token_hex(4)
        self.name, self.macro = f"{PROVIDER_STACK}-live-{unique}", f"{MACRO}Live{unique}"
        self.read = templates.allow("ssm:GetParameters", self.parameter_arn(f"/{self.name}/*"))
        self.base, self.provider, self.deploy_provider = {}, {}, None
        self.labels = {}
        """What to call each made-up value, as in `rotation:2`."""
        self._stacks, self._parameters, self._removals = [], set(), []

    def parameter_arn(self, name):
        return self.home.arn("ssm", f"parameter{name}")

    def stack(self, suffix):
        stack = Stack(self.aws, f"{self.name}-{suffix}", self.poll_seconds)
        self._stacks.append(stack)
        self.on_removal(stack.name, stack.remove)
        return stack

    def path(self, suffix):
        """A name for a parameter, whoever writes it."""
        self._parameters.add(name := f"/{self.name}/{suffix}")
        return name

    def marker(self, version):
        """The name that `revoke` writes for `name:version`."""
        self._parameters.add(name := marker_name(parse(version, self.home)))
        return name

    def parameter(self, suffix, value=None, **more):
        """Writes its next version, and returns `name:version` once the listing, which lags, has it."""
        name, value = self.path(suffix), value or secrets.token_hex(16)
        reply = self.aws.call("ssm:PutParameter", Name=name, Value=value, Type="SecureString", Overwrite=True, **more)
        self.labels[value] = f"{suffix}:{reply['Version']}"
        for _ in self.aws.patiently(LISTING_SECONDS):
            if any(each.version == reply["Version"] for each in ssm.search(self.aws, "Equals", [name])):
                return f"{name}:{reply['Version']}"
        raise Unexpected(f"DescribeParameters doesn't list the new version of {name}")

    def secret(self, suffix):
        """Creates a secret in Secrets Manager with no version yet, and returns its ARN."""
        name = f"/{self.name}/{suffix}"
        delete = partial(self.aws.call, "secretsmanager:DeleteSecret", SecretId=name, ForceDeleteWithoutRecovery=True)
        self.on_removal(name, delete)
        return self.aws.call("secretsmanager:CreateSecret", Name=name)["ARN"]

    def secret_version(self, arn, label):
        """Writes JSON with the key `password`, and returns the version's id."""
        self.labels[value := secrets.token_hex(16)] = label
        text = json.dumps({"password": value})
        return self.aws.call("secretsmanager:PutSecretValue", SecretId=arn, SecretString=text)["VersionId"]

    def repository(self, suffix):
        name = f"{self.name}-{suffix}"
        self.on_removal(name, partial(self.aws.call, "ecr:DeleteRepository", repositoryName=name, force=True))
        return self.aws.call("ecr:CreateRepository", repositoryName=name)["repository"]

    def create_bucket(self):
        region = self.home.region
        place = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
        self.on_removal("bucket", partial(self.remove_bucket, self.name))
        self.aws.call("s3:CreateBucket", Bucket=self.name, **place)

    def upload(self, key, body):
        """Returns the object's URL."""
        self.aws.call("s3:PutObject", Bucket=self.name, Key=key, Body=body)
        return f"{self.aws.client('s3').meta.endpoint_url}/{self.name}/{key}"

    def command(self, *words, exits=(0,)):
        """Runs `pinned-secrets`, and returns its JSON."""
        words = [*words, "--json", "--region", self.home.region]
        result = CliRunner().invoke(app, words, obj=Surroundings(self.session, self.aws.clock), catch_exceptions=False)
        if result.exit_code == _INTERRUPTED:
            raise KeyboardInterrupt
        if result.exit_code not in exits:
            raise Unexpected(f"{words[0]} exited with {result.exit_code}: {result.output}")
        return json.loads(result.stdout)

    def on_removal(self, what, step):
        """The steps run in reverse order."""
        self._removals.append((what, step))

    def remove(self):
        """Tries every step, whatever happens to the others. Returns what went wrong."""
        steps = [
            ("tasks", self._stop_tasks),
            *reversed(self._removals),
            ("task definitions", self._remove_revisions),
            ("other snapshots", self._find_other_snapshots),
            ("parameters", self._remove_parameters),
        ]
        left = []
        for what, step in steps:
            try:
                step()
            except Exception as error:
                if not (isinstance(error, AwsError) and error.code in _NEVER_MADE):
                    left.append(f"{what}: {error}")
        return left

    def remove_bucket(self, name):
        for each in self.aws.call("s3:ListObjectsV2", Bucket=name).get("Contents", ()):
            self.aws.call("s3:DeleteObject", Bucket=name, Key=each["Key"])
        self.aws.call("s3:DeleteBucket", Bucket=name)

    def _stop_tasks(self):
        cluster = self.base.get("Cluster")
        for task in self.aws.call("ecs:ListTasks", cluster=cluster)["taskArns"] if cluster else ():
            self.aws.call("ecs:StopTask", cluster=cluster, task=task)
            self.aws.client("ecs").get_waiter("tasks_stopped").wait(cluster=cluster, tasks=[task])

    def _remove_revisions(self):
        """They name their snapshots, so that those are removed even where a search can't find them."""

        def ours(status):
            return [arn for arn in ecs.list_revisions(self.aws, None, status) if family_of(arn).startswith(self.name)]

        active = ours("ACTIVE")
        revisions = sorted({*active, *ours("INACTIVE")})
        for each in ecs.describe_all(self.aws, revisions):
            self._parameters.update(re.findall(f":parameter({SNAPSHOT_ROOT}[^']+)", str(each.definition)))
        for arn in active:
            ecs.deregister(self.aws, arn)
        for batch in chunks(revisions, 10):
            if failures := self.aws.call("ecs:DeleteTaskDefinitions", taskDefinitions=batch).get("failures"):
                raise Unexpected(failures)

    def _find_other_snapshots(self):
        """A deploy that failed may have written one that no revision names."""
        uuids = {stack.id.rpartition("/")[2] for stack in self._stacks if stack.id}
        self._parameters.update(name for name in ssm.times(self.aws, SNAPSHOT_ROOT) if uuids & set(name.split("/")))

    def _remove_parameters(self):
        ssm.delete(self.aws, sorted(self._parameters))
        for _ in self.aws.patiently(LISTING_SECONDS):
            if not (left := ssm.times_by_name(self.aws, self._parameters)):
                return
        raise Unexpected(", ".join(left))
