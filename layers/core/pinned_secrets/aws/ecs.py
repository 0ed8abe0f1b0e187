"""ECS."""

from pinned_secrets._compat import serve as _serve
from pinned_secrets._internal.aws.ecs import running_tasks as running_tasks

_serve(__name__)
