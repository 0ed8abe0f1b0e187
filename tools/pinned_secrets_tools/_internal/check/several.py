"""Checking several templates, each in the region that it is for."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.template.branches import section
from pinned_secrets_tools._internal.check.provider import read_provider
from pinned_secrets_tools._internal.check.report import Note, Report
from pinned_secrets_tools._internal.check.run import run
from pinned_secrets_tools._internal.check.values import Deployed
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.templates import preview
from pinned_secrets_tools._internal.templates.finding import Found


def check_all(
    templates: Sequence[Found], values: Mapping[str, str], default: Inventory, connect: Callable[[str], Inventory]
) -> dict[Path, Report]:
    """Each template takes those of the values that it has a parameter for. `connect` is given a region."""
    declared = [section(each.file.template, "Parameters").keys() for each in templates]
    if len(templates) > 1 and (unknown := sorted(set(values).difference(*declared))):
        raise UsageError(f"no template has a parameter {', '.join(unknown)}. Correct --parameter-overrides.")
    account_in = cache(lambda region: default if region in (None, default.home.region) else connect(region))
    provider_of = cache(lambda account: read_provider(account.aws))

    reports = {}
    for found, names in zip(templates, declared, strict=True):
        if found.account not in (None, default.home.account):
            if preview.declares_macro(found.file.template):
                message = f"it is for account {found.account}, so it wasn't checked. Give --profile for that account."
                reports[found.file.path] = Report(doubts=[Note("Template", 1, message)])
            continue
        account = account_in(found.region)
        own = {name: value for name, value in values.items() if name in names or len(templates) == 1}
        stack = Deployed.new(account.home, found.stack_name) if found.stack_name else None
        reports[found.file.path] = run(account.aws, account.home, found.file, own, provider_of(account), stack).report

    idle = {each.file.path for each in templates if each.of_app and _is_idle(reports.get(each.file.path))}
    return {path: report for path, report in reports.items() if path not in idle} or reports


def _is_idle(report: Report | None) -> bool:
    """Most of an app's stacks have no task definition."""
    return (
        report is not None
        and not report.errors
        and any(preview.NOTHING_TO_PIN in each.message for each in report.warnings)
    )
