"""The tag in which the automatic pass notes, on a repinned revision, which services have had it.

ECS's own history tells the same, but it lags, and lasts 90 days. Each word is a hash that includes the revision's ARN,
so the tag means nothing on a clone.
"""

from enum import StrEnum

from pinned_secrets._internal.model.names import digest
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.stored.records import PREFIX

SWITCHED = PREFIX + "switched"
_DIGITS = 8
_MOST_WORDS = 256 // (_DIGITS + 1)


class Switch(StrEnum):
    """Which way a service went."""

    TO = "to"
    BACK = "back"


def switch_on(revision: Revision, service: str) -> Switch | None:
    """`service` is a `cluster/name`."""
    words = revision.tags.get(SWITCHED, "").split()
    return next((each for each in Switch if _word(revision, service, each) in words), None)


def with_switch(revision: Revision, service: str, switch: Switch) -> dict[str, str]:
    """If the tag is full, its oldest word goes."""
    earlier = {_word(revision, service, each) for each in Switch}
    others = [word for word in revision.tags.get(SWITCHED, "").split() if word not in earlier]
    return {SWITCHED: " ".join([*others, _word(revision, service, switch)][-_MOST_WORDS:])}


def _word(revision: Revision, service: str, switch: Switch) -> str:
    return digest([revision.arn, service, switch], _DIGITS)
