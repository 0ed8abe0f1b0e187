"""CloudFormation's operations on a stack of both custom resources, with what an event can learn about them."""

import json
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from types import SimpleNamespace

from pinned_secrets._internal.resources.secure_string import function as secure_string
from pinned_secrets._internal.resources.task_definition import function as task_definition
from tests.support.iam.guard import refusal
from tests.support.provider import HOME

FUNCTIONS = {
    "Key": ("Custom::PinnedSecureString", secure_string.handle, "SecureStringRole"),
    "Task": ("Custom::PinnedTaskDefinition", task_definition.handle, "ProviderRole"),
}


@dataclass(frozen=True)
class Evidence:
    """What there is beside the stack's status and its resources' ids."""

    signed: bool = True
    events: bool = True
    times: bool = True
    clean_up: bool = True
    """Without it, an update's Deletes come during UPDATE_IN_PROGRESS and leave no event, as on ministack."""


AWS = Evidence()
OLDER_BOUNDARY = Evidence(events=False)
UNSIGNED = Evidence(signed=False)
MINISTACK = Evidence(signed=False, clean_up=False)
STATUS_ALONE = Evidence(signed=False, events=False, times=False)


@dataclass
class Resource:
    id: str
    properties: dict
    data: dict = field(default_factory=dict)


