"""The `pinned-secrets` command. It imports a command's module only to run it, so that `--help` is quick."""

import io
import shlex
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from pinned_secrets_tools._internal.cli.catalogue import COMMANDS, JOBS

_DEBUG_HELP = "Show each AWS call, and a traceback after an error. Never a value."


class _Command(TyperCommand):
    """Ends its help with an example, and notes the flags that suggested commands must repeat."""

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("With any command"):
            formatter.write_dl([("--debug", _DEBUG_HELP)])
        with formatter.section("Example"):
            formatter.write(f"  pinned-secrets {self.name} {COMMANDS[str(self.name)].example}".rstrip() + "\n")

    def invoke(self, ctx: Any) -> Any:
        from pinned_secrets_tools._internal.cli import invocation

        for name in ("region", "profile"):
            if ctx.params.get(name) and ctx.get_parameter_source(name).name == "COMMANDLINE":
                invocation.current().flags[f"--{name}"] = shlex.quote(ctx.params[name])
        return super().invoke(ctx)


class _LazyCommands(Mapping[str, Any]):
    """The commands by name. Looking one up imports its module."""

    def __getitem__(self, name: str) -> Any:
        function = getattr(import_module(f"{__package__}.{COMMANDS[name].module}"), name)
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        # Typer's complaint about a stray word prints it, and one that is given to `encrypt` may be a secret.
        stray = dict.fromkeys(("allow_extra_args", "ignore_unknown_options"), name == "encrypt")
        single.command(name, cls=_Command, context_settings=stray)(function)
        return typer.main.get_command(single)

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _Commands(TyperGroup):
    """Lists the commands without importing them, and turns what stops one into a line and exit code 2."""

    def __init__(self, **settings: Any) -> None:
        settings["commands"] = _LazyCommands()
        super().__init__(**settings)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for job, entries in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), entry.summary) for name, entry in entries.items()])

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if len(args) > 1:  # One word has no order to correct, and the options' module loads boto3.
            from pinned_secrets_tools._internal.cli.options import normalised

            others = [word for word in args if word != "--debug"]
            args = ["--debug"] * (others != args) + normalised(others)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        from pinned_secrets_tools._internal.cli.errors import reporting
        from pinned_secrets_tools._internal.cli.invocation import invoking

        with invoking(), reporting(debug=ctx.params["debug"], embedded=ctx.obj is not None):
            return super().invoke(ctx)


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
    debug: Annotated[bool, typer.Option("--debug", help=_DEBUG_HELP)] = False,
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
