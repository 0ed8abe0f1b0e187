"""Parameter Store."""

from pinned_secrets._compat import serve as _serve
from pinned_secrets._internal.aws.ssm import times_by_name as times_by_name

_serve(__name__)
