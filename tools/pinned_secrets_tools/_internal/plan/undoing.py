"""What a deploy would take back of that which was done to a service outside CloudFormation. No AWS."""

from collections.abc import Iterator, Sequence

from pinned_secrets._internal.account.drift import Relation, drift
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets_tools._internal.plan.changes import Change


def undone(running: Revision, own: Revision, services: Sequence[str], found: Sequence[Change]) -> Iterator[Invalid]:
    moved, who = drift(running, own), ", ".join(services)
    if moved.relation is Relation.ROLLBACK and (found or moved.settings):
        yield Invalid(
            f"{who} was rolled back from {own.name} to {running.name}. A deploy that changes the definition or the "
            "service would undo that rollback. To keep it, write that revision's versions and images in the template.",
            code="undoes-rollback",
        )
    if moved.relation in (Relation.OWN, Relation.ROLLBACK):
        return
    for change in found:
        theirs = moved.images.get(change.container or "")
        if change.kind == "image" and theirs and change.after and not _is_pin_of(change.after, theirs[0]):
            yield Invalid(
                f"{who} runs {change.before}, a pipeline's image. The deploy would undo that, and run {change.after}. "
                f"To keep a pipeline's image, set ImagesFrom: {services[0]}, and leave Image as it was.",
                code="undoes-release",
            )
    if moved.settings:
        message = f"{who} runs {running.name}, with its own {', '.join(moved.settings)}. The deploy would undo that."
        yield Invalid(message, code="undoes-release")


def _is_pin_of(planned: str, running: str) -> bool:
    """`PinImages` gives a digest to the very tag that is running, which undoes nothing."""
    return planned.partition("@")[0] in (running, f"{running}:latest")
