"""The macro's part in `PinImages` and `ImagesFrom`: making the resource run when an image may have changed."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from pinned_secrets._internal.macro.definitions import Definition
from pinned_secrets._internal.model.images import Image, ecr_image
from pinned_secrets._internal.model.names import MACRO
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.template.branches import Place, objects, section
from pinned_secrets._internal.template.rename import mentions
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets._internal.template.text import flatten, sketch

ImageLookup = Callable[[Collection[Image]], Mapping[Image, str]]
"""Gives the digests that it can find. The resource finds the others, or says what is wrong."""


def image_extras(
    definitions: list[Definition],
    scope: Scope,
    lookup: ImageLookup | None,
    *,
    may_push: Callable[[str], bool],
    request_id: str,
) -> dict[str, dict[str, Any]]:
    """What to add to each definition's `PinnedSecrets`. `may_push` tells if the stack may move its tags first."""
    tagged = {each.logical_id: list(_tagged_images(each, scope)) for each in definitions}
    known = {
        name: {text: image for text in texts if (image := ecr_image(text))}
        for name, texts in tagged.items()
        if texts and not may_push(name)
    }
    wanted = {image for images in known.values() for image in images.values()}
    digests = lookup(wanted) if lookup and wanted else {}

    extras: dict[str, dict[str, Any]] = {}
    for definition in definitions:
        name = definition.logical_id
        found = {text: digests[image] for text, image in known.get(name, {}).items() if image in digests}
        extras[name] = {"Images": [f"{text}@{digest}" for text, digest in found.items()]} if found else {}
        # Any update of a service or a rule would otherwise put the stack's older image back.
        if definition.settings.keeps_images or not found.keys() >= set(tagged[name]):
            extras[name]["Deploy"] = request_id
    return extras


def unknown_services(definitions: list[Definition], template: dict[str, Any]) -> Iterator[Problem]:
    for definition in definitions:
        service = definition.settings.images_from
        if service and section(template, "Resources", service).get("Type") != "AWS::ECS::Service":
            message = (
                f"ImagesFrom names {service}, and the template has no such AWS::ECS::Service. Give its logical id."
            )
            yield Problem(
                definition.logical_id,
                message,
                ("Resources", definition.logical_id, "Metadata", MACRO),
                code="bad-setting",
            )


def drop_unrelated_services(definitions: list[Definition], template: dict[str, Any]) -> None:
    """`ImagesFrom` does nothing for a definition if its service is written to run another."""
    names = {each.logical_id for each in definitions}
    for definition in definitions:
        service = section(template, "Resources", definition.settings.images_from, "Properties")
        runs = names & {name for _, name in mentions(service.get("TaskDefinition"))}
        if runs and definition.logical_id not in runs:
            definition.settings = replace(definition.settings, images_from="")


def _tagged_images(definition: Definition, scope: Scope) -> Iterator[str]:
    """Each image whose digest has to be found. It is empty for one whose name isn't known yet."""
    if not definition.settings.pin_images:
        return
    for container, place in objects(definition.properties.get("ContainerDefinitions"), Place()):
        if scope.holds(place.guards) is False or not definition.settings.pins_image(
            scope.text(container.get("Name")) or ""
        ):
            continue
        text, exact = sketch(flatten(container.get("Image", ""), scope), scope)
        if "@" in text:
            continue
        if not exact:
            yield ""
        elif ecr_image(text):
            yield text
