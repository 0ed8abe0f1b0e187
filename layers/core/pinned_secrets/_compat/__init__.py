"""Serves every released name from the table in `names.txt`. Our own code never imports one."""

import functools
import importlib
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_PACKAGES = ("pinned_secrets.", "pinned_secrets_tools.")


def install() -> None:
    sys.meta_path.insert(0, _Finder())


def serve(module_name: str) -> None:
    """Gives a module its released names. Each is imported when it is first asked for."""
    names = _table().get(module_name, {})

    def find(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
        module, name_now = names[name]
        return getattr(importlib.import_module(module), name_now)

    namespace = vars(sys.modules[module_name])
    public = sorted({*names, *(each for each in namespace if not each.startswith("_"))})  # cfn-lint loads only these.
    namespace.update(__getattr__=find, __all__=public, __dir__=lambda: public)
    for name in names:
        if f"{module_name}.{name}" in _table():  # `access.judge` is a module too. Imported later, it would take over.
            importlib.import_module(f"{module_name}.{name}")
            namespace[name] = find(name)


class _Finder:
    """Stands in for each released module that has no file."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith(_PACKAGES) or "._" in name:
            return None
        if (on_disk := PathFinder.find_spec(name, path)) and on_disk.origin:
            return None
        is_package = any(each.startswith(f"{name}.") for each in _table())
        if not is_package and name not in _table():
            return None
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        serve(module.__name__)


@functools.cache
def _table() -> dict[str, dict[str, tuple[str, str]]]:
    """By released module and name: the module that has it now, and its name there."""
    table: dict[str, dict[str, tuple[str, str]]] = {}
    with open(os.path.join(os.path.dirname(__file__), "names.txt"), encoding="utf-8") as file:
        rows = [line.split() for line in file if line.strip() and not line.startswith("#")]
    for released, module, *names in rows:
        for name in names:
            old, _, new = name.partition("=")
            table.setdefault(released, {})[old] = (module, new or old)
    return table
