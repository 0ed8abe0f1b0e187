"""The automatic pass in this process, with its own role, on services in moto that deploy as ECS's do."""

import itertools
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from types import SimpleNamespace

from pinned_secrets._internal.repin.automatic.function import handle
from tests.support.repin import Region

ASKS = {"AutoRepin": "true"}
_ids = itertools.count(1)


@dataclass
class Deployment:
    revision: str
    status: str = "IN_PROGRESS"
    id: int = field(default_factory=lambda: next(_ids))
    created: datetime = field(default_factory=lambda: datetime.now(UTC))
    updated: datetime = field(default_factory=lambda: datetime.now(UTC))

    def end(self, status):
        self.status, self.updated = status, datetime.now(UTC)

    def described(self, tasks, status):
        state = {"SUCCESSFUL": "COMPLETED", "FAILED": "FAILED"}.get(self.status, "IN_PROGRESS")
        times = {"createdAt": self.created, "updatedAt": self.updated}
        counts = {"desiredCount": tasks, "runningCount": tasks if state == "COMPLETED" else 0}
        found = {"id": str(self.id), "taskDefinition": self.revision, "status": status, "rolloutState": state}
        return found | times | counts


class Automatic(Region):
    """A deployment stays in progress until `finish` or `fail`. `evidence` is what ECS tells of earlier ones.

    With "times", it has no history. With "nothing", a service's deployment never seems to have changed either.
    """

    def __init__(self, account, evidence="history", clusters="main"):
        super().__init__(account)
        account.install_provider(AutoRepinClusters=clusters)
        self.evidence, self.history, self.seconds = evidence, {}, 900
        self._registered = {}
        account.before.append(self._history)
        account.after.append(self._describe)

    def service(self, name="web", revision=None, tasks=1, cluster="main", **more):
        """By default it has a stack of its own, which asks."""
        revision = revision or self.deploy(name=name, settings=ASKS).revision
        self.account.service(name, revision, cluster, **more)
        self.account.ecs.update_service(cluster=cluster, service=name, desiredCount=tasks)
        self.history[name] = [Deployment(revision, "SUCCESSFUL")]
        return revision

    def run(self, event=None):
        context = SimpleNamespace(get_remaining_time_in_millis=lambda: self.seconds * 1000)
        session = self.account.session_as("AutoRepinRole")
        return json.loads(json.dumps(handle(event or {}, context, session=session, clock=self.account.clock)))

    def moved(self, event=None):
        return sorted(name.partition("/")[2] for name in self.run(event)["switched"])

    def why(self, name="web"):
        """What a pass says of it, which must switch nothing."""
        summary = self.run()
        assert not summary["switched"]
        return next(f"{each['state']}: {each['why']}" for each in summary["services"] if each["service"].endswith(name))

    def password(self, name="web"):
        return self.account.receives(self.runs(name))["DB"]

    def switch(self, name, revision):
        """As a person, a pipeline or CloudFormation does."""
        self.account.ecs.update_service(cluster="main", service=name, taskDefinition=revision)
        self._begin(name, revision)

    def finish(self, *names):
        for name in names or self.history:
            if self.history[name][-1].status == "IN_PROGRESS":
                self.history[name][-1].end("SUCCESSFUL")

    def fail(self, name="web", *, rollback=True):
        """As the circuit breaker does. It returns to the earlier deployment, and makes no new one."""
        self.history[name][-1].end("ROLLBACK_SUCCESSFUL" if rollback else "FAILED")
        if rollback:
            self._primary(name).end("SUCCESSFUL")
            self.account.ecs.update_service(cluster="main", service=name, taskDefinition=self._primary(name).revision)

    def _begin(self, name, revision):
        if self._primary(name).revision != revision:
            if self.history[name][-1].status == "IN_PROGRESS":
                self.history[name][-1].end("STOPPED")
            self.history[name].append(Deployment(revision))

    def _primary(self, name):
        return next(each for each in reversed(self.history[name]) if each.status != "ROLLBACK_SUCCESSFUL")

    def _describe(self, call, reply):
        if call.action == "ecs:DescribeTaskDefinition" and (found := reply.get("taskDefinition")):
            found["registeredAt"] = self._registered.get(found["taskDefinitionArn"])
        if call.action == "ecs:RegisterTaskDefinition" and (found := reply.get("taskDefinition")):
            self._registered[found["taskDefinitionArn"]] = datetime.now(UTC)
        if call.action == "ecs:UpdateService":
            self._begin(call.parameters["service"], call.parameters["taskDefinition"])
        elif call.action != "ecs:DescribeServices":
            return
        for found in reply.get("services") or filter(None, [reply.get("service")]):
            if not found.get("deployments"):
                continue
            history, tasks = self.history[found["serviceName"]], found["desiredCount"]
            primary = self._primary(found["serviceName"])
            first = {"createdAt": history[0].created, "updatedAt": history[0].created}
            found["deployments"] = [primary.described(tasks, "PRIMARY") | (first if self.evidence == "nothing" else {})]
            for earlier in reversed(history[:-1] if primary.status != "SUCCESSFUL" else []):
                found["deployments"].append(earlier.described(tasks, "ACTIVE"))
                if earlier.status == "SUCCESSFUL":
                    break

    def _history(self, call):
        prefix = "arn:aws:ecs:us-east-1:123456789012:service-revision/main/any/"
        if call.action == "ecs:ListServiceDeployments":
            history = self.history[call.parameters["service"]] if self.evidence == "history" else []
            listed = [
                {
                    "status": each.status.replace("FAILED", "STOPPED"),
                    "createdAt": each.created,
                    "targetServiceRevisionArn": f"{prefix}{each.id}",
                }
                for each in history
            ]
            return {"serviceDeployments": listed}
        if call.action == "ecs:DescribeServiceRevisions":
            known = {f"{prefix}{each.id}": each.revision for history in self.history.values() for each in history}
            arns = call.parameters["serviceRevisionArns"]
            return {"serviceRevisions": [{"serviceRevisionArn": arn, "taskDefinition": known[arn]} for arn in arns]}
        return None
