"""Files of parameters as people write them, and small files that expand without bound."""

import json

import pytest

from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.templates import preview, template_file
from pinned_secrets_tools._internal.templates.parameter_file import read_parameters


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "p").write_bytes(text.encode(encoding))
        return tmp_path / "p"

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "Team=shop\nStage=prod",
        "# For production.\r\n\r\n  Team = shop \r\n; Stage=dev\r\nStage=prod\r\n",
        "export Team='shop'\nexport Stage=\"prod\"  # Not dev.\n",
        "Team=shop Stage=prod\n",
        '"Team=shop"\n"Stage=prod"\n',
        '"Team=shop" "Stage=prod"\n',
        "ParameterKey=Team,ParameterValue=shop\nParameterKey=Stage,ParameterValue=prod\n",
        "Stage=dev\nTeam=shop\nStage=prod\n",
    ],
)
def test_lines_of_keys_and_values(saved, text, encoding):
    assert read_parameters(saved(text, encoding)) == {"Team": "shop", "Stage": "prod"}


@pytest.mark.parametrize(
    "value", ["", "1.10", "a,b", "x=y", "two words", "a: b", "it's", "a#b", '{"a": 1}', r"C:\x", "é"]
)
def test_a_value_on_a_line_stays_as_it_is_written(saved, value):
    assert read_parameters(saved(f"A={value}\nB=1\n")) == {"A": value, "B": "1"}


@pytest.mark.parametrize(
    "line", ["canary", "B: canary", "B=canary # or not", 'B="canary', "B=canary \\", "B=\u201ccanary\u201d"]
)
def test_an_unclear_line_is_named_and_not_quoted(saved, line):
    with pytest.raises(UsageError, match=r"p:3: ") as error:
        read_parameters(saved(f"A=1\n\n{line}\n"))
    assert "canary" not in str(error.value)


def test_parameters_whose_aliases_repeat_one_another(saved):
    repeats = "".join(f"k{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))

    with pytest.raises(UsageError, match="passes 1 MB"):
        read_parameters(saved(f"k0: &a0 [x]\n{repeats}"))


@pytest.mark.parametrize("read", [template_file.read, read_parameters])
def test_aliases_that_nest_one_another(saved, read):
    nests = "".join(f"  k{n}: &a{n} {'[' * 90}*a{n - 1}{']' * 90}\n" for n in range(1, 31))

    with pytest.raises(UsageError, match="p:5: this nests more than 100 levels"):
        read(saved(f"Resources: {{}}\nMetadata:\n  k0: &a0 x\n{nests}"))


def extended(saved, resources):
    template = {"Transform": ["AWS::LanguageExtensions", "PinnedSecrets"], "Resources": resources}
    return preview.as_the_macro_gets_it(template_file.read(saved(json.dumps(template))), "eu-west-1", {})


def test_loops_inside_loops(saved):
    resources = {"Topic" + "".join(f"${{L{n}}}" for n in range(9)): {"Type": "AWS::SNS::Topic"}}
    for n in range(9):
        resources = {f"Fn::ForEach::Loop{n}": [f"L{n}", list("abcdefghi"), resources]}

    with pytest.raises(UsageError, match="loops expanded, the template passes 1 MB"):
        extended(saved, resources)


def test_json_strings_inside_json_strings(saved):
    text = "x"
    for _ in range(40):
        text = {"Fn::ToJsonString": [text]}

    with pytest.raises(UsageError, match="Fn::ToJsonString gives over 1 MB"):
        extended(saved, {"Topic": {"Type": "AWS::SNS::Topic", "Properties": {"DisplayName": text}}})
