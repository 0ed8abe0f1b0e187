"""Removing the provider from one region. No key and no declared secret is ever deleted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.stacks import processed_template
from pinned_secrets._internal.aws import change_sets, cloudformation, kms, layer_versions, ssm
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.s3 import Bucket
from pinned_secrets._internal.aws.session import Aws, chunks
from pinned_secrets._internal.model.commands import command_line
from pinned_secrets._internal.model.names import PROVIDER_STACK, SNAPSHOT_ROOT
from pinned_secrets._internal.stored.writes import OWNER_TAG
from pinned_secrets._internal.template.branches import section
from pinned_secrets_tools._internal.operate.pruning import Pruning
from pinned_secrets_tools._internal.provider import installed
from pinned_secrets_tools._internal.provider.dependents import dependents
from pinned_secrets_tools._internal.provider.installed import Installed

_KEYS, _LAYER = ("SnapshotKey", "EncryptionKey"), "CoreLayer"
"""Their logical ids. SAM adds a hash to the layer's."""
_OUR_OBJECT = re.compile(r"\w+-[0-9a-f]{32}\.zip|refresh/[0-9a-f-]{36}\.template")
"""What `install` and `refresh` upload."""


@dataclass(frozen=True)
class Leftover:
    """Something that stays."""

    what: str
    command: str
    """It deletes that."""


@dataclass
class Removal:
    """What goes from one region, and what stays."""

    region: str
    needed_by: dict[str, str] = field(default_factory=dict)
    """Why each of these stacks needs the provider."""
    refusal: str | None = None
    """Another reason to change nothing."""
    stack: str | None = None
    """Its id."""
    snapshots: list[str] = field(default_factory=list)
    layer_versions: list[str] = field(default_factory=list)
    objects: list[str] = field(default_factory=list)
    bucket: str | None = None
    stays: list[Leftover] = field(default_factory=list)

    @property
    def refused(self) -> bool:
        return bool(self.needed_by or self.refusal)

    @property
    def empty(self) -> bool:
        return not (self.stack or self.snapshots or self.layer_versions or self.objects or self.bucket)


def plan_removal(inventory: Inventory) -> Removal:
    """Without a stack, it finds what an earlier removal left."""
    aws, region = inventory.aws, inventory.home.region
    present = installed.find(aws)
    removal = Removal(region, dependents(aws), _refusal(aws, present) if present else None)
    if removal.refused:
        return removal
    made = _ever_made(aws)
    layers = [name for name, logical_id in made.items() if logical_id.startswith(_LAYER) and ":layer:" in name]
    pruning, bucket = Pruning(inventory), Bucket(aws, inventory.home)
    objects = bucket.keys()
    removal.stack = present.stack.id if present else None
    removal.snapshots = pruning.unused(min_age_days=0)
    removal.layer_versions = sorted(arn for arn in layers if layer_versions.exists(aws, arn))
    removal.objects = [key for key in objects or () if _OUR_OBJECT.fullmatch(key)]
    removal.bucket = bucket.name if objects == removal.objects else None

    keys = [name for name, logical_id in made.items() if logical_id in _KEYS]
    keys += filter(None, [present.stack.outputs.get("SnapshotKeyArn")] if present else ())
    if pruning.kept:
        what = f"Snapshots that are in use, or that can't be read: {len(pruning.kept)}. Once nothing uses them"
        removal.stays.append(Leftover(what, command_line("prune", "--min-age", 0, region=region)))
    removal.stays += [*_keys(aws, keys, needed=bool(pruning.kept)), *_parameters(inventory)]
    if objects and not removal.bucket:
        what = f"Bucket {bucket.name}, which holds files that aren't ours"
        removal.stays.append(Leftover(what, _aws(aws, "s3", "rb", f"s3://{bucket.name}", "--force")))
    return removal


def remove(inventory: Inventory, removal: Removal) -> str | None:
    """Returns why it stopped, if it did. The stack goes first: if it won't, nothing else has been touched."""
    aws = inventory.aws
    if needed_by := dependents(aws):
        return f"{', '.join(needed_by)} began to need the provider meanwhile, so nothing was changed."
    if removal.stack and (end := change_sets.delete_stack(aws, removal.stack)).status != "DELETE_COMPLETE":
        return f"The stack is {end.status}. {end.failure} Fix that, and run this again."
    Pruning(inventory).delete(removal.snapshots)
    for arn in removal.layer_versions:
        layer_versions.delete(aws, arn)
    bucket = Bucket(aws, inventory.home)
    for key in removal.objects:
        bucket.delete(key)
    if removal.bucket:
        bucket.remove()
    return None


def _refusal(aws: Aws, present: Installed) -> str | None:
    if present.name != PROVIDER_STACK:
        return f"Stack {present.name} holds the provider. Remove it as it was made, and run this again."
    if present.empty:
        return None
    if present.busy:
        return f"Stack {present.name} is {present.stack.status}. Wait until it has finished, and run this again."
    template = processed_template(aws, present.stack.id)
    if "ProviderRoleArn" not in section(template, "Outputs"):
        return f"Stack {present.name} lacks the provider's outputs, so it is some other stack."
    for name, resource in section(template, "Resources").items():
        if resource.get("Type") == "AWS::KMS::Key" and not str(resource.get("DeletionPolicy")).startswith("Retain"):
            return f"Deleting the stack would delete its key {name}. Give that key `DeletionPolicy: Retain` first."
    return None


def _ever_made(aws: Aws) -> dict[str, str]:
    """The logical id of all that a provider's stack has made, by physical id.

    Another stack's layer can have the same name as ours, so only these events tell which versions are ours.
    """
    stack_ids = cloudformation.ids_of(aws, PROVIDER_STACK)
    return dict(pair for each in stack_ids for pair in cloudformation.ever_made(aws, each).items())


def _keys(aws: Aws, names: list[str], *, needed: bool) -> Iterator[Leftover]:
    described = {}
    for name in names:
        try:
            key = kms.describe(aws, name, aws.region)
        except AwsError as error:
            if error.code != "NotFoundException":
                described[name] = ""  # Its state isn't known, so it is listed.
        else:
            if key["KeyState"] != "PendingDeletion":
                described[key["Arn"]] = key.get("Description", "")
    for name, description in described.items():
        what = f"Key {name.rpartition('/')[2]}" + (f" ({description.rstrip('.')})" if description else "")
        caution = "Once those snapshots are gone, and nothing else needs it" if needed else "If nothing else needs it"
        yield Leftover(f"{what}. {caution}", _aws(aws, "kms", "schedule-key-deletion", "--key-id", name))


def _parameters(inventory: Inventory) -> Iterator[Leftover]:
    aws = inventory.aws
    for name in ssm.tagged(aws, OWNER_TAG, "0123456789abcdef"):  # The tag starts with a stack's uuid.
        if not name.startswith(SNAPSHOT_ROOT) and OWNER_TAG in (ssm.tags_if_exists(aws, name) or ()):
            yield Leftover(f"Declared secret {name}", _aws(aws, "ssm", "delete-parameter", "--name", name))
    for names in chunks(sorted(inventory.markers), 10):
        what = f"Revocation markers ({len(names)}), which still hold after a reinstall"
        yield Leftover(what, _aws(aws, "ssm", "delete-parameters", "--names", *names))


def _aws(aws: Aws, *words: str) -> str:
    return command_line(*words, program="aws", region=aws.region)
