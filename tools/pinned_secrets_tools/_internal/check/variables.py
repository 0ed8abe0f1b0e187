"""The report's rows: each variable's verdict, in the template's own names and with its line."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pinned_secrets._internal.access import Finding, Verdict
from pinned_secrets._internal.macro.definitions import Definition
from pinned_secrets._internal.macro.uses import Use
from pinned_secrets._internal.macro.writers import Writers
from pinned_secrets._internal.model.problems import Path, Problem
from pinned_secrets._internal.model.references import Location, Parameter, Source
from pinned_secrets._internal.preflight.bindings import Mode
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.preflight.spec import secret_entries
from pinned_secrets._internal.template.branches import Place, objects, section
from pinned_secrets_tools._internal.check.rehearsal import Rehearsal
from pinned_secrets_tools._internal.check.report import Variable
from pinned_secrets_tools._internal.check.values import Values
from pinned_secrets_tools._internal.check.verdicts import UNNAMED, Entry, Verdicts
from pinned_secrets_tools._internal.templates.template_file import TemplateFile

_Names = tuple[str, str]
"""A container's and a variable's."""


class Variables:
    """Joins what the resource says of an entry with where the macro found it."""

    def __init__(
        self,
        file: TemplateFile,
        template: dict[str, Any],
        writers: Writers,
        refusals: Sequence[Problem],
        config: Config | None,
    ) -> None:
        self._file, self._template, self._writers = file, template, writers
        self._refusals, self._config = refusals, config
        self.writers: dict[str, set[str]] = {}
        """Those of each entry so far, by its place."""

    def of(
        self, definition: Definition, rehearsal: Rehearsal, uses: Sequence[Use], elsewhere: Sequence[Use] | None = None
    ) -> list[Variable]:
        """The rows for those uses. With `elsewhere`, also for each entry that is not one of its uses."""
        values = rehearsal.overlay.values
        by_names: dict[_Names, list[Use]] = {}
        for use in uses:
            by_names.setdefault(self._names(use, values), []).append(use)
        skipped = {self._names(use, values) for use in elsewhere or ()}
        rows: list[Variable] = []
        seen = set()
        for path, container, variable, written in secret_entries(rehearsal.spec.request):
            names = (container, variable.removeprefix("log:"))
            if names in by_names or (elsewhere is not None and names not in skipped):
                seen.add(names)
                rows += self._rows(definition, rehearsal, names, path, written, by_names.get(names, []))
        return rows + self.unjudged(definition, [each[0] for names, each in by_names.items() if names not in seen])

    def unjudged(self, definition: Definition, uses: Sequence[Use]) -> list[Variable]:
        """The rows for uses that the resource's stages weren't shown."""
        finding = Finding(Verdict.UNKNOWN, None, UNNAMED)
        return [
            replace(self._row(definition, (use.container, use.variable), use.place.path, finding), pinned=use.pinned)
            for use in uses
        ]

    def other_problems(self, rehearsal: Rehearsal) -> Iterator[Problem]:
        """The stages' problems that are about no one variable, and that the macro hasn't told already."""
        spec = rehearsal.spec
        told = {
            f"{spec.name}/{container}/{name.removeprefix('log:')}"
            for _, container, name, _ in secret_entries(spec.request)
        }
        refused = {each.where for each in self._refusals if "/" in each.where}
        for stage in (spec, rehearsal.findings, rehearsal.forecast.plan):
            for problem in stage.problems:
                if problem.where not in told and not any(
                    f"{problem.where}/".startswith(f"{each}/") for each in refused
                ):
                    yield problem

    def placed(self, definition: Definition, rehearsal: Rehearsal, problem: Problem) -> Problem:
        """The resource knows a place only by its names, such as `Task/web/DB_PASSWORD`."""
        values = rehearsal.overlay.values
        node = section(self._template["Resources"][definition.logical_id], "Properties")
        path: Path = ("Resources", definition.logical_id, "Properties")
        for name in problem.where.split("/")[1:]:
            listed = (found for key in node for found in objects(node[key], Place((*path, key))))
            named = ((item, at.path) for item, at in listed if values.text(item.get("Name")) == name)
            node, path = (section(node, name), (*path, name)) if name in node else next(named, (node, path))
        return replace(problem, path=path)

    def _rows(
        self, definition: Definition, rehearsal: Rehearsal, names: _Names, path: Path, written: Any, uses: list[Use]
    ) -> Iterator[Variable]:
        verdicts, shown = Verdicts(rehearsal, self._config), rehearsal.overlay.values.stand_ins.shown
        where, places = "/".join((rehearsal.spec.name, *names)), [use.place.path for use in uses]
        entry = Entry(
            path=path,
            where=where,
            written=written,
            writers=[self._writers.of(use) for use in uses],
            refusals=[each.message for each in self._refusals if each.path in places or each.where == where],
            moved=definition.taken_over and any(use.kind and use.pinned for use in uses),
        )
        self.writers[where] = entry.writer_ids
        finding = verdicts.of(entry)
        finding = replace(finding, reason=shown(finding.reason), fix=finding.fix and shown(finding.fix))
        place = places[0] if places else self.placed(definition, rehearsal, Problem(where, "")).path
        row = self._row(definition, (shown(names[0]), shown(names[1])), place, finding)
        home, binding = rehearsal.spec.home, rehearsal.findings.bindings.get(path)
        if binding is None:
            yield replace(
                row,
                source=next((_source(use.source, home) for use in uses if use.exact and use.source), None),
                pinned=any(use.pinned for use in uses),
                unchecked=verdicts.unchecked(entry) and finding.verdict is not Verdict.DENY,
            )
            return
        for position, read in enumerate(binding.reads):
            yield replace(
                row,
                source=shown(_source(read.source, home)),
                pinned=binding.mode is not Mode.FLOATING,
                version=verdicts.version(entry, binding, position),
                floats_because=binding.floats_because or None,
            )

    def _row(self, definition: Definition, names: _Names, place: Path, finding: Finding) -> Variable:
        return Variable(
            definition=definition.logical_id,
            container=names[0],
            name=names[1],
            line=self._file.line(place),
            source=None,
            pinned=False,
            version=None,
            verdict=finding.verdict,
            action=finding.action,
            reason=finding.reason,
            fix=finding.fix,
        )

    def _names(self, use: Use, values: Values) -> _Names:
        """The macro knows less of a name than `values` does, so they are read again along the use's path."""
        node: Any = self._template
        names = []
        for depth, key in enumerate(use.place.path[:-1]):
            node = node[key]
            if depth > 2 and isinstance(node, dict) and "Name" in node and key != "Options":
                names.append(values.text(node["Name"]))
        return (names[0] if names else use.container), (names[1] if names[1:] else use.variable)


def _source(source: Source, home: Location) -> str:
    return source.at("").value_from(home) if isinstance(source, Parameter) else source.id
