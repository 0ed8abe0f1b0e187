"""Step 3: making the container agent's own calls as the execution role, so that AWS itself answers."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pinned_secrets import onboarding
from pinned_secrets.access import Verdict
from pinned_secrets.aws import secretsmanager, ssm, sts
from pinned_secrets.aws.errors import AwsError
from pinned_secrets.aws.session import Aws, in_parallel
from pinned_secrets.problems import Invalid
from pinned_secrets.reference import Parameter, Secret, Source
from pinned_secrets.resource.checks import Checked
from pinned_secrets.resource.invocation import Invocation
from pinned_secrets.value import Value

PROPAGATION_SECONDS = 45

Reading = Value | AwsError | None
"""`None`: it doesn't exist."""


class Reader:
    """Raises `Invalid` if the role can't be assumed."""

    def __init__(self, job: Invocation, checked: Checked, role_arn: str) -> None:
        self._job, self._checked, self._role_arn = job, checked, role_arn
        self._session: Aws | None = None

    def read(
        self, sources: Iterable[Source], *, patience: float = PROPAGATION_SECONDS, expected: bool = False
    ) -> dict[Source, Reading]:
        """Tries what is refused again while IAM may be propagating, and what is missing too if it is `expected`."""
        wanted = {source: _whole(source) for source in sources}
        pending = list(dict.fromkeys(wanted.values()))
        readings: dict[Source, Reading] = {}
        for attempt in self._job.aws.patiently(patience) if pending else ():
            if attempt > 1:
                self._session = None  # A session may keep the tags that its role had at its start.
            if (refusal := self._assume()) is None:
                readings |= self._read_all(_batches(pending))
                pending = [
                    each
                    for each in pending
                    if isinstance(readings[each], AwsError) or (expected and not readings[each])
                ]
            if not pending:
                break
        if pending and refusal:
            raise Invalid(onboarding.untrusted(self._checked.role.name, self._job.config.role, f"{refusal}."))
        # AWS refuses a batch whole. Find which of its names are at fault.
        readings |= self._read_all([[each] for each in pending if isinstance(each, Parameter) and readings[each]])
        return {source: readings[whole] for source, whole in wanted.items()}

    def explain(self, source: Source, refusal: AwsError) -> str:
        inspector, role = self._checked.inspector, self._checked.role
        finding = inspector.judge(inspector.role(role.arn) or role, source)
        if finding and finding.verdict is Verdict.DENY:
            return f"{finding}\nAWS said: {refusal}"
        if finding and finding.verdict is Verdict.UNKNOWN:
            cause = str(finding).partition("\n")[2] + " Check that first, and then any SCP, RCP or VPC endpoint policy."
        elif finding:
            cause = (
                "Its policies allow it, so an SCP, an RCP or a VPC endpoint policy is the likely cause. Check those."
            )
        else:
            cause = "It doesn't seem to exist either. Check the name, and that the role may read it."
        return f"role {role.name} can't read {source}.\n{cause}\nAWS said: {refusal}"

    def _assume(self) -> AwsError | None:
        name = f"pinned-secrets-{self._job.event.owner.stack_name}"[:64]
        try:
            self._session = self._session or sts.assume_for_reading(self._job.aws, self._role_arn, name)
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
            found = ssm.read(self._session, parameters, self._checked.inspector.parameters)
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
