"""Earlier releases, from git."""

import functools
import json
import os
import subprocess
import sys
import tempfile

import pytest

from tests.support import ROOT, api

COMMITS = {"0.1.0": "2def002", "0.2.0": "c035816"}


def extract_release(version, folder):
    """In CI its absence is a failure."""
    archive = subprocess.run(["git", "archive", COMMITS[version]], cwd=ROOT, capture_output=True)
    if archive.returncode:
        reason = f"release {version} is commit {COMMITS[version]}, and this is no git checkout that has it"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    subprocess.run(["tar", "-xf", "-"], input=archive.stdout, cwd=folder, check=True)
    return folder


@functools.cache
def released_names(version):
    """Each with its arguments."""
    with tempfile.TemporaryDirectory() as folder:
        return json.loads(subprocess.check_output([sys.executable, api.__file__, extract_release(version, folder)]))


def names_not_served(python, folder, packages=("pinned_secrets",)):
    """The released names of those packages that a Python lacks, when it runs in that folder without the checkout."""
    program = "import json, runpy, sys; print(json.dumps(runpy.run_path(sys.argv[1])['broken'](json.load(sys.stdin))))"
    released = {name: each for version in COMMITS for name, each in released_names(version).items()}
    wanted = {name: each for name, each in released.items() if name.partition(":")[0].partition(".")[0] in packages}
    assert "pinned_secrets.macro:expand" in wanted
    command = [python, "-E", "-B", "-c", program, api.__file__]
    return json.loads(subprocess.check_output(command, input=json.dumps(wanted), text=True, cwd=folder))
