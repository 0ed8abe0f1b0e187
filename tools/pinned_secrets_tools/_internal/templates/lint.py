"""The cfn-lint rules."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from cfnlint.context.context import Resource
from cfnlint.rules import CloudFormationLintRule, RuleMatch
from cfnlint.template import Template

from pinned_secrets._internal.macro import Expansion, Request, plan
from pinned_secrets._internal.macro.limits import unexpanded_loops
from pinned_secrets._internal.model.names import CUSTOM_TYPE, DECLARED_TYPE, MACRO
from pinned_secrets._internal.model.problems import Path, Problem
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.scope import Scope, literal
from pinned_secrets_tools._internal.templates import preview
from pinned_secrets_tools._internal.templates.template_file import plain
from pinned_secrets_tools._internal.templates.unpinned import unpinned_secrets

_NEEDS_MACRO = f"{DECLARED_TYPE} needs `Transform: {MACRO}`. Add that line at the top level."
_SECURE = "resolve:ssm-secure:"
_LABEL = re.compile(r"(resolve:ssm-secure:[^{}]*?):[A-Za-z_.-][\w.-]*\}\}")
_ARN_PREFIX = re.compile(r"(?<=resolve:ssm-secure:)arn:.*?:parameter")


class MacroRefusals(CloudFormationLintRule):
    """Runs the macro offline."""

    id = "E9701"
    shortdesc = "The PinnedSecrets macro takes this template"
    description = "Reports what the macro would refuse, and keeps E1027 and E1050 from the references that it moves."

    def __init__(self) -> None:
        super().__init__()
        self._problems: list[Problem] = []

    def initialize(self, cfn: Template) -> None:
        """Runs before any rule matches."""
        expansion, written = _plan(cfn), {"Transform": plain(cfn.transform_pre["Transform"])}
        self._problems = list(preview.snippets(expansion.template))
        ours = [definition for definition in expansion.definitions if definition.taken_over]
        declared = _disguise_declared_secrets(cfn)
        if not preview.declares_macro(written):
            self._problems += [
                *(
                    Problem(each.logical_id, preview.NO_TRANSFORM, ("Resources", each.logical_id), code="bad-transform")
                    for each in ours
                ),
                *(Problem(each, _NEEDS_MACRO, ("Resources", each, "Type"), code="bad-transform") for each in declared),
            ]
            return
        self._problems += expansion.problems
        # cfn-lint has expanded the loops, whatever the order.
        if (ours or declared) and not preview.extensions_run_first(written):
            loops = cfn.transform_pre["Fn::ForEach"]
            self._problems += unexpanded_loops({found[0]: {found[-2]: []} for found in loops})
        moved = {use.place.path for definition in ours for use in definition.uses if use.kind and use.pinned}
        for path in [*moved, *_entries_read_only_at(moved, cfn)]:
            _disguise(cfn.template, path)

    def match(self, cfn: Template) -> list[RuleMatch]:
        return _matches(self._problems)


class UnpinnedSecrets(CloudFormationLintRule):
    """A warning, since such a template may deploy."""

    id = "W9702"
    shortdesc = "Only task definitions are pinned"
    description = "Reports a secret that seems meant to be pinned, in a resource that the PinnedSecrets macro leaves."

    def match(self, cfn: Template) -> list[RuleMatch]:
        template = plain(cfn.template)
        found = unpinned_secrets(template, Scope(template, Location.in_region(cfn.regions[0], ""), {}))
        return _matches(found)


def _matches(problems: Iterable[Problem]) -> list[RuleMatch]:
    return [RuleMatch(list(problem.path), f"{problem.where}: {problem.message}") for problem in problems]


def _plan(cfn: Template) -> Expansion:
    request = Request(plain(cfn.template), Location.in_region(cfn.regions[0], ""))
    return plan(request, preview.OFFLINE_PROVIDER, preview.offline_lookup)


def _disguise_declared_secrets(cfn: Template) -> list[str]:
    """Shows the other rules the custom resource that each becomes, and returns their logical ids."""
    resources = section(cfn.template, "Resources")
    declared = [name for name in resources if section(resources, name).get("Type") == DECLARED_TYPE]
    for name in declared:
        resources[name]["Type"] = CUSTOM_TYPE
        section(resources[name], "Properties")["ServiceToken"] = preview.OFFLINE_PROVIDER.service_token
        if name in cfn.context.resources:
            cfn.context.resources[name] = Resource(resources[name])
    return declared


def _entries_read_only_at(places: set[Path], cfn: Template) -> Iterator[Path]:
    """The entries of `Mappings` that no `Fn::FindInMap` anywhere else can select."""
    others = [
        keys
        for *path, keys in cfn.search_deep_keys("Fn::FindInMap")
        if isinstance(keys, list) and not any(tuple(path[: len(place)]) == place for place in places)
    ]
    mappings = section(cfn.template, "Mappings") if places else {}
    for name in mappings:
        for top in section(mappings, name):
            for entry in ((name, top, second) for second in section(mappings[name], top)):
                if not any(all(literal(a) in (None, b) for a, b in zip(keys, entry, strict=False)) for keys in others):
                    yield ("Mappings", *entry)


def _disguise(template: Any, path: Path) -> None:
    """Shows the other rules a plain `ssm` reference there. cfn-lint has no other way to excuse one place."""
    holder = template
    for key in path[:-1]:
        holder = holder[key]
    if path[-1] in holder if isinstance(holder, dict) else True:
        holder[path[-1]] = _disguised(holder[path[-1]])


def _disguised(node: Any) -> Any:
    if isinstance(node, str) and _SECURE in node:
        text = _LABEL.sub(r"\1}}", _ARN_PREFIX.sub("", node)).replace(_SECURE, "resolve:ssm:")
        marked: Any = node
        return type(marked)(text, marked.start_mark, marked.end_mark) if hasattr(node, "start_mark") else text
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            node[key] = _disguised(node[key])
    return node