class Operations:
    """A template is {"Key": properties, "Task": properties, or a function of the key's resource that gives them}."""

    def __init__(self, account, evidence=AWS, *, retain=False):
        self.account, self.evidence, self.retain = account, evidence, retain
        self.id = HOME.arn("cloudformation", f"stack/shop/{uuid.uuid4()}")
        self.resources, self.named, self.sent, self.history = {}, {}, [], []
        self.status, self.earlier, self.times = "REVIEW_IN_PROGRESS", None, {}
        self.request_id, self.reason, self.stale = None, "", []
        """`stale` holds what the next readings of the stack give in place of the truth. `None` is the truth."""
        self.pause = lambda where: None
        """Called before each request, as "Update Task", after it, as "Update Task answered", and between them."""
        account.before.append(self._answer_call)

    def deploy(self, template, *, then_fail=False, update_back=False, cancel=None):
        """Returns whether it succeeded. `cancel` is a logical id, and the call of its function that it comes before."""
        creating, before, touched = self.status == "REVIEW_IN_PROGRESS", dict(self.resources), {}
        self._begin("CREATE_IN_PROGRESS" if creating else "UPDATE_IN_PROGRESS")
        undoing, ok = "ROLLBACK_IN_PROGRESS" if creating else "UPDATE_ROLLBACK_IN_PROGRESS", True
        for name in sorted(template):
            old, wanted = before.get(name), template[name]
            properties = wanted(self.resources.get("Key")) if callable(wanted) else wanted
            if old and old.properties == properties:
                if not self.evidence.clean_up:
                    self._note(name, "UPDATE_COMPLETE", old.id)
                continue
            interrupt = (cancel[1], undoing) if cancel and cancel[0] == name else None
            ok, touched[name] = self._request("Update" if old else "Create", name, properties, old, interrupt)
            self.resources[name] = touched[name]
            if not ok:
                break
        if ok:
            self._note("Service", "UPDATE_IN_PROGRESS")
            self.pause("Service")
            self._note("Service", "UPDATE_FAILED" if then_fail else "UPDATE_COMPLETE")
        if not ok or then_fail:
            self._roll_back(before, touched, undoing, update_back)
            return False
        if self.evidence.clean_up and not creating:
            self._enter("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS")
            self.pause("clean-up")
        self.resources = {name: self.resources[name] for name in template}
        for name in sorted(before, reverse=True):
            if name not in template or self.resources[name].id != before[name].id:
                self._delete(name, before[name], retainable=True, silently=not self.evidence.clean_up)
        self._end("CREATE_COMPLETE" if creating else "UPDATE_COMPLETE")
        return True

    def delete(self):
        self._begin("DELETE_IN_PROGRESS")
        for name in sorted(self.resources, reverse=True):
            self._delete(name, self.resources.pop(name), retainable=True)
            self.pause("deletion")
        self._end("DELETE_COMPLETE")

    def last(self, kind, name):
        return next(
            each for each in self.sent[::-1] if (each["RequestType"], each["LogicalResourceId"]) == (kind, name)
        )

    def deliver(self, event):
        _, handle, role = FUNCTIONS[event["LogicalResourceId"]]
        context = SimpleNamespace(get_remaining_time_in_millis=lambda: 900_000)
        handle(event, context, session=self.account.session_as(role), clock=self.account.clock)
        return json.loads(self.account.inbox.replies[event["ResponseURL"].removeprefix(self.account.inbox.url)][-1])

    def description(self):
        return {"StackStatus": self.status, **(self.times if self.evidence.times else {})}

    def _roll_back(self, before, touched, undoing, update_back):
        if self.status != undoing:
            self._enter(undoing)
        self.pause("rollback")
        self.resources = dict(before)
        for name, failed in touched.items():
            if (old := before.get(name)) and (failed.id == old.id or update_back):
                ok, self.resources[name] = self._request("Update", name, old.properties, failed)
                assert (ok, self.resources[name]) == (True, old), self.reason
        if undoing.startswith("UPDATE"):
            self._enter("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS")
        if self.evidence.clean_up:
            self.named |= {name: each.id for name, each in before.items()}
        for name, failed in sorted(touched.items(), reverse=True):
            if name not in before or failed.id != before[name].id:
                self._delete(name, failed)
        self._end(undoing.replace("IN_PROGRESS", "COMPLETE"))

    def _delete(self, name, resource, *, retainable=False, silently=False):
        if retainable and self.retain and name == "Key":
            self._note(name, "DELETE_SKIPPED", resource.id)
        else:
            assert self._request("Delete", name, resource.properties, resource, silently=silently)[0], self.reason

    def _request(self, kind, name, properties, old, interrupt=None, *, silently=False):
        """Returns whether it succeeded, and the resource as CloudFormation then knows it."""
        note = (lambda *_: None) if silently else self._note
        note(name, f"{kind.upper()}_IN_PROGRESS", old.id if old else "")
        signature = f"X-Amz-Date={self._now():%Y%m%dT%H%M%SZ}&" * self.evidence.signed
        event = {
            "RequestType": kind,
            "RequestId": self.request_id or str(uuid.uuid4()),
            "ResponseURL": f"{self.account.inbox.url}/reply?{signature}X-Amz-Signature={uuid.uuid4()}",
            "StackId": self.id,
            "LogicalResourceId": name,
            "ResourceType": FUNCTIONS[name][0],
            "ResourceProperties": properties,
            **({"PhysicalResourceId": old.id} if old else {}),
            **({"OldResourceProperties": old.properties} if kind == "Update" else {}),
        }
        self.pause(f"{kind} {name}")
        self.sent.append(event)
        reply = self._deliver_unless_cancelled(event, interrupt)
        self.stale.clear()
        if reply is None:
            return False, Resource(old.id if old else f"shop-{name}-INVENTED", properties)
        self.pause(f"{kind} {name} answered")
        ok, self.reason = reply["Status"] == "SUCCESS", reply.get("Reason", "")
        note(name, f"{kind.upper()}_{'COMPLETE' if ok else 'FAILED'}", reply["PhysicalResourceId"])
        if kind != "Delete":
            self.named[name] = reply["PhysicalResourceId"]
        return ok, Resource(reply["PhysicalResourceId"], properties, reply["Data"])

    def _deliver_unless_cancelled(self, event, interrupt):
        if not interrupt:
            return self.deliver(event)
        action, undoing = interrupt

        def cancel(call=None):
            if self.status != undoing and (call is None or call.action == action):
                self._note(event["LogicalResourceId"], f"{event['RequestType'].upper()}_FAILED")
                self._enter(undoing)

        self.account.before.append(cancel)
        self.deliver(event)
        self.account.before.remove(cancel)
        cancel()
        return None

    def _begin(self, status):
        self._enter(status)
        self.times = {"CreationTime": self._now()} if not self.times else self.times
        if status == "UPDATE_IN_PROGRESS":
            self.times = {**self.times, "LastUpdatedTime": self.history[0]["Timestamp"]}

    def _end(self, status):
        self.named = {name: each.id for name, each in self.resources.items()}
        self._enter(status)

    def _enter(self, status):
        self.earlier = self.description()
        self.account.clock.sleep(3)
        self.status = status
        self._note("shop", status, self.id)
        self.account.clock.sleep(1)

    def _note(self, name, status, physical_id=""):
        event = {"LogicalResourceId": name, "PhysicalResourceId": physical_id, "ResourceStatus": status}
        self.history.insert(0, {**event, "Timestamp": self._now()})

    def _now(self):
        return datetime.fromtimestamp(self.account.clock.now(), UTC)

    def _answer_call(self, call):
        if call.parameters.get("StackName") != self.id:
            return None
        if call.action == "cloudformation:DescribeStacks":
            return {"Stacks": [(self.stale and self.stale.pop(0)) or self.description()]}
        if call.action == "cloudformation:DescribeStackEvents":
            if not self.evidence.events:
                raise refusal()
            return {"StackEvents": self.history[:100]}
        if named := self.named.get(call.parameters["LogicalResourceId"]):
            return {"StackResourceDetail": {"PhysicalResourceId": named}}
        raise refusal("ValidationError", "It does not exist")
