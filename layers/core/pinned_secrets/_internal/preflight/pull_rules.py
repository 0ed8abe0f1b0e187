"""The rules for images: which are pinned, whether the role can pull them, and what to warn of."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pinned_secrets._internal.access import Finding, Role, Verdict
from pinned_secrets._internal.access.pull import judge_pull
from pinned_secrets._internal.aws import ecr
from pinned_secrets._internal.model.documents import listed
from pinned_secrets._internal.model.images import Image, Repository, can_move, ecr_image, noted_tag, tag_note
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.model.wildcard import matches, pattern
from pinned_secrets._internal.preflight.convert import label
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.preflight.spec import TaskSpec

NO_ROLE = (
    "PinImages finds an image's digest as the execution role, and there is none. "
    "Add ExecutionRoleArn, or list the container under ExcludeImages."
)


@dataclass(frozen=True)
class Pull:
    """One container's image, which `PinImages` covers."""

    where: str
    image: Image
    """With the digest that the macro found for its tag, if it did."""


@dataclass(frozen=True)
class ImagePins:
    """What is registered for the containers whose images were found."""

    images: Mapping[int, str] = field(default_factory=dict)
    """By the container's position."""
    tag_notes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()


def pulls(spec: TaskSpec) -> dict[int, Pull]:
    """By the container's position. An image in another registry has none."""
    looked_up = {text: digest for text, _, digest in (each.rpartition("@") for each in spec.looked_up_images)}
    found = {}
    for number, name, text in _containers(spec):
        image = ecr_image(text) if spec.settings.pins_image(name) else None
        if image and image.repository.home.partition == spec.home.partition:
            found[number] = Pull(f"{spec.name}/{name}/Image", replace(image, digest=looked_up.get(text, image.digest)))
    return found


def pull_access(role: Role, image: Image, inspector: Inspector, *, frugal: bool) -> Finding:
    """A deploy is `frugal`: it asks for the repository's policy only if the role's own don't allow the pull."""
    arn = image.repository.arn
    if frugal and (own := judge_pull(role, arn, {"Statement": []}, inspector.now)).verdict is Verdict.ALLOW:
        return own
    return judge_pull(role, arn, inspector.repository_policy(image.repository), inspector.now)


def pin_images(spec: TaskSpec, digests: Mapping[int, str | None], inspector: Inspector) -> ImagePins:
    """`digests` has `None` for an image that doesn't exist. A pull-through cache fetches that when a task starts."""
    images, notes, problems = {}, [], []
    wanted = pulls(spec)
    for number, digest in digests.items():
        image, written = wanted[number].image, spec.request["containerDefinitions"][number]["image"]
        if digest is None:
            if not inspector.is_cache(image.repository):
                problems.append(Problem(wanted[number].where, missing_image(image), code="missing-image"))
            continue
        images[number] = written if "@" in written else f"{image.uri}@{digest}"
        if "@" not in written:
            notes.append(tag_note(digest, image.tag))
        elif tag := noted_tag(written, spec.known_tags):
            notes.append(tag_note(digest, tag))
    return ImagePins(images, tuple(notes), tuple(problems))


def missing_image(image: Image) -> str:
    home = image.repository.home
    return f"image {image} doesn't exist in ECR in {home.region}, account {home.account}. Push it, or correct the name."


def image_warnings(
    spec: TaskSpec, registered: Mapping[str, Any], inspector: Inspector, tags: tuple[str, ...] = ()
) -> Iterator[Problem]:
    """Why an earlier revision may not bring its image back. `registered` and `tags` are the plan's."""
    wanted = pulls(spec)
    for number, name, _ in _containers(spec):
        text, where = registered["containerDefinitions"][number]["image"], f"{spec.name}/{name}/Image"
        if "@" not in text and spec.settings.pins_image(name) and number not in wanted:
            yield Problem(
                where,
                _can_move(text, "PinImages pins only images in private ECR. Use a digest."),
                code="image-can-move",
            )
        elif "@" not in text and number in wanted and inspector.is_cache(wanted[number].image.repository):
            yield Problem(
                where,
                _can_move(text, "Its pull-through cache doesn't hold it yet. Pull it once."),
                code="image-can-move",
            )
        elif number not in wanted and can_move(text):
            yield Problem(
                where, _can_move(text, "Set PinImages." if ecr_image(text) else "Use a digest."), code="image-can-move"
            )
        if number in wanted and "@" in text:
            repository = wanted[number].image.repository
            tag = noted_tag(text, tags) or ""
            for expiry in _expiries(repository, tag, inspector):
                yield Problem(
                    where, f"a lifecycle rule of repository {repository.name} {expiry}", code="image-can-expire"
                )


def _expiries(repository: Repository, tag: str, inspector: Inspector) -> Iterator[str]:
    """How a repository's rules can take away an image that a revision needs. `tag` is empty if it isn't known."""
    if inspector.expires_untagged(repository):
        yield (
            "expires untagged images, so once the tag moves it can delete the one that a revision needs. "
            "Give each image a lasting tag too."
        )
    for each in inspector.expiring(repository):
        if (
            str(each.get("countType")).startswith("since")
            and each.get("tagStatus") != "untagged"
            and _selects(each, tag)
        ):
            yield (
                f"expires tagged images by age, after {each.get('countNumber')} days, so it can delete the one that a "
                "revision needs, even while it runs. Keep released images out of that rule."
            )
            return


def _selects(selection: Mapping[str, Any], tag: str) -> bool:
    prefixes, patterns = (listed(selection.get(key, [])) for key in ("tagPrefixList", "tagPatternList"))
    wildcards = [*(f"{each}*" for each in prefixes), *map(str, patterns)]
    return not (tag and wildcards) or any(matches(pattern(each), tag) for each in wildcards)


def found_digests(found: ecr.Digests, wanted: Mapping[int, Pull]) -> dict[int, str | None]:
    """Without those that couldn't be asked for."""
    answers = {number: found[pull.image] for number, pull in wanted.items()}
    return {number: digest for number, digest in answers.items() if digest is None or isinstance(digest, str)}


def _can_move(text: str, fix: str) -> str:
    return f"the tag of {text} can move, so an earlier revision may not bring back its image. {fix}"


def _containers(spec: TaskSpec) -> Iterator[tuple[int, str, str]]:
    for number, container in enumerate(spec.request.get("containerDefinitions", ())):
        if "image" in container:
            yield number, label(container, number), container["image"]
