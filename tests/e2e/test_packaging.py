"""The command, installed outside the checkout."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, tool

STORY = [
    "an emulator on 127.0.0.1, not on AWS",
    "CREATE_COMPLETE: shop:1 gets STAGE=prod API_KEY=key-one DB_PASSWORD=spring",
    "UPDATE_COMPLETE: shop:2 gets STAGE=prod API_KEY=key-one DB_PASSWORD=summer",
    "UPDATE_ROLLBACK_COMPLETE: shop:2 gets STAGE=prod API_KEY=key-one DB_PASSWORD=summer",
    "Task/web/DB_PASSWORD: role",
    "pinned-secrets history shop",
    "\nshop:1 gets STAGE=prod API_KEY=key-one DB_PASSWORD=spring",
    "The emulator has been stopped.",
]


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed, so that what is tested is not the last commit."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    run("git", *settings, "commit", "--message", "All", cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_expand_and_with_its_extra_the_demo(repository, tmp_path, source):
    uv, url = tool("dev", "uv"), f"git+{repository.as_uri()}"
    if source == "wheel":
        run(uv, "build", "--python", sys.executable, "--out-dir", tmp_path, repository, cwd=tmp_path)
        url = next(tmp_path.glob("*.whl")).as_uri()
    run(uv, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    install = [uv, "pip", "install", "--python", "venv/bin/python", "--constraint", ROOT / "requirements/demo.txt"]
    command = tmp_path / "venv/bin/pinned-secrets"

    run(*install, f"pinned-secrets @ {url}", cwd=tmp_path)
    expanded = run(command, "expand", "--offline", ROOT / "examples/fargate-service.yaml", cwd=tmp_path)
    lacking = subprocess.run([command, "demo"], capture_output=True, text=True)
    run(*install, f"pinned-secrets[demo] @ {url}", cwd=tmp_path)
    told = run(command, "demo", cwd=tmp_path)

    assert "Type: Custom::PinnedTaskDefinition" in expanded
    assert (lacking.returncode, "needs its extra" in lacking.stderr) == (2, True)
    assert re.search(".*".join(map(re.escape, STORY)), told, re.DOTALL), told
