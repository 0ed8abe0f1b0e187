"""What a deploy of a template would pin, and whether the role could read it."""

from collections.abc import Mapping

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.references import Location
from pinned_secrets_tools._internal.check.provider import read_provider
from pinned_secrets_tools._internal.check.report import Report
from pinned_secrets_tools._internal.check.run import check_application
from pinned_secrets_tools._internal.check.target import TargetStack
from pinned_secrets_tools._internal.templates.template_file import TemplateFile


def check(aws: Aws, home: Location, file: TemplateFile, values: Mapping[str, str]) -> Report:
    """Judges the template as a new stack's. `values` are its parameters'."""
    return check_application(Inventory(aws, home), file, values, TargetStack.new(home), read_provider(aws))[0].report
