"""After an update: confirming that only pins have moved, and otherwise putting back what ran."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pinned_secrets._internal.account.drift import drift
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import readable_record
from pinned_secrets._internal.account.pins import Standing
from pinned_secrets._internal.account.stacks import all_stacks, named
from pinned_secrets._internal.account.survey import Definition, survey
from pinned_secrets._internal.account.usage import Usage, User, UserKind
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.commands import suggested
from pinned_secrets._internal.model.images import shown
from pinned_secrets._internal.model.revisions import Revision, family_of, number_of, short_name
from pinned_secrets._internal.repin.handover import for_starter
from pinned_secrets._internal.repin.switching import switch_unless_released
from pinned_secrets._internal.stored.records import inheritable
from pinned_secrets_tools._internal.refresh.reach import Key
from pinned_secrets_tools._internal.refresh.stack_plan import FROM_SOURCE, RefreshOptions, StackPlan, places
from pinned_secrets_tools._internal.refresh.tags import is_same_image


@dataclass
class Aftermath:
    """What an update has left, in sentences."""

    not_put_back: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    put_back: list[str] = field(default_factory=list)
    revisions: list[str] = field(default_factory=list)
    """The names of the new ones."""
    left_behind: list[str] = field(default_factory=list)

    @property
    def reasons(self) -> list[str]:
        """What is still wrong comes first."""
        return [*self.not_put_back, *self.faults, *self.put_back]


def after_failure(aws: Aws, plan: StackPlan, failure: str) -> Aftermath:
    """CloudFormation rolls back to the stack's own revision, and knows nothing of a release or a repin since."""
    found = Aftermath(faults=[failure])
    for definition in plan.definitions:
        _put_users_back(aws, plan, definition, None, found)
    return found


def after_success(inventory: Inventory, options: RefreshOptions, plan: StackPlan) -> Aftermath:
    aws = inventory.aws
    now = {each.key: each for each in survey(inventory, named(all_stacks(aws), [plan.root.id]), thorough=True)}
    found = Aftermath(faults=list(_unmoved_pins(plan, now)))
    found.left_behind = [text for each in now.values() for text in each.behind().values()]
    pairs = [(each, each.own, now[each.key].own) for each in plan.definitions if each.key in now]
    renewed = [(each, was, made) for each, was, made in pairs if was and made and was.name != made.name]
    new_arns = {was.arn: made.arn for _, was, made in renewed}
    for definition, was, made in renewed:
        found.revisions.append(made.name)
        if changes := _changes(plan, definition, _referring_to(was, new_arns), made, images=not options.images):
            found.faults.append(f"the stack was updated, but {made.name} also differs from {was.name} in {changes}.")
        if release := _overtaken(inventory, plan.latest(was), made):
            found.faults.append(f"a pipeline registered {release.name} during the update. Check that it is released.")
        if changes or release:
            _put_users_back(aws, plan, definition, release, found)
            _put_family_back(aws, made, release or plan.latest(was), found)
    return found


def at_risk(plan: StackPlan) -> Iterator[str]:
    """For an update whose end wasn't seen."""
    for definition, user in plan.own_users():
        if user.kind is UserKind.SERVICE and definition.own and user.revision != definition.own.name:
            yield f"If the update rolls back, {user} leaves {user.revision}. {_how_to_return(user)}"


def _unmoved_pins(plan: StackPlan, now: Mapping[Key, Definition]) -> Iterator[str]:
    """Each pin must have the version that was planned, or one that is current by now."""
    for move in (each for each in (*plan.moves, *plan.others) if each.pin.standing is not Standing.LABEL):
        definition = now.get(move.key)
        if definition is None or definition.own is None:
            yield f"the stack was updated, and no longer has a revision for {move.where}."
            continue
        for pin in definition.pins[definition.own.name]:
            unmoved = pin.pinned != move.pin.current or pin.source == move.pin.source
            if pin.place == move.pin.place and pin.stale and unmoved:
                yield f"the stack was updated, but {definition.own.name} holds {pin} in {move.where}. {FROM_SOURCE}"


def _referring_to(revision: Revision, new_arns: Mapping[str, str]) -> Revision:
    """A variable that holds another definition's ARN rightly follows it."""
    text = json.dumps(revision.definition["containerDefinitions"])
    for old, new in new_arns.items():
        text = text.replace(f'{old}"', f'{new}"')
    return Revision(revision.definition | {"containerDefinitions": json.loads(text)}, revision.tags)


