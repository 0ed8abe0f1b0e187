"""The public Python names, each with its arguments. `python -m tests.support.api` prints them."""

import ast
import importlib
import importlib.util
import inspect
from pathlib import Path


def public_names():
    """`module:name` and `module:Class.member`, for all that has no leading underscore anywhere in it."""
    for package in ("pinned_secrets", "pinned_secrets_tools"):
        root = Path(importlib.util.find_spec(package).origin).parent
        for path in sorted(root.rglob("*.py")):
            parts = [part for part in path.relative_to(root).with_suffix("").parts if part != "__init__"]
            if not any(part.startswith("_") for part in parts) and parts != ["demo", "server"]:
                yield from (f"{'.'.join([package, *parts])}:{name}" for name in _defined(ast.parse(path.read_text())))


def find(name):
    module, _, path = name.partition(":")
    found = importlib.import_module(module)
    for attribute in path.split("."):
        found = getattr(found, attribute)
    return found


def arguments(name):
    """Such as `["a", "b=", "*c="]`: `=` has a default, and `*` is given by keyword only."""
    found = find(name)
    if not (
        inspect.isfunction(found)
        or inspect.ismethod(found)
        or (inspect.isclass(found) and inspect.isfunction(found.__init__))
    ):
        return []
    return [
        f"{'*' if each.kind is each.KEYWORD_ONLY else ''}{each.name}{'' if each.default is each.empty else '='}"
        for each in inspect.signature(found.__init__ if inspect.isclass(found) else found).parameters.values()
    ]


def _defined(node, prefix=""):
    for child in node.body:
        if isinstance(child, ast.FunctionDef | ast.ClassDef) and not child.name.startswith("_"):
            yield prefix + child.name
            if isinstance(child, ast.ClassDef):
                yield from _defined(child, f"{child.name}.")


if __name__ == "__main__":
    for each in dict.fromkeys(public_names()):
        print(each, *arguments(each))
