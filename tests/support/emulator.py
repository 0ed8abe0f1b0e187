"""The tests' emulator, whose code is in `server/`, and the orders that a test can give it."""

from pinned_secrets_tools._internal.demo import emulator as demo
from tests.support import ROOT, tool

CIRCUIT_BREAKER = {"DeploymentCircuitBreaker": {"Enable": True, "Rollback": True}}
"""A service's DeploymentConfiguration in a template."""


def emulator(*additions):
    """`additions` are modules of `server/` that it doesn't load by itself."""
    return demo.emulator(tool("demo", "python"), [str(ROOT / "tests/support/server"), *additions])


class Deployments:
    """Steers one service's deployments, which otherwise succeed at once. A stack's update waits for them."""

    def __init__(self, aws, cluster, service):
        self._aws, self._cluster, self._service = aws, cluster, service

    def hold(self):
        """From now on they stay in progress, with the old tasks and the new ones running."""
        self._order("deployments", "hold")

    def finish(self):
        """The one in progress succeeds, and so do later ones."""
        self._order("deployments", "finish")

    def fail(self):
        """The one in progress fails, or else the next. Without a circuit breaker, it stays in progress."""
        self._order("deployments", "fail")

    def code_deploy(self, revision):
        """Switches the service as CodeDeploy does."""
        self._order("code-deploy", revision)

    def _order(self, name, value):
        order = {"name": name, "value": value, "targetId": self._service}
        self._aws.call("ecs:PutAttributes", cluster=self._cluster, attributes=[order])
