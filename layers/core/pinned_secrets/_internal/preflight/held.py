"""The snapshots that a resource already has. They matter when a version has aged out, or was recreated."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from pinned_secrets._internal.aws import ecs, ssm
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.references import Parameter, Source
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.model.value import Value
from pinned_secrets._internal.preflight.bindings import Binding
from pinned_secrets._internal.preflight.source_rules import exact_version
from pinned_secrets._internal.stored import snapshots
from pinned_secrets._internal.stored.records import read_record
from pinned_secrets._internal.stored.snapshot_names import label_of
from pinned_secrets._internal.stored.snapshots import Description, Origin, Owner, Recipe

_MOST_EARLIER_REVISIONS = 20


@dataclass(frozen=True)
class Held:
    """Snapshots' names, and the descriptions of those that a decision depends on."""

    by_variable: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """The current revision's, by container and variable."""
    earlier: frozenset[str] = frozenset()
    """Those of the ACTIVE revisions before it."""
    descriptions: Mapping[str, Description] = field(default_factory=dict)

    @property
    def current(self) -> Collection[str]:
        return self.by_variable.values()

    def of(self, binding: Binding) -> str | None:
        return self.by_variable.get((binding.container, binding.variable))

    def origins(self, name: str) -> tuple[Origin, ...]:
        return self.descriptions[name].origins if name in self.descriptions else ()

    def same_pin(self, binding: Binding, name: str) -> str | None:
        """The current snapshot of the same versions and text: the variable's own, or else the only one."""
        same = {each for each in self.current if snapshots.stem(each) == snapshots.stem(name)}
        if (own := self.of(binding)) in same:
            return own
        return same.pop() if len(same) == 1 else None

    def has_older(self, binding: Binding, live: Origin) -> bool:
        """Whether that version number stood for an older value. The closest snapshots that hold it decide."""
        for names in ([self.of(binding) or ""], self.current, self.earlier):
            times = [each.modified for name in names for each in self.origins(name) if each.source == live.source]
            if times:
                return min(times) < live.modified
        return False

    def to_describe(self, binding: Binding, recipe: Recipe, name: str) -> set[str]:
        """Describing can take a search of the whole region, so the names rule out all that they can."""
        own, same_pin = self.of(binding), self.same_pin(binding, name)
        if own == name:
            return set()
        related = {same_pin} if same_pin else set()
        if any(read.fixed for read in binding.reads):
            labels = {snapshots.label(origin.source) for origin in snapshots.origins(recipe)}
            related |= {each for each in (*self.current, *self.earlier) if label_of(each) in labels}
            # Only a snapshot's first source shows in its name.
            next_version = own and len(binding.reads) == 1 and _source_name(own) == _source_name(name)
            related |= {own} if own and not next_version else set()
        return set() if related == {name} else related


def latest_origin(source: Source, values: Mapping[Source, Value]) -> Origin:
    """The exact version that the source stands for today. One that doesn't exist has the time -1."""
    value = values.get(source)
    if value is None:
        return Origin(source, -1)
    if isinstance(source, Parameter):
        return Origin(source.at(value.version), value.modified)
    return Origin(exact_version(source, value.arn, value.version), 0)


def recipe_of(binding: Binding, values: Mapping[Source, Value]) -> Recipe:
    return [part if isinstance(part, str) else latest_origin(part.source, values) for part in binding.parts]


def find_held(
    aws: Aws,
    owner: Owner,
    current: Revision | None,
    folder: str,
    bindings: Collection[Binding],
    values: Mapping[Source, Value],
) -> Held:
    """Makes no call unless a pin has changed."""
    if current is None:
        return Held()
    held = Held({(slot.container, slot.variable): slot.snapshot.name for slot in current.slots if slot.snapshot})
    recipes = {binding: recipe_of(binding, values) for binding in bindings if binding.copied}
    names = {binding: snapshots.name(folder, recipe) for binding, recipe in recipes.items()}
    if any(read.fixed for each, name in names.items() if name not in held.current for read in each.reads):
        held = replace(held, earlier=frozenset(_earlier_snapshots(aws, owner, current)))
    wanted = {each for binding, name in names.items() for each in held.to_describe(binding, recipes[binding], name)}
    found = ssm.describe(aws, (Parameter(owner.home, name) for name in wanted)).values()
    read = {each.name: snapshots.read_description(each.description, owner.home) for each in found}
    return replace(held, descriptions={name: description for name, description in read.items() if description})


def _earlier_snapshots(aws: Aws, owner: Owner, current: Revision) -> Iterator[str]:
    record = read_record(current, owner)
    for _ in range(_MOST_EARLIER_REVISIONS):
        revision = ecs.describe(aws, record.previous) if record and record.previous else None
        if revision is None or not revision.active:
            return
        yield from revision.snapshots
        record = read_record(revision, owner)


def _source_name(name: str) -> str:
    return label_of(name).rpartition(".v")[0]
