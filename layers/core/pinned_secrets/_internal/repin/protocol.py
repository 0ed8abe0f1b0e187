"""What is sent to the repin function, and what it answers. docs/reference.md describes both. No AWS."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pinned_secrets._internal.model.problems import Invalid, Problem
from pinned_secrets._internal.model.references import Location, Source, parse
from pinned_secrets._internal.model.revisions import family_of, is_revision_arn
from pinned_secrets._internal.stored.snapshots import Owner

FUNCTION = "pinned-secrets-repin"
FORMAT = 1
REPIN, LABELS = "repin", "labels"
_SHAPE = (
    f'a request takes "format": {FORMAT}, an "action" of {REPIN} or {LABELS}, a "stack" id, a "logical_id", the ARNs '
    'of one family\'s "revisions" and, if only some pins are to move, their "secrets". Use `pinned-secrets repin`, '
    "of the same release as the provider."
)


@dataclass(frozen=True)
class RepinRequest:
    """It names no definition and no new source, so the right to send it lends only the moving of pins."""

    action: str
    owner: Owner
    revisions: tuple[str, ...]
    secrets: tuple[Source, ...] = ()
    """They choose among the pins that the revisions have. By default all that follow move."""

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "action": self.action,
            "stack": self.owner.stack_id,
            "logical_id": self.owner.logical_id,
            "revisions": list(self.revisions),
            "secrets": [each.value_from() for each in self.secrets],
        }

    @classmethod
    def read(cls, raw: Any) -> "RepinRequest":
        """Raises `Invalid`."""
        match raw:
            case {"action": "repin" | "labels", "stack": str(stack), "logical_id": str(name), "revisions": [*arns]}:
                secrets = raw.get("secrets", [])
                texts = isinstance(secrets, list) and all(isinstance(each, str) for each in (*arns, *secrets))
                known = raw.get("format") == FORMAT and raw.keys() <= _KEYS
                if known and texts and _is_stack_id(stack) and _one_family(arns):
                    sources = tuple(parse(each, Location.of(stack)) for each in secrets)
                    return cls(raw["action"], Owner(stack, name), tuple(dict.fromkeys(arns)), sources)
        raise Invalid(_SHAPE, code="bad-event")


@dataclass(frozen=True)
class RepinReply:
    """Each mapping is by a revision's ARN. The family's latest is there too, if it had to be copied."""

    copies: Mapping[str, str] = field(default_factory=dict)
    """What to run in its place. That is the revision itself if none of its pins had to move."""
    problems: Mapping[str, list[Problem]] = field(default_factory=dict)
    """Why its pins didn't move. What concerns the whole request is under the empty name."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """The version that each `/name:label` stands for."""

    def problems_of(self, revision: str) -> list[Problem]:
        return [*self.problems.get("", ()), *self.problems.get(revision, ())]

    def as_json(self) -> dict[str, Any]:
        problems = {
            arn: [{"where": each.where, "message": each.message, "code": each.code} for each in found]
            for arn, found in self.problems.items()
        }
        return {"copies": dict(self.copies), "problems": problems, "labels": dict(self.labels)}

    @classmethod
    def read(cls, raw: Mapping[str, Any]) -> "RepinReply":
        problems = {
            arn: [Problem(each["where"], each["message"], code=each["code"]) for each in found]
            for arn, found in raw["problems"].items()
        }
        return cls(raw["copies"], problems, raw["labels"])


_KEYS = {"format", "action", "stack", "logical_id", "revisions", "secrets"}


def _is_stack_id(text: str) -> bool:
    return text.startswith("arn:") and text.count(":") == 5 and text.count("/") == 2


def _one_family(arns: list[str]) -> bool:
    return all(map(is_revision_arn, arns)) and len(set(map(family_of, arns))) == 1
