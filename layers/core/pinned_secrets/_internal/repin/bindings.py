"""Reading a registered revision as a deploy reads a template: what each variable is to be made of. No AWS."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pinned_secrets._internal.account.pins import is_among, selection_of
from pinned_secrets._internal.account.processed import Selection
from pinned_secrets._internal.model.references import Parameter, Secret, Source
from pinned_secrets._internal.preflight.bindings import Read
from pinned_secrets._internal.stored import snapshots
from pinned_secrets._internal.stored.snapshots import Recipe


def chosen_by(recipe: Recipe, selections: Sequence[Selection]) -> list[Selection]:
    """One for each origin. They pair off by position if they can, since a value may hold one source in two ways."""
    sources = [origin.source for origin in snapshots.origins(recipe)]
    pairs = list(zip(sources, selections, strict=False))
    if len(sources) == len(selections) and all(_may_name(selection, source) for source, selection in pairs):
        return list(selections)
    return [selection_of(source, selections) for source in sources]


def parts_for(
    recipe: Recipe, selections: Sequence[Selection], wanted: Callable[[Source], bool]
) -> tuple[str | Read, ...]:
    """A source that follows, and is wanted, loses its version. Every other keeps the one that it has."""
    choices = iter(chosen_by(recipe, selections))

    def read(source: Source, selection: Selection) -> Read:
        moves = not selection.fixed and wanted(source)
        if isinstance(source, Parameter):
            return Read(source.at(selection.alias) if moves else source)
        # `AllowedSources` may match only the name that the template uses.
        spelt = replace(source, id=selection.source.id) if isinstance(selection.source, Secret) else source
        return Read(replace(spelt, stage=selection.alias, version="") if moves else spelt)

    return tuple(part if isinstance(part, str) else read(part.source, next(choices)) for part in recipe)


def unversioned(source: Source) -> Source:
    return source.at("") if isinstance(source, Parameter) else replace(source, stage="", version="")


def _may_name(selection: Selection, source: Source) -> bool:
    return selection.source is None or is_among(source, [unversioned(selection.source)])
