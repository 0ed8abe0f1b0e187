"""Create, and Update outside a rollback: read, preflight, prove, decide, apply."""

from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.markers import read_revocations
from pinned_secrets._internal.aws.session import together
from pinned_secrets._internal.model.problems import Refusal
from pinned_secrets._internal.model.revisions import Revision, is_revision_arn
from pinned_secrets._internal.preflight import Findings, TaskSpec, decide, preflight, read_spec
from pinned_secrets._internal.preflight.families import family_problems
from pinned_secrets._internal.preflight.findings import EXECUTION_ROLE
from pinned_secrets._internal.preflight.held import find_held
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.preflight.plan import pinned_versions
from pinned_secrets._internal.preflight.pull_rules import pin_images
from pinned_secrets._internal.resources.task_definition.apply import apply
from pinned_secrets._internal.resources.task_definition.invocation import Invocation
from pinned_secrets._internal.resources.task_definition.proof import prove
from pinned_secrets._internal.resources.task_definition.pull_proof import prove_pulls
from pinned_secrets._internal.resources.task_definition.role_session import PROPAGATION_SECONDS, RoleSession
from pinned_secrets._internal.resources.task_definition.running_images import keep_running_images

_DESCRIBE_SECONDS = 8
"""After this, the analysis goes on without parameters' metadata."""
_REREAD_SECONDS = 10


def deploy(job: Invocation) -> str:
    """Returns the revision's ARN. Nothing is written until every problem that can be found first has been."""
    aws, event = job.aws, job.event
    inspector = Inspector(aws, describe_seconds=_DESCRIBE_SECONDS)

    spec = keep_running_images(job, read_spec(event.properties, event.owner, ecs.request_shape(aws), job.stack_tags))
    if taken := family_problems(aws, spec, job.config):
        raise Refusal([*spec.problems, *taken])

    findings, current = together(lambda: _preflight(job, spec, inspector), lambda: _current_revision(job))

    session = RoleSession(job, inspector, findings.roles.get(EXECUTION_ROLE, ""), images=bool(findings.pulls))
    patience = 0 if spec.problems or findings.problems else PROPAGATION_SECONDS
    proof = prove(spec, findings.passed, session, patience)
    pulled = prove_pulls(findings, session, inspector, 0 if proof.problems else patience)

    held, revocations, images = together(
        lambda: find_held(aws, spec.owner, current, findings.folder, proof.passed.values(), proof.values),
        lambda: read_revocations(aws, pinned_versions(proof.passed.values(), proof.values)),
        lambda: pin_images(spec, pulled.digests, inspector),
    )
    plan = decide(spec, findings, proof.passed, proof.values, held, revocations, images)

    if problems := [*spec.problems, *findings.problems, *proof.problems, *pulled.problems, *plan.problems]:
        raise Refusal(problems)
    return apply(job, plan, session, current)


def _preflight(job: Invocation, spec: TaskSpec, inspector: Inspector) -> Findings:
    """IAM may not yet show what this same deploy has just changed, so only a problem that persists counts."""
    for attempt in job.aws.patiently(_REREAD_SECONDS):
        if attempt > 1:
            inspector.forget_policies()
        findings = preflight(spec, inspector, job.config, frugal=True)
        if not findings.problems:
            break
    return findings


def _current_revision(job: Invocation) -> Revision | None:
    physical_id = job.event.physical_id or ""
    return ecs.describe(job.aws, physical_id) if is_revision_arn(physical_id) else None
