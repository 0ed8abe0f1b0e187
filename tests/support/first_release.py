"""Release 0.1.0, from git."""

import os
import subprocess

import pytest

from tests.support import ROOT

_COMMIT = "2def002"


def extract_first_release(folder):
    """In CI its absence is a failure."""
    archive = subprocess.run(f"git archive {_COMMIT}", shell=True, cwd=ROOT, capture_output=True)
    if archive.returncode:
        reason = f"release 0.1.0 is commit {_COMMIT}, and this is no git checkout that has it"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    subprocess.run(["tar", "-xf", "-"], input=archive.stdout, cwd=folder, check=True)
    return folder
