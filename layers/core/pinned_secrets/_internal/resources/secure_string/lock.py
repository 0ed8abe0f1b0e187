"""Taking turns at a parameter. Two copies of an event can run at once, and Parameter Store has no conditional write.

Each adds a tag of its own, and then reads the tags. Of two that do so, at least one sees the other, and steps back.
"""

import contextlib
import secrets
from collections.abc import Iterator

from pinned_secrets._internal.aws import ssm
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.session import Aws

_PREFIX = "pinned-secrets:lock:"
_TURN_SECONDS = 60
_LAST_CALL_SECONDS = 25
"""A call that begins as a turn ends can take this long."""


@contextlib.contextmanager
def locked(aws: Aws, name: str) -> Iterator[tuple[Aws, dict[str, str]]]:
    """Gives a session that lasts for the turn, and the parameter's tags as the last turn left them."""
    mine, expired = _PREFIX + secrets.token_hex(8), set[str]()
    try:
        for _ in aws.patiently(2 * _TURN_SECONDS):
            turn = aws.within(_TURN_SECONDS)
            ssm.tag(turn, name, {mine: str(round(turn.deadline + _LAST_CALL_SECONDS))})
            tags = _tags_showing(turn, name, mine)
            others = {key: until for key, until in tags.items() if key.startswith(_PREFIX) and key != mine}
            expired = {key for key, until in others.items() if not until.isdigit() or int(until) < aws.clock.now()}
            if others.keys() == expired:
                yield turn, tags
                return
            ssm.untag(aws, name, [mine])
        raise OutOfTime(f"waiting for another write to {name}")
    finally:
        with contextlib.suppress(AwsError, OutOfTime):  # It expires, and the next turn removes it.
            ssm.untag(aws.within(_LAST_CALL_SECONDS), name, [mine, *expired])


def _tags_showing(aws: Aws, name: str, key: str) -> dict[str, str]:
    """A read that shows the newest tag is not a stale one."""
    for _ in aws.patiently(_TURN_SECONDS):
        if key in (tags := ssm.tags_if_exists(aws, name) or {}):
            return tags
    raise OutOfTime(f"waiting for the tags of {name}")
