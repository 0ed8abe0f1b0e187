"""A registered task definition revision, and the secrets that it names."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pinned_secrets._internal.model.names import SNAPSHOT_ROOT
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Kind, Location, Parameter, Source, parse
from pinned_secrets._internal.stored.snapshot_names import text_name

_ARN = re.compile(r"arn:[\w-]+:ecs:[\w-]+:\d+:task-definition/[\w-]+:\d+")
CREDENTIALS = "RepositoryCredentials"


def is_revision_arn(text: str | None) -> bool:
    return bool(text and _ARN.fullmatch(text))


def short_name(revision: str) -> str:
    """`family:number`, from that or from an ARN."""
    return revision.rpartition("/")[2]


def family_of(revision: str) -> str:
    return short_name(revision).partition(":")[0]


def number_of(revision: str) -> int:
    return int(revision.rpartition(":")[2])


def secret_lists(container: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Where a container of the API's shape holds secrets: each object, and its key."""
    for holder, key in ((container, "secrets"), (container.get("logConfiguration"), "secretOptions")):
        if isinstance(holder, dict) and key in holder:
            yield holder, key


@dataclass(frozen=True)
class Slot:
    """One secret of one container."""

    container: str
    variable: str
    source: Source | None
    """`None` if its `valueFrom` can't be read."""

    @property
    def snapshot(self) -> Parameter | None:
        source = self.source
        return source if isinstance(source, Parameter) and source.name.startswith(SNAPSHOT_ROOT) else None


@dataclass(frozen=True)
class Revision:
    """A revision as ECS describes it."""

    definition: dict[str, Any]
    tags: dict[str, str]

    @property
    def arn(self) -> str:
        return str(self.definition["taskDefinitionArn"])

    @property
    def name(self) -> str:
        return short_name(self.arn)

    @property
    def active(self) -> bool:
        return self.definition.get("status") == "ACTIVE"

    @property
    def images(self) -> dict[str, str]:
        return {each["name"]: each.get("image", "") for each in self.definition["containerDefinitions"]}

    @property
    def slots(self) -> Iterator[Slot]:
        for container in self.definition["containerDefinitions"]:
            for holder, key in secret_lists(container):
                prefix = "" if key == "secrets" else "log:"
                for secret in holder[key] or ():
                    yield Slot(container["name"], prefix + secret["name"], self._source(secret["valueFrom"], None))
            if credentials := (container.get("repositoryCredentials") or {}).get("credentialsParameter"):
                yield Slot(container["name"], CREDENTIALS, self._source(credentials, Kind.SECRETS_MANAGER))

    @property
    def snapshots(self) -> set[str]:
        return {snapshot.name for slot in self.slots if (snapshot := slot.snapshot)}

    @property
    def parameters(self) -> set[str]:
        """All that must be kept for it: its snapshots, and the texts of any that are composed."""
        return self.snapshots | set(map(text_name, self.snapshots))

    def _source(self, value_from: str, kind: Kind | None) -> Source | None:
        try:
            return parse(value_from, Location.of(self.arn), kind)
        except Invalid:
            return None
