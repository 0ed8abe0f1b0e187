"""What every command shares: fitting a terminal, suggested commands, questions and errors."""

import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from pinned_secrets._internal.model.commands import command_line, suggested
from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.cli.app import app
from pinned_secrets_tools._internal.cli.fitting import fitted
from pinned_secrets_tools._internal.cli.layout import table
from pinned_secrets_tools._internal.cli.output import confirmed, print_json, say
from pinned_secrets_tools._internal.cli.pasting import completed
from tests.support.account import HOME

FLAGS = {"--region": "eu-west-1", "--profile": "'on call'"}
DIGEST = "sha256:" + "0123456789abcdef" * 4
UUID = "01234567-89ab-cdef-0123-456789abcdef"
LONG = command_line("history", "shop-" + "x" * 70, "--references", 41)


@pytest.fixture
def connected():
    with invocation.invoking():
        invocation.current().homes = [HOME]
        yield invocation.current()


@pytest.fixture
def terminal(monkeypatch):
    """Call it inside the test: pytest replaces the streams after the fixtures."""
    return lambda stream: monkeypatch.setattr(f"sys.{stream}.isatty", lambda: True)


@given(st.lists(st.text("ab/é日 ", max_size=120), max_size=8))
def test_any_text_fits_and_loses_nothing(lines):
    text = "\n".join(line.strip() for line in lines)
    result = fitted(text, 80)

    assert max(len(line) + line.count("日") for line in result.split("\n")) <= 80
    assert "".join(result.split()) == "".join(text.split())


@pytest.mark.parametrize("pasted", [LONG, json.dumps({"Effect": "Allow", "Resource": HOME.role_arn("r" * 60)})])
def test_what_is_pasted_is_whole_and_alone_on_its_line(connected, pasted):
    quoted = f"`{pasted}`" if pasted is LONG else pasted

    assert fitted(f"Use {quoted}, and deploy.", 80) == f"Use\n  {pasted}\nand deploy."
    assert fitted(f"  {pasted}", 80) == f"  {pasted}"


def test_a_short_command_moves_to_the_next_line_in_one_piece():
    assert fitted("word " * 12 + "run `pinned-secrets status shop`.", 80).endswith("run\n`pinned-secrets status shop`.")


def test_a_long_name_stays_on_one_line():
    assert fitted(f"  ok      key        {'n' * 70}", 80) == f"  ok      key\n{' ' * 10}{'n' * 70}"
    assert fitted(f"  /ecs-pin/…/{'n' * 90}.v3", 80) == f"  /ecs-pin/…/{'n' * 27}…{'n' * 36}.v3"


def test_a_line_goes_on_under_its_column():
    assert fitted("  ok      key        " + "word " * 13, 80).split("\n")[1] == " " * 21 + "word"


@pytest.mark.parametrize(
    ("whole", "short"),
    [
        (f"web@{DIGEST}", "web@sha256:0123456789ab…"),
        (HOME.arn("ecs", "task-definition/shop:3"), "shop:3"),
        (HOME.arn("ssm", "parameter/shop/db"), "/shop/db"),
        (HOME.arn("secretsmanager", f"secret:db-AbCdEf:key::{UUID}"), "db-AbCdEf:key::01234567"),
        (HOME.role_arn("exec"), "…:role/exec"),
        (json.dumps(HOME.role_arn("exec")),) * 2,
        ("arn:aws:iam::999999999999:role/exec", "arn:aws:iam::999999999999:role/exec"),
        (f"/ecs-pin/exec/{'a' * 36}/Task/db.v3.{'b' * 18}", "/ecs-pin/…/Task/db.v3.bbbbbb…"),
    ],
)
def test_a_terminal_gets_short_names_and_a_pipe_whole_ones(connected, terminal, capsys, whole, short):
    say(whole)
    terminal("stdout")
    say(whole)
    say(whole, whole=True)

    assert capsys.readouterr().out.splitlines() == [whole, short, whole]


def test_the_columns_that_dont_fit_go_below_their_row(terminal, capsys):
    rows = [["shop", "a" * 40, "b" * 40]]
    assert len(table(["STACK", "USER", "PINS"], rows).splitlines()) == 2
    terminal("stdout")

    assert table(["STACK", "USER", "PINS"], rows) == f"STACK  USER\nshop   {'a' * 40}\n  pins: {'b' * 40}"


@given(st.text(st.sampled_from("a '\"`$;\\-"), max_size=8))
def test_a_suggested_command_keeps_a_name_as_one_word_and_gets_the_flags(name):
    words = ["pinned-secrets", "status", name, "--region", "eu-west-1", "--profile", "on call"]

    assert shlex.split(completed(f"Run {suggested('status', name)}.", FLAGS)[5:-2]) == words
    assert shlex.split(completed(f"Run:\n  {command_line('status', name)}\nThen.", FLAGS).split("\n")[1]) == words


def test_a_command_keeps_its_own_region_and_a_sentence_is_no_command():
    own = suggested("kms", "enable-key", program="aws", region="us-west-2")

    assert completed(own, FLAGS) == "`aws kms enable-key --region us-west-2 --profile 'on call'`"
    assert completed("pinned-secrets stack is old", FLAGS) == "pinned-secrets stack is old"


def test_json_has_the_completed_command(connected, capsys):
    connected.flags["--region"] = "eu-west-1"
    print_json({"fixes": (suggested("prune"),)})

    assert json.loads(capsys.readouterr().out) == {"fixes": ["`pinned-secrets prune --region eu-west-1`"]}


def test_a_question_names_the_account_and_region(connected, terminal, monkeypatch):
    asked = []
    monkeypatch.setattr("typer.confirm", lambda question, err: asked.append(question))
    terminal("stdin")

    assert not confirmed("Plan", "Delete?", yes=False, as_json=False)
    assert asked == [f"This is account {HOME.account}, {HOME.region}. Delete?"]


def test_a_message_of_the_provider_gets_the_flags_that_were_typed(account):
    result = account.cli("--profile", "on call", "onboard", "exec", "--region", HOME.region)

    assert f"`pinned-secrets install --region {HOME.region} --profile 'on call'`" in result.stderr


def test_debug_shows_each_call_and_no_value(account):
    account.install_provider(WritableNames="/shop/*")
    account.fail("kms:Encrypt", KeyError("canary"))

    result = account.cli("encrypt", "/shop/key", "--debug", input="canary")

    assert result.exit_code == 2
    assert f"debug: cloudformation:DescribeStacks pinned-secrets in {HOME.region}: ok" in result.stderr
    assert "Traceback (most recent call last)" in result.stderr
    assert "canary" not in result.output
    assert "debug" not in account.cli("prune").stderr


def test_a_bug_is_one_line_that_mentions_debug(monkeypatch):
    monkeypatch.setattr("pinned_secrets_tools._internal.cli.options.named_session", lambda *_: {}["canary"])

    result = CliRunner().invoke(app, ["prune"], catch_exceptions=False)

    assert (result.exit_code, result.output) == (2, "error: unexpected KeyError. Run it again with --debug.\n")
