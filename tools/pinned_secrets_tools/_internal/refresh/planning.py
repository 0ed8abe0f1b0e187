"""What `refresh` would do to each stack, and the reasons not to that show without a change set."""

from collections.abc import Collection, Iterator

from pinned_secrets._internal.account.drift import Relation
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import too_new
from pinned_secrets._internal.account.pins import Pin, Standing
from pinned_secrets._internal.account.stacks import DeployedStack, all_stacks, named
from pinned_secrets._internal.account.survey import Definition, survey
from pinned_secrets._internal.account.usage import User
from pinned_secrets._internal.aws import change_sets
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets_tools._internal.operate import naming
from pinned_secrets_tools._internal.refresh import mangling, outputs, releases, rereads, tags
from pinned_secrets_tools._internal.refresh.reach import Key, Links
from pinned_secrets_tools._internal.refresh.stack_plan import (
    FROM_SOURCE,
    GIVE_THE_TEMPLATE,
    Placed,
    RefreshOptions,
    StackPlan,
    places,
    within,
)

_BROKEN = {
    Standing.GONE: "its source is gone. Create it again, or remove the reference.",
    Standing.DROPPED: "Secrets Manager no longer keeps that version. Name another in the template, and deploy it.",
    Standing.LOST: "its snapshot is gone, and the same template wouldn't restore it. `repin` does.",
    Standing.BEHIND: f"the template names another version. {FROM_SOURCE}",
}


def plans(inventory: Inventory, options: RefreshOptions) -> list[StackPlan]:
    """For each root that has a pinned definition: in the order given, or else by name."""
    stacks = sorted(all_stacks(inventory.aws), key=lambda each: each.name)
    chosen = [
        each for name in options.stacks for each in named(stacks, [name]) or naming.scope(inventory, [name]).stacks
    ]
    return _plans(inventory, options, stacks, list(dict.fromkeys(each.details.root_id for each in chosen or stacks)))


def plan_again(inventory: Inventory, options: RefreshOptions, root: DeployedStack) -> StackPlan | None:
    """From a fresh look at the stacks, the services and the sources."""
    return next(iter(_plans(inventory, options, all_stacks(inventory.aws), [root.id])), None)


def _plans(
    inventory: Inventory, options: RefreshOptions, stacks: list[DeployedStack], root_ids: list[str]
) -> list[StackPlan]:
    definitions = survey(inventory, named(stacks, root_ids), thorough=True)
    found = []
    for root in (each for root_id in root_ids for each in stacks if each.id == root_id):
        tree = sorted(named(stacks, [root.id]), key=lambda each: each.name)
        if ours := [each for each in definitions if each.stack in tree]:
            found.append(_plan(inventory.aws, options, StackPlan(inventory, root, tree, ours)))
    return found


def _plan(aws: Aws, options: RefreshOptions, plan: StackPlan) -> StackPlan:
    own_users = list(plan.own_users())
    deploys = [(each.id, each.details.status, each.details.updated) for each in plan.tree]
    plan.state = (*deploys, *sorted(user for _, user in own_users))
    pins = [placed for each in plan.definitions for placed in _own_pins(each)]
    wanted = [each for each in pins if each.pin.is_of(options.secret)]
    # Nothing tells whether a label has moved, so it starts an update only in a stack that the user names.
    plan.moves = [each for each in wanted if _moves(each.pin) or (options.stacks and _is_labelled(each))]

    may_update = plan.moves or (options.images and (wanted or not options.secret))
    looked_up = [each for each in plan.definitions if may_update and plan.kept_images(each) is None]
    moved = {each.key: texts for each in looked_up if (texts := list(tags.moved_tags(aws, each)))}
    moved_tags = [text for texts in moved.values() for text in texts]
    plan.images = moved_tags if options.images else []
    plan.fixed = [each for each in wanted if each.pin.standing is Standing.FIXED]
    if plan.goes_ahead:
        plan.others = [each for each in pins if each not in plan.moves and (_moves(each.pin) or _is_labelled(each))]
    else:
        plan.labelled = list(filter(_is_labelled, wanted))

    behind = {(each, user): line for each in plan.definitions for user, line in each.behind(options.secret).items()}
    plan.left_behind = [line for key, line in behind.items() if key not in own_users]
    moving = {each.key for each in (*plan.moves, *plan.others)}
    lagging = [key for key in own_users if key in behind and _lags(*key, moving)]
    broken = _broken(pins, moving)
    if plan.goes_ahead or lagging or any(each.pin.is_of(options.secret) for each in broken):
        links = Links.of(plan.tree)
        tied = [key for key in own_users if _is_tied(plan, links, *key)]
        plan.reach = links.reach({*moving, *moved, *_may_differ(plan, pins)}) if plan.goes_ahead else {}
        plan.unchecked = list(map(str, plan.definitions[0].unread))
        plan.unmoved = [behind[key] for key in own_users if key in behind and key not in (*tied, *lagging)]
        plan.refusals = list(_busy(plan.tree)) or [
            *(f"{each}: {_advice(each.pin)}" for each in broken),
            *releases.under_code_deploy(plan),
            *(text for key in tied for text in releases.undone(plan, *key, lagging=key in lagging)),
            *(releases.untied(*key) for key in lagging if key not in tied),
        ]
    plan.refusals = plan.refusals or _too_new(plan.definitions, options)
    if plan.goes_ahead:
        plan.refusals = [
            *(f"{text}. Give --images to go ahead." for text in moved_tags if not options.images),
            *releases.reverted_families(plan),
            *releases.old_code(plan),
            *releases.rescaled(plan),
            *_unrepeatable(aws, options, plan),
        ]
    return plan


