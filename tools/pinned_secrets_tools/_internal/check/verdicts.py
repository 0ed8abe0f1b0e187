"""From what the stages made of a definition to a verdict on each variable."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pinned_secrets._internal.access import Finding, Verdict
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.secretsmanager import Metadata
from pinned_secrets._internal.macro.writers import Written
from pinned_secrets._internal.model import messages
from pinned_secrets._internal.model.problems import Invalid, Path, Problem
from pinned_secrets._internal.model.references import Kind, Parameter, Secret, Source, rooted
from pinned_secrets._internal.preflight import role_rules
from pinned_secrets._internal.preflight.bindings import Binding, Mode, Read
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.preflight.findings import denials
from pinned_secrets_tools._internal.check.images import image_warnings
from pinned_secrets_tools._internal.check.overlay import Overlay
from pinned_secrets_tools._internal.check.policies import UNREAD_SNIPPET
from pinned_secrets_tools._internal.check.rehearsal import Rehearsal
from pinned_secrets_tools._internal.check.values import SNIPPET

UNNAMED = (
    "Its name is known only at deploy time, when the resource checks it. "
    "To check it now, give --parameter-overrides, or run `pinned-secrets plan` on the stack."
)
UNCHECKED = "The setting Unchecked leaves it as it is written, and the deploy doesn't check it."
_MOVED = (
    "Natively, CloudFormation reads a secretsmanager reference with the deployer's rights. "
    "The macro has moved this one to Secrets, so ECS reads it as the execution role."
)
_LIVE_STACK = "A stack that already has the statement keeps deploying. `pinned-secrets plan` judges an existing stack."


@dataclass(frozen=True)
class Entry:
    """One entry of `Secrets` or `SecretOptions`, or a container's credentials."""

    path: Path
    where: str
    written: dict[str, Any]
    writers: Sequence[Written]
    refusals: Sequence[str]
    """The macro's. The resource then never runs."""
    moved: bool
    """Whether the macro made it from a reference."""

    @property
    def writer_ids(self) -> set[str]:
        return {name for each in self.writers for name in (*each.certain, *each.possible, *each.upstream)}


