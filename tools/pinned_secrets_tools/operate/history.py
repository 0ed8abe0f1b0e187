"""What each revision of a family holds, and how it differs from the one before."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pinned_secrets.aws import ecs, ssm
from pinned_secrets.reference import Location, Parameter, Secret, Source, parse
from pinned_secrets.revision import Revision, Slot, number_of
from pinned_secrets.stored.snapshots import stem
from pinned_secrets_tools.errors import UsageError
from pinned_secrets_tools.operate.inventory import Inventory, Stored

_BOOKKEEPING = {
    "taskDefinitionArn",
    "revision",
    "status",
    "registeredAt",
    "registeredBy",
    "deregisteredAt",
    "requiresAttributes",
}


@dataclass(frozen=True)
class Pin:
    container: str
    variable: str
    state: str
    """`pinned`, `composed`, `floating` or `gone`."""
    sources: tuple[str, ...]
    """Each in the form of a `ValueFrom`."""
    snapshot: str | None

    def __str__(self) -> str:
        return " + ".join(self.sources) + ("" if self.state == "pinned" else f" ({self.state})")


@dataclass(frozen=True)
class Entry:
    revision: str
    arn: str
    status: str
    registered_at: str | None
    images: dict[str, str]
    pins: list[Pin]
    changes: list[str]
    services: list[str]


def history(inventory: Inventory, family: str, limit: int | None) -> list[Entry]:
    """Newest first."""
    arns = [arn for status in ("ACTIVE", "INACTIVE") for arn in ecs.list_revisions(inventory.aws, family, status)]
    if not arns:
        raise UsageError(
            f"{inventory.home.region} has no task definition family {family}. Check the name and --region."
        )
    revisions = inventory.revisions(sorted(arns, key=number_of, reverse=True)[: limit and limit + 1])
    snapshots = inventory.snapshots_of(revisions)
    return [
        Entry(
            revision.name,
            revision.arn,
            revision.definition["status"],
            (moment := revision.definition.get("registeredAt")) and moment.isoformat(timespec="seconds"),
            revision.images,
            pins(revision, snapshots),
            changes(before, revision, snapshots) if before else [],
            inventory.runners.get(revision.name, []),
        )
        for revision, before in zip(revisions[:limit], [*revisions[1:], None], strict=False)
    ]


def pins(revision: Revision, snapshots: Mapping[str, Stored]) -> list[Pin]:
    return [_pin(slot, snapshots, Location.of(revision.arn)) for slot in revision.slots]


def changes(old: Revision, new: Revision, snapshots: Mapping[str, Stored]) -> list[str]:
    before, after = ({f"{pin.container}/{pin.variable}": pin for pin in pins(each, snapshots)} for each in (old, new))
    found = list(
        _differences(
            {f"{name} image": image for name, image in old.images.items()},
            {f"{name} image": image for name, image in new.images.items()},
        )
    )
    found += _differences({key: str(pin) for key, pin in before.items()}, {key: str(pin) for key, pin in after.items()})
    for key in sorted(before.keys() & after.keys()):
        was, now = ((pins[key].snapshot or "").rpartition("/")[2] for pins in (before, after))
        if str(before[key]) == str(after[key]) and was != now:
            found.append(
                f"{key}: {'its source was recreated' if stem(was) == stem(now) else 'the text around it changed'}"
            )
    return found + (["other settings"] if _rest(old) != _rest(new) else [])


def references(inventory: Inventory, revision: Revision) -> list[dict[str, Any]]:
    """The revision's pins, as a template writes them."""
    found = [pin for pin in pins(revision, inventory.snapshots_of([revision])) if pin.state != "floating"]
    sources = {text: parse(text, inventory.home) for pin in found if pin.state != "gone" for text in pin.sources}
    current = ssm.describe(inventory.aws, (each for each in sources.values() if isinstance(each, Parameter)))
    plain = {text for text, source in sources.items() if source.arn in current and not current[source.arn].secure}
    return [
        {
            "container": pin.container,
            "variable": pin.variable,
            "state": pin.state,
            "references": [_reference(text, sources[text], text in plain) for text in pin.sources if text in sources],
        }
        for pin in found
    ]


def _reference(text: str, source: Source, plain: bool) -> str:
    if isinstance(source, Secret):
        return f"{{{{resolve:secretsmanager:{source.arn}:SecretString:{source.key}::{source.version}}}}}"
    return f"{{{{resolve:{'ssm' if plain else 'ssm-secure'}:{text}}}}}"


def _pin(slot: Slot, snapshots: Mapping[str, Stored], home: Location) -> Pin:
    if slot.snapshot is None:
        state = "pinned" if isinstance(slot.source, Secret) and slot.source.version else "floating"
        return Pin(slot.container, slot.variable, state, (slot.source.value_from(home) if slot.source else "?",), None)
    name = slot.snapshot.name
    description = snapshots[name].description if name in snapshots else None
    if description is None:
        return Pin(slot.container, slot.variable, "gone", (name.rpartition("/")[2].rpartition(".")[0],), name)
    sources = tuple(origin.source.value_from(home) for origin in description.origins)
    return Pin(slot.container, slot.variable, "composed" if description.composed else "pinned", sources, name)


def _differences(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            yield f"{key}: {old.get(key, '(none)')} -> {new.get(key, '(none)')}"


def _rest(revision: Revision) -> Any:
    def without(node: Any) -> Any:
        if isinstance(node, dict):
            return {
                key: without(value) for key, value in node.items() if key not in ("image", "secrets", "secretOptions")
            }
        return [without(item) for item in node] if isinstance(node, list) else node

    return without({key: value for key, value in revision.definition.items() if key not in _BOOKKEEPING})
