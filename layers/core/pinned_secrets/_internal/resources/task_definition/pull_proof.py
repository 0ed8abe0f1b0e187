"""Proving, as the execution role, that each image can be pulled, and learning its digest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pinned_secrets._internal.access import Verdict
from pinned_secrets._internal.aws import ecr
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.images import Image, Repository
from pinned_secrets._internal.model.problems import Invalid, Problem
from pinned_secrets._internal.preflight import Findings
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.preflight.pull_rules import Pull, found_digests, pull_access
from pinned_secrets._internal.resources.task_definition.role_session import RoleSession

_MOST_CALLS = 12


@dataclass(frozen=True)
class PullProof:
    """What the role could pull."""

    digests: Mapping[int, str | None] = field(default_factory=dict)
    """By the container's position. `None` if the image doesn't exist."""
    problems: tuple[Problem, ...] = ()


def prove_pulls(findings: Findings, session: RoleSession, inspector: Inspector, patience: float) -> PullProof:
    wanted = findings.pulls
    if not wanted:
        return PullProof()
    verdicts = {wanted[number].image.repository: findings.pull_verdicts[number] for number in wanted}
    allowed = {each for each, found in verdicts.items() if found and all(one.verdict is Verdict.ALLOW for one in found)}
    found: ecr.Digests = {}

    def attempt(aws: Aws) -> bool:
        found.update(_pull(aws, [pull.image for pull in wanted.values()], allowed))
        return not any(isinstance(each, AwsError) for each in found.values())

    try:
        session.until(attempt, patience)
    except Invalid as error:
        return PullProof(problems=tuple(error.at(pull.where) for pull in wanted.values()))
    problems = (
        Problem(pull.where, _explain(session, inspector, pull, refusal), code="access-denied")
        for pull in wanted.values()
        if isinstance(refusal := found[pull.image], AwsError)
    )
    return PullProof(found_digests(found, wanted), tuple(problems))


def _pull(aws: Aws, images: list[Image], allowed: set[Repository]) -> ecr.Digests:
    """Past the limit on calls, a layer is asked for only where the policies leave any doubt."""
    regions = {image.repository.home.region for image in images}
    refused_in = {region: _refusal(ecr.sign_in, aws, region) for region in regions}
    found = ecr.digests(aws, images)
    pulled = {image.repository: digest for image, digest in found.items() if isinstance(digest, str)}
    spare = max(0, _MOST_CALLS - len(regions) - len({image.repository for image in images}))
    asked = [each for each in pulled if each not in allowed]
    asked += [each for each in pulled if each in allowed][: max(0, spare - len(asked))]
    refused_by = {each: _refusal(ecr.ask_for_layer, aws, each, pulled[each]) for each in asked}
    return {
        image: refused_in[image.repository.home.region] or refused_by.get(image.repository) or digest
        for image, digest in found.items()
    }


def _refusal(call: Callable[..., None], *arguments: object) -> AwsError | None:
    try:
        call(*arguments)
    except AwsError as error:
        return error
    return None


def _explain(session: RoleSession, inspector: Inspector, pull: Pull, refusal: AwsError) -> str:
    if not refusal.denied:
        return f"{pull.image} can't be pulled: {refusal}."
    finding = pull_access(session.role, pull.image, inspector, frugal=False)
    if finding.verdict is Verdict.DENY:
        return f"{finding}\nAWS said: {refusal}"
    return (
        f"role {session.role.name} can't pull {pull.image}. Check that the role and the repository policy allow "
        f"{refusal.action}, and then any SCP, RCP or VPC endpoint policy.\nAWS said: {refusal}"
    )
