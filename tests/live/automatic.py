"""The automatic pass. Only this check turns it on, and only in the suite's own cluster."""

from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.clock import Clock
from tests.live.observe import Row, service_receives
from tests.live.stacks import succeeded
from tests.live.templates import pinning_all, with_service

_TARGET_SECONDS = 60


def automatic(box):
    """A service with `AutoRepin` follows a write within a minute."""
    stack, name = box.stack("automatic"), box.parameter("automatic").partition(":")[0]
    written = {**pinning_all(box, stack, name), "Metadata": {"PinnedSecrets": {"PinAll": True, "AutoRepin": True}}}
    first = succeeded(stack.deploy(with_service(box, stack, written)))["Revision"]

    def running():
        return next(ecs.services(box.aws, box.base["Cluster"], [stack.name])).revision

    box.deploy_provider(AutoRepinClusters=box.base["Cluster"])
    try:
        box.parameter("automatic")
        clock = Clock()  # The box's may be a fast one, and the function's never is.
        followed = any(running() != first for _ in clock.attempts(clock.now() + _TARGET_SECONDS))
    finally:
        box.deploy_provider()
    yield Row("Within a minute of a write, a service with `AutoRepin`", "follows", "follows" if followed else "stays")
    yield Row("Its task then gets", "automatic:2", service_receives(box, stack))


CHECKS = (automatic,)
