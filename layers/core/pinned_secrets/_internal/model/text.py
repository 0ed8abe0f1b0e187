"""Text that AWS can take."""


def is_text(string: str) -> bool:
    """JSON can hold half of a surrogate pair, which no encoding can."""
    return not any("\ud800" <= character <= "\udfff" for character in string)
