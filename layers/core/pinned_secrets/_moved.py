"""Released names, and where they are now. Our own code never imports an old name."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_PACKAGE = "pinned_secrets."

# Each module that was released, and the modules that now hold what it no longer has.
_MOVED = {
    "reference": ["reference"],
    "snapshot": ["stored.snapshots", "stored.revocations"],
    "resource.checks": ["_released"],
    "resource.convert": ["preflight.convert"],
    "resource.definition": ["_released", "preflight._spec"],
    "resource.job": ["resource.invocation"],
    "resource.marks": ["stored.records"],
    "resource.needs": ["preflight.bindings"],
    "resource.pins": ["_released", "preflight._pins"],
    "resource.proof": ["_released", "resource._session"],
    "resource.protocol": ["custom_resource", "_released"],
    "resource.retention": ["resource.retention"],
}
_RENAMED = {
    "Delete": "DeleteFacts",
    "Ending": "CleanupPlan",
    "Home": "Location",
    "Job": "Invocation",
    "Mark": "RevisionRecord",
    "Need": "Binding",
    "read_mark": "read_record",
}


class _Finder:
    """Gives each module in `_MOVED` a `__getattr__` that finds its old names, and stands in for one that is gone."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith(_PACKAGE) or name.removeprefix(_PACKAGE) not in _MOVED:
            return None
        present = PathFinder.find_spec(name, path)
        spec = ModuleSpec(name, self, origin=present and present.origin, loader_state=present)  # type: ignore[arg-type]
        spec.has_location = present is not None
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ and (present := module.__spec__.loader_state):
            present.loader.exec_module(module)
        vars(module)["__getattr__"] = lambda name: _find(module.__name__, name)


def _find(module: str, name: str) -> Any:
    places = () if name.startswith("_") else _MOVED[module.removeprefix(_PACKAGE)]
    for place in places:
        names = vars(importlib.import_module(_PACKAGE + place))
        if _RENAMED.get(name, name) in names:
            return names[_RENAMED.get(name, name)]
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


def install() -> None:
    sys.meta_path.insert(0, _Finder())
