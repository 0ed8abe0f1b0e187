"""Test doubles and builders."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared, which holds third-party test data, is absent")


def tool(environment, name):
    """A program from one of `make test`'s environments. In CI its absence is a failure."""
    path = ROOT / ".venv" / environment / "bin" / name
    if not (path.parents[1] / "ready").exists():
        reason = f".venv/{environment} is not set up: `make test` does that, given Python 3.13"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return str(path)
