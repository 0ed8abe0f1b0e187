"""`--help`."""

import re
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from pinned_secrets_tools._internal.cli.app import app

COMMANDS = list(typer.main.get_command(app).commands)
HELP = """
import sys
from pinned_secrets_tools.cli import app
app(["--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""


def test_the_list_of_commands_imports_none_of_them():
    done = subprocess.run([sys.executable, "-c", HELP], capture_output=True, text=True, check=True)

    assert re.findall(r"^  ([a-z]+)  ", done.stdout, re.MULTILINE) == COMMANDS
    assert re.findall(r"^(\w.*):$", done.stdout, re.MULTILINE)[1:] == [
        "Before a deploy",
        "Rotate",
        "In an incident",
        "The provider",
    ]
    assert {"pinned_secrets._internal", "boto3", "cfnlint", "rich"}.isdisjoint(done.stderr.split())


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=" ".join)
def test_a_flag_is_shown_without_a_type(command):
    result = CliRunner().invoke(app, [*command, "-h"])

    assert result.exit_code == 0
    assert "-h, --help" in result.stdout
    assert "<bool>" not in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80
    assert "--debug" in result.stdout
    assert not command or f"Example:\n  pinned-secrets {command[0]}" in result.stdout


def test_a_mistyped_command_gets_a_suggestion():
    result = CliRunner().invoke(app, ["histroy"])

    assert result.exit_code == 2
    assert "Did you mean 'history'?" in result.stderr
