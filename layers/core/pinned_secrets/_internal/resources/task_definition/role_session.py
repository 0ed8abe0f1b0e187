"""Making the container agent's own calls as the execution role, so that AWS itself answers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from pinned_secrets._internal.access import Role, Verdict
from pinned_secrets._internal.aws import secretsmanager, ssm, sts
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws, in_parallel
from pinned_secrets._internal.model import messages, onboarding
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Parameter, Secret, Source
from pinned_secrets._internal.model.value import Value
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.preflight.role_rules import snapshot_access
from pinned_secrets._internal.resources.task_definition.job import Job

PROPAGATION_SECONDS = 45

Reading = Value | AwsError | None
"""`None`: it doesn't exist."""


class RoleSession:
    """The execution role, assumed on first use. Raises `Invalid` if it can't be."""

    def __init__(self, job: Job, inspector: Inspector, role_arn: str, *, images: bool = False) -> None:
        self._job, self._inspector, self._role_arn, self._images = job, inspector, role_arn, images
        self._session: Aws | None = None

    @property
    def role(self) -> Role:
        return self._inspector.role(self._role_arn) or Role.unreadable(self._role_arn)

    def until(self, attempt: Callable[[Aws], bool], patience: float) -> None:
        """Makes the attempt as the role until it returns true, or until IAM has had that long to propagate."""
        for count in self._job.aws.patiently(patience):
            if count > 1:
                self._session = None  # A session may keep the tags that its role had at its start.
            refusal = self._assume()
            if self._session and attempt(self._session):
                return
        if refusal:
            name = self._role_arn.rpartition("/")[2]
            raise Invalid(onboarding.untrusted(name, self._job.config.role, f"{refusal}."), code="role-untrusted")

    def read(
        self, sources: Iterable[Source], *, patience: float = PROPAGATION_SECONDS, expected: bool = False
    ) -> dict[Source, Reading]:
        """Tries what is refused again, and what is missing too if it is `expected`."""
        wanted = {source: _whole(source) for source in sources}
        pending = list(dict.fromkeys(wanted.values()))
        readings: dict[Source, Reading] = {}

        def unsettled(source: Source) -> bool:
            return isinstance(readings[source], AwsError) or (expected and readings[source] is None)

        def attempt(_: Aws) -> bool:
            nonlocal pending
            readings.update(self._read_all(_batches(pending)))
            pending = list(filter(unsettled, pending))
            return not pending

        if pending:
            self.until(attempt, patience)
        # AWS refuses a batch whole. Find which of its names are at fault.
        readings |= self._read_all([[each] for each in pending if isinstance(each, Parameter) and readings[each]])
        return {source: readings[whole] for source, whole in wanted.items()}

    def explain(self, source: Source, refusal: AwsError) -> str:
        """Why AWS may have refused that read."""
        finding = self._inspector.judge(self.role, source)
        if finding is None:
            cause = f"{messages.missing(source)} Check too that the role may read it."
        elif finding.verdict is Verdict.DENY:
            return f"{finding}\nAWS said: {refusal}"
        elif finding.verdict is Verdict.UNKNOWN:
            doubt = f"{finding.cause} {finding.fix}" if finding.fix else finding.cause
            cause = f"{doubt} Check that first, and then any SCP, RCP or VPC endpoint policy."
        else:
            cause = (
                "Its policies allow it, so an SCP, an RCP or a VPC endpoint policy is the likely cause. Check those."
            )
        return f"role {self.role.name} can't read {source}.\n{cause}\nAWS said: {refusal}"

    def explain_snapshot(self, snapshot: Parameter, refusal: AwsError) -> str:
        """The same for a snapshot, whose key is the provider's."""
        key = self._inspector.key(self._job.config.key_arn, snapshot.home, self.role)
        folder = snapshot.name.rpartition("/")[0] + "/"
        finding = snapshot_access(self.role, folder, key, snapshot.home, self._inspector.now)
        return f"{finding}\nAWS said: {refusal}" if finding.verdict is Verdict.DENY else self.explain(snapshot, refusal)

    def _assume(self) -> AwsError | None:
        name = f"pinned-secrets-{self._job.owner.stack_name}"[:64]
        try:
            self._session = self._session or sts.assume_for_reading(
                self._job.aws, self._role_arn, name, images=self._images
            )
        except AwsError as error:
            if error.transient:
                raise
            return error
        return None

    def _read_all(self, batches: Iterable[Sequence[Source]]) -> dict[Source, Reading]:
        readings = {source: reading for found in in_parallel(self._read, batches) for source, reading in found.items()}
        for value in readings.values():
            if isinstance(value, Value):
                self._job.log(
                    "Read as the execution role", role=self._role_arn, source=value.arn, version=value.version
                )
        return readings

    def _read(self, batch: Sequence[Source]) -> dict[Source, Reading]:
        assert self._session
        try:
            if isinstance(batch[0], Secret):
                return {batch[0]: secretsmanager.read(self._session, batch[0])}
            parameters = [each for each in batch if isinstance(each, Parameter)]
            found = ssm.read(self._session, parameters, self._inspector.parameters)
            return {each: found.get(each) for each in parameters}
        except AwsError as error:
            if error.transient:
                raise
            return dict.fromkeys(batch, error)


def _whole(source: Source) -> Source:
    """One read serves all of a secret's JSON keys, so they come from one version."""
    return replace(source, key="") if isinstance(source, Secret) else source


def _batches(sources: list[Source]) -> Iterable[Sequence[Source]]:
    yield from ssm.batches(each for each in sources if isinstance(each, Parameter))
    yield from ([each] for each in sources if isinstance(each, Secret))