def _own_pins(definition: Definition) -> Iterator[Placed]:
    if definition.stack and definition.own:
        for pin in definition.pins[definition.own.name]:
            where = within(definition.stack, f"{definition.name}/{pin.slot.container}/{pin.slot.variable}")
            yield Placed(definition.key, where, pin)


def _moves(pin: Pin) -> bool:
    """A lost snapshot of the current version changes nothing in the template, so it can't start an update."""
    return pin.moves and (pin.standing is not Standing.LOST or pin.current != pin.pinned or pin.recreated)


def _is_labelled(placed: Placed) -> bool:
    return placed.pin.standing is Standing.LABEL


def _may_differ(plan: StackPlan, pins: list[Placed]) -> Iterator[Key]:
    """The definitions that may get a new revision, though no pin of theirs is known to move."""
    yield from (each.key for each in pins if each.pin.standing is Standing.UNKNOWN and each.pin.follows)
    yield from (
        each.key for each in plan.definitions if each.own and plan.kept_images(each) not in (None, each.own.images)
    )


def _lags(definition: Definition, user: User, moving: Collection[Key]) -> bool:
    """For a user that is behind: whether the stack's own revision isn't."""
    return definition.key not in moving and definition.drift_of(definition.users[user]).relation is not Relation.OWN


def _is_tied(plan: StackPlan, links: Links, definition: Definition, user: User) -> bool:
    """Whether a new revision of the definition would move the user."""
    return user.follows_family or plan.resource_of(user) in links.reach([definition.key])


def _broken(pins: list[Placed], moving: Collection[Key]) -> list[Placed]:
    """The stale pins that an update wouldn't put right. A new revision restores a lost snapshot that it needs."""
    rewritten = {each.where for each in pins if each.pin.moves and each.key in moving}
    stuck = (each for each in pins if each.pin.stale and not _moves(each.pin))
    return [each for each in stuck if each.pin.standing is not Standing.LOST or each.where not in rewritten]


def _advice(pin: Pin) -> str:
    if pin.standing is not Standing.REVOKED:
        return _BROKEN[pin.standing]
    if pin.current not in ("", pin.pinned):
        return "it is revoked, and the template names it. Name the current version there, and deploy the stack."
    return "it is revoked. Write a new version" + (
        "." if pin.follows else ", name it in the template, and deploy that."
    )


def _too_new(definitions: list[Definition], options: RefreshOptions) -> list[str]:
    """What a later release wrote, in the revisions that hold the secret."""
    found = []
    for definition in definitions:
        for revision in definition.revisions:
            if pins := [pin for pin in definition.pins[revision.name] if pin.is_of(options.secret)]:
                found += [too_new(revision), *(pin.reason for pin in pins if pin.origin is None)]
    return list(dict.fromkeys(filter(None, found)))


def _busy(tree: list[DeployedStack]) -> Iterator[str]:
    for stack in tree:
        status = stack.details.status
        if stack.busy:
            yield f"{stack.name} is {status}. Run this again when it has finished."
        elif stack.stuck:
            yield f"{stack.name} is {status}. Repair it first."


def _unrepeatable(aws: Aws, options: RefreshOptions, plan: StackPlan) -> Iterator[str]:
    """Why sending the same template again wouldn't be the same deploy."""
    root = plan.root
    unprovable = [path for path in mangling.doubts(root.processed()) if not root.processed().in_effect(path)]
    if unprovable and not options.template:
        yield (
            f"its template has a ? at {places(unprovable)}, and CloudFormation gives back ? for any non-ASCII "
            f"character. {GIVE_THE_TEMPLATE}"
        )
    for stack in plan.tree:
        yield from rereads.changed_parameters(aws, stack)
        yield from rereads.changed_secrets(
            aws, stack, [each.logical_id for each in plan.updated if each.stack is stack]
        )
        revisions = {each.logical_id: each.own for each in plan.definitions if each.stack is stack and each.own}
        yield from outputs.changed_outputs(aws, stack, revisions)
    waiting = [name for name in change_sets.waiting(aws, root.name) if not name.startswith("pinned-secrets-")]
    if waiting:
        yield f"an update would delete the change set {places(waiting)}, which is waiting. Execute or delete it."
