"""CloudFormation's request to a custom resource, and the reply to it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pinned_secrets.names import MACRO, digest
from pinned_secrets.snapshot import Owner

MAX_REPLY_BYTES = 4096
NOT_CREATED = "pinned-secrets:not-created"
_CUT = "\n[Cut short. The whole message is in the log of the function pinned-secrets-task-definition.]"


@dataclass(frozen=True)
class Event:
    type: str
    owner: Owner
    physical_id: str | None
    properties: dict[str, Any] = field(repr=False)
    old_properties: dict[str, Any] = field(repr=False)

    @classmethod
    def read(cls, raw: Mapping[str, Any]) -> "Event":
        return cls(
            raw["RequestType"],
            Owner(raw["StackId"], raw["LogicalResourceId"]),
            raw.get("PhysicalResourceId") if raw["RequestType"] != "Create" else None,
            _own(raw.get("ResourceProperties")),
            _own(raw.get("OldResourceProperties")),
        )

    @property
    def name(self) -> str:
        """The logical id as the user wrote it."""
        extras = self.properties.get(MACRO)
        return (
            str(extras.get("LogicalId", self.owner.logical_id)) if isinstance(extras, dict) else self.owner.logical_id
        )

    @property
    def hash(self) -> str:
        return digest(self.properties)

    @property
    def old_hash(self) -> str:
        return digest(self.old_properties)


def reply(raw: Mapping[str, Any], physical_id: str | None, failure: str | None) -> bytes:
    """Every reply has the attribute: without it, `GetAtt` breaks in a rollback too."""
    physical_id = physical_id or raw.get("PhysicalResourceId") or NOT_CREATED
    body = {
        "Status": "SUCCESS" if failure is None else "FAILED",
        "PhysicalResourceId": physical_id,
        **{key: raw.get(key) for key in ("StackId", "RequestId", "LogicalResourceId")},
        "Data": {} if raw.get("RequestType") == "Delete" else {"TaskDefinitionArn": physical_id},
    }

    def encoded(reason: str | None) -> bytes:
        return json.dumps({**body, "Reason": reason} if reason else body).encode()

    if failure is None or len(encoded(failure)) <= MAX_REPLY_BYTES:
        return encoded(failure)
    kept = failure[:MAX_REPLY_BYTES]
    while kept and len(encoded(kept + _CUT)) > MAX_REPLY_BYTES:
        kept = kept[:-16]
    return encoded(kept + _CUT)


def _own(properties: Mapping[str, Any] | None) -> dict[str, Any]:
    return {key: value for key, value in (properties or {}).items() if key not in ("ServiceToken", "ServiceTimeout")}
