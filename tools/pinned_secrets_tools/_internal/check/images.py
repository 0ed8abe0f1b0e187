"""What `check` says of images. The layer's stages are shown only those whose names are known in full."""

from collections.abc import Iterator
from dataclasses import replace

from pinned_secrets._internal.access import Verdict
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.preflight import pull_rules
from pinned_secrets._internal.template.branches import Place, objects
from pinned_secrets._internal.template.unknown import Origin
from pinned_secrets_tools._internal.check.rehearsal import Rehearsal


def open_images(rehearsal: Rehearsal) -> dict[str, str]:
    """Those that hold stand-ins, by container."""
    values = rehearsal.overlay.values
    containers = objects(rehearsal.written.get("ContainerDefinitions"), Place())
    images = {values.text(each.get("Name")): values.text(each.get("Image", "")) for each, _ in containers}
    return {container: image for container, image in images.items() if values.stand_ins.origins(image)}


def image_warnings(rehearsal: Rehearsal) -> Iterator[Problem]:
    yield from rehearsal.forecast.image_warnings
    spec, origins = rehearsal.spec, rehearsal.overlay.values.stand_ins.origins
    with_known_tag = [
        {"name": container, "image": image}
        for container, image in open_images(rehearsal).items()
        if not spec.settings.pins_image(container)
        and Origin.ANYWHERE not in origins(image.rpartition("/")[2].rpartition(":")[2])
    ]
    request = {"containerDefinitions": with_known_tag}
    yield from pull_rules.image_warnings(replace(spec, request=request), request, rehearsal.overlay)


def image_doubts(rehearsal: Rehearsal) -> Iterator[Problem]:
    """Why it can't be told whether the deploy will pin an image."""
    spec = rehearsal.spec
    yield from rehearsal.forecast.image_doubts
    for container in filter(spec.settings.pins_image, open_images(rehearsal)):
        yield Problem(f"{spec.name}/{container}/Image", "its name is known only at deploy time, when it is pinned.")
    for number, pull in pull_rules.pulls(spec).items():
        if spec.role_is_unknown:
            yield Problem(pull.where, "the role that pulls it is known only at deploy time.")
        findings = rehearsal.analysis.pull_verdicts[number]
        yield from (Problem(pull.where, str(each)) for each in findings if each.verdict is Verdict.UNKNOWN)
