"""The number of a stored format."""

from pinned_secrets._internal.model.problems import Invalid


class NewerFormat(Invalid):
    """A later release wrote it. It must not be guessed at, changed or deleted."""

    def __init__(self, what: str, number: int) -> None:
        super().__init__(
            f"{what} is in stored format {number}, and this Pinned Secrets is too old to read it. Upgrade it.",
            code="newer-format",
        )


def check_format(what: str, written: object, known: object) -> None:
    """Raises `NewerFormat`, or `ValueError` if that is no format's number."""
    number = int(str(written))
    if number > int(str(known)):
        raise NewerFormat(what, number)
    if number < 1:
        raise ValueError(number)
