"""A secret in memory."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Value:
    """One version of a parameter or a secret. Its text never shows in a repr."""

    text: str | None = field(repr=False)
    """`None` for a binary secret."""
    arn: str
    version: str
    modified: int = 0
    """Milliseconds since the epoch. It tells a recreated parameter's version from the one it replaced."""
    secure: bool = True
