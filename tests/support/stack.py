"""CloudFormation's side of a custom resource. It checks the protocol on every reply."""

import json
import uuid
from dataclasses import dataclass
from types import SimpleNamespace

from pinned_secrets._internal.resources.task_definition.function import handle
from tests.support.provider import HOME, SERVICE_TOKEN


def task(secrets=None, *, image="web:1", settings=None, container=None, **more):
    """Properties with one container. A secret is its `ValueFrom`, or the rest of its entry."""
    secrets = {"DB": "/shop/db:1"} if secrets is None else secrets
    entries = [
        {"Name": name, **(each if isinstance(each, dict) else {"ValueFrom": each})} for name, each in secrets.items()
    ]
    properties = {
        "Family": "shop",
        "ExecutionRoleArn": HOME.role_arn("exec"),
        "ContainerDefinitions": [
            {"Name": "web", "Image": image, "Memory": "128", "Secrets": entries, **(container or {})}
        ],
        "PinnedSecrets": settings,
        **more,
    }
    return {key: value for key, value in properties.items() if value is not None}


def current(name):
    return {"ValueFrom": name, "Type": "SecureString"}


@dataclass
class Reply:
    ok: bool
    id: str
    reason: str


class Stack:
    """With `emulated`, statuses and names change in ministack's order instead of AWS's."""

    def __init__(self, account, name="shop", *, logical_id="Task", emulated=False):
        self.account, self.logical_id, self.emulated = account, logical_id, emulated
        self.id = HOME.arn("cloudformation", f"stack/{name}/{uuid.uuid4()}")
        self.status, self.tags, self.named = "REVIEW_IN_PROGRESS", {}, None
        self.revision = self.properties = None
        self.seconds, self.sent, self.copies = 900, [], 1
        account.stacks[self.id] = self

    def description(self):
        return {"StackStatus": self.status, "Tags": [{"Key": key, "Value": value} for key, value in self.tags.items()]}

    def send(self, kind, properties, physical_id=None, old=None):
        event = {
            "RequestType": kind,
            "RequestId": "reused",
            "StackId": self.id,
            "LogicalResourceId": self.logical_id,
            "ResourceType": "Custom::PinnedTaskDefinition",
            "ResourceProperties": {"ServiceToken": SERVICE_TOKEN, **properties},
            **({"PhysicalResourceId": physical_id} if physical_id else {}),
            **({"OldResourceProperties": {"ServiceToken": SERVICE_TOKEN, **old}} if old else {}),
        }
        self.sent.append(event)
        self.awaiting = kind
        first, *duplicates = (self.deliver(event) for _ in range(self.copies))
        self.awaiting = None
        assert all((each.ok, each.id) == (first.ok, first.id) for each in duplicates)
        return first

    def deliver(self, event):
        path = f"/{uuid.uuid4()}?Signature=SIGNED"
        context = SimpleNamespace(get_remaining_time_in_millis=lambda: self.seconds * 1000)
        account = self.account
        handle(
            {**event, "ResponseURL": account.inbox.url + path}, context, session=account.session, clock=account.clock
        )
        (body,) = account.inbox.replies[path]
        reply = json.loads(body)
        assert len(body) <= 4096
        assert reply["PhysicalResourceId"]
        assert all(reply[key] == event[key] for key in ("StackId", "RequestId", "LogicalResourceId"))
        assert (reply["Status"], bool(reply.get("Reason"))) in (("SUCCESS", False), ("FAILED", True))
        if event["RequestType"] == "Delete" or (reply["Status"] == "FAILED" and "PhysicalResourceId" in event):
            assert reply["PhysicalResourceId"] == event["PhysicalResourceId"]
        if event["RequestType"] != "Delete":
            assert reply["Data"] == {"TaskDefinitionArn": reply["PhysicalResourceId"]}
        return Reply(reply["Status"] == "SUCCESS", reply["PhysicalResourceId"], reply.get("Reason", ""))

    def deploy(self, properties):
        """Creates or updates, and returns the revision."""
        reply = self.attempt(properties)
        assert reply.ok, reply.reason
        return reply.id

    def refused(self, properties):
        """Returns the reason, once the stack has rolled back."""
        before = self.account.active()
        reply = self.attempt(properties)
        assert not reply.ok
        assert self.account.active() == before
        return reply.reason

    def attempt(self, properties, *, then_fail=False, update_back=False, meanwhile=lambda: None):
        """`then_fail`: a later resource fails. `update_back`: a replacement's rollback sends an Update too."""
        old = self.revision
        self.status = "UPDATE_IN_PROGRESS" if old else "CREATE_IN_PROGRESS"
        reply = self.send("Update" if old else "Create", properties, old, self.properties)
        if not (self.emulated and old):
            self.named = reply.id
        meanwhile()
        if reply.ok and not then_fail:
            if old and reply.id != old:
                self.status = self.status if self.emulated else "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"
                assert self.send("Delete", self.properties, old).ok
            self.status, self.named = "UPDATE_COMPLETE", reply.id
            self.revision, self.properties = reply.id, properties
        elif old:
            self._roll_back(reply.id, properties, update_back)
        else:
            self.status = "ROLLBACK_IN_PROGRESS"
            assert self.send("Delete", properties, reply.id).ok
            self.status, self.named = "ROLLBACK_COMPLETE", None
        return reply

    def _roll_back(self, answered, properties, update_back):
        self.status = "UPDATE_ROLLBACK_IN_PROGRESS"
        if answered == self.revision or update_back:
            back = self.send("Update", self.properties, answered, properties)
            assert (back.ok, back.id) == (True, self.revision)
        if answered != self.revision:
            self.status = "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS"
            self.named = answered if self.emulated else self.revision
            assert self.send("Delete", properties, answered).ok
        self.status, self.named = "UPDATE_ROLLBACK_COMPLETE", self.revision

    def delete(self, *, only_resource=False):
        removing = "UPDATE_IN_PROGRESS" if self.emulated else "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"
        self.status = removing if only_resource else "DELETE_IN_PROGRESS"
        reply = self.send("Delete", self.properties, self.revision)
        self.status = "UPDATE_COMPLETE" if only_resource else "DELETE_COMPLETE" if reply.ok else "DELETE_FAILED"
        if reply.ok:
            self.revision = self.properties = self.named = None
        return reply
