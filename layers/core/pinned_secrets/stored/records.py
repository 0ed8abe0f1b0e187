"""The tags that the provider keeps on a revision."""

from pinned_secrets._compat import serve as _serve
from pinned_secrets._internal.stored.records import record_on as record_on

_serve(__name__)
