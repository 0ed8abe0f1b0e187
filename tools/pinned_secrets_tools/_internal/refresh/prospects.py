"""Why an update that would do no harm is certain to fail. A check that lacks a right is passed over, and says so."""

from collections.abc import Iterator
from pathlib import Path

from pinned_secrets._internal.access import Verdict
from pinned_secrets._internal.account.difference import ROLES
from pinned_secrets._internal.account.errors import UsageError
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.aws import cloudformation, iam, lambdas, stack_outputs
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.template.unknown import UNKNOWN
from pinned_secrets_tools._internal.plan.deploy_plan import plan_deploy, reasons
from pinned_secrets_tools._internal.refresh.reach import OUTPUT, resolved
from pinned_secrets_tools._internal.refresh.releases import SERVICE
from pinned_secrets_tools._internal.refresh.stack_plan import RefreshOptions, StackPlan, places
from pinned_secrets_tools._internal.templates import preview, template_file

_WOULD_PASS = "whether the deploy would pass"
_AS_THE_CALLER = "the stack has no service role, so the update and its rollback would use your rights"


def examine(inventory: Inventory, options: RefreshOptions, plan: StackPlan) -> None:
    """Adds to the plan's refusals."""
    checks = {
        "who imports its exports": _imported(inventory, plan),
        _WOULD_PASS: _refused_by_plan(inventory, options, plan),
    }
    if not plan.root.details.role:
        checks["your right to invoke its functions"] = _uninvokable(inventory, plan)
        checks["your right to update its services"] = _denied(inventory, plan)
    for what, refusals in checks.items():
        try:
            plan.refusals += refusals
        except (AwsError, UsageError) as error:
            plan.unchecked.append(f"{what}: {error}")


def _imported(inventory: Inventory, plan: StackPlan) -> Iterator[str]:
    for stack_id in sorted({stack_id for stack_id, name in plan.reach if name.startswith(OUTPUT)}):
        for name, output in stack_outputs.published(inventory.aws, stack_id).items():
            changes = output.export and (stack_id, OUTPUT + name) in plan.reach
            if changes and (names := stack_outputs.importers(inventory.aws, output.export)):
                yield f"the export {output.export} would change, which fails while {places(names)} imports it."


def _refused_by_plan(inventory: Inventory, options: RefreshOptions, plan: StackPlan) -> Iterator[str]:
    root = plan.root
    file = options.template or template_file.parse(
        Path(root.name), cloudformation.template_text(inventory.aws, "Original", root.id)
    )
    deploy = plan_deploy(inventory, file, root.id, {})
    plan.unchecked += (f"{_WOULD_PASS}: {text}" for text in reasons(deploy, Verdict.UNKNOWN)[:1])
    if any(preview.unrun_transforms(each.file.template) for each in deploy.checked):
        return  # Another macro may supply what `plan` misses.
    yield from (f"the deploy would be refused. {text}" for text in reasons(deploy, Verdict.DENY))


def _uninvokable(inventory: Inventory, plan: StackPlan) -> Iterator[str]:
    """Without that right a custom resource's update fails, and then so does its rollback."""
    templates = [(resolved(each.stack), each.logical_id) for each in plan.updated]
    tokens = {template.text(template.properties(name).get("ServiceToken", "")) for template, name in templates}
    for arn in sorted(each for each in tokens if ":lambda:" in each and UNKNOWN not in each):
        if not lambdas.may_invoke(inventory.aws, arn):
            yield f"{_AS_THE_CALLER}. You lack lambda:InvokeFunction on {arn}."


def _denied(inventory: Inventory, plan: StackPlan) -> Iterator[str]:
    """No harmless call shows these rights, so this asks IAM's simulator."""
    services = [each.stack.resources()[each.logical_id].physical_id for each in plan.updated if each.type == SERVICE]
    if not services or not (caller := iam.caller(inventory.aws)):
        return
    revisions = [each.own for each in plan.definitions if each.own and each.key in plan.reach and each.users]
    roles = {each.definition[key] for each in revisions for key in ROLES if each.definition.get(key)}
    for action, arns in (("ecs:UpdateService", services), ("iam:PassRole", sorted(roles))):
        for arn in (
            each for each in arns if each.startswith("arn:") and iam.denies(inventory.aws, caller, action, each)
        ):
            yield f"{_AS_THE_CALLER}. You lack {action} on {arn}."
