"""What `check` says of images. The layer's stages are shown only those whose names are known in full."""

from collections.abc import Iterator
from dataclasses import replace

from pinned_secrets._internal.access import Verdict
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.preflight import pull_rules
from pinned_secrets._internal.template.branches import Place, objects
from pinned_secrets._internal.template.unknown import Origin
from pinned_secrets_tools._internal.check.rehearsal import Rehearsal
from pinned_secrets_tools._internal.check.values import Resource


def open_images(definition: Resource) -> dict[str, str]:
    """Those that hold stand-ins, by container."""
    values = definition.values
    containers = objects(definition.properties.get("ContainerDefinitions"), Place())
    images = {values.text(each.get("Name")): values.text(each.get("Image", "")) for each, _ in containers}
    return {container: image for container, image in images.items() if values.stand_ins.origins(image)}


def image_problems(rehearsal: Rehearsal) -> Iterator[Problem]:
    yield from _warnings(rehearsal)
    yield from _doubts(rehearsal)


def _warnings(rehearsal: Rehearsal) -> Iterator[Problem]:
    yield from rehearsal.forecast.image_warnings
    spec, origins = rehearsal.spec, rehearsal.values.stand_ins.origins
    with_known_tag = [
        {"name": container, "image": image}
        for container, image in open_images(rehearsal.resource).items()
        if not spec.settings.pins_image(container)
        and Origin.ANYWHERE not in origins(image.rpartition("/")[2].rpartition(":")[2])
    ]
    request = {"containerDefinitions": with_known_tag}
    yield from pull_rules.image_warnings(replace(spec, request=request), request, rehearsal.account)


def _doubts(rehearsal: Rehearsal) -> Iterator[Problem]:
    """Why it can't be told whether the deploy will pin an image."""
    spec = rehearsal.spec
    yield from rehearsal.forecast.image_doubts
    for container in filter(spec.settings.pins_image, open_images(rehearsal.resource)):
        message = "its name is known only at deploy time, when it is pinned."
        yield Problem(f"{spec.name}/{container}/Image", message, code="known-at-deploy")
    for number, pull in pull_rules.pulls(spec).items():
        if spec.role_is_unknown:
            yield Problem(pull.where, "the role that pulls it is known only at deploy time.", code="known-at-deploy")
        findings = rehearsal.analysis.pull_verdicts[number]
        yield from (
            Problem(pull.where, str(each), code=each.code) for each in findings if each.verdict is Verdict.UNKNOWN
        )
