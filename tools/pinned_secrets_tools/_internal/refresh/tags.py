"""Under `PinImages`, an update looks each image's tag up again."""

from collections.abc import Iterator

from pinned_secrets._internal.account.survey import Definition
from pinned_secrets._internal.aws import ecr
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.images import ecr_image, noted_tag, shown, tag_notes
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.template.unknown import UNKNOWN


def moved_tags(aws: Aws, definition: Definition) -> Iterator[str]:
    """Also those of which it can't be told."""
    stack, own = definition.stack, definition.own
    if stack is None or own is None:
        return
    template = stack.processed()
    for container, text in own.images.items():
        written = [template.text(each.get("Image")) for each in template.containers(definition.logical_id, container)]
        pinned = ecr_image(text) if template.settings(definition.logical_id).pins_image(container) else None
        if pinned is None or not pinned.digest or any("@" in each for each in written):
            continue
        where, tag = f"{definition.name}/{container}", _tag(own, text, written)
        tagged = ecr_image(f"{pinned.uri}:{tag}")
        digest = ecr.digests(aws, [tagged])[tagged] if tagged else "its tag isn't known"
        if digest is None:
            yield f"{where}: the tag {tag} is gone"
        elif not str(digest).startswith("sha256:"):
            yield f"{where}: its image's tag may have moved, and that can't be told: {digest}"
        elif digest != pinned.digest:
            yield f"{where}: the tag has moved, {shown(text, tag_notes(own))} → {shown(f'@{digest}')[1:]}"


def is_same_image(revision: Revision, image: str, written: str) -> bool:
    """Whether a revision's image is the one that is written, with or without the digest that `PinImages` gives it."""
    pinned = ecr_image(image)
    tagged = pinned and ecr_image(f"{pinned.uri}:{noted_tag(image, tag_notes(revision))}")
    return image == written or (tagged is not None and tagged == ecr_image(written))


def _tag(own: Revision, image: str, written: list[str]) -> str:
    """A revision with many tags has no room to note it."""
    known = [found.tag for each in written if UNKNOWN not in each and (found := ecr_image(each))]
    return known[0] if len(known) == 1 else noted_tag(image, tag_notes(own))
