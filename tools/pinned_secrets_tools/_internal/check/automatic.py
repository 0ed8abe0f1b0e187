"""Warnings for a definition that has `AutoRepin`, where the automatic pass won't act on it."""

from collections.abc import Collection, Iterator

from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.preflight.spec import settings_of
from pinned_secrets._internal.repin.automatic.scope import left_out
from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.rename import referenced
from pinned_secrets_tools._internal.check.evaluation import Evaluation
from pinned_secrets_tools._internal.check.planned import named_definitions
from pinned_secrets_tools._internal.check.values import Resource


def auto_repin_warnings(evaluation: Evaluation, clusters: Collection[str]) -> Iterator[Problem]:
    """`clusters` are the provider's patterns. A service of another template can be judged only by `status`."""
    values = evaluation.values
    for name, branches in evaluation.definitions.items():
        if not settings_of(section(values.resources[name], "Properties")).auto_repin:
            continue
        if why := left_out(clusters):
            written = branches.definition.logical_id
            yield Problem(written, why, ("Resources", written), code="auto-repin-off")
            continue
        for service in (each for each, named in named_definitions(values).items() if name in named):
            if why := _why_left(values.resource(service), clusters):
                yield Problem(service, why, ("Resources", service), code="auto-repin-off")


def _why_left(service: Resource, clusters: Collection[str]) -> str:
    controller = section(service.properties, "DeploymentController").get("Type")
    if controller in ("CODE_DEPLOY", "EXTERNAL"):
        return f"AutoRepin is set, but the provider won't act on it: it can't switch a service under {controller}."
    values = service.values
    named = referenced(section(values.resources[service.id], "Properties").get("Cluster"))
    declared = (each.text("ClusterName") for each in values.of_type("AWS::ECS::Cluster") if each.id in named)
    name = next(declared, service.text("Cluster") or "default").rpartition("/")[2]
    return left_out(clusters, name) if name and not values.stand_ins.origins(name) else ""
