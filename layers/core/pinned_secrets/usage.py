"""Finding what uses a revision or a snapshot."""

from pinned_secrets._compat import serve as _serve
from pinned_secrets._internal.account.usage import Usage as Usage
from pinned_secrets._internal.account.usage import User as User
from pinned_secrets._internal.account.usage import UserKind as UserKind

_serve(__name__)
