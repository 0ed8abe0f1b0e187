"""The rules for the role and for each source, applied to one task definition."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pinned_secrets._internal.access import Finding, Role, Verdict, judge_trust
from pinned_secrets._internal.aws.session import in_parallel, together
from pinned_secrets._internal.model import messages
from pinned_secrets._internal.model.problems import Invalid, Path, Problem
from pinned_secrets._internal.preflight import pull_rules, role_rules, source_rules
from pinned_secrets._internal.preflight.bindings import Binding
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.preflight.pull_rules import Pull
from pinned_secrets._internal.preflight.spec import TaskSpec

EXECUTION_ROLE = "executionRoleArn"


@dataclass(frozen=True)
class Findings:
    """What the policies and the provider's bounds say of a task definition."""

    roles: Mapping[str, str] = field(default_factory=dict)
    """The ARN of each role that may be used, by its key in the request."""
    role: Role | None = None
    """The execution role, if it exists and has anything to read or pull."""
    folder: str = ""
    """Where its snapshots go. Empty if it has none, or the role has no namespace."""
    bindings: Mapping[Path, Binding] = field(default_factory=dict)
    """Each binding, now that it is known whether it floats."""
    verdicts: Mapping[Path, tuple[Finding, ...]] = field(default_factory=dict)
    """What each rule says of each binding. Every deny is among the problems."""
    passed: Mapping[Path, Binding] = field(default_factory=dict)
    """The bindings whose sources may be read."""
    pulls: Mapping[int, Pull] = field(default_factory=dict)
    """The images that may be looked up, by their container's position."""
    pull_verdicts: Mapping[int, tuple[Finding, ...]] = field(default_factory=dict)
    problems: tuple[Problem, ...] = ()


def preflight(spec: TaskSpec, inspector: Inspector, provider: Config | None, *, frugal: bool = False) -> Findings:
    """Without a provider, the rules about it are left out. `frugal` skips calls that the deploy's own pull replaces."""
    roles, problems = {}, []
    for key in (EXECUTION_ROLE, "taskRoleArn"):
        try:
            if spec.request.get(key):
                roles[key] = role_rules.usable_role(spec.request[key], spec.home, inspector, provider)
        except Invalid as error:
            problems.append(error.at(spec.name))

    pulls = pull_rules.pulls(spec)
    arn = roles.get(EXECUTION_ROLE) if spec.bindings or pulls else None
    role, _ = together(
        lambda: inspector.role(arn, with_policies=spec.settings.analyze_policies) if arn else None,
        lambda: inspector.describe_parameters(read.source for each in spec.bindings.values() for read in each.reads),
    )
    judged = in_parallel(lambda binding: _judge(spec, binding, role, inspector, provider), spec.bindings.values())
    bindings = {path: binding for path, (binding, _) in zip(spec.bindings, judged, strict=True)}
    of_sources = {path: findings for path, (_, findings) in zip(spec.bindings, judged, strict=True)}

    of_role = _assumable(spec, arn, role, provider) if arn else []
    copies = any(binding.copied for binding in bindings.values())
    folder, of_snapshots = _snapshots(spec, role, inspector, provider) if role and copies else ("", [])
    verdicts = {
        path: (*of_sources[path], *of_role, *(of_snapshots if binding.copied else ()))
        for path, binding in bindings.items()
    }
    problems += [each for path in bindings for each in _problems(bindings[path].where, verdicts[path])]
    pull_verdicts = {
        number: (*_pullable(spec, pull, role, inspector, frugal), *of_role) for number, pull in pulls.items()
    }
    problems += [each for number in pulls for each in _problems(pulls[number].where, pull_verdicts[number])]
    return Findings(
        roles=roles,
        role=role,
        folder=folder,
        bindings=bindings,
        verdicts=verdicts,
        passed={path: each for path, each in bindings.items() if role and not denials([*of_sources[path], *of_role])},
        pulls={number: pull for number, pull in pulls.items() if role and not denials(pull_verdicts[number])},
        pull_verdicts=pull_verdicts,
        problems=tuple(problems),
    )


def denials(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.verdict is Verdict.DENY]


def _judge(
    spec: TaskSpec, binding: Binding, role: Role | None, inspector: Inspector, provider: Config | None
) -> tuple[Binding, list[Finding]]:
    if not spec.settings.auto_repin:
        binding = source_rules.unless_rotating(binding, inspector)
    try:
        binding = source_rules.with_owners_versions(binding, inspector)
    except Invalid as error:
        return binding, [_refusal(str(error), error.code)]
    findings: list[Finding] = []
    if role and spec.settings.analyze_policies:
        binding, findings = source_rules.access(binding, role, inspector)
    if message := source_rules.out_of_bounds(binding, provider):
        return binding, [_refusal(message, "not-allowed")]
    return binding, [role_rules.with_unordered(finding, spec.unordered_policies) for finding in findings]


def _pullable(spec: TaskSpec, pull: Pull, role: Role | None, inspector: Inspector, frugal: bool) -> list[Finding]:
    if EXECUTION_ROLE not in spec.request and not spec.role_is_unknown:
        return [_refusal(pull_rules.NO_ROLE, "no-execution-role")]
    if role is None or not spec.settings.analyze_policies:
        return []
    finding = pull_rules.pull_access(role, pull.image, inspector, frugal=frugal)
    return [role_rules.with_unordered(finding, spec.unordered_policies)]


def _assumable(spec: TaskSpec, arn: str, role: Role | None, provider: Config | None) -> list[Finding]:
    if role is None:
        return [_refusal(messages.missing_role(arn.rpartition("/")[2]), "missing-role")]
    if not spec.settings.analyze_policies:
        return []
    by_provider = [role_rules.provider_trust(role, provider.role, spec.home)] if provider else []
    return [judge_trust(role, spec.home), *by_provider]


def _snapshots(spec: TaskSpec, role: Role, inspector: Inspector, provider: Config | None) -> tuple[str, list[Finding]]:
    try:
        folder = spec.owner.folder(role_rules.namespace(role, spec.home))
    except Invalid as error:
        return "", [_refusal(str(error), error.code)]
    if not spec.settings.analyze_policies:
        return folder, []
    key = inspector.key(provider.key_arn, spec.home, role) if provider and provider.key_arn else None
    finding = role_rules.snapshot_access(role, folder, key, spec.home, inspector.now)
    return folder, [role_rules.with_unordered(finding, spec.unordered_policies)]


def _problems(where: str, findings: Iterable[Finding]) -> list[Problem]:
    return [Problem(where, str(denial), code=denial.code) for denial in denials(findings)]


def _refusal(message: str, code: str) -> Finding:
    return Finding(Verdict.DENY, None, message, code=code)
