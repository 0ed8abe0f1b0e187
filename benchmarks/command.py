"""The command line's start, in a new process each time."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, medians, ratio, timed
from tests.support import ROOT
from tests.support.releases import extract_release


def _help(project: Path) -> float:
    path = os.pathsep.join(str(project / folder) for folder in ("layers/core", "tools"))
    command = [sys.executable, "-P", "-c", "from pinned_secrets_tools.cli import main; main()", "--help"]
    return timed(
        partial(subprocess.run, command, env={**os.environ, "PYTHONPATH": path}, capture_output=True, check=True)
    )


def usage() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        measures = [partial(_help, project) for project in (ROOT, extract_release("0.1.0", Path(folder)))]
        medians(1, *measures)  # So that both have been compiled.
        yield ratio("`pinned-secrets --help`, against release 0.1.0's", *medians(9, *measures), 0.33)
