"""The manual, held to the product."""

import ast
import re

import pytest
import typer

from pinned_secrets_tools._internal.cli.app import app
from tests.support import ROOT, provider
from tests.support.docs import documented_rights, page

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_link_leads_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_troubleshooting_quotes_messages_that_exist():
    trees = (ast.parse(path.read_text()) for path in (ROOT / "layers/core/pinned_secrets").rglob("*.py"))
    strings = [str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    quoted = re.findall(r"^\| `([^`]+)` \|", page("troubleshooting"), re.MULTILINE)

    assert quoted
    assert [text for text in quoted if not any(text in each for each in strings)] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_has_each_command_with_its_options(name):
    (row,) = re.findall(rf"^\| `{name}\b.*", page("reference"), re.MULTILINE)
    options = {each.opts[0] for each in COMMANDS[name].params if each.opts[0].startswith("--")}

    assert set(re.findall(r"--[\w-]+", row)) == options - {"--profile", "--region", "--json"}


def test_the_providers_page_has_each_parameter_and_output():
    names = [*provider.template()["Parameters"], *provider.template()["Outputs"]]

    assert [name for name in names if f"`{name}`" not in page("provider")] == []


@pytest.mark.parametrize("package", ["layers/core/pinned_secrets", "tools/pinned_secrets_tools"])
def test_the_architecture_page_names_every_folder(package):
    folders = [f"{each.parent.name}/" for each in (ROOT / package).glob("_internal/*/__init__.py")]

    assert folders
    assert [name for name in folders if f"`{name}`" not in page("architecture")] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [each.name for each in (ROOT / "docs").glob("*.md") if f"(docs/{each.name})" not in readme] == []


def test_no_command_is_given_a_right_to_read_a_value():
    rights = documented_rights(COMMANDS)

    assert "ssm:DescribeParameters" in rights
    assert not any(re.search(r"GetParameter|GetSecretValue|Decrypt|\*", action) for action in rights)
