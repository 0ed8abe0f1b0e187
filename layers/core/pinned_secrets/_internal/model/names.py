"""Names that users' templates and accounts hold. None of them may change."""

import hashlib
import json

MACRO = "PinnedSecrets"
RESOURCE_TYPE = "Custom::PinnedTaskDefinition"
DECLARED_TYPE = "PinnedSecrets::SecureString"
CUSTOM_TYPE = "Custom::PinnedSecureString"
PROVIDER_STACK = "pinned-secrets"
RESOURCE_FUNCTION = "pinned-secrets-task-definition"
NAMESPACE_TAG = "pinned-secrets"
SNAPSHOT_ROOT = "/ecs-pin/"
REVOCATION_ROOT = "/ecs-pin-revoked/"


def digest(value: object, length: int = 16) -> str:
    """A short, stable hash of JSON data. Never give it a secret's value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:length]


def shorten(name: str, limit: int) -> str:
    """Cuts a name to the limit, keeping different names different."""
    return name if len(name) <= limit else name[: limit - 8] + digest(name, 8)
