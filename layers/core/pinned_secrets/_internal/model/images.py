"""The grammar of images' names, and how they are shown."""

import re
from dataclasses import dataclass

from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.stored.records import IMAGES

_ECR = re.compile(
    r"(?P<name>(?P<account>\d{12})\.dkr[.-]ecr(?:-fips)?\.(?P<region>[a-z]+(?:-[a-z]+)+-\d+)\.(?P<suffix>[a-z0-9.-]+)"
    r"/(?P<repository>[a-z0-9._/-]+))(?::(?P<tag>\w[\w.-]{0,127}))?(?:@(?P<digest>sha256:[0-9a-f]{64}))?",
    re.ASCII,
)
_DUAL_STACK_SUFFIXES = ("on.aws", "on.amazonwebservices.com.cn")
_URL_SUFFIXES = {
    "aws-cn": "amazonaws.com.cn",
    "aws-eusc": "amazonaws.eu",
    "aws-iso": "c2s.ic.gov",
    "aws-iso-b": "sc2s.sgov.gov",
    "aws-iso-e": "cloud.adc-e.uk",
    "aws-iso-f": "csp.hci.ic.gov",
}
_FIXED = re.compile(r".*(@sha256:\w+|:v?\d+\.\d+\.\d+[\w.-]*|:[\w.-]*[0-9a-f]{7}[\w.-]*)")
_SHOWN_DIGITS, _RECORDED_DIGITS = 12, 8


@dataclass(frozen=True)
class Repository:
    """A private ECR repository."""

    home: Location
    name: str

    @property
    def arn(self) -> str:
        return self.home.arn("ecr", f"repository/{self.name}")


@dataclass(frozen=True)
class Image:
    """An image in private ECR. If it has a digest, that alone counts."""

    repository: Repository
    uri: str
    """The repository's, as it was written."""
    tag: str
    digest: str = ""

    def __str__(self) -> str:
        return f"{self.repository.name}@{self.digest}" if self.digest else f"{self.repository.name}:{self.tag}"


def url_suffix(partition: str) -> str:
    return _URL_SUFFIXES.get(partition, "amazonaws.com")


def ecr_image(text: str) -> Image | None:
    """`None` for any other registry, however much its host looks like ECR's."""
    match = _ECR.fullmatch(text)
    if not match:
        return None
    home = Location.in_region(match["region"], match["account"])
    if match["suffix"] not in (url_suffix(home.partition), *_DUAL_STACK_SUFFIXES):
        return None
    tag = match["tag"] or ("" if match["digest"] else "latest")
    return Image(Repository(home, match["repository"]), match["name"], tag, match["digest"] or "")


def can_move(text: str) -> bool:
    """A tag that looks like a version or a commit is taken to stay where it is."""
    return not _FIXED.fullmatch(text)


def tag_note(digest: str, tag: str) -> str:
    """How a revision records the tag that it was pinned from."""
    return f"{digest.removeprefix('sha256:')[:_RECORDED_DIGITS]}={tag}"


def noted_tag(text: str, notes: tuple[str, ...]) -> str:
    prefix = tag_note(text.partition("@")[2], "")
    return next((note.removeprefix(prefix) for note in notes if note.startswith(prefix)), "")


def tag_notes(revision: Revision) -> tuple[str, ...]:
    return tuple(revision.tags.get(IMAGES, "").split())


def shown(text: str, notes: tuple[str, ...] = ()) -> str:
    """With a short digest, and beside it the tag that it was pinned from: `.../web:prod@sha256:0123456789ab`."""
    name, separator, digits = text.partition("@sha256:")
    if not separator:
        return text
    tag = noted_tag(text, notes)
    return f"{name}{':' if tag else ''}{tag}{separator}{digits[:_SHOWN_DIGITS]}"


def shown_images(revision: Revision) -> dict[str, str]:
    return {container: shown(text, tag_notes(revision)) for container, text in revision.images.items()}
