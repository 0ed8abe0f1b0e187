"""KMS."""

from pinned_secrets._compat import serve as _serve
from pinned_secrets._internal.aws.kms import alias_times as alias_times

_serve(__name__)
