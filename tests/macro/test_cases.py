"""Each `NAME.in.yaml` gives `NAME.out.yaml`, or is refused with `NAME.error.txt`."""

import copy
from pathlib import Path

import pytest
from cfnlint.decode import decode

from pinned_secrets._internal.model.problems import Refusal
from pinned_secrets_tools._internal.templates.template_file import plain
from tests.support.macro import run

CASES = Path(__file__).with_name("cases")


def read(path):
    return plain(decode(str(path))[0])


def names(suffix):
    return sorted(path.name.removesuffix(suffix) for path in CASES.glob(f"*{suffix}"))


def test_every_input_has_one_expectation():
    assert names(".in.yaml") == sorted(names(".out.yaml") + names(".error.txt"))


@pytest.mark.parametrize("name", names(".out.yaml"))
def test_output(name):
    template = read(CASES / f"{name}.in.yaml")
    untouched = copy.deepcopy(template)

    output = run(template)

    assert output == read(CASES / f"{name}.out.yaml")
    assert template == untouched
    assert run(output) == output


@pytest.mark.parametrize("name", names(".error.txt"))
def test_refusal(name):
    with pytest.raises(Refusal) as refusal:
        run(read(CASES / f"{name}.in.yaml"))

    assert f"{refusal.value}\n" == (CASES / f"{name}.error.txt").read_text()
