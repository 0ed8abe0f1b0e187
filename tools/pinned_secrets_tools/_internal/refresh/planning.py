"""What `refresh` would do to each stack, and the reasons not to that show without a change set."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from pinned_secrets._internal.account.drift import Relation
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import too_new
from pinned_secrets._internal.account.pins import Pin, Standing
from pinned_secrets._internal.account.stacks import DeployedStack, all_stacks, named
from pinned_secrets._internal.account.survey import Definition, survey
from pinned_secrets._internal.account.usage import User, UserKind
from pinned_secrets._internal.aws import change_sets, ecr, ecs
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.images import ecr_image, noted_tag, shown, tag_notes
from pinned_secrets._internal.model.problems import Path
from pinned_secrets._internal.model.references import Source
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.template.unknown import UNKNOWN
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.refresh import mangling, rereads
from pinned_secrets_tools._internal.templates.template_file import TemplateFile

GIVE_THE_TEMPLATE = "Give the template with --template FILE."
_MOST_PLACES = 5


@dataclass(frozen=True)
class RefreshOptions:
    """What the user asked for."""

    stacks: Collection[str] = ()
    secret: Collection[Source] = ()
    """What the name of one secret may mean. If it is empty, every secret counts."""
    images: bool = False
    template: TemplateFile | None = None


@dataclass(frozen=True)
class Placed:
    """A pin of the revision that a stack holds."""

    key: tuple[str, str]
    """Its definition's."""
    where: str
    pin: Pin

    def __str__(self) -> str:
        return f"{self.where}: {self.pin}"


@dataclass
class StackPlan:
    """For one root stack, with those that are nested in it."""

    root: DeployedStack = field(compare=False)
    tree: list[DeployedStack] = field(compare=False)
    definitions: list[Definition] = field(compare=False)
    state: tuple[object, ...]
    """Differs once any of the stacks has been deployed, or any of their services has."""
    moves: list[Placed] = field(default_factory=list)
    others: list[Placed] = field(default_factory=list)
    """The pins of other secrets than the one asked for, which move too."""
    images: list[str] = field(default_factory=list)
    fixed: list[Placed] = field(default_factory=list)
    labelled: list[Placed] = field(default_factory=list)
    left_behind: list[str] = field(default_factory=list, compare=False)
    refusals: list[str] = field(default_factory=list)

    @property
    def goes_ahead(self) -> bool:
        return bool(self.moves) and not self.refusals


def plans(inventory: Inventory, request: RefreshOptions, stacks: Collection[DeployedStack]) -> list[StackPlan]:
    """For each root among the stacks that has a pinned definition, by name."""
    definitions = survey(inventory, stacks, thorough=True)
    found = []
    for root in sorted((each for each in stacks if each.id == each.details.root_id), key=lambda each: each.name):
        tree = [each for each in stacks if each.details.root_id == root.id]
        if ours := [each for each in definitions if each.stack in tree]:
            found.append(_plan(inventory.aws, request, root, tree, ours))
    return found


def chosen(inventory: Inventory, request: RefreshOptions) -> list[DeployedStack]:
    """A nested stack is updated through its root."""
    found = all_stacks(inventory.aws)
    for name in request.stacks:
        if not named(found, [name]):
            raise UsageError(f"{inventory.home.region} has no stack {name}. Check the name and --region.")
    return named(found, {each.details.root_id for each in named(found, request.stacks)}) if request.stacks else found


def plan_again(inventory: Inventory, request: RefreshOptions, root: DeployedStack) -> StackPlan | None:
    """From a fresh look at the stacks, the services and the sources."""
    return next(iter(plans(inventory, request, named(all_stacks(inventory.aws), [root.id]))), None)


def places(paths: Collection[Path | str]) -> str:
    texts = [path if isinstance(path, str) else "/".join(map(str, path)) for path in paths]
    more = len(texts) - _MOST_PLACES
    return ", ".join(texts[:_MOST_PLACES]) + (f" and {more} more" if more > 0 else "")


