"""The stored format of snapshots."""

from pinned_secrets._compat import serve as _serve
from pinned_secrets._internal.stored.snapshots import label as label
from pinned_secrets._internal.stored.snapshots import read_description as read_description

_serve(__name__)
