"""The `pinned-secrets` command. It imports a command's module only to run it, so that `--help` is quick."""

import io
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

# Each command's name, the module of this package that has a function of that name, and its line in `--help`.
_COMMANDS = {
    "expand": ("templates", "Print the template as the macro would return it."),
    "check": ("templates", "Show what a deploy would pin, and whether the role can read it."),
    "plan": ("plan", "Show what a deploy would change, against what runs."),
    "explain": ("roles", "Say whether a role can read a secret, and if not, why."),
    "onboard": ("roles", "Print what an existing execution role still lacks."),
    "status": ("status", "List what runs on pinned revisions, and which pins are behind."),
    "refresh": ("refresh", "Move stacks onto the current versions of their secrets."),
    "history": ("revisions", "List a family's revisions, with their images and pins."),
    "verify": ("revisions", "Say whether a revision can still launch."),
    "rollback": ("revisions", "Switch a service to an earlier revision and its secrets."),
    "where": ("copies", "List the snapshots, revisions and services that hold a secret."),
    "revoke": ("copies", "Delete every copy of a version, and never pin it again."),
    "prune": ("copies", "Delete the snapshots that nothing uses."),
    "install": ("provider", "Install or upgrade the provider stack."),
    "package": ("provider", "Write the provider's archives and a template with no transform."),
    "doctor": ("provider", "Check that the provider is sound, and say how to fix it."),
    "encrypt": ("encrypt", "Encrypt a value for a secret that a template declares."),
    "demo": ("app", "Deploy, rotate and roll back on a local emulator."),
}


class _LazyCommands(Mapping[str, Any]):
    """The commands by name. Looking one up imports its module."""

    def __getitem__(self, name: str) -> Any:
        module, _ = _COMMANDS[name]
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        # Typer's complaint about a stray word prints it, and one that is given to `encrypt` may be a secret.
        stray = dict.fromkeys(("allow_extra_args", "ignore_unknown_options"), name == "encrypt")
        single.command(name, context_settings=stray)(getattr(import_module(f"{__package__}.{module}"), name))
        return typer.main.get_command(single)

    def __iter__(self) -> Iterator[str]:
        return iter(_COMMANDS)

    def __len__(self) -> int:
        return len(_COMMANDS)


class _Commands(TyperGroup):
    """Lists the commands without importing them, and turns what stops one into a line and exit code 2."""

    def __init__(self, **settings: Any) -> None:
        settings["commands"] = _LazyCommands()
        super().__init__(**settings)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if len(args) > 1:  # One word has no order to correct, and the options' module loads boto3.
            from pinned_secrets_tools._internal.cli.options import normalised

            args = normalised(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        from pinned_secrets_tools._internal.cli.errors import EXPECTED, explained
        from pinned_secrets_tools._internal.cli.output import Exit, complain

        try:
            return super().invoke(ctx)
        except EXPECTED as error:
            complain(explained(error))
        raise typer.Exit(Exit.ERROR)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help is slow to import, and prints a type after each flag.
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 yes, 1 no, 2 usage or AWS error, 3 unknown, 4 not confirmed.",
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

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
    from pinned_secrets_tools._internal.demo.story import tell

    tell(app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A template is UTF-8, whatever the locale or the pipe.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    app(prog_name="pinned-secrets")