def _changes(plan: StackPlan, definition: Definition, was: Revision, made: Revision, *, images: bool) -> str:
    """With `ImagesFrom`, an image is the service's, which a pipeline may have moved on: only the old one is wrong."""
    changed = list(drift(made, was).settings)
    kept = plan.kept_images(definition)
    for name, image in made.images.items() if images else ():
        expected = (kept or {}).get(name) or was.images.get(name, image)
        if not is_same_image(made, image, expected) and (name not in (kept or {}) or image == was.images.get(name)):
            changed.append(f"{name}'s image, {shown(expected)} → {shown(image)}")
    return places(changed)


def _overtaken(inventory: Inventory, latest: Revision, made: Revision) -> Revision | None:
    """A revision with other images that came between the plan and the stack's new one."""
    numbers = range(number_of(latest.arn) + 1, number_of(made.arn))
    arns = ecs.list_revisions(inventory.aws, family_of(made.arn), enough=len(numbers) + 1) if numbers else []
    between = inventory.revisions([arn for arn in arns if number_of(arn) in numbers][:1])
    return next((each for each in between if drift(each, made).images and not readable_record(each)), None)


def _put_users_back(
    aws: Aws, plan: StackPlan, definition: Definition, release: Revision | None, found: Aftermath
) -> None:
    for user in (each for each in definition.users if plan.resource_of(each) and not each.follows_family):
        try:
            if user.kind is UserKind.SERVICE:
                found.put_back += _switch_back(aws, user, definition.users[user], release)
            else:
                found.not_put_back += _moved_starter(aws, user, definition.users[user])
        except AwsError as error:
            found.not_put_back.append(
                f"{user} couldn't be put back on {user.revision}: {error}. {_how_to_return(user)}"
            )


def _switch_back(aws: Aws, user: User, ran: Revision, release: Revision | None) -> Iterator[str]:
    """Only from a revision that the stack registered: a pipeline's release in the meantime stays."""
    cluster, _, name = user.name.partition("/")
    for service in ecs.services(aws, cluster, [name]):
        running = ecs.describe(aws, service.revision) if service.revision else None
        if not running or running.name == ran.name or (running.active and not readable_record(running)):
            continue
        if release and ecs.Deployment(release.name, succeeded=True) in ecs.deployments(aws, service):
            ran = release
        target = ran.arn if (ecs.describe(aws, ran.arn) or ran).active else _register_copy(aws, ran)
        if switch_unless_released(aws, service, target):
            copy = "" if target == ran.arn else f", as {short_name(target)}"
            yield f"{user} was left on {running.name}, and has been put back on {ran.name}{copy}."


def _moved_starter(aws: Aws, user: User, ran: Revision) -> Iterator[str]:
    """CloudFormation owns a rule's or a schedule's whole target, so that is left to the user."""
    now = [each for each in Usage(aws).readable_users([user.kind]) if each.name == user.name]
    if now and user not in now:
        yield f"{user} now starts {now[0].revision}. To put it back, run `{for_starter(aws, now[0], ran.arn)}`."


def _put_family_back(aws: Aws, made: Revision, latest: Revision, found: Aftermath) -> None:
    family = family_of(made.arn)
    try:
        if ecs.list_revisions(aws, family, enough=1)[:1] == [made.arn]:
            copy = short_name(_register_copy(aws, latest))
            found.put_back.append(f"{copy}, a copy of {latest.name}, is now the latest revision of {family}.")
    except AwsError as error:
        shows = suggested("ecs", "describe-task-definition", "--task-definition", latest.name, program="aws")
        fix = f"Register a copy of what {shows} gives."
        found.not_put_back.append(f"the latest revision of {family} is still {made.name}: {error}. {fix}")


def _register_copy(aws: Aws, revision: Revision) -> str:
    """It has none of our tags, and so counts as a pipeline's clone."""
    known = ecs.request_shape(aws).members
    request = {key: value for key, value in revision.definition.items() if key in known}
    return ecs.register(aws, request, inheritable(revision.tags))


def _how_to_return(user: User) -> str:
    if user.kind is not UserKind.SERVICE:
        return f"Point it back at {user.revision}."
    cluster, _, name = user.name.partition("/")
    words = ("ecs", "update-service", "--cluster", cluster, "--service", name, "--task-definition", user.revision)
    return f"To put it back, run {suggested(*words, program='aws')}."
