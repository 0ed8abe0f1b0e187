"""The stored format of a receipt, which says that a request has been served."""

from collections.abc import Iterable

from pinned_secrets._internal.model.names import digest

_REQUEST_DIGITS = 12


def receipt(request_id: str, properties_hash: str, old_hash: str, url: str) -> str:
    """Every copy of an event has the same one. A deploy that is tried again may reuse the id, but not the URL."""
    return digest([request_id, properties_hash, old_hash], _REQUEST_DIGITS) + digest(url, 4)


def alike(wanted: str, receipts: Iterable[str]) -> bool:
    """Whether one is for the same id and properties, whatever its URL. Release 0.2.0 stored only that part."""
    return any(each[:_REQUEST_DIGITS] == wanted[:_REQUEST_DIGITS] for each in receipts)
