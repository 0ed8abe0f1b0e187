"""The tags that the provider keeps on a revision: its only state beside snapshots. docs/reference.md lists them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from pinned_secrets._internal.model.names import PROVIDER_STACK, digest
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.stored.formats import check_format
from pinned_secrets._internal.stored.snapshots import Owner

PREFIX = "pinned-secrets:"
OWNER, STATE, PREVIOUS, FAMILIES, INHERITED = (
    PREFIX + key for key in ("owner", "state", "previous", "families", "inherited")
)
IMAGES = PREFIX + "images"
FORMAT = "1"
MAX_USER_TAGS = 45
_LONGEST_VALUE = 256
LONGEST_FAMILY = _LONGEST_VALUE - len(":2147483647")


@dataclass(frozen=True)
class RevisionRecord:
    """What the provider notes on a revision that it has registered."""

    owner: str
    definition: str
    """A hash of the request that was registered."""
    properties: tuple[str, ...]
    """Hashes of the properties that it answers for: the latest, and those before an update in place."""
    keep: int
    at: int
    """Orders revisions across families."""
    previous: str = ""
    """The `family:number` that it replaced."""
    replaced: str = ""
    """A hash of that revision's properties."""
    families: tuple[str, ...] = ()
    """The resource's other families."""
    inherited: tuple[str, ...] = ()
    """Hashes of the keys of the tags that came from the stack."""
    seal: str = ""
    """A hash of its own ARN, added after it is registered. A clone carries another revision's."""
    spared: tuple[int, ...] = ()
    """The numbers of the resource's older revisions that a clean-up left ACTIVE, so that a later one finds them."""
    images: tuple[str, ...] = ()
    """The tag that each image was pinned from, to show beside its digest."""
    receipt: str = ""
    """Of the request that registered it."""
    former: bool = False
    """Whether the stack has let go of it, in a rollback or with the resource, and it stays for another user."""
    undone: tuple[str, ...] = ()
    """The receipts of the latest requests that replaced it, and were rolled back."""

    def sealed(self, arn: str) -> "RevisionRecord":
        return replace(self, seal=digest(arn))

    def with_families(self, families: Iterable[str]) -> "RevisionRecord":
        """Keeps the first that fit in a tag. The others are still named by the revisions in those."""
        return replace(self, families=_fitting((*families, *self.families), _LONGEST_VALUE))

    def tags(self) -> dict[str, str]:
        state = {
            "format": FORMAT,
            "definition": self.definition,
            "properties": "+".join(self.properties),
            "replaced": self.replaced,
            "keep": self.keep,
            "at": self.at,
            "seal": self.seal,
        }
        text = " ".join(f"{key}={value}" for key, value in state.items())
        optional: dict[str, Iterable[object]] = {
            "former": [1] if self.former else [],
            "receipt": [self.receipt],
            "spared": self.spared,
            "undone": self.undone,
        }
        for key, words in optional.items():
            if value := "+".join(_fitting(map(str, words), _LONGEST_VALUE - len(f"{text} {key}="))):
                text += f" {key}={value}"
        tags = {
            OWNER: self.owner,
            STATE: text,
            PREVIOUS: self.previous,
            FAMILIES: " ".join(self.families),
            INHERITED: "+".join(self.inherited),
            IMAGES: " ".join(_fitting(self.images, _LONGEST_VALUE)),
        }
        return {key: value for key, value in tags.items() if value}


def read_record(revision: Revision | None, owner: Owner) -> RevisionRecord | None:
    """The record, if this resource registered the revision. Raises `Invalid` if it is in a later release's format."""
    if revision is None or revision.tags.get(OWNER) != owner.path:
        return None
    return record_on(revision)


def record_on(revision: Revision) -> RevisionRecord | None:
    """The record, if any resource registered the revision. A clone that copied its tags has none."""
    tags = revision.tags
    try:
        state = fields_of(tags[STATE])
        check_format(f"revision {revision.name}", state["format"], FORMAT)
        record = RevisionRecord(
            owner=tags[OWNER],
            definition=state["definition"],
            properties=tuple(state["properties"].split("+")),
            keep=int(state["keep"]),
            at=int(state["at"]),
            previous=tags.get(PREVIOUS, ""),
            replaced=state["replaced"],
            families=tuple(tags.get(FAMILIES, "").split()),
            inherited=tuple(filter(None, tags.get(INHERITED, "").split("+"))),
            seal=state["seal"],
            spared=tuple(int(number) for number in state.get("spared", "").split("+") if number),
            images=tuple(tags.get(IMAGES, "").split()),
            receipt=state.get("receipt", ""),
            former="former" in state,
            undone=tuple(filter(None, state.get("undone", "").split("+"))),
        )
    except (KeyError, ValueError):
        return None
    return record if is_authentic(revision, record.seal) else None


def fields_of(tag: str) -> dict[str, str]:
    return dict(field.partition("=")[::2] for field in tag.split())


def is_authentic(revision: Revision, seal: str) -> bool:
    """Whether tags with that seal were written for this revision, and not copied to it."""
    if seal:
        return seal == digest(revision.arn)
    # No seal: the reply to its registration was lost, unless ECS names someone else as having registered it.
    registrar = revision.definition.get("registeredBy", "")
    return "/" not in registrar or f"assumed-role/{PROVIDER_STACK}-" in registrar


def _fitting(words: Iterable[str], length: int) -> tuple[str, ...]:
    kept: list[str] = []
    for word in dict.fromkeys(words):
        if len(" ".join([*kept, word])) <= length:
            kept.append(word)
    return tuple(kept)


def key_hash(key: str) -> str:
    return digest(key, 4)


def inheritable(stack_tags: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in stack_tags.items() if not key.lower().startswith(("aws:", PREFIX))}


def tag_problems(tags: Mapping[str, str], where: str) -> Iterator[Problem]:
    if len(tags) > MAX_USER_TAGS:
        message = (
            f"it has {len(tags)} tags with the stack's, and the provider needs 5 of ECS's 50. Keep {MAX_USER_TAGS}."
        )
        yield Problem(where, message, code="limit")
    for key in tags:
        if key.startswith(PREFIX):
            yield Problem(
                where,
                f"the tag {key} starts with {PREFIX}, as only the provider's may. Remove it.",
                code="bad-property",
            )
