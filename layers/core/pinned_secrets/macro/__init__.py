"""Running the macro on a template."""

from pinned_secrets._compat import serve as _serve
from pinned_secrets._internal.macro import Provider as Provider
from pinned_secrets._internal.macro import Request as Request
from pinned_secrets._internal.macro import expand as expand
from pinned_secrets._internal.macro import plan as plan

_serve(__name__)
