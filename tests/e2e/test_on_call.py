"""A night on call: a narrow terminal, and someone who pastes whatever a message suggests."""

import ast
import os
import re
import shlex
from unittest import mock

import pytest
import typer
from typer.testing import CliRunner

from pinned_secrets_tools._internal.cli.app import app
from pinned_secrets_tools._internal.cli.catalogue import COMMANDS
from pinned_secrets_tools._internal.cli.options import normalised
from pinned_secrets_tools._internal.cli.pasting import COMMAND, SNIPPET
from tests.support import ROOT
from tests.support.programs import run

SOURCES = [path for folder in ("layers/core", "tools/pinned_secrets_tools") for path in (ROOT / folder).rglob("*.py")]


def parse(words):
    """Raises if the command line wouldn't take them."""
    name, *rest = normalised(words)
    typer.main.get_command(app).commands[name].make_context(name, rest)


def written_commands(path):
    """Those that are spelt out in a message, with a word for each value that is filled in."""
    tree = ast.parse(path.read_text())
    parts = {part for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) for part in node.values}
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in set(ast.walk(tree)) - parts - docstrings:
        if isinstance(node, ast.JoinedStr | ast.Constant):
            text = "".join(
                str(each.value) if isinstance(each, ast.Constant) else "x" for each in getattr(node, "values", [node])
            )
            yield from re.findall(r"`pinned-secrets ([^`]*)`", text)


def test_each_example_and_each_command_in_a_message_is_whole():
    examples = [f"{name} {entry.example.partition('<')[0]}" for name, entry in COMMANDS.items()]
    written = [each for path in SOURCES for each in written_commands(path)]

    assert len(written) > 5
    for line in (*examples, *written):
        assert not re.search(r"\b[A-Z]{3,}\b", line), "a placeholder"
        parse(shlex.split(line))


class Terminal:
    """Runs commands under a profile and a region that only the flags give."""

    def __init__(self, region, environment):
        self.flags, self._environment = ["--region", region, "--profile", "on call"], environment

    def type(self, *words):
        return self.paste(shlex.join(["pinned-secrets", *map(str, words), *self.flags]))

    def paste(self, line):
        """Every question gets a yes."""
        program, *words = shlex.split(line)
        assert all(flag in words for flag in self.flags), line
        if program == "aws":
            run(ROOT / ".venv/aws/bin/aws", *words, cwd=ROOT, environment=self._environment)
            return None
        with mock.patch("typer.testing._NamedTextIOWrapper.isatty", return_value=True):
            result = CliRunner().invoke(app, words, input="y\n" * 3, env=self._environment)
        shown = re.sub(r"(\r|\x1b\[2K)", "\n", result.output)
        result.text = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown)
        wide = [each for each in result.text.splitlines() if len(each) > 80]
        assert [each for each in wide if not (COMMAND.fullmatch(each) or SNIPPET.fullmatch(each.strip()))] == []
        assert "unexpected" not in result.text, result.text
        result.suggested = [each.strip() for each in COMMAND.findall(result.text)]
        return result

    def follow(self, *words):
        """Runs the command, and then all that it suggests."""
        result = self.type(*words)
        assert result.suggested, result.text
        for line in dict.fromkeys(result.suggested):
            followed = self.paste(line)
            assert followed is None or followed.exit_code == 0, f"{line}\n{followed.text}"
        return result


@pytest.fixture
def terminal(aws, tmp_path, monkeypatch):
    config = tmp_path / "config"
    keys = "".join(f"{name.lower()} = {os.environ[name]}\n" for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))
    config.write_text(f"[profile 'on call']\nregion = eu-north-1\n{keys}")
    monkeypatch.setattr("pinned_secrets_tools._internal.operate.revoking._LAG_SECONDS", 0)
    environment = {"AWS_CONFIG_FILE": str(config), "AWS_DEFAULT_REGION": "eu-north-1", "COLUMNS": "80", "TERM": "dumb"}
    return Terminal(aws.region, environment)


def test_every_suggested_command_runs_as_printed(aws, shop, terminal):
    shop.deploy().rotate().deploy()

    assert "the deployment has finished" in terminal.follow("rollback", shop.name, "--wait").text
    shop.rotate("three")
    assert "No stack can be updated" in terminal.follow("refresh", shop.name).text
    assert shop.password == "three"

    shop.rotate("four")
    terminal.follow("revoke", shop.secret)
    terminal.follow("revoke", f"{shop.secret}:3")
    assert shop.password == "four"

    terminal.type("revoke", f"{shop.secret}:2")
    assert "--current-secrets" in terminal.type("verify", f"{shop.name}:2").suggested[0]
    assert terminal.follow("rollback", shop.name, "--to", 2).exit_code == 1
    assert shop.password == "four"

    aws.call("lambda:PutFunctionConcurrency", FunctionName="pinned-secrets-macro", ReservedConcurrentExecutions=0)
    assert terminal.follow("doctor").exit_code == 1
    answers = {
        "doctor": "The provider is sound.",
        "status": "Stale in account",
        f"history {shop.name}": f"{shop.name}:",
        f"where {shop.secret}": "Users: ",
        "prune": " to delete",
    }
    for line, answer in answers.items():
        result = terminal.type(*line.split())
        assert (result.exit_code, answer in result.text.strip().partition("\n")[0]) == (0, True), result.text
