"""What `refresh` is asked to do, and what it plans for one stack."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.pins import Pin
from pinned_secrets._internal.account.stacks import DeployedStack
from pinned_secrets._internal.account.survey import Definition
from pinned_secrets._internal.account.usage import User
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.model.problems import Path
from pinned_secrets._internal.model.references import Source
from pinned_secrets._internal.model.revisions import Revision, family_of
from pinned_secrets._internal.preflight.spec import name_of
from pinned_secrets._internal.stored.snapshots import Owner
from pinned_secrets_tools._internal.refresh.reach import Key, Reach
from pinned_secrets_tools._internal.templates.template_file import TemplateFile

FROM_SOURCE = "Deploy the stack from its source."
GIVE_THE_TEMPLATE = "Give the template with --template FILE."
_MOST_PLACES = 5


@dataclass(frozen=True)
class RefreshOptions:
    """What the user asked for."""

    stacks: Sequence[str] = ()
    secret: Collection[Source] = ()
    """What the name of one secret may mean. If it is empty, every secret counts."""
    images: bool = False
    template: TemplateFile | None = None
    dry_run: bool = False


@dataclass(frozen=True)
class Placed:
    """A pin of the revision that a stack holds."""

    key: Key
    """Its definition's."""
    where: str
    pin: Pin

    def __str__(self) -> str:
        return f"{self.where}: {self.pin}"


@dataclass(frozen=True)
class Updated:
    """A resource that the update changes."""

    stack: DeployedStack
    logical_id: str
    properties: Collection[str]
    """Those that change because another resource does."""

    @property
    def key(self) -> Key:
        return self.stack.id, self.logical_id

    @property
    def type(self) -> str:
        return self.stack.resources()[self.logical_id].type

    def __str__(self) -> str:
        written = name_of(self.stack.processed().properties(self.logical_id), Owner(self.stack.id, self.logical_id))
        return within(self.stack, written)


@dataclass
class StackPlan:
    """For one root stack, with those that are nested in it. Two are equal if nothing has changed between them."""

    inventory: Inventory = field(compare=False)
    root: DeployedStack = field(compare=False)
    tree: list[DeployedStack] = field(compare=False)
    definitions: list[Definition] = field(compare=False)
    state: tuple[object, ...] = ()
    """Differs once any of the stacks has been deployed, or any of their services has."""
    moves: list[Placed] = field(default_factory=list)
    others: list[Placed] = field(default_factory=list)
    """The pins of other secrets than the one asked for, which move too."""
    images: list[str] = field(default_factory=list)
    fixed: list[Placed] = field(default_factory=list)
    labelled: list[Placed] = field(default_factory=list)
    reach: Reach = field(default_factory=dict)
    left_behind: list[str] = field(default_factory=list, compare=False)
    """What runs an old version outside the stack."""
    unmoved: list[str] = field(default_factory=list)
    """The same for the stack's own services and rules, where they don't refer to the definition."""
    unchecked: list[str] = field(default_factory=list, compare=False)
    """What a missing right has kept from being checked."""
    refusals: list[str] = field(default_factory=list)
    _latest: dict[str, Revision] = field(default_factory=dict, compare=False)

    @property
    def goes_ahead(self) -> bool:
        return bool(self.moves or self.images) and not self.refusals

    @property
    def updated(self) -> list[Updated]:
        return [
            Updated(stack, name, self.reach[stack.id, name])
            for stack in self.tree
            for name in stack.resources()
            if (stack.id, name) in self.reach
        ]

    def resource_of(self, user: User) -> Key | None:
        """`None` if the user is declared elsewhere."""
        return next(((stack.id, name) for stack in self.tree if (name := stack.logical_id_of(user))), None)

    def own_users(self) -> Iterator[tuple[Definition, User]]:
        """One that names only the family takes up each new revision, wherever it is declared."""
        for definition in self.definitions:
            yield from (
                (definition, user) for user in definition.users if user.follows_family or self.resource_of(user)
            )

    def kept_images(self, definition: Definition) -> dict[str, str] | None:
        """Those that `ImagesFrom` or `ImagesFromFamily` keeps, by container."""
        if (stack := definition.stack) is None:
            return None
        settings = stack.processed().settings(definition.logical_id)
        for user, revision in definition.users.items():
            if settings.images_from and self.resource_of(user) == (stack.id, settings.images_from):
                return revision.images
        return self.latest(definition.own).images if settings.images_from_family and definition.own else None

    def latest(self, own: Revision) -> Revision:
        """The newest ACTIVE revision in its family, as it was when this was first asked."""
        if own.name not in self._latest:
            newest = ecs.list_revisions(self.inventory.aws, family_of(own.arn), enough=1)
            self._latest[own.name] = self.inventory.revision(newest[0]) if newest else own
        return self._latest[own.name]


def within(stack: DeployedStack, name: str) -> str:
    """A name in a nested stack has that stack's before it."""
    return name if stack.id == stack.details.root_id else f"{stack.name}/{name}"


def places(paths: Collection[Path | str]) -> str:
    texts = [path if isinstance(path, str) else "/".join(map(str, path)) for path in paths]
    more = len(texts) - _MOST_PLACES
    return ", ".join(texts[:_MOST_PLACES]) + (f" and {more} more" if more > 0 else "")
