"""Released names whose successors take other arguments, or that have none."""

from collections.abc import Iterator

from pinned_secrets_tools._internal.operate.verify import Level

Outcomes = Iterator[tuple[Level, str]]
