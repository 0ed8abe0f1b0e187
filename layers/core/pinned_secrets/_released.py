"""Released functions and classes whose successors take other arguments. Only `_moved` imports this."""

from collections.abc import Mapping
from typing import Any

from pinned_secrets.custom_resource import Answer, reply_body
from pinned_secrets.resource.function import TASK_DEFINITION


def reply(raw: Mapping[str, Any], physical_id: str | None, failure: str | None) -> bytes:
    return reply_body(TASK_DEFINITION, raw, Answer(physical_id), failure)
