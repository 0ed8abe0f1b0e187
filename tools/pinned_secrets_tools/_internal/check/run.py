"""`check`'s four steps, on one application."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.macro.limits import TOO_DEEP
from pinned_secrets._internal.model.names import CUSTOM_TYPE
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets_tools._internal.check.application import Application, StackPath, evaluate_application
from pinned_secrets_tools._internal.check.automatic import auto_repin_warnings
from pinned_secrets_tools._internal.check.clashes import shared_names
from pinned_secrets_tools._internal.check.declared import SecretChange, declared_secrets
from pinned_secrets_tools._internal.check.evaluation import Evaluation
from pinned_secrets_tools._internal.check.judgement import judge
from pinned_secrets_tools._internal.check.lookups import Lookups
from pinned_secrets_tools._internal.check.overlay import lay_over
from pinned_secrets_tools._internal.check.planned import PlannedDefinition, named_definitions, planned_definitions
from pinned_secrets_tools._internal.check.provider import FoundProvider
from pinned_secrets_tools._internal.check.rehearsal import rehearse
from pinned_secrets_tools._internal.check.report import Report, with_problems
from pinned_secrets_tools._internal.check.target import TargetStack
from pinned_secrets_tools._internal.check.values import Resource
from pinned_secrets_tools._internal.check.writers import StackWriters
from pinned_secrets_tools._internal.templates import preview
from pinned_secrets_tools._internal.templates.template_file import TemplateFile


@dataclass(frozen=True)
class CheckedStack:
    """Whether one template will deploy, and what it would register. It is all that `plan` needs of `check`."""

    file: TemplateFile
    target: TargetStack
    report: Report
    path: StackPath = ()
    resources: Mapping[str, str] | None = None
    """The type of each that the deploy may have, by logical id. `None` if there may be others."""
    definitions: tuple[PlannedDefinition, ...] = ()
    secrets: tuple[SecretChange, ...] = ()
    """The declared ones that it would write."""
    services: Mapping[str, set[str]] = field(default_factory=dict)
    """The resources that each one's `TaskDefinition` refers to."""

    @property
    def nested_stack(self) -> str | None:
        return "/".join(self.path) or None


def check_application(
    account: Inventory, file: TemplateFile, parameters: Mapping[str, str], target: TargetStack, provider: FoundProvider
) -> list[CheckedStack]:
    """The root comes first, and each stack before those that are nested in it."""
    today = Lookups(account)
    try:
        application = evaluate_application(file, parameters, target, provider.macro, today)
        overlay = lay_over([each.values for each in application.stacks.values()], today)
        rehearsals = rehearse(application, overlay, provider.config)
        declared = {
            path: list(declared_secrets(each, today, provider.macro.writable_names))
            for path, each in application.stacks.items()
        }
        problems = {path: [each for each in found if isinstance(each, Problem)] for path, found in declared.items()}
        for path, problem in shared_names(application):
            problems[path].append(problem)
        problems[()] += _of_provider(application, provider)
        if provider.config:
            for path, each in application.stacks.items():
                problems[path] += auto_repin_warnings(each, provider.config.auto_repin_clusters)
        reports = judge(application, rehearsals, problems)
    except RecursionError:  # Conditions and references can chain without nesting.
        return [CheckedStack(file, target, with_problems(Report(), [TOO_DEEP], file.line))]
    secrets = {path: [each for each in found if isinstance(each, SecretChange)] for path, found in declared.items()}
    rewritten = {(*path, each.resource) for path, found in secrets.items() for each in found}

    def writes(resource: Resource) -> bool:
        return resource.path in rewritten if resource.type == CUSTOM_TYPE else resource.changes

    return [
        CheckedStack(
            file=each.file,
            target=each.values.stack,
            report=reports[path],
            path=path,
            resources=each.values.made if each.is_whole else None,
            definitions=tuple(
                planned_definitions(each, rehearsals[path], overlay, StackWriters(application, each), writes)
            ),
            secrets=tuple(secrets[path]),
            services=named_definitions(each.values),
        )
        for path, each in application.stacks.items()
    ]


def _of_provider(application: Application, provider: FoundProvider) -> list[Problem]:
    def needs_it(stack: Evaluation) -> bool:
        return bool(stack.definitions or preview.declares_macro(stack.template) or stack.values.of_type(CUSTOM_TYPE))

    return [provider.problem] if provider.problem and any(map(needs_it, application.stacks.values())) else []
