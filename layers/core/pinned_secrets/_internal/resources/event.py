"""CloudFormation's request to a custom resource's function."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pinned_secrets._internal.model.names import digest
from pinned_secrets._internal.preflight.spec import family_for, name_of
from pinned_secrets._internal.stored.receipts import receipt
from pinned_secrets._internal.stored.snapshots import Owner


@dataclass(frozen=True)
class Event:
    """A Create, Update or Delete."""

    type: str
    owner: Owner
    physical_id: str | None
    properties: dict[str, Any] = field(repr=False)
    old_properties: dict[str, Any] = field(repr=False)
    request_id: str = ""
    url: str = field(default="", repr=False)

    @classmethod
    def read(cls, raw: Mapping[str, Any]) -> "Event":
        return cls(
            raw["RequestType"],
            Owner(raw["StackId"], raw["LogicalResourceId"]),
            raw.get("PhysicalResourceId") if raw["RequestType"] != "Create" else None,
            _own(raw.get("ResourceProperties")),
            _own(raw.get("OldResourceProperties")),
            raw.get("RequestId", ""),
            raw.get("ResponseURL", ""),
        )

    @property
    def name(self) -> str:
        """The logical id as the user wrote it."""
        return name_of(self.properties, self.owner)

    def family(self, properties: Mapping[str, Any]) -> str:
        """The family that its properties, or its old ones, ask for."""
        return str(family_for(properties, self.owner, self.name))

    @property
    def hash(self) -> str:
        return digest(self.properties)

    @property
    def old_hash(self) -> str:
        return digest(self.old_properties)

    @property
    def receipt(self) -> str:
        return receipt(self.request_id, self.hash, self.old_hash, self.url)

    @property
    def sent(self) -> int:
        """When CloudFormation signed its URL, in milliseconds, rounded down to a second. 0 if the URL doesn't say."""
        signed = re.search(r"[?&]X-Amz-Date=(\d{8}T\d{6}Z)", self.url)
        return round(datetime.fromisoformat(signed[1]).timestamp() * 1000) if signed else 0


def _own(properties: Mapping[str, Any] | None) -> dict[str, Any]:
    return {key: value for key, value in (properties or {}).items() if key not in ("ServiceToken", "ServiceTimeout")}
