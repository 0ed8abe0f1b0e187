"""What a template asks of one declared secret."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pinned_secrets._internal.model import declaration_rules
from pinned_secrets._internal.model.names import digest
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.model.secret_values import Generate


@dataclass(frozen=True)
class Declaration:
    """A resource's properties, with their defaults filled in."""

    name: str
    generate: Generate | None
    encrypted: str = field(repr=False)
    key_id: str
    description: str
    tags: dict[str, str]

    @classmethod
    def read(cls, properties: Mapping[str, Any]) -> "Declaration":
        """Takes properties in which `rules.mistakes` finds none."""
        return cls(
            name=properties["Name"],
            generate=declaration_rules.read_generate(properties["Generate"]) if "Generate" in properties else None,
            encrypted="".join(properties.get("Encrypted", "").split()),
            key_id=properties.get("KeyId", "alias/aws/ssm"),
            description=properties.get("Description", ""),
            tags={tag["Key"]: tag["Value"] for tag in properties.get("Tags", ())},
        )

    @classmethod
    def if_valid(cls, properties: Mapping[str, Any], home: Location) -> "Declaration | None":
        """For the properties of an earlier event, which may be why it failed. WritableNames may have changed since."""
        return None if any(declaration_rules.mistakes(properties, home, ["*"])) else cls.read(properties)

    @property
    def fingerprint(self) -> str:
        """A hash of all that a version of the parameter is written from. It is stored, so it must never change."""
        return digest([self._source, self.key_id, self.description], 12)

    @property
    def source_hash(self) -> str:
        """A hash of `Generate` or `Encrypted` alone. It is stored too."""
        return digest(self._source, 6)

    @property
    def _source(self) -> object:
        how = self.generate
        return [how.length, how.exclude_characters, how.exclude_punctuation, how.serial] if how else self.encrypted
