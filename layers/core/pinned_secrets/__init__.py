"""Amazon ECS task definitions that keep the secrets they were deployed with."""

from pinned_secrets import _compat

_compat.install()