def _plan(
    aws: Aws, request: RefreshOptions, root: DeployedStack, tree: list[DeployedStack], definitions: list[Definition]
) -> StackPlan:
    ours = [(each, user) for each in definitions for user in each.users if _moves_with(user, tree)]
    state = (
        *sorted((each.id, each.details.status, each.details.updated) for each in tree),
        *(user for _, user in ours),
    )
    plan = StackPlan(root, tree, definitions, state)
    pins = [placed for each in definitions for placed in _own_pins(each, root)]
    _sort_pins(plan, pins, request)

    moving = {each.key for each in (*plan.moves, *plan.others)}
    lagging = []
    for definition in definitions:
        for user, line in definition.behind(request.secret).items():
            if (definition, user) not in ours:
                plan.left_behind.append(line)
            elif (
                definition.key not in moving
                and definition.drift_of(definition.users[user]).relation is not Relation.OWN
            ):
                lagging.append((definition, user))

    rewritten = {each.where for each in pins if each.pin.moves}  # A new snapshot takes the place of a lost one.
    stuck = (each for each in pins if each.pin.stale and not each.pin.moves)
    broken = [each for each in stuck if each.pin.standing is not Standing.LOST or each.where not in rewritten]
    if plan.moves or lagging or any(each.pin.is_of(request.secret) for each in broken):
        plan.refusals = list(_busy(tree)) or [
            *(f"{each}: {_BROKEN[each.pin.standing]}" for each in broken),
            *(text for each, user in ours for text in _undone(each, user, lagging=(each, user) in lagging)),
        ]
    plan.refusals += _too_new(definitions, request) if not plan.refusals else ()
    if plan.goes_ahead:
        tags = [text for each in definitions for text in _moved_tags(aws, each)]
        plan.images = tags if request.images else []
        plan.refusals += [f"{text}. Give --images to go ahead." for text in tags if not request.images]
        plan.refusals += [text for each, user in ours if each.key in moving for text in _rescaled(aws, user, tree)]
        plan.refusals += _unrepeatable(aws, request, root, tree)
    return plan


_BROKEN = {
    Standing.GONE: "its source is gone. Create it again, or remove the reference.",
    Standing.REVOKED: "it is revoked. Write a new version, and if the template names the old one, edit and deploy it.",
    Standing.DROPPED: "Secrets Manager no longer keeps that version. Name another in the template, and deploy it.",
    Standing.LOST: "its snapshot is gone. Deploy the stack from its source.",
    Standing.BEHIND: "the template names another version. Deploy the stack from its source.",
}


def _own_pins(definition: Definition, root: DeployedStack) -> Iterator[Placed]:
    if definition.stack and definition.own:
        nested = "" if definition.stack is root else f"{definition.stack.name}/"
        for pin in definition.pins[definition.own.name]:
            where = f"{nested}{definition.name}/{pin.slot.container}/{pin.slot.variable}"
            yield Placed(definition.key, where, pin)


def _sort_pins(plan: StackPlan, pins: list[Placed], request: RefreshOptions) -> None:
    """Nothing tells whether a label has moved, so it starts an update only in a stack that the user names."""
    wanted = [each for each in pins if each.pin.is_of(request.secret)]
    labelled = [each for each in pins if each.pin.standing is Standing.LABEL]
    plan.fixed = [each for each in wanted if each.pin.standing is Standing.FIXED]
    plan.moves = [each for each in wanted if each.pin.moves or (request.stacks and each in labelled)]
    if plan.moves:
        plan.others = [each for each in pins if each not in plan.moves and (each.pin.moves or each in labelled)]
    else:
        plan.labelled = [each for each in wanted if each in labelled]


def _moves_with(user: User, tree: list[DeployedStack]) -> bool:
    """One that names only the family takes up each new revision, wherever it is declared."""
    return user.follows_family or any(stack.logical_id_of(user) for stack in tree)


def _too_new(definitions: list[Definition], request: RefreshOptions) -> list[str]:
    """What a later release wrote, in the revisions that hold the secret."""
    found = []
    for definition in definitions:
        for revision in definition.revisions:
            if pins := [pin for pin in definition.pins[revision.name] if pin.is_of(request.secret)]:
                found += [too_new(revision), *(pin.reason for pin in pins if pin.origin is None)]
    return list(dict.fromkeys(filter(None, found)))


def _busy(tree: list[DeployedStack]) -> Iterator[str]:
    for stack in tree:
        status = stack.details.status
        if stack.busy:
            yield f"{stack.name} is {status}. Run this again when it has finished."
        elif stack.stuck:
            yield f"{stack.name} is {status}. Repair it first."


def _undone(definition: Definition, user: User, *, lagging: bool) -> Iterator[str]:
    """What an update would take away from something that runs."""
    running, own = definition.users[user], definition.own
    if own is None or running.name == own.name:
        return
    found, runs = definition.drift_of(running), f"{user} runs {running.name}"
    kept = _kept_images(definition) or {}
    reverted = [name for name, (image, _) in found.images.items() if kept.get(name) != image]
    if sum((each.kind, each.name) == (user.kind, user.name) for each in definition.users) > 1:
        yield f"{user} is in the middle of a deployment. Run this again when it has finished."
    elif found.relation is Relation.ROLLBACK:
        yield (
            f"{runs}, which is older than the stack's {own.name}: it was rolled back, and an update would undo that. "
            "Deploy the stack as it should be, or switch back to the stack's revision."
        )
    elif reverted:
        service = definition.stack.logical_id_of(user) if definition.stack and user.kind is UserKind.SERVICE else None
        image, stacks = (shown(each) for each in found.images[reverted[0]])
        yield (
            f"{runs}, with a pipeline's image {image}, and an update would put {stacks} back. Deploy the stack once "
            f"with the setting ImagesFrom: {service or '<logical id of the service>'} on {definition.name}."
        )
    elif settings := found.settings or _other_sources(definition, running, own):
        yield f"{runs}, with its own {places(settings)}, which an update would undo. Put it in the template."
    elif lagging:
        yield f"{runs}, a clone that is behind, while the stack's {own.name} isn't. Make the pipeline clone {own.name}."


