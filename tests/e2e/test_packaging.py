"""The command, installed outside the checkout."""

import json
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from pinned_secrets._internal.aws import cloudformation
from pinned_secrets_tools._internal.demo.stacks import Stack
from tests.support import ROOT, tool
from tests.support.emulated import put
from tests.support.installing import EXAMPLE, SUBNETS, password
from tests.support.releases import names_not_served

STORY = [
    "an emulator on 127.0.0.1, not on AWS",
    "CREATE_COMPLETE: shop:1 gets STAGE=prod API_KEY=key-one DB_PASSWORD=spring",
    "pinned-secrets refresh --yes",
    "\nshop:2 gets STAGE=prod API_KEY=key-one DB_PASSWORD=summer",
    "\nadmin:2 gets STAGE=prod API_KEY=key-one DB_PASSWORD=summer",
    "UPDATE_ROLLBACK_COMPLETE: shop:2 gets STAGE=prod API_KEY=key-one DB_PASSWORD=summer",
    "Task/web/DB_PASSWORD: role",
    "UPDATE_COMPLETE: shop:4 gets STAGE=prod API_KEY=key-one DB_PASSWORD=autumn",
    "pinned-secrets rollback",
    "\nshop:2 gets STAGE=prod API_KEY=key-one DB_PASSWORD=summer",
    "By itself: shop:",
    "DB_PASSWORD=new-year",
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


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(tool("dev", "uv"), "build", "--python", sys.executable, "--out-dir", folder, repository, cwd=folder)
    return next(folder.glob("*.whl")).as_uri()


def installed(requirement, folder):
    """The command, in an environment whose boto3 is the demo's, and so is not the layer's."""
    uv, constraint = tool("dev", "uv"), ROOT / "requirements/demo.txt"
    run(uv, "venv", "--allow-existing", "--python", sys.executable, "venv", cwd=folder)
    run(uv, "pip", "install", "--python", "venv/bin/python", "--constraint", constraint, requirement, cwd=folder)
    return folder / "venv/bin/pinned-secrets"


def test_the_wheel_alone_installs_a_provider_that_pins_and_serves_the_released_names(aws, wheel, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    command = installed(f"pinned-secrets @ {wheel}", tmp_path)

    run(command, "install", "--yes", cwd=tmp_path)
    packaged = json.loads(run(command, "package", "out", "--json", cwd=tmp_path))
    put(aws, "/shop/prod/api-key", "key")
    put(aws, "/shop/prod/db-password", "one")
    revision = Stack(aws, "shop").deploy(EXAMPLE, SUBNETS).outputs["TaskDefinition"]
    put(aws, "/shop/prod/db-password", "two")

    assert password(aws, revision) == "one"
    assert names_not_served(command.with_name("python"), tmp_path, ("pinned_secrets", "pinned_secrets_tools")) == []
    version = run(command, "--version", cwd=tmp_path).strip()
    assert cloudformation.stack(aws, "pinned-secrets").outputs["Version"] == version
    for archive in (tmp_path / path for path in packaged["archives"]):
        uploaded = aws.call("s3:GetObject", Bucket=f"pinned-secrets-{'0' * 12}-us-east-1-an", Key=archive.name)
        assert uploaded["Body"].read() == archive.read_bytes()
    layer = zipfile.ZipFile(next(tmp_path.glob("out/CoreLayer-*.zip")))
    layer.extractall(tmp_path / "layer")
    assert names_not_served(tool("runtime", "python"), tmp_path / "layer/python") == []
    held = layer.namelist()
    versions = re.findall(r"^python/([^/]+)-(.+)\.dist-info/METADATA$", "\n".join(held), re.MULTILINE)
    locked = (ROOT / "layers/core/requirements.txt").read_text().split()
    assert sorted(f"{name.replace('_', '-')}=={number}" for name, number in versions) == sorted(locked)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_expand_and_with_its_extra_the_demo(repository, wheel, tmp_path, source):
    url = wheel if source == "wheel" else f"git+{repository.as_uri()}"

    command = installed(f"pinned-secrets @ {url}", tmp_path)
    expanded = run(command, "expand", "--offline", ROOT / "examples/fargate-service.yaml", cwd=tmp_path)
    lacking = subprocess.run([command, "demo"], capture_output=True, text=True)
    installed(f"pinned-secrets[demo] @ {url}", tmp_path)
    told = run(command, "demo", cwd=tmp_path)

    assert "Type: Custom::PinnedTaskDefinition" in expanded
    assert (lacking.returncode, "needs its extra" in lacking.stderr) == (2, True)
    assert re.search(".*".join(map(re.escape, STORY)), told, re.DOTALL), told
    quoted = (ROOT / "README.md").read_text().partition("```console\n")[2].partition("```")[0].splitlines()
    assert quoted
    assert [line for line in quoted if line not in told.splitlines()] == []
