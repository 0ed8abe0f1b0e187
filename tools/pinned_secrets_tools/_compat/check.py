"""What a deploy of a template would pin, and whether the role could read it."""

from collections.abc import Mapping

from pinned_secrets.aws.session import Aws
from pinned_secrets.reference import Location
from pinned_secrets_tools._checking.provider import read_provider
from pinned_secrets_tools._checking.report import Note, Report, Variable
from pinned_secrets_tools._checking.run import run
from pinned_secrets_tools.template_file import TemplateFile

__all__ = ["Note", "Report", "Variable", "check"]


def check(aws: Aws, home: Location, file: TemplateFile, values: Mapping[str, str]) -> Report:
    """Judges the template as a new stack's. `values` are its parameters'."""
    return run(aws, home, file, values, read_provider(aws)).report