def _other_sources(definition: Definition, running: Revision, own: Revision) -> list[str]:
    """The variables that a clone takes from another parameter or secret, at whatever version."""

    def sources(revision: Revision) -> set[tuple[str, str, str]]:
        direct = (slot for slot in revision.slots if not slot.snapshot)
        named = {(slot.container, slot.variable, slot.source.name) for slot in direct if slot.source}
        return named | {pin.place for pin in definition.pins[revision.name] if pin.source}

    return sorted({f"{container}/{variable}" for container, variable, _ in sources(running) - sources(own)})


def _rescaled(aws: Aws, user: User, tree: list[DeployedStack]) -> Iterator[str]:
    """CloudFormation sends a service's DesiredCount with every update of it, and no change set shows that."""
    for stack in tree if user.kind is UserKind.SERVICE else ():
        template, name = stack.processed(), stack.logical_id_of(user)
        written = template.text(template.properties(name).get("DesiredCount", "")) if name else ""
        cluster, _, service = user.name.partition("/")
        for found in ecs.services(aws, cluster, [service]) if written.isdigit() else ():
            if found.desired_count not in (None, int(written)):
                yield (
                    f"{user} has been scaled to {found.desired_count}, and an update would set it back to {written}. "
                    f"Deploy the stack once without {name}'s DesiredCount."
                )


def _kept_images(definition: Definition) -> dict[str, str] | None:
    """Those that `ImagesFrom` keeps, by container."""
    stack = definition.stack
    service = stack.processed().settings(definition.logical_id).images_from if stack else ""
    for user, revision in definition.users.items():
        if stack and service and user.kind is UserKind.SERVICE and stack.logical_id_of(user) == service:
            return revision.images
    return None


def _moved_tags(aws: Aws, definition: Definition) -> Iterator[str]:
    """Under `PinImages`, an update looks each tag up again."""
    stack, own = definition.stack, definition.own
    if stack is None or own is None or _kept_images(definition) is not None:
        return
    template = stack.processed()
    for container, text in own.images.items():
        written = [template.text(each.get("Image")) for each in template.containers(definition.logical_id, container)]
        pinned = ecr_image(text) if template.settings(definition.logical_id).pins_image(container) else None
        if pinned is None or not pinned.digest or any("@" in each for each in written):
            continue
        where, tag = f"{definition.name}/{container}", _tag(own, text, written)
        tagged = ecr_image(f"{pinned.uri}:{tag}")
        digest = ecr.digests(aws, [tagged])[tagged] if tagged else "its tag isn't known"
        if digest is None:
            yield f"{where}: the tag {tag} is gone"
        elif not str(digest).startswith("sha256:"):
            yield f"{where}: its image's tag may have moved, and that can't be told: {digest}"
        elif digest != pinned.digest:
            yield f"{where}: the tag has moved, {shown(text, tag_notes(own))} → {shown(f'@{digest}')[1:]}"


def _tag(own: Revision, image: str, written: list[str]) -> str:
    """A revision with many tags has no room to note it."""
    known = [found.tag for each in written if UNKNOWN not in each and (found := ecr_image(each))]
    return known[0] if len(known) == 1 else noted_tag(image, tag_notes(own))


def _unrepeatable(aws: Aws, request: RefreshOptions, root: DeployedStack, tree: list[DeployedStack]) -> Iterator[str]:
    """Why sending the same template again wouldn't be the same deploy."""
    unprovable = [path for path in mangling.doubts(root.processed()) if not root.processed().in_effect(path)]
    if unprovable and not request.template:
        yield (
            f"its template has a ? at {places(unprovable)}, and CloudFormation gives back ? for any non-ASCII "
            f"character. {GIVE_THE_TEMPLATE}"
        )
    for stack in tree:
        yield from rereads.changed_parameters(aws, stack)
    waiting = [name for name in change_sets.waiting(aws, root.name) if not name.startswith("pinned-secrets-")]
    if waiting:
        yield f"an update would delete the change set {places(waiting)}, which is waiting. Execute or delete it."
