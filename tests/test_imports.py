"""Imports run one way."""

import ast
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
        "pinned_secrets.aws.session"
    ]


def test_the_layer_needs_nothing_that_it_doesnt_hold():
    needed = {name.partition(".")[0] for module in MODULES if "_tools" not in module for name in imports(module)}

    at_run_time = {name for name in needed if not name.startswith("types_boto3")}

    assert at_run_time - sys.stdlib_module_names == {"pinned_secrets", "boto3", "botocore", "aws_lambda_powertools"}


@pytest.mark.parametrize("package", ["macro", "access", "stored"])
def test_the_pure_packages_load_no_aws_client(package):
    modules = ", ".join(module for module in MODULES if module.startswith(f"pinned_secrets.{package}."))
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True)

    assert [
        name for name in loaded.split() if name.startswith(("boto", "pinned_secrets.aws", "pinned_secrets.resource"))
    ] == []
