"""Judging whether a role can read a secret."""

from pinned_secrets._compat import serve as _serve
from pinned_secrets._internal.access import Finding as Finding
from pinned_secrets._internal.access import Role as Role
from pinned_secrets._internal.access import Target as Target
from pinned_secrets._internal.access import judge as judge

_serve(__name__)
