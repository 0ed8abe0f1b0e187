"""The PinnedSecrets macro: template in, template out. It calls no AWS API itself."""

from pinned_secrets._internal.macro.expansion import Expansion, Request, expand, plan
from pinned_secrets._internal.macro.takeover import Provider
from pinned_secrets._internal.macro.versions import Lookup

__all__ = ["Expansion", "Lookup", "Provider", "Request", "expand", "plan"]
