"""Amazon ECS task definitions that keep the secrets they were deployed with."""

from pinned_secrets import _moved

_moved.install()
