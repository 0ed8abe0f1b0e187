"""Imports run one way."""

import ast
import functools
import graphlib
import subprocess
import sys

import pytest

from tests.support import ROOT

PACKAGES = (ROOT / "layers/core/pinned_secrets", ROOT / "tools/pinned_secrets_tools")
MODULES = {
    ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for package in PACKAGES
    for path in package.rglob("*.py")
}


@functools.cache
def imports(module):
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            found |= {
                name if (name := f"{node.module}.{alias.name}") in MODULES else node.module for alias in node.names
            }
    return found


def test_there_is_no_cycle():
    assert len(list(graphlib.TopologicalSorter({module: imports(module) for module in MODULES}).static_order())) > 90


def test_only_the_edge_imports_boto3():
    assert [module for module in MODULES if any(name.startswith("boto") for name in imports(module))] == [
        "pinned_secrets._internal.aws.session"
    ]


def test_the_layer_needs_nothing_that_it_doesnt_hold():
    needed = {name.partition(".")[0] for module in MODULES if "_tools" not in module for name in imports(module)}

    at_run_time = {name for name in needed if not name.startswith("types_boto3")}

    assert at_run_time - sys.stdlib_module_names == {
        "pinned_secrets",
        "boto3",
        "botocore",
        "aws_lambda_powertools",
        "yaml",
    }


@pytest.mark.parametrize("package", ["model", "stored", "template", "macro", "access"])
def test_the_pure_packages_load_no_aws_client(package):
    modules = ", ".join(module for module in MODULES if module.startswith(f"pinned_secrets._internal.{package}."))
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True)

    assert [name for name in loaded.split() if name.startswith(("boto", "pinned_secrets._internal.aws"))] == []


def test_our_own_code_imports_no_released_name():
    ours = [module for module in MODULES if "._internal" in module]
    used = {name for module in ours for name in imports(module) if name.startswith("pinned_secrets") and "." in name}

    assert [name for name in used if "._internal" not in name] == []


def test_modules_have_plain_names():
    assert [module for module in MODULES if "._" in module.partition("._internal")[2]] == []


def test_no_module_uses_the_private_name_of_another():
    def borrowed(path):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        ours = [each for each in nodes if isinstance(each, ast.ImportFrom) and each.module.startswith("pinned_secrets")]
        bound = {alias.asname or alias.name for each in ours for alias in each.names}
        names = [alias.name for each in ours for alias in each.names]
        names += [each.attr for each in nodes if isinstance(each, ast.Attribute) and ast.unparse(each.value) in bound]
        return [name for name in names if name.startswith("_") and not name.endswith("__") and name != "_compat"]

    assert {module: names for module, path in MODULES.items() if (names := borrowed(path))} == {}


def test_outside_internal_and_compat_nothing_is_defined():
    nodes = (
        node for module, path in MODULES.items() if "._" not in module for node in ast.parse(path.read_text()).body
    )

    assert [node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)] == []
