"""The tests' emulator: the demo's, and more of AWS's ways. It runs in .venv/demo, and patches ministack on import."""

import importlib
import sys

from ministack import app

from pinned_secrets_tools._internal.demo import server

server.extend()
for module in (
    "deployments",
    "code_deploy",
    "resource_types",
    "exports",
    "nested_stacks",
    "change_sets",
    "stack_events",
):
    importlib.import_module(module)
while len(sys.argv) > 1:
    importlib.import_module(sys.argv.pop())
app.main()
