"""Earlier releases, from git."""

import os
import subprocess

import pytest

from tests.support import ROOT

COMMITS = {"0.1.0": "2def002", "0.2.0": "c035816"}


def extract_release(version, folder):
    """In CI its absence is a failure."""
    archive = subprocess.run(["git", "archive", COMMITS[version]], cwd=ROOT, capture_output=True)
    if archive.returncode:
        reason = f"release {version} is commit {COMMITS[version]}, and this is no git checkout that has it"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    subprocess.run(["tar", "-xf", "-"], input=archive.stdout, cwd=folder, check=True)
    return folder
