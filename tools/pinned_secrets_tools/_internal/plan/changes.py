"""The difference between a revision and what a deploy would register, in words. No AWS."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from pinned_secrets._internal.account.difference import Cause, Content, Form, Outline, Place, difference
from pinned_secrets_tools._internal.check.planned import AT_DEPLOY

_NOTES = {Cause.RECREATED: "it was deleted and created again", Cause.TEXT: "the text round it changes"}
_NOT_READ = {Form.GONE: "a snapshot that is gone", Form.UNREADABLE: "a snapshot that can't be read"}


@dataclass(frozen=True)
class Change:
    """One difference. `before` is `None` for something that is added, and `after` for something that is removed."""

    kind: Literal["secret", "image", "role"]
    container: str | None
    name: str
    before: str | None
    after: str | None
    source: str | None = None
    """For a secret that stays with its source. `before` and `after` are then versions."""
    note: str | None = None


def changes(before: Outline, after: Outline, notes: Mapping[Place, str]) -> tuple[Change, ...]:
    found = difference(before, after)
    return (
        *(
            _of_secret(place, *each, notes.get(place))
            for place, each in found.secrets.items()
            if not _is_kept(*each[:2])
        ),
        *(Change("image", container, "image", *pair) for container, pair in found.images.items()),
        *(Change("role", None, role, *pair) for role, pair in found.roles.items()),
    )


def _is_kept(before: Content | None, after: Content | None) -> bool:
    """A snapshot's name tells what went into it, even if its description can't be read."""
    return bool(before and after and before.form is Form.UNREADABLE and before.snapshot == after.snapshot)


def _of_secret(place: Place, before: Content | None, after: Content | None, cause: Cause, note: str | None) -> Change:
    change = Change("secret", *place, _whole(before), _whole(after), note=_NOTES.get(cause, note) if before else None)
    if before is None or after is None or cause is Cause.SOURCES:
        return change
    return replace(change, source=", ".join(after.sources), before=_version(before), after=_version(after))


def _version(content: Content) -> str:
    return ", ".join(content.versions) or "floating"


def _whole(content: Content | None) -> str | None:
    if content is None:
        return None
    if content.form in _NOT_READ or not content.sources:
        return _NOT_READ.get(content.form, AT_DEPLOY)
    prefix = "version " if content.versions and AT_DEPLOY not in content.versions else ""
    return f"{', '.join(content.sources)} ({prefix}{_version(content)})"
