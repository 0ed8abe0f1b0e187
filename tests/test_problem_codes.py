"""Programs depend on a problem's code. The reference lists them all, and none may leave that list."""

import ast
import re

from pinned_secrets._internal.access import Verdict
from pinned_secrets_tools._internal.check.report import verdict_of
from tests.support import ROOT
from tests.support.docs import page

ROWS = re.findall(r"^\| (\w+).*? \| (`.*`) \|$", page("reference").split("## Problem codes")[1].split("\n## ")[0], re.M)
DOCUMENTED = {code: kind for kind, cell in ROWS for code in re.findall(r"`(.*?)`", cell)}


def calls():
    for path in (*ROOT.glob("layers/*/*/_internal/**/*.py"), *ROOT.glob("tools/*/_internal/**/*.py")):
        yield from ((path, node) for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call))


def test_the_reference_has_exactly_the_codes_of_the_source():
    given, without = set(), []
    for path, call in calls():
        codes = [each.value for each in call.keywords if each.arg == "code"]
        given |= {
            each.value
            for code in codes
            for each in (code, getattr(code, "body", None))
            if isinstance(each, ast.Constant)
        }
        positions = {"Problem": 4, "Invalid": 2}.get(getattr(call.func, "id", ""), 0)
        if not codes and len(call.args) < positions:
            without.append(f"{path.name}:{call.lineno}")

    assert (given ^ DOCUMENTED.keys(), without) == (set(), [])


def test_each_code_has_the_verdict_that_the_reference_gives_it():
    verdicts = {"Refused": Verdict.DENY, "Unknown": Verdict.UNKNOWN, "Warning": Verdict.ALLOW}

    assert [code for code, kind in DOCUMENTED.items() if verdicts.get(kind, verdict_of(code)) != verdict_of(code)] == []


def test_no_released_code_has_gone():
    assert set((ROOT / "tests/released_codes.txt").read_text().split()) <= DOCUMENTED.keys()
