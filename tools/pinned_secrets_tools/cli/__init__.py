"""The `pinned-secrets` command."""

from pinned_secrets._compat import serve as _serve
from pinned_secrets_tools._internal.cli.app import app as app
from pinned_secrets_tools._internal.cli.app import main as main

_serve(__name__)
