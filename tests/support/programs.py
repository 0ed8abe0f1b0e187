"""Running the programs that tests/cdk-and-terraform.mk sets up."""

import os
import subprocess

import pytest

from tests.support import ROOT


def set_up(name, needs):
    """The folder of one of those environments. In CI its absence is a failure."""
    folder = ROOT / ".venv" / name
    if not (folder / "ready").exists():
        reason = f".venv/{name} is not set up: `make test` does that, given {needs}"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return folder


def run(*command, cwd, environment=None, status=0):
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | (environment or {}), stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert result.returncode == status, result.stdout[-3000:] + result.stderr[-3000:]
    return result
