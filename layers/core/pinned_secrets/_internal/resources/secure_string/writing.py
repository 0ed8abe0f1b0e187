"""Creating, updating and deleting one resource's parameter. Its owner tag, set as it is created, says whose it is."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pinned_secrets._internal.aws import kms, ssm
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.log import logger
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.declaration import Declaration
from pinned_secrets._internal.model.phases import Phase
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.model.secret_values import storable
from pinned_secrets._internal.resources.dispatch import refuse_if_abandoned, too_late
from pinned_secrets._internal.resources.event import Event
from pinned_secrets._internal.resources.moment import Moment, Timing
from pinned_secrets._internal.resources.secure_string.decision import decide, not_ours, user_tags
from pinned_secrets._internal.resources.secure_string.lock import locked
from pinned_secrets._internal.stored import ciphertext
from pinned_secrets._internal.stored.receipts import alike
from pinned_secrets._internal.stored.snapshots import Owner
from pinned_secrets._internal.stored.writes import OWNER_TAG, Record, Version

_LAG_SECONDS = 10
"""A read just after a create can miss."""


def own_tags(aws: Aws, owner: Owner, name: str) -> dict[str, str] | None:
    """`None` unless that resource created the parameter."""
    for _ in aws.patiently(_LAG_SECONDS):
        if OWNER_TAG in (tags := ssm.tags_if_exists(aws, name) or {}):
            return tags if tags[OWNER_TAG] == owner.path else None
    return None


@dataclass(frozen=True)
class Writer:
    """Acts for one event. Its methods raise `Invalid` for what the user must fix."""

    aws: Aws
    event: Event
    moment: Moment

    def create(self, new: Declaration) -> Version:
        text = self._value(new)
        first = Version("1", self._now(), new.source_hash)
        record = self._on(Record(), new.fingerprint, first)
        tags = {**user_tags(new, self.moment.tags), OWNER_TAG: self.event.owner.path, **record.tags()}
        found: dict[str, str] | None = None

        def write() -> bool:
            nonlocal found
            ssm.create(self.aws, new.name, text, key_id=new.key_id, description=new.description, tags=tags)
            found = ssm.tags_if_exists(self.aws, new.name)
            return found is not None

        with _explained(new):
            ssm.until_stored(self.aws, write)
        if found is None:
            raise Invalid(f"Parameter Store didn't store {new.name}. Deploy again.", code="aws-error")
        if not tags.items() <= found.items():
            # It is still ours if a copy of this event made it, or a retention policy left it.
            return self.update(new, None)
        self._log("Created a parameter", new.name, version=first.number)
        return first

    def update(self, new: Declaration, old: Declaration | None) -> Version:
        """The version is on record before anyone hears of it. Without `old`, it takes a retained parameter back."""
        if own_tags(self.aws, self.event.owner, new.name) is None:
            raise not_ours(new.name, ssm.tags_if_exists(self.aws, new.name), was_ours=old is not None)
        with locked(self.aws, new.name) as (aws, tags):
            record = Record.read(tags)
            served = record.version_of(new) if alike(self.event.receipt, record.receipts) else None
            if self._is_copy(record, old):
                if not served:
                    raise too_late()
                return served
            kept = served or decide(new, old, tags, self.event.owner, self.moment.tags)
            refuse_if_abandoned(self.event, aws)  # Within the turn, so a rollback either sees this write or stops it.
            self._retag(aws, new, old, tags)
            version = kept._replace(source=new.source_hash) if kept else self._write(aws, new, record)
            leaving = old.fingerprint if old else record.current
            after = self._on(record if kept else replace(record, attempted=0), new.fingerprint, version, leaving)
            ssm.tag(aws, new.name, (after if old else replace(after, found=leaving)).tags())
            return version

    def restore(self, restored: Declaration, undone: Declaration) -> None:
        """Puts the tags back, and notes which version the stack is on again."""
        with locked(self.aws, restored.name) as (aws, tags):
            record = Record.read(tags)
            if (version := record.version_of(restored)) and not self._is_copy(record, undone):
                ssm.tag(aws, restored.name, self._on(record, restored.fingerprint, version).tags())
                if restored.tags != undone.tags:
                    self._retag(aws, restored, undone, tags)

    def delete(self, name: str, declared: Declaration | None) -> None:
        """A failed deploy ends only a parameter that it created."""
        tags = own_tags(self.aws, self.event.owner, name)
        if tags is None:
            self._log("Deleted nothing, since this resource has no such parameter", name)
            return
        record = Record.read(tags)
        if self._ends(record, declared, answered=name == self.event.physical_id):
            ssm.delete(self.aws, [name])
            self._log("Deleted a parameter", name)
            return
        self._log("Kept a parameter that this request isn't known to end", name)
        found = record.versions.get(record.found)
        if found and self.moment.phase.undoing and self._undoes(record, declared, answered=True):
            ssm.tag(self.aws, name, self._on(record, record.found, found).tags())

    def _ends(self, record: Record, declared: Declaration | None, *, answered: bool) -> bool:
        """Without `answered`, the Delete is for a Create that failed or was cancelled."""
        phase = self.moment.phase
        if phase is Phase.UNDOING_CREATE or (answered and phase is Phase.DELETING):
            return True
        if phase is Phase.UNDOING_UPDATE or not answered:
            return record.just_created and self._undoes(record, declared, answered=answered)
        # AWS sends an update's Deletes in its clean-up, and none for what that update has made.
        plausible = phase is Phase.CLEANING_UP and not record.changed_by(self.moment.began)
        return self.moment.timing is Timing.AWAITED or plausible

    def _undoes(self, record: Record, declared: Declaration | None, *, answered: bool) -> bool:
        """Whether the last request on record is of the deploy that this Delete undoes."""
        trusted = answered and (self.moment.timing is Timing.AWAITED or not self.moment.began)
        same = declared is not None and declared.fingerprint == record.current
        return same and (trusted or record.changed_by(self.moment.began))

    def _on(self, record: Record, fingerprint: str, version: Version, leaving: str = "") -> Record:
        return record.on(fingerprint, version, self.event.receipt, self.moment.began, leaving=leaving)

    def _is_copy(self, record: Record, old: Declaration | None) -> bool:
        """One that is only alike may be a deploy that is tried again. It is then awaited, and follows the record."""
        if self.event.receipt in record.receipts:
            return True
        follows = old.fingerprint == record.current if old else not record.changed_by(self.moment.began)
        return alike(self.event.receipt, record.receipts) and not (self.moment.timing is Timing.AWAITED and follows)

    def _write(self, aws: Aws, new: Declaration, record: Record) -> Version:
        """The version counts as abandoned until it is on record, so a deploy that fails in between moves no pin."""
        text = self._value(new)
        ssm.tag(aws, new.name, replace(record, attempted=record.last + 1).tags())
        with _explained(new):
            try:
                number = ssm.overwrite(aws, new.name, text, key_id=new.key_id, description=new.description)
            except AwsError as error:
                if not error.uncertain:
                    ssm.tag(aws, new.name, record.tags())
                raise
        self._log("Wrote a new version", new.name, version=number)
        return Version(number, self._now(), new.source_hash)

    def _retag(self, aws: Aws, new: Declaration, old: Declaration | None, found: Mapping[str, str]) -> None:
        """Leaves the tags that others have added."""
        wanted = user_tags(new, self.moment.tags)
        ssm.untag(aws, new.name, (old.tags.keys() if old else set()) - wanted.keys())
        ssm.tag(aws, new.name, wanted if wanted.items() - found.items() else {})

    def _value(self, declaration: Declaration) -> str:
        if declaration.generate:
            return declaration.generate.value()
        parameter = Parameter(self.event.owner.home, declaration.name)
        blob = ciphertext.unpack(declaration.encrypted, parameter)
        try:
            return storable(kms.decrypt(self.aws, blob, ciphertext.context(parameter)))
        except AwsError as error:
            if error.transient:
                raise
            raise Invalid(
                "Encrypted can't be decrypted. It was changed, or made for another name, account or region, or its "
                f"key is out of use. Run `{ciphertext.command(parameter)}`, and paste its output.\nAWS said: {error}",
                code="bad-ciphertext",
            ) from None

    def _now(self) -> str:
        return str(round(self.aws.clock.now() * 1000))

    def _log(self, message: str, name: str, **fields: Any) -> None:
        owner = self.event.owner
        logger().info(message, stack_id=owner.stack_id, logical_id=owner.logical_id, parameter=name, **fields)


@contextlib.contextmanager
def _explained(declaration: Declaration) -> Iterator[None]:
    """AWS's own message is never shown for a write, since it can quote the value."""
    try:
        yield
    except AwsError as error:
        if not error.code.startswith(("AccessDenied", "InvalidKeyId")):
            raise
        raise Invalid(
            f"the provider can't write {declaration.name} under the key {declaration.key_id}. Check that it is an "
            "enabled symmetric key whose policy lets the provider's SecureStringRoleArn encrypt, and that no boundary "
            f"or SCP denies the write.\nAWS said: {error}",
            code="key-unusable",
        ) from None
