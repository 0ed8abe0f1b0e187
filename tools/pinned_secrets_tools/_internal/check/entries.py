"""From what the deploy's stages made of a definition to one finding on each of its variables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pinned_secrets._internal.access import Finding, Verdict
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.secretsmanager import Metadata
from pinned_secrets._internal.macro.uses import Use
from pinned_secrets._internal.model.problems import Path, Problem
from pinned_secrets._internal.model.references import Kind, Parameter, Secret, Source, rooted
from pinned_secrets._internal.preflight.bindings import Binding, Mode
from pinned_secrets._internal.preflight.findings import denials
from pinned_secrets._internal.template.branches import Guards
from pinned_secrets_tools._internal.check.evaluation import Branches, Evaluation
from pinned_secrets_tools._internal.check.policies import UNREAD_SNIPPET
from pinned_secrets_tools._internal.check.rehearsal import Rehearsal
from pinned_secrets_tools._internal.check.report import finding_of
from pinned_secrets_tools._internal.check.values import SNIPPET, Values
from pinned_secrets_tools._internal.check.writers import SourceWriters, StackWriters, listing

UNNAMED = finding_of(
    "Its name is known only at deploy time, when the resource checks it. "
    "To check it now, give --parameter-overrides, or run `plan` on the stack. "
    "Another stack's export or output must exist, and takes the rights in the statement Application.",
    code="known-at-deploy",
)
_UNCHECKED = "The setting Unchecked leaves it as it is written, and the deploy doesn't check it."
_UNREAD_TAGS = "The role's tags can't be read here, so only the deploy can tell its namespace."
_MOVED = (
    "Natively, CloudFormation reads a secretsmanager reference with the deployer's rights. "
    "The macro has moved this one to Secrets, so ECS reads it as the execution role."
)
_LIVE_STACK = "A stack that already has the statement keeps deploying. `plan` judges an existing stack."


@dataclass(frozen=True)
class Entry:
    """One entry of `Secrets` or `SecretOptions`, or a container's credentials, and where the macro found it."""

    rehearsal: Rehearsal
    names: tuple[str, str]
    """Its container's and its own."""
    where: str
    path: Path
    written: dict[str, Any]
    uses: Sequence[Use]
    writers: SourceWriters
    refusals: Sequence[Problem]
    """The macro's. The resource then never runs."""
    moved: bool
    """Whether the macro made it from a reference."""

    @property
    def binding(self) -> Binding | None:
        return self.rehearsal.findings.bindings.get(self.path)

    def finding(self) -> Finding:
        """Every deny, or else the first unknown, or else the first allow."""
        refusals = (each for each in self.refusals if not self._may_be_written_first(each))
        findings = [finding_of(each.message, code=each.code) for each in refusals] or list(self._findings())
        if denied := list(dict.fromkeys(denials(findings))):
            first, more = denied[0], [*map(str, denied[1:]), *self._hints(denied[0])]
            if first.fix:
                return replace(first, fix="\n".join([first.fix, *more]))
            return replace(first, reason="\n".join([first.reason, *more]))
        unknown = (each for each in findings if each.verdict is Verdict.UNKNOWN)
        return next(unknown, findings[0] if findings else Finding(Verdict.ALLOW))

    def version(self, binding: Binding, position: int) -> str | None:
        """The version that one of the binding's reads would be pinned to."""
        read, forecast, overlay = binding.reads[position], self.rehearsal.forecast, self.rehearsal.overlay
        if binding.mode is Mode.FLOATING or overlay.is_unnamed(read.source):
            return None
        if not read.fixed and (overlay.creator(read.source) or self.writers.rewrite):
            return None
        if read.source.version or self.path not in forecast.plan.pins or self.path in forecast.doubts:
            return read.source.version or None
        return forecast.plan.origins(self.path)[position].source.version or None

    def _may_be_written_first(self, refusal: Problem) -> bool:
        """A nested stack's macro runs when that stack's turn comes, and may then find what it didn't today."""
        path, writers = self.rehearsal.values.path, self.writers.resources
        return refusal.code == "missing-source" and any(each.values.path[: len(path)] != path for each in writers)

    def _findings(self) -> Iterator[Finding]:
        spec = self.rehearsal.spec
        yield from (finding_of(each.message, code=each.code) for each in spec.problems if each.where == self.where)
        if binding := self.binding:
            if any(self.rehearsal.overlay.is_unnamed(read.source) for read in binding.reads):
                yield UNNAMED
            yield from (finding_of(each, code="known-at-deploy") for each in self._doubts(binding))
            yield from self._of_order(binding)
            yield from self._of_policies()
            yield from self._of_versions(binding)
        elif self.written.get("Name", "RepositoryCredentials") in spec.settings.unchecked:
            yield finding_of(_UNCHECKED, code="unchecked")
        else:
            yield UNNAMED

    def _of_order(self, binding: Binding) -> Iterator[Finding]:
        overlay, waits_for = self.rehearsal.overlay, self.rehearsal.viewpoint.waits_for
        for source in (read.source for read in binding.reads):
            if (creator := overlay.creator(source)) and overlay.is_new(source) and not waits_for(creator):
                reason = f"{creator.name} creates it in another stack, and may not be deployed first. Add a DependsOn."
                yield finding_of(reason, code="may-be-written")

    def _of_policies(self) -> Iterator[Finding]:
        findings, analysis = self.rehearsal.findings, self.rehearsal.analysis
        for finding in findings.verdicts[self.path]:
            yield finding_of(_UNREAD_TAGS, code=finding.code) if finding.code == "role-tags-unread" else finding
        for finding in analysis.verdicts[self.path] if analysis is not findings else ():
            if finding.verdict is not Verdict.DENY:
                yield finding
            elif finding.action:
                reason = f"{finding.reason} AnalyzePolicies is off, so the deploy's own read decides."
                yield replace(finding_of(reason, code="access-unknown"), fix=finding.fix)

    def _of_versions(self, binding: Binding) -> Iterator[Finding]:
        for problem in (each for each in self.rehearsal.forecast.plan.problems if each.where == binding.where):
            if problem.code != "not-secure" and (writers := self._unseen_writers(binding)):
                reason = f"{writers} may write it in this deploy. As it is today, {problem.message}"
                yield finding_of(reason, code="may-be-written")
            else:
                yield finding_of(problem.message, code=problem.code)

    def _unseen_writers(self, binding: Binding) -> str:
        """What may change a source in ways that the overlay doesn't show."""
        overlay, values = self.rehearsal.overlay, self.rehearsal.values
        unseen = set(self.writers.resources)
        for read in binding.reads:
            # A stack that exists may have had more versions of one that can't be looked up.
            hidden = read.fixed and values.stand_ins.origins(read.source.arn)
            if (creator := overlay.creator(read.source)) and overlay.is_new(read.source) and not hidden:
                unseen = {each for each in unseen if each.path != creator.path}
        snippet = f"Something in {UNREAD_SNIPPET}," if SNIPPET in values.resources else ""
        return " or ".join(filter(None, (listing(unseen, "or"), snippet)))

    def _doubts(self, binding: Binding) -> Iterator[str]:
        rehearsal, config = self.rehearsal, self.rehearsal.config
        if rehearsal.spec.role_is_unknown:
            yield "The role is known only at deploy time, when the resource checks it."
        elif rehearsal.findings.role is None:
            yield "It isn't judged without a role that the provider can use."
        if doubt := rehearsal.forecast.doubts.get(self.path):
            yield doubt
        if config and not all(map(config.allows_role, rehearsal.findings.roles.values())):
            yield "Whether the provider's AllowedRoles has the role depends on the name that it gets."
        pinned = [read.source for read in binding.reads if binding.mode is not Mode.FLOATING]
        if config and not all(map(config.allows_source, pinned)):
            yield "Whether the provider's AllowedSources has it depends on the name that it gets."

    def _hints(self, finding: Finding) -> Iterator[str]:
        if not finding.action:
            yield from self._secret_meant()
        if self.moved and finding.action == "secretsmanager:GetSecretValue":
            yield _MOVED
        if self.rehearsal.spec.unordered_policies and finding.action and self.rehearsal.current is None:
            yield _LIVE_STACK

    def _secret_meant(self) -> Iterator[str]:
        """For a name that is taken for a parameter's, where there is only a secret of that name."""
        value_from, kind, rehearsal = self.written.get("ValueFrom"), self.written.get("Type"), self.rehearsal
        if not isinstance(value_from, str) or value_from.startswith("arn:") or kind == Kind.SECRETS_MANAGER:
            return
        home, name = rehearsal.spec.home, value_from.partition(":")[0]
        if not name or Parameter(home, rooted(name)).arn in rehearsal.account.parameters:
            return
        if not rehearsal.overlay.is_unnamed(Secret(home, name)) and (found := _secret(rehearsal, Secret(home, name))):
            instead = f"{{{{resolve:secretsmanager:{name}}}}}" if kind else f"its ARN: {found.arn}"
            yield f"{name} is a secret in Secrets Manager, not a parameter. Write {instead}"


