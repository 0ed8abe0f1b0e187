"""The tests' emulator: the demo's, and more of AWS's ways. It runs in .venv/demo, and patches ministack on import."""

import importlib

from ministack import app

from pinned_secrets_tools._internal.demo import server

server.extend()
for module in ("deployments", "code_deploy", "resource_types", "exports", "nested_stacks", "change_sets"):
    importlib.import_module(module)
app.main()
