"""Checking several templates, each in the region that it is for."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.unknown import STACK_NAME
from pinned_secrets_tools._internal.check.provider import read_provider
from pinned_secrets_tools._internal.check.report import Note, Report
from pinned_secrets_tools._internal.check.run import CheckedStack, check_application
from pinned_secrets_tools._internal.check.target import TargetStack
from pinned_secrets_tools._internal.check.values import STACKS
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.templates import preview
from pinned_secrets_tools._internal.templates.finding import Found


def check_all(
    templates: Sequence[Found], values: Mapping[str, str], default: Inventory, connect: Callable[[str], Inventory]
) -> list[CheckedStack]:
    """Each template takes those of the values that it has a parameter for. `connect` is given a region."""
    declared = [section(each.file.template, "Parameters").keys() for each in templates]
    if len(templates) > 1 and (unknown := sorted(set(values).difference(*declared))):
        raise UsageError(f"no template has a parameter {', '.join(unknown)}. Correct --parameter-overrides.")
    account_in = cache(lambda region: default if region in (None, default.home.region) else connect(region))
    provider_of = cache(lambda account: read_provider(account.aws))

    checked, idle = [], []
    for found, names in zip(templates, declared, strict=True):
        if found.account not in (None, default.home.account):
            checked += _of_other_account(found, TargetStack.new(default.home))
            continue
        account = account_in(found.region)
        own = {name: value for name, value in values.items() if name in names or len(templates) == 1}
        target = TargetStack.new(account.home, found.stack_name or STACK_NAME)
        root, *nested = check_application(account, found.file, own, target, provider_of(account))
        if found.of_app and _is_idle(root.report):
            idle.append(root)
        else:
            checked += [root, *(each for each in nested if each.report != Report())]
    return checked or idle


def _of_other_account(found: Found, target: TargetStack) -> list[CheckedStack]:
    template = found.file.template
    nests = any(section(each).get("Type") in STACKS for each in template["Resources"].values())
    message = f"it is for account {found.account}, so it wasn't checked. Give --profile for that account."
    report = Report(doubts=[Note("Template", 1, message, code="not-read")])
    return [CheckedStack(found.file, target, report)] if nests or preview.declares_macro(template) else []


def _is_idle(report: Report) -> bool:
    """Most of an app's stacks have no task definition."""
    return not report.errors and not report.doubts and [each.code for each in report.warnings] == ["nothing-to-pin"]
