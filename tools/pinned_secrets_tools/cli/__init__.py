"""The `pinned-secrets` command."""

import io
import sys
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from pinned_secrets.aws.errors import AwsError, OutOfTime
from pinned_secrets_tools.cli import copies, revisions, roles, templates
from pinned_secrets_tools.cli.options import normalised
from pinned_secrets_tools.cli.output import Exit, complain
from pinned_secrets_tools.errors import UsageError

_ADVICE = {
    "NoCredentialsError": "Sign in to AWS, or give --profile.",
    "ExpiredToken": "Sign in to AWS again.",
    "AccessDenied": "docs/operations.md lists the rights that each command needs.",
}


class _Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, normalised(args))

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except AwsError as error:
            advice = next((text for code, text in _ADVICE.items() if error.code.startswith(code)), "")
            complain(f"{' '.join(str(error).split()).rstrip('.')}. {advice}".rstrip())
        except (UsageError, OutOfTime) as error:
            complain(str(error))
        raise typer.Exit(Exit.ERROR)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 yes, 1 no, 2 usage or AWS error, 3 unknown, 4 not confirmed.",
)


def _show_version(asked: bool) -> None:
    if asked:
        print(version("pinned-secrets"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Amazon ECS task definitions that keep the secrets they were deployed with. No command reads a secret's value."""


def demo() -> None:
    """Deploy, rotate and roll back on a local emulator. It needs the demo extra, and no AWS account."""
    from pinned_secrets_tools.demo.story import tell

    tell(app)


for _command in (
    templates.expand,
    templates.check,
    roles.explain,
    roles.onboard,
    revisions.history,
    revisions.verify,
    revisions.rollback,
    copies.where,
    copies.revoke,
    copies.prune,
    demo,
):
    app.command()(_command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A template is UTF-8, whatever the locale or the pipe.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    app(prog_name="pinned-secrets")
