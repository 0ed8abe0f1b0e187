"""Writing snapshots as the provider, which can't decrypt them, and reading them back as the role."""

from collections.abc import Iterable

from pinned_secrets._internal.aws import ssm
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.preflight.pins import STANDARD_BYTES, Snapshot
from pinned_secrets._internal.preflight.role_rules import KEY_POLICY_FIX
from pinned_secrets._internal.resources.task_definition.job import Job
from pinned_secrets._internal.resources.task_definition.role_session import Reading, RoleSession

_ADVICE = {
    "ParameterLimitExceeded": (
        "this region's Parameter Store quota is full, so no snapshot can be written. "
        "Run `pinned-secrets prune`, or delete other parameters."
    ),
    "InvalidKeyId": f"the provider's snapshot key can't be used. Check that it is enabled. {KEY_POLICY_FIX}",
}


def store(job: Job, reader: RoleSession, snapshots: Iterable[Snapshot]) -> dict[Snapshot, str]:
    """Returns what is wrong with each that the agent couldn't use."""
    wanted = list(dict.fromkeys(snapshots))
    readings = reader.read(each.parameter for each in wanted if each.held)
    new = {each.parameter: each for each in wanted if each.text is not None and readings.get(each.parameter) is None}
    unwritten = list(new.values())

    def write() -> bool:
        while unwritten:  # One at a time: the account gets three writes a second.
            _write(job, unwritten[0])
            unwritten.pop(0)
        readings.update(reader.read(each for each in new if readings.get(each) is None))
        unwritten.extend(each for each in new.values() if readings[each.parameter] is None)
        return not unwritten

    try:
        ssm.until_stored(job.aws, write)
    except AwsError as error:
        if not unwritten:
            raise
        return {unwritten[0]: _advice(job, error)}
    faults = {each: _fault(reader, each, readings[each.parameter]) for each in wanted}
    return {each: fault for each, fault in faults.items() if fault}


def _write(job: Job, snapshot: Snapshot) -> None:
    name, text = snapshot.parameter.name, snapshot.text or ""
    advanced = len(text.encode()) > STANDARD_BYTES
    ssm.create_secure(job.aws, name, text, job.config.key_arn, snapshot.description, advanced=advanced)
    job.log("Stored a snapshot", snapshot=name)


def _advice(job: Job, error: AwsError) -> str:
    advice = f"its snapshot can't be written: {error}. Check the provider's rights and key, and deploy again."
    if "kms:" in error.detail.lower():
        advice = f"its snapshot can't be encrypted with {job.config.key_arn}: {error}. {KEY_POLICY_FIX}"
    return _ADVICE.get(error.code, advice)


def _fault(reader: RoleSession, snapshot: Snapshot, reading: Reading) -> str | None:
    name = snapshot.parameter.name
    if isinstance(reading, AwsError):
        return reader.explain_snapshot(snapshot.parameter, reading)
    if reading is None:
        return f"its snapshot {name} can't be found. Something may be deleting it. Deploy again."
    untouched = reading.version == "1" if snapshot.text is None else reading.text == snapshot.text
    if not untouched or not reading.secure:
        return (
            f"its snapshot {name} doesn't hold its source's value. Find out who wrote it, delete it, and deploy again."
        )
    return None
