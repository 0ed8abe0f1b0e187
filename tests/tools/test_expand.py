import codecs
import json
import os
import subprocess

import pytest
import yaml
from typer.testing import CliRunner

from pinned_secrets_tools._internal.cli.app import app
from pinned_secrets_tools._internal.cli.options import normalised, parameter_values
from pinned_secrets_tools._internal.templates import template_file
from tests.macro.test_cases import CASES
from tests.support import ROOT, tool

EXAMPLE = ROOT / "examples/fargate-service.yaml"


def offline(path, *arguments):
    return CliRunner().invoke(app, ["expand", str(path), "--offline", *arguments], catch_exceptions=False)


def written(tmp_path, data):
    path = tmp_path / "template"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def test_offline_marks_its_placeholders_and_keeps_the_format(tmp_path):
    result = offline(EXAMPLE)
    as_json = offline(written(tmp_path, json.dumps(template_file.read(EXAMPLE).template, indent="\t")))

    assert "ValueFrom: /shop/prod/db-password:PLACEHOLDER" in result.stdout
    assert "Don't deploy this" in result.stderr
    assert json.loads(as_json.stdout) == yaml.safe_load(result.stdout) == json.loads(offline(EXAMPLE, "--json").stdout)


def test_diff():
    lines = offline(EXAMPLE, "--diff").stdout.splitlines()

    assert {"-  Task:", "+  TaskPinned:"} <= set(lines)
    assert not any("Cluster:" in line for line in lines if line.startswith(("+", "-")))


def test_online_it_uses_the_installed_provider_and_real_versions(account):
    assert "no pinned-secrets stack" in account.cli("expand", EXAMPLE).stderr
    account.install_provider()
    for name in ("db-password", "db-password", "api-key"):
        account.put(f"/shop/prod/{name}", "v")

    text = account.cli("expand", EXAMPLE).stdout

    assert "ValueFrom: /shop/prod/db-password:2" in text
    assert "PLACEHOLDER" not in text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_way_of_saving_a_file_gives_the_same_result(tmp_path, encoding, newline):
    text = EXAMPLE.read_text() + "Description: |\n  é\n  two lines\n"
    expected = offline(written(tmp_path, text)).stdout

    assert offline(written(tmp_path, text.replace("\n", newline).encode(encoding))).stdout == expected
    assert yaml.safe_load(expected)["Description"] == "é\ntwo lines\n"


def test_anchors_dates_and_numbers_that_are_text(tmp_path):
    text = (CASES / "literal.in.yaml").read_text().replace("  Task:", "  Task: &task")
    text += "  Other: {<<: *task}\nAWSTemplateFormatVersion: 2010-09-09\nDescription: '012345678901'\n"

    printed = offline(written(tmp_path, text)).stdout

    output = yaml.safe_load(printed)
    assert list(output["Resources"]) == ["TaskPinned", "OtherPinned"]
    assert output["AWSTemplateFormatVersion"] == "2010-09-09"
    assert "'012345678901'" in printed


@pytest.mark.parametrize("description", ["Zoë \U0001f680", "half a pair \ud83d", r"no escape \ud83d"])
def test_any_json_text_comes_back_in_any_locale(tmp_path, description):
    template = {"Description": description, "Resources": {}}
    command = [tool("dev", "pinned-secrets"), "expand", "--offline", written(tmp_path, json.dumps(template))]

    printed = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True).stdout

    assert json.loads(printed.decode()) == template


BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
BROKEN = {
    "syntax": ("Resources:\n  A: [1,\n  B: }\n", ":3: "),
    "duplicate": ("Resources:\n  A: {}\n  A: {}\n", "Duplicate"),
    "JSON": ('{\n\t"Resources": {\n\t\t"A" 1}}', ":3: "),
    "tab": ("Resources:\n\tA: {}\n", "Line 2 is indented with a tab"),
    "fence": ("```yaml\nResources: {}\n```\n", "Line 1 is a Markdown fence"),
    "no-break space": ("Transform:\xa0PinnedSecrets\nResources: {}\n", "Line 1 has a no-break space"),
    "comment": ('// The stack\n{\n"Resources": {}\n}', "Line 1 is a comment"),
    "nearly JSON": ('{"Description": "\\ud83d\\ude80",\n"Resources": {},}', ":2: this is not valid JSON"),
    "alias": ("Resources:\n  A: *nowhere\n", ":2: "),
    "encoding": (b"Resources: {}\nDescription: caf\xe9\n", ":2: this line is not UTF-8"),
    "odd UTF-16": (codecs.BOM_UTF16_LE + b"R", "Save the file as UTF-8"),
    "empty": ("", "no Resources section"),
    "a list": ("- 1\n", "no Resources section"),
    "oversized": ("#" * 5_000_000, "limit of 1 MB"),
    "aliases": (BOMB, "with any aliases expanded"),
    "recursive alias": ("Resources: &a\n  A: *a\n", ":2: with any aliases expanded"),
    "deep": ("Resources: " + "[" * 200 + "]" * 200, "100 levels deep"),
    "endlessly deep": ("Resources: " + "[" * 100_000, ":1: "),
}


@pytest.mark.parametrize(("data", "expected"), BROKEN.values(), ids=BROKEN)
def test_a_broken_file_gets_one_line(tmp_path, data, expected):
    result = offline(written(tmp_path, data))

    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert expected in result.stderr


def test_refusals_come_with_their_lines():
    result = offline(CASES / "refuse-malformed.in.yaml", "--json")

    assert result.exit_code == 1
    assert "refuse-malformed.in.yaml:10: Task/web/COLON: the name ends in a colon" in result.stderr
    assert [each["line"] for each in json.loads(result.stdout)["errors"]] == list(range(10, 18))


def test_loops_are_expanded_if_the_language_extensions_come_first(tmp_path):
    text = (
        (CASES / "refuse-for-each.in.yaml")
        .read_text()
        .replace("        Properties:", "        Properties:\n          ExecutionRoleArn: exec")
    )

    right = offline(written(tmp_path, text + "Transform: [AWS::LanguageExtensions, PinnedSecrets]"))
    wrong = offline(written(tmp_path, text + "Transform: [PinnedSecrets, AWS::LanguageExtensions]"))

    assert list(yaml.safe_load(right.stdout)["Resources"]) == ["TaskAPinned", "TaskBPinned"]
    assert "List AWS::LanguageExtensions before PinnedSecrets" in wrong.stderr


@pytest.mark.parametrize(
    "words", [["Env=dev", "Version=3"], ["Env=dev Version=3"], ["ParameterKey=Env,ParameterValue=dev", "Version=3"]]
)
def test_parameter_overrides(words):
    assert "parameter/shop/dev/db" in offline(CASES / "sub.in.yaml", "--parameter-overrides", *words).stdout


def test_options_as_the_aws_command_line_takes_them():
    assert normalised(["--region", "r", "--json", "check", "t"]) == ["check", "--region", "r", "--json", "t"]
    assert parameter_values(["A=two words", "B=", "C=x=y"]) == {"A": "two words", "B": "", "C": "x=y"}
    assert "has no parameter Nope" in offline(EXAMPLE, "--parameter-overrides", "Nope=1").stderr


@pytest.mark.parametrize(
    ("unset", "arguments", "expected"),
    [
        (["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], [], "Sign in to AWS"),
        (["AWS_DEFAULT_REGION"], [], "Give --region"),
        ([], ["--profile", "nobody"], "(nobody) could not be found"),
    ],
)
def test_a_missing_setting_gets_one_line(unset, arguments, expected):
    environment = {**dict.fromkeys(unset), "AWS_ENDPOINT_URL": "http://127.0.0.1:9"}

    result = CliRunner().invoke(app, ["check", str(EXAMPLE), *arguments], env=environment, catch_exceptions=False)

    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert expected in result.stderr


def test_colour_is_for_terminals_that_want_it(tmp_path):
    def coloured(**environment):
        environment = {"NO_COLOR": None, "FORCE_COLOR": None, "TERM": "xterm", **environment}
        return "\x1b[31m" in CliRunner().invoke(app, ["expand", str(tmp_path)], env=environment).stderr

    assert [coloured(), coloured(FORCE_COLOR="1"), coloured(FORCE_COLOR="1", NO_COLOR="1")] == [False, True, False]