class Verdicts:
    """Turns a refusal into unknown where it rests on something that only the deploy will know."""

    def __init__(self, rehearsal: Rehearsal, config: Config | None) -> None:
        self._rehearsal, self._config, self._overlay = rehearsal, config, rehearsal.overlay

    def of(self, entry: Entry) -> Finding:
        finding = _summary([_deny(each) for each in entry.refusals] or list(self._findings(entry)))
        if finding.verdict is Verdict.DENY:
            return _summary([finding, *map(_deny, self._hints(entry, finding))])
        return finding

    def unchecked(self, entry: Entry) -> bool:
        return entry.written.get("Name", "RepositoryCredentials") in self._rehearsal.spec.settings.unchecked

    def version(self, entry: Entry, binding: Binding, position: int) -> str | None:
        """The version that one of the binding's reads would be pinned to."""
        read, plan = binding.reads[position], self._rehearsal.forecast.plan
        if binding.mode is Mode.FLOATING or self._overlay.is_unnamed(read.source):
            return None
        if not read.fixed and (self._overlay.is_new(read.source) or any(w.certain for w in entry.writers)):
            return None
        if read.source.version or entry.path not in plan.pins or entry.path in self._rehearsal.forecast.doubts:
            return read.source.version or None
        return plan.origins(entry.path)[position].source.version or None

    def _findings(self, entry: Entry) -> Iterator[Finding]:
        yield from (_deny(each.message) for each in self._rehearsal.spec.problems if each.where == entry.where)
        if binding := self._rehearsal.findings.bindings.get(entry.path):
            yield from map(_unknown, self._doubts(entry, binding))
            yield from self._of_policies(entry)
            yield from self._of_versions(entry, binding)
        else:
            yield _unknown(UNCHECKED if self.unchecked(entry) else UNNAMED)

    def _of_policies(self, entry: Entry) -> Iterator[Finding]:
        findings, analysis = self._rehearsal.findings, self._rehearsal.analysis
        for finding in findings.verdicts[entry.path]:
            if finding.reason and finding.reason == self._unread_tags():
                yield _unknown("The role's tags can't be read here, so only the deploy can tell its namespace.")
            else:
                yield finding
        for finding in analysis.verdicts[entry.path] if analysis is not findings else ():
            if finding.verdict is not Verdict.DENY:
                yield finding
            elif finding.action:
                reason = f"{finding.reason} AnalyzePolicies is off, so the deploy's own read decides."
                yield replace(finding, verdict=Verdict.UNKNOWN, action=None, reason=reason)

    def _unread_tags(self) -> str:
        """What the resource would say if it, too, couldn't read the role's tags."""
        role = self._rehearsal.findings.role
        try:
            if role and role.tags is None:
                role_rules.namespace(role, self._rehearsal.spec.home)
        except Invalid as error:
            return str(error)
        return ""

    def _of_versions(self, entry: Entry, binding: Binding) -> Iterator[Finding]:
        writers = self._writers(entry, binding)
        plain = {messages.not_secure(read.source.name) for read in binding.reads}
        for problem in self._rehearsal.forecast.plan.problems:
            if problem.where == binding.where and writers and problem.message not in plain:
                yield _unknown(f"{writers} may write it in this deploy. As it is today, {problem.message}")
            elif problem.where == binding.where:
                yield _deny(problem.message)

    def _writers(self, entry: Entry, binding: Binding) -> str:
        """What may change a source in ways that the overlay doesn't show."""
        values = self._overlay.values
        names = {name for name in entry.writer_ids if name not in values.resources or values.exists(name) is not False}
        names -= {str(self._overlay.creator(read.source)) for read in binding.reads if self._is_certainly_new(read)}
        if SNIPPET in values.resources:
            names.add(f"Something in {UNREAD_SNIPPET},")
        return " or ".join(sorted(names))

    def _is_certainly_new(self, read: Read) -> bool:
        """A stack that exists may have had more versions of one that can't be looked up."""
        hidden = read.fixed and self._overlay.values.stand_ins.origins(read.source.arn)
        return self._overlay.is_new(read.source) and not hidden

    def _doubts(self, entry: Entry, binding: Binding) -> Iterator[str]:
        rehearsal, config = self._rehearsal, self._config
        if any(self._overlay.is_unnamed(read.source) for read in binding.reads):
            yield UNNAMED
        if rehearsal.spec.role_is_unknown:
            yield "The role is known only at deploy time, when the resource checks it."
        elif rehearsal.findings.role is None:
            yield "It isn't judged without a role that the provider can use."
        if doubt := rehearsal.forecast.doubts.get(entry.path):
            yield doubt
        if config and not all(map(config.allows_role, rehearsal.findings.roles.values())):
            yield "Whether the provider's AllowedRoles has the role depends on the name that it gets."
        if (
            config
            and binding.mode is not Mode.FLOATING
            and not all(config.allows_source(r.source) for r in binding.reads)
        ):
            yield "Whether the provider's AllowedSources has it depends on the name that it gets."

    def _hints(self, entry: Entry, finding: Finding) -> Iterator[str]:
        if not finding.action:
            yield from self._secret_meant(entry)
        if entry.moved and finding.action == "secretsmanager:GetSecretValue":
            yield _MOVED
        if self._rehearsal.spec.unordered_policies and finding.action and self._rehearsal.current is None:
            yield _LIVE_STACK

    def _secret_meant(self, entry: Entry) -> Iterator[str]:
        """For a name that is taken for a parameter's, where there is only a secret of that name."""
        value_from, kind = entry.written.get("ValueFrom"), entry.written.get("Type")
        if not isinstance(value_from, str) or value_from.startswith("arn:") or kind == Kind.SECRETS_MANAGER:
            return
        home, name = self._rehearsal.spec.home, value_from.partition(":")[0]
        if not name or Parameter(home, rooted(name)).arn in self._overlay.parameters:
            return
        if not self._overlay.is_unnamed(Secret(home, name)) and (found := _secret(self._overlay, Secret(home, name))):
            instead = f"{{{{resolve:secretsmanager:{name}}}}}" if kind else f"its ARN: {found.arn}"
            yield f"{name} is a secret in Secrets Manager, not a parameter. Write {instead}"


def warnings_of(rehearsal: Rehearsal) -> Iterator[Problem]:
    """What the deploy takes, and the user may not want."""
    yield from image_warnings(rehearsal)
    for binding in rehearsal.findings.bindings.values():
        for read in binding.reads if binding.mode is not Mode.FLOATING else ():
            if (found := _secret(rehearsal.overlay, read.source)) and found.rotates:
                yield Problem(
                    binding.where,
                    f"{read.source} rotates automatically, and the pinned value will stop working. "
                    "Redeploy after each rotation, or put its ARN in Secrets to let it float.",
                )


def _secret(overlay: Overlay, source: Source) -> Metadata | None:
    try:
        return overlay.secret(source) if isinstance(source, Secret) else None
    except AwsError:
        return None


def _summary(findings: Sequence[Finding]) -> Finding:
    """Every deny, or else the first unknown, or else the first allow."""
    if denied := list(dict.fromkeys(denials(findings))):
        first, *others = denied
        if first.fix:
            return replace(first, fix="\n".join([first.fix, *map(str, others)]))
        return replace(first, reason="\n".join([first.reason, *map(str, others)]))
    unknown = (each for each in findings if each.verdict is Verdict.UNKNOWN)
    return next(unknown, findings[0] if findings else Finding(Verdict.ALLOW))


def _deny(message: str) -> Finding:
    return Finding(Verdict.DENY, None, message)


def _unknown(reason: str) -> Finding:
    return Finding(Verdict.UNKNOWN, None, reason)
