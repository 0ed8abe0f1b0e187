"""The public Python names, each with its arguments. Run on a release's folder, this prints that release's as JSON."""

import ast
import importlib
import inspect
import json
import sys
from pathlib import Path

PACKAGES = ("layers/core/pinned_secrets", "tools/pinned_secrets_tools")
_PROGRAM = ["pinned_secrets_tools", "demo", "server"]
"""It is run and never imported, and it needs the emulator."""


def public_names(project):
    """`module:name` and `module:Class.member`, for all that a public module defines or re-exports."""
    for package in (Path(project, each) for each in PACKAGES):
        for path in sorted(package.rglob("*.py")):
            parts = [part for part in path.relative_to(package.parent).with_suffix("").parts if part != "__init__"]
            if not any(part.startswith("_") for part in parts) and parts != _PROGRAM:
                module = importlib.import_module(".".join(parts))
                for name in [*_defined(ast.parse(path.read_text())), *getattr(module, "__all__", ())]:
                    yield from (f"{module.__name__}:{each}" for each in _with_members(name, getattr(module, name)))


def arguments(name):
    """Such as `["a", "b=", "*c="]`: `=` has a default, and `*` is given by keyword only."""
    module, _, path = name.partition(":")
    found = importlib.import_module(module)
    for attribute in path.split("."):
        found = getattr(found, attribute)
    if not _is_ours(found) or (inspect.isclass(found) and not _takes(found)):
        return []
    return [_written(each) for each in inspect.signature(found).parameters.values()]


def broken(released):
    """Those of the released names that are gone, or that no longer take every call that they took."""

    def works(name, old):
        try:
            new = arguments(name)
        except (ImportError, AttributeError):
            return False
        old_names, new_names = ([each.rstrip("=") for each in listed] for listed in (old, new))
        in_order = [each for each in old_names if not each.startswith("*")]
        still_named = all(each in new_names or each.lstrip("*") in new_names for each in old_names)
        required = {each.lstrip("*") for each in new if not each.endswith("=")}
        was_required = {each.lstrip("*") for each in old if not each.endswith("=")}
        return new_names[: len(in_order)] == in_order and still_named and required <= was_required

    return [name for name, old in released.items() if not works(name, old)]


def _written(argument):
    if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
        return f"*{argument.kind.name}="
    star = "*" if argument.kind is argument.KEYWORD_ONLY else ""
    return star + argument.name + ("" if argument.default is argument.empty else "=")


def _defined(tree):
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign) and "TypeVar" not in ast.unparse(node):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            yield from (each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name))


def _with_members(name, found):
    if name.startswith("_"):
        return []
    classes = filter(_is_ours, found.__mro__) if inspect.isclass(found) else ()
    return [name, *(f"{name}.{member}" for each in classes for member in vars(each) if not member.startswith("_"))]


def _is_ours(found):
    is_code = inspect.isfunction(found) or inspect.ismethod(found) or inspect.isclass(found)
    return is_code and found.__module__.startswith("pinned_secrets")


def _takes(kind):
    """Whether a class has arguments of its own, as an enum or a bare exception doesn't."""
    return _is_ours(kind.__init__) or hasattr(kind, "__dataclass_fields__") or hasattr(kind, "_fields")


if __name__ == "__main__":
    sys.path[:1] = [str(Path(sys.argv[1], each).parent) for each in PACKAGES]
    print(json.dumps({name: arguments(name) for name in public_names(sys.argv[1])}))