def entries(
    evaluation: Evaluation, branches: Branches, guards: Guards, rehearsal: Rehearsal, writers: StackWriters
) -> list[Entry]:
    """Those of one branch. The first branch also has each entry for which the macro found no use."""
    by_branch: dict[Guards, dict[tuple[str, str], list[Use]]] = {each: {} for each in branches.uses}
    for branch, uses in branches.uses.items():
        for use in uses:
            by_branch[branch].setdefault(names_of(use, evaluation.template, rehearsal.values), []).append(use)
    found = []
    for names, path, written in rehearsal.entries:
        having = [branch for branch, by_names in by_branch.items() if names in by_names] or list(by_branch)[:1]
        if guards in having:
            uses, where = by_branch[guards].get(names, []), "/".join((rehearsal.spec.name, *names))
            places = [use.place.path for use in uses]
            refused = evaluation.refusals.get(rehearsal.spec.name, ())
            refusals = [each for each in refused if each.path in places or each.where == where]
            binding = rehearsal.findings.bindings.get(path)
            writing = SourceWriters()
            if binding:
                writing = writers.of(uses, [read.source for read in binding.reads], rehearsal.overlay)
            moved = branches.definition.taken_over and any(use.kind and use.pinned for use in uses)
            found.append(Entry(rehearsal, names, where, path, written, uses, writing, refusals, moved))
    return found


def names_of(use: Use, node: Any, values: Values) -> tuple[str, str]:
    """The macro knows less of a name than `values` does, so they are read again along the use's path."""
    names = []
    for depth, key in enumerate(use.place.path[:-1]):
        node = node[key]
        if depth > 2 and isinstance(node, dict) and "Name" in node and key != "Options":
            names.append(values.text(node["Name"]))
    return (names[0] if names else use.container), (names[1] if names[1:] else use.variable)


def rotation_warnings(rehearsal: Rehearsal) -> Iterator[Problem]:
    for binding in rehearsal.findings.bindings.values():
        for read in binding.reads if binding.mode is not Mode.FLOATING else ():
            if (found := _secret(rehearsal, read.source)) and found.rotates:
                message = (
                    f"{read.source} rotates automatically, and the pinned value will stop working. "
                    "Redeploy after each rotation, or put its ARN in Secrets to let it float."
                )
                yield Problem(binding.where, message, code="rotates")


def _secret(rehearsal: Rehearsal, source: Source) -> Metadata | None:
    try:
        return rehearsal.account.secret(source) if isinstance(source, Secret) else None
    except AwsError:
        return None
