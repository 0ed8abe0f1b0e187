"""Secrets Manager."""

from pinned_secrets._compat import serve as _serve
from pinned_secrets._internal.aws.secretsmanager import other_policies as other_policies

_serve(__name__)
