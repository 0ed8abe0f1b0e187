"""What the names that `repin` is given stand for."""

from collections.abc import Collection, Mapping

from pinned_secrets._internal.account.errors import UsageError
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.model.references import Source
from pinned_secrets._internal.repin.plan import RegionPlan, plan_region, plan_services
from pinned_secrets_tools._internal.operate import naming


def plan_repin(
    secrets: Mapping[Inventory, Collection[Source]], names: Collection[str], cluster: str | None, service: str | None
) -> dict[Inventory, RegionPlan]:
    """`secrets` has those that are to move in each region."""
    regions = list(secrets)
    if cluster is None and service is None:
        return {
            each: plan_region(each, scope.stacks, secrets[each], whole_region=not names, includes=scope.includes)
            for each, scope in zip(regions, naming.scopes(regions, names), strict=True)
        }
    found = {each: [one for one in each.services if naming.service_matches(one, cluster, service)] for each in regions}
    if not any(found.values()):
        what = f"service {service}" if service else "service"
        hint = naming.nearest(service or cluster or "", (str(one) for each in regions for one in each.services))
        raise naming.not_found(regions, f"{what} of cluster {cluster}" if cluster else what, hint)
    if service and len(alike := max(found.values(), key=len)) > 1:
        raise UsageError(f"{service} could be {' or '.join(map(str, alike))}. Give --cluster.")
    plans = {each: plan_services(each, found[each], secrets[each]) for each in regions}
    if names:
        for each, scope in zip(regions, naming.scopes(regions, names), strict=True):
            ids = {stack.id for stack in scope.stacks}
            theirs = (target for target in plans[each].targets if target.owner.stack_id in ids)
            plans[each] = RegionPlan([one for one in theirs if scope.includes(one.definition.stack, one.user)])
    if not any(plan.targets for plan in plans.values()):
        among = f" of {', '.join(names)}" if names else ""
        raise UsageError(
            f"{service or f'each service of {cluster}'} runs no pinned revision{among}. See `pinned-secrets status`."
        )
    return plans
