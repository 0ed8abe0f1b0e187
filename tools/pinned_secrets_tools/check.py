"""What a deploy of a template would pin, and whether the role could read it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from pinned_secrets import messages
from pinned_secrets.access import Finding, Role, Verdict, judge
from pinned_secrets.aws import secretsmanager, ssm
from pinned_secrets.aws.errors import AwsError
from pinned_secrets.aws.session import Aws, in_parallel
from pinned_secrets.inspector import Inspector
from pinned_secrets.macro import Request, plan
from pinned_secrets.macro.branches import Place, objects, section
from pinned_secrets.macro.definitions import Definition
from pinned_secrets.macro.scope import Scope
from pinned_secrets.macro.takeover import parameters_made
from pinned_secrets.macro.uses import Use
from pinned_secrets.names import RESOURCE_TYPE, REVOCATION_ROOT
from pinned_secrets.onboarding import namespace_of
from pinned_secrets.problems import Problem
from pinned_secrets.reference import Kind, Location, Parameter, Secret, Source
from pinned_secrets.stored.revocations import is_revoked
from pinned_secrets.stored.snapshots import Origin
from pinned_secrets_tools import preview
from pinned_secrets_tools.planned_role import RolePlanner
from pinned_secrets_tools.template_file import TemplateFile

_FIXED_TAG = re.compile(r".*(@sha256:\w+|:v?\d+\.\d+\.\d+[\w.-]*|:[\w.-]*[0-9a-f]{7}[\w.-]*)")
_OLDEST_KEPT = 100


@dataclass(frozen=True)
class Note:
    where: str
    line: int
    message: str


@dataclass(frozen=True)
class Variable:
    definition: str
    container: str
    name: str
    line: int
    source: str | None
    pinned: bool
    version: str | None
    """`None` if it floats, or is known only at deploy time."""
    verdict: Verdict
    action: str | None
    reason: str
    fix: str | None


@dataclass
class Report:
    variables: list[Variable] = field(default_factory=list)
    errors: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        verdicts = {each.verdict for each in self.variables}
        if self.errors or Verdict.DENY in verdicts:
            return Verdict.DENY
        return Verdict.UNKNOWN if Verdict.UNKNOWN in verdicts else Verdict.ALLOW


def check(aws: Aws, home: Location, file: TemplateFile, values: Mapping[str, str]) -> Report:
    return _Checker(aws, home, file, values).run()


class _Checker:
    def __init__(self, aws: Aws, home: Location, file: TemplateFile, values: Mapping[str, str]) -> None:
        self._aws, self._home, self._file, self._values = aws, home, file, values
        self._template = preview.as_the_macro_gets_it(file, home.region, values)
        self._scope, self._inspector = Scope(self._template, home, values), Inspector(aws)
        self._planner = RolePlanner(self._template, self._scope, self._inspector)
        self._report = Report()
        self._markers: dict[str, int] = {}

    def run(self) -> Report:
        report, request = self._report, Request(self._template, self._home, self._values)
        expansion = plan(request, preview.OFFLINE_PROVIDER, partial(ssm.current_versions, self._aws))
        ours = [definition for definition in expansion.definitions if definition.taken_over]
        problems = [*expansion.problems, *preview.snippets(self._template)]
        by_hand = any(section(each).get("Type") == RESOURCE_TYPE for each in self._template["Resources"].values())
        if not ours and not problems:
            message = (
                "check judges only what the macro takes over. Use `explain` here."
                if by_hand
                else preview.NOTHING_TO_PIN
            )
            report.warnings.append(self._note(Problem("Template", message, ("Transform",))))
        if ours and not preview.declares_macro(self._template):
            problems.append(Problem("Template", preview.NO_TRANSFORM))

        uses = [use for definition in ours for use in definition.uses if use.taken is not False]
        self._inspector.describe_parameters(use.source for use in uses if use.source and use.exact)
        self._markers = ssm.times(self._aws, REVOCATION_ROOT) if uses else {}
        for definition in ours:
            role = self._planner.role(definition.role)
            taken = [use for use in definition.uses if use.taken is not False]
            report.variables += in_parallel(partial(self._variable, definition, role, problems), taken)
            report.warnings += map(self._note, self._warnings(definition, role))
        shown = {use.place.path for use in uses}
        report.errors += [self._note(problem) for problem in dict.fromkeys(problems) if problem.path not in shown]
        return report

    def _variable(self, definition: Definition, role: Role | None, problems: list[Problem], use: Use) -> Variable:
        source = use.source if use.exact else None
        pinned = use.pinned and not (use.kind is None and not use.version and self._rotates(source))
        version = (use.version or self._current(source)) if pinned and source else None
        if refusals := [problem.message for problem in problems if problem.path == use.place.path]:
            finding = Finding(Verdict.DENY, None, " ".join(dict.fromkeys(refusals)))
        elif source is None:
            finding = Finding(
                Verdict.UNKNOWN, None, "Its name is known only at deploy time, when the resource checks it."
            )
        else:
            exact = source.at(version) if isinstance(source, Parameter) and version else source
            finding = self._unusable(exact, use) or self._access(definition, role, exact)
        line = self._file.line(use.place.path)
        shown = source.at("").value_from(self._home) if isinstance(source, Parameter) else source.id if source else None
        return Variable(
            use.definition,
            use.container,
            use.variable,
            line,
            shown,
            pinned,
            version,
            finding.verdict,
            finding.action,
            finding.reason,
            finding.fix,
        )

    def _unusable(self, source: Source, use: Use) -> Finding | None:
        if not isinstance(source, Parameter) or not (found := self._inspector.parameters.get(source.arn)):
            return None
        if use.kind is Kind.SSM_SECURE and not found.secure:
            return Finding(Verdict.DENY, None, messages.not_secure(source.name))
        if not source.version:
            return None
        if is_revoked(Origin(source, found.modified if source.version == str(found.version) else 0), self._markers):
            return Finding(Verdict.DENY, None, messages.revoked(source, self._home))
        if not found.version - _OLDEST_KEPT < float(source.version) <= found.version:
            kept = " Only a stack that already has its snapshot can deploy it."
            return Finding(
                Verdict.DENY, None, messages.missing_version(source.name, source.version, str(found.version)) + kept
            )
        return None

    def _access(self, definition: Definition, role: Role | None, source: Source) -> Finding:
        target = self._inspector.target(source, role or Role.unreadable(self._home.role_arn("unknown")))
        if target is None:
            if isinstance(source, Parameter) and source.name in parameters_made(self._template, self._scope):
                return Finding(Verdict.UNKNOWN, None, "This stack creates it. The resource checks it at deploy time.")
            return Finding(Verdict.DENY, None, messages.missing(source))
        if role:
            return judge(role, target, self._home, self._inspector.now)
        if name := self._planner.name(definition.role):
            return Finding(Verdict.DENY, None, messages.missing_role(name))
        return Finding(Verdict.UNKNOWN, None, "The role is known only at deploy time, when the resource checks it.")

    def _warnings(self, definition: Definition, role: Role | None) -> Iterator[Problem]:
        place = Place(("Resources", definition.logical_id, "Properties"))
        for container, at in objects(
            definition.properties.get("ContainerDefinitions"), place.at("ContainerDefinitions")
        ):
            image = self._scope.text(container.get("Image"))
            if image and not _FIXED_TAG.fullmatch(image) and self._scope.holds(at.guards) is not False:
                message = (
                    f"the tag of {image} can move, so an earlier revision may not bring back its image. Use a digest."
                )
                yield Problem(
                    f"{definition.logical_id}/{self._scope.text(container.get('Name'))}", message, at.at("Image").path
                )
        for use in definition.uses:
            if (
                use.pinned
                and (use.kind or use.version)
                and use.exact
                and use.taken is not False
                and self._rotates(use.source)
            ):
                yield use.problem(
                    f"{use.source} rotates automatically, and the pinned value will stop working. "
                    "Redeploy after each rotation, or put its ARN in Secrets to let it float."
                )
        prepared = self._planner.logical_id(definition.role) and definition.settings.edit_role
        if role and not prepared and definition.uses and role.tags is not None and not namespace_of(role.tags):
            message = f"the role has no pinned-secrets tag. `pinned-secrets onboard {role.name}` prints what it needs."
            yield Problem(definition.logical_id, message, place.at("ExecutionRoleArn").path)

    def _secret(self, source: Source | None) -> secretsmanager.Metadata | None:
        try:
            return self._inspector.secret(source) if isinstance(source, Secret) else None
        except AwsError:
            return None

    def _rotates(self, source: Source | None) -> bool:
        return bool((found := self._secret(source)) and found.rotates)

    def _current(self, source: Source) -> str | None:
        found = self._secret(source)
        return found.stages.get(source.stage or "AWSCURRENT") if found and isinstance(source, Secret) else None

    def _note(self, problem: Problem) -> Note:
        return Note(problem.where, self._file.line(problem.path), problem.message)
