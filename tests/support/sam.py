"""The real SAM CLI, on a copy of the project."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support import ROOT, tool


def copy_project(folder):
    for name in ("functions", "layers"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("template.yaml", "samconfig.toml"):
        shutil.copy(ROOT / name, folder)
    return folder


def sam(folder, *arguments, check=True):
    """`sam build` needs the runtime's own Python on PATH, and a pyenv shim won't do."""
    python = Path(tool("runtime", "python")).resolve()
    environment = {**os.environ, "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}", "SAM_CLI_TELEMETRY": "0"}
    result = subprocess.run(
        [tool("sam", "sam"), *map(str, arguments)],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if check and result.returncode:
        raise RuntimeError(f"sam {arguments[0]} failed:\n{result.stdout[-3000:]}")
    return result


def build(folder):
    """Returns the folder of the built layer and functions."""
    sam(copy_project(folder), "build")
    return folder / ".aws-sam/build"
