"""What keeps each of many revisions from launching, as far as a few calls tell. `verify` tells all of one revision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pinned_secrets._internal.account.images import unavailable
from pinned_secrets._internal.account.inventory import Inventory, Stored
from pinned_secrets._internal.account.pins import Standing, pins_in
from pinned_secrets._internal.account.sources import Sources
from pinned_secrets._internal.model.images import ecr_image
from pinned_secrets._internal.model.revisions import Slot

Parts = tuple[Sequence[Slot], Mapping[str, str]]
"""A revision's secrets, and its images by container."""


@dataclass(frozen=True)
class Obstacles:
    """Those of one revision."""

    blocking: list[str] = field(default_factory=list)
    revoked: list[str] = field(default_factory=list)
    """A version that Secrets Manager serves itself doesn't block."""


def find_obstacles(
    inventory: Inventory, revisions: Mapping[str, Parts], stored: Mapping[str, Stored]
) -> dict[str, Obstacles]:
    slots = list(dict.fromkeys(slot for held, _ in revisions.values() for slot in held))
    of_slot = {slot: Obstacles() for slot in slots}
    doubted = [
        slot
        for slot in slots
        if not slot.snapshot or slot.snapshot.name not in stored or stored[slot.snapshot.name].fault
    ]
    for pin in Sources(inventory).judged([pin for slot in doubted for pin in pins_in(slot, stored)]):
        slot, found = pin.slot, of_slot[pin.slot]
        if pin.standing is Standing.REVOKED:
            found.revoked.append(str(pin.source))
        if slot.snapshot:
            found.revoked.extend(map(str, [] if pin.source else inventory.revoked_in(slot.snapshot.name)))
            found.blocking.append(f"the snapshot of {slot.container}/{slot.variable} is gone or changed")
        elif pin.standing in (Standing.DROPPED, Standing.GONE):
            found.blocking.append(f"Secrets Manager no longer has {pin.source}")

    images = {text: image for _, held in revisions.values() for text in held.values() if (image := ecr_image(text))}
    gone = {image for image, error in unavailable(inventory.aws, images.values()).items() if error is None}

    def of_revision(held: Sequence[Slot], pulled: Mapping[str, str]) -> Obstacles:
        blocking = [reason for slot in held for reason in of_slot[slot].blocking]
        blocking += [f"the image of {name} is gone" for name, text in pulled.items() if images.get(text) in gone]
        revoked = (version for slot in held for version in of_slot[slot].revoked)
        return Obstacles(list(dict.fromkeys(blocking)), list(dict.fromkeys(revoked)))

    return {name: of_revision(*parts) for name, parts in revisions.items()}
