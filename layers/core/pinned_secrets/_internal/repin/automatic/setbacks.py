"""The revisions that a service has been taken back from: by a person, by the circuit breaker or by CloudFormation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pinned_secrets._internal.account.drift import Relation, drift
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import readable_record
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.clock import milliseconds
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model.revisions import Revision, family_of, number_of
from pinned_secrets._internal.stored.repins import code_of, repin_on
from pinned_secrets._internal.stored.switches import Switch, switch_on

_RECENT = 5
"""How many of a family's revisions, or of a service's releases, are described."""


@dataclass(frozen=True)
class Setback:
    """A revision that a service has left, and the one that it went back to."""

    left: Revision
    returned_to: Revision


def goes_back(left: Revision, to: Revision) -> bool:
    """A release of new code doesn't, even if it has an old pin. To register the same code again with old pins does."""
    if family_of(left.arn) != family_of(to.arn):
        return drift(to, left).relation is Relation.ROLLBACK
    if _age(to) <= _age(left):
        return to.name != left.name
    changes = drift(to, left)
    return not (repin_on(to) or readable_record(to) or changes.images or changes.settings)


def setbacks(inventory: Inventory, service: ecs.Service, running: Revision, since: int) -> list[Setback]:
    """`since` is a time in milliseconds before which none matters."""
    history = _history(inventory, service) if service.changed >= since else []
    found = [*_among_deployments(inventory, service, running), *_in_history(inventory, history, running)]
    family = ecs.list_revisions(inventory.aws, family_of(running.arn), enough=1)[:_RECENT]
    found += _noted(service, running, inventory.revisions(family))
    if not history:
        family += ecs.list_revisions(inventory.aws, family_of(running.arn), "INACTIVE", enough=1)[:_RECENT]
        found += _passed_over(service, running, inventory.revisions(family))
    return found


def _age(revision: Revision) -> tuple[int, int]:
    """Greater for later code, and then for a later copy of it."""
    return number_of(code_of(revision)), number_of(revision.arn)


def _history(inventory: Inventory, service: ecs.Service) -> list[ecs.Deployment]:
    try:
        return ecs.deployments(inventory.aws, service)
    except AwsError as error:
        if error.transient or error.denied:
            raise
        return []  # ECS keeps none for some services, such as those with an ARN of the old format.


def _among_deployments(inventory: Inventory, service: ecs.Service, running: Revision) -> Iterator[Setback]:
    """Those that it is leaving just now."""
    for deployment in service.deployments:
        if deployment.get("status") != "PRIMARY":
            for left in inventory.revisions([deployment["taskDefinition"]]):
                if goes_back(left, running):
                    yield Setback(left, running)


def _in_history(inventory: Inventory, history: Sequence[ecs.Deployment], running: Revision) -> Iterator[Setback]:
    """A deployment that ECS rolled back has no entry for the way back."""
    steps: list[tuple[str, str, bool]] = []
    good: list[str] = []
    for deployment, following in pairwise([*history, ecs.Deployment(running.name, succeeded=True)]):
        if deployment.succeeded:
            good.append(deployment.revision)
        to = good[-1] if deployment.rolled_back and good else following.revision
        if to != deployment.revision:
            steps.append((deployment.revision, to, to in good))
    for place, (left, to, returned) in enumerate(steps):
        onwards = family_of(left) == family_of(to) and number_of(left) < number_of(to) and not returned
        if onwards and place < len(steps) - _RECENT:
            continue
        match inventory.revisions([left, to]):
            case [before, after] if returned or goes_back(before, after):
                yield Setback(before, after)


def _noted(service: ecs.Service, running: Revision, family: Sequence[Revision]) -> Iterator[Setback]:
    for revision in family:
        switch = switch_on(revision, str(service))
        if switch is Switch.BACK or (switch is Switch.TO and goes_back(revision, running)):
            yield Setback(revision, running)


def _passed_over(service: ecs.Service, running: Revision, family: Sequence[Revision]) -> Iterator[Setback]:
    """Without a history: someone has deployed an earlier revision although these were there."""
    deployed = milliseconds(service.primary.get("createdAt"))
    for revision in family:
        registered = milliseconds(revision.definition.get("registeredAt"))
        if repin_on(revision):  # A release may be repinned the moment it is deployed.
            passed = 0 < registered < deployed and number_of(revision.arn) > number_of(running.arn)
        else:
            passed = 0 < registered <= deployed and number_of(revision.arn) > number_of(code_of(running))
        if passed and goes_back(revision, running):
            yield Setback(revision, running)
