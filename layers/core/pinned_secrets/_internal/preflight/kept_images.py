"""`ImagesFrom` and `ImagesFromFamily`: keeping the images that a pipeline has released."""

import copy
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from pinned_secrets._internal.account.ownership import owner_of
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.images import tag_notes
from pinned_secrets._internal.model.revisions import Revision, family_of, is_revision_arn
from pinned_secrets._internal.preflight.convert import label
from pinned_secrets._internal.preflight.spec import TaskSpec
from pinned_secrets._internal.stored.records import FAMILIES


def with_kept_images(
    aws: Aws,
    spec: TaskSpec,
    *,
    replaces: str | None,
    written: Mapping[str, Any] | None,
    running: Revision | None,
    previous: Revision | None = None,
) -> TaskSpec:
    """A container whose `Image` is written as it was before keeps the one that was released.

    `replaces` is the resource's physical id, and `written` is `written_images` of its last properties. In the deploy
    that adopts the macro, they are the native resource's id and `None`. `running` is the service's revision.
    `previous` is the one that `replaces` names, if the caller has it.
    """
    if not spec.settings.keeps_images:
        return spec
    if previous is None and replaces and is_revision_arn(replaces):
        previous = ecs.describe(aws, replaces)
    families = {spec.request.get("family", ""), family_of(replaces or "")}
    families.update(previous.tags.get(FAMILIES, "").split() if previous else ())
    releases = _releases(aws, running, previous if spec.settings.images_from_family else None)
    released = next((each for each in releases if descends(each, spec.owner.path, families)), None)
    if released is None:
        return spec
    if written is None and previous:
        written = previous.images
    request = copy.deepcopy(spec.request)
    for number, container in enumerate(request.get("containerDefinitions", ())):
        name = label(container, number)
        unchanged = "image" in container and (written is None or container["image"] == written.get(name))
        if unchanged and released.images.get(name):
            container["image"] = released.images[name]
    return replace(spec, request=request, known_tags=tag_notes(released))


def descends(revision: Revision, owner: str, families: Collection[str]) -> bool:
    """A clone's tags or snapshots name its resource. If it has neither, only its family tells."""
    named = owner_of(revision)
    return named == owner if named else family_of(revision.arn) in families


def written_images(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Each container's `Image` in a resource's properties, by the container's name."""
    containers = properties.get("ContainerDefinitions")
    listed = enumerate(containers) if isinstance(containers, list) else ()
    return {label(each, number): each.get("Image") for number, each in listed if isinstance(each, dict)}


def _releases(aws: Aws, running: Revision | None, of_family: Revision | None) -> Iterator[Revision]:
    """What the service runs, and then that revision's family, newest first."""
    if running:
        yield running
    for arn in ecs.list_revisions(aws, family_of(of_family.arn), enough=1) if of_family else ():
        if revision := ecs.describe(aws, arn):
            yield revision
