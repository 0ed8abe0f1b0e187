"""CloudFormation's side of a declared secret, and an account whose provider may write."""

import contextlib
import json
import uuid
from dataclasses import dataclass
from types import SimpleNamespace

from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.resources.secure_string.function import handle
from pinned_secrets._internal.stored import ciphertext
from tests.support.account import open_account
from tests.support.provider import HOME

NAME = "/shop/key"
TOKEN = HOME.arn("lambda", "function:pinned-secrets-secure-string")


@contextlib.contextmanager
def open_writable_account(names="/shop/*"):
    with open_account() as account:
        account.configure_provider(WritableNames=names)
        key_policy = json.dumps(account.installed.properties("EncryptionKey")["KeyPolicy"])
        account.encryption_key = account.kms.create_key(Policy=key_policy)["KeyMetadata"]["Arn"]
        yield account


def generated(serial=1, name=NAME, **more):
    return {"Name": name, "Generate": {"Length": "40", "Serial": str(serial)}, **more}


def encrypted(account, value, name=NAME, *, home=HOME, **more):
    parameter = Parameter(home, name)
    blob = account.kms.encrypt(
        KeyId=account.encryption_key, Plaintext=value.encode(), EncryptionContext=ciphertext.context(parameter)
    )["CiphertextBlob"]
    return {"Name": name, "Encrypted": ciphertext.pack(blob, parameter), **more}


def tagged(**tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def read(account, name=NAME, version=None):
    """`None` if there is no such parameter or version."""
    found = account.ssm.get_parameters(Names=[f"{name}:{version}" if version else name], WithDecryption=True)
    return found["Parameters"][0]["Value"] if found["Parameters"] else None


def latest(account, name=NAME):
    return str(account.ssm.get_parameter(Name=name)["Parameter"]["Version"])


def tags(account, name=NAME):
    found = account.ssm.list_tags_for_resource(ResourceType="Parameter", ResourceId=name)["TagList"]
    return {tag["Key"]: tag["Value"] for tag in found}


def user_tags(account, name=NAME):
    return {key: value for key, value in tags(account, name).items() if not key.startswith("pinned-secrets:")}


@dataclass
class Reply:
    ok: bool
    id: str
    version: str | None
    written_at: str | None
    reason: str


class SecretStack:
    """A stack of one declared secret. `name` and `version` are what `Ref` and `GetAtt` give."""

    def __init__(self, account, logical_id="Key"):
        self.account, self.logical_id = account, logical_id
        self.id = HOME.arn("cloudformation", f"stack/shop/{uuid.uuid4()}")
        self.status, self.tags = "REVIEW_IN_PROGRESS", {}
        self.name = self.version = self.properties = self.request_id = None
        self.sent, self.bodies, self.copies = [], [], 1
        account.stacks[self.id] = self

    @property
    def value(self):
        return read(self.account, self.name, self.version)

    def description(self):
        return {"StackStatus": self.status, "Tags": tagged(**self.tags)}

    def event(self, kind, properties, physical_id=None, old=None):
        return {
            "RequestType": kind,
            "RequestId": self.request_id or str(uuid.uuid4()),
            "StackId": self.id,
            "LogicalResourceId": self.logical_id,
            "ResourceType": "Custom::PinnedSecureString",
            "ResourceProperties": {"ServiceToken": TOKEN, **properties},
            **({"PhysicalResourceId": physical_id} if physical_id else {}),
            **({"OldResourceProperties": {"ServiceToken": TOKEN, **old}} if old else {}),
        }

    def send(self, *event):
        self.sent.append((self.status, self.event(*event)))
        self.awaiting = event[0]
        first, *duplicates = (self.deliver(self.sent[-1][1]) for _ in range(self.copies))
        self.awaiting = None
        assert all(each == first for each in duplicates)
        return first

    def deliver(self, event):
        path, account = f"/{uuid.uuid4()}?Signature=SIGNED", self.account
        context = SimpleNamespace(get_remaining_time_in_millis=lambda: 300_000)
        handle(
            {**event, "ResponseURL": account.inbox.url + path},
            context,
            session=account.session_as("SecureStringRole"),
            clock=account.clock,
        )
        (body,) = account.inbox.replies[path]
        self.bodies.append(body.decode())
        reply = json.loads(body)
        ok, physical_id, data = reply["Status"] == "SUCCESS", reply["PhysicalResourceId"], reply["Data"]
        assert ok != bool(reply.get("Reason"))
        if event["RequestType"] == "Delete" or (not ok and "PhysicalResourceId" in event):
            assert physical_id == event["PhysicalResourceId"]
        if event["RequestType"] == "Update" or (ok and event["RequestType"] == "Create"):
            assert data.keys() == {"Arn", "Version", "WrittenAt"}
            assert data["Arn"] == HOME.arn("ssm", f"parameter{physical_id}")
        return Reply(ok, physical_id, data.get("Version"), data.get("WrittenAt"), reply.get("Reason", ""))

    def deploy(self, properties):
        """Returns the version."""
        reply = self.attempt(properties)
        assert reply.ok, reply.reason
        return reply.version

    def refused(self, properties):
        """Returns the reason, once the stack has rolled back."""
        reply = self.attempt(properties)
        assert not reply.ok
        return reply.reason

    def attempt(self, properties, *, then_fail=False, update_back=False, meanwhile=lambda: None):
        """`then_fail`: a later resource fails. `update_back`: a replacement's rollback sends an Update too."""
        old = self.name
        self.status = "UPDATE_IN_PROGRESS" if old else "CREATE_IN_PROGRESS"
        reply = self.send("Update" if old else "Create", properties, old, self.properties)
        meanwhile()
        if reply.ok and not then_fail:
            if old and reply.id != old:
                self.status = "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"
                assert self.send("Delete", self.properties, old).ok
            self.status, self.name, self.version = "UPDATE_COMPLETE", reply.id, reply.version
            self.properties = properties
        elif old:
            self.status = "UPDATE_ROLLBACK_IN_PROGRESS"
            if reply.id == old or update_back:
                back = self.send("Update", self.properties, reply.id, properties)
                assert (back.ok, back.id) == (True, old)
                self.version = back.version
            if reply.id != old:
                self.status = "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS"
                assert self.send("Delete", properties, reply.id).ok
            self.status = "UPDATE_ROLLBACK_COMPLETE"
        else:
            self.status = "ROLLBACK_IN_PROGRESS"
            assert self.send("Delete", properties, reply.id).ok
            self.status = "ROLLBACK_COMPLETE"
        return reply

    def delete(self):
        self.status = "DELETE_IN_PROGRESS"
        reply = self.send("Delete", self.properties, self.name)
        self.status = "DELETE_COMPLETE" if reply.ok else "DELETE_FAILED"
        if reply.ok:
            self.name = self.version = self.properties = None
        return reply
