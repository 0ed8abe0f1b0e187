"""What the automatic pass will do with each user of a definition that has `AutoRepin`, by the pass's own rule."""

from collections.abc import Collection

from pinned_secrets._internal.account.errors import failure
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.stacks import DeployedStack, all_stacks
from pinned_secrets._internal.account.survey import Definition
from pinned_secrets._internal.account.usage import User, UserKind
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model.commands import suggested
from pinned_secrets._internal.repin.automatic.followers import definitions_run_by, has_asked, sightings
from pinned_secrets._internal.repin.automatic.scope import covers, left_out
from pinned_secrets._internal.repin.automatic.stages import State, Step, next_steps
from pinned_secrets_tools._internal.provider import installed


def automatic_steps(
    inventory: Inventory, definitions: Collection[Definition], stacks: Collection[DeployedStack] | None
) -> dict[User, Step]:
    """Give `stacks` only if they and the definitions are the whole region's: one service's turn depends on others."""
    users = [user for each in definitions if has_asked(each) for user in each.users if user.kind is not UserKind.TASK]
    try:
        return _steps(inventory, users, definitions, stacks) if users else {}
    except AwsError as error:
        return dict.fromkeys(users, Step(State.UNKNOWN, f"What the pass will do can't be told: {failure(error)}."))


def _steps(
    inventory: Inventory,
    users: Collection[User],
    definitions: Collection[Definition],
    stacks: Collection[DeployedStack] | None,
) -> dict[User, Step]:
    provider = installed.find(inventory.aws)
    clusters = provider.auto_repin_clusters if provider else []
    services = [each for each in inventory.services if covers(clusters, each.cluster)] if clusters else []
    if stacks is None:
        stacks = all_stacks(inventory.aws)
        definitions = definitions_run_by(inventory, services, stacks)
    seen = sightings(inventory, services, definitions, stacks)
    steps = next_steps([each.follower for each in seen])
    decided = {each.target.user: steps[each.follower.name] for each in seen}

    def step(user: User) -> Step | None:
        if user.kind is not UserKind.SERVICE:
            return Step(State.OFF, "The pass moves only services, and with them their family's latest revision.")
        if why := left_out(clusters, user.name.partition("/")[0]):
            return Step(State.OFF, why)
        found = decided.get(user)
        if found and found.takes:
            return Step(found.state, f"{found.why} If no pass moves it, {suggested('repin', user.name)} says why.")
        return found

    return {user: found for user in users if (found := step(user))}
