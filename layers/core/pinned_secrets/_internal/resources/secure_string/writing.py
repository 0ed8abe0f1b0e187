"""Creating, updating and deleting one resource's parameter. Its owner tag, set as it is created, says whose it is."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pinned_secrets._internal.aws import kms, ssm
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.log import logger
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model import declaration_rules
from pinned_secrets._internal.model.declaration import Declaration
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.model.secret_values import storable
from pinned_secrets._internal.resources.secure_string.lock import locked
from pinned_secrets._internal.stored import ciphertext
from pinned_secrets._internal.stored.snapshots import Owner
from pinned_secrets._internal.stored.writes import OWNER_TAG, Record, Version

_LAG_SECONDS = 10
"""A read just after a create can miss."""


@dataclass(frozen=True)
class Writer:
    """Acts for one event. Its methods raise `Invalid` for what the user must fix."""

    aws: Aws
    owner: Owner
    request: str
    """The same for every copy of the event."""
    stack_tags: Mapping[str, str]

    def create(self, new: Declaration) -> Version:
        text = self._value(new)
        first = Version("1", self._now())
        record = Record().after_writing(first, new, None, self.request)
        tags = {**self._user_tags(new), OWNER_TAG: self.owner.path, **record.tags()}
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
        """The version is on record before anyone hears of it."""
        user_tags, tags = self._user_tags(new), self._own_tags(new.name)
        if tags is None:
            raise Invalid(
                _not_ours(new.name, ssm.tags_if_exists(self.aws, new.name), was_ours=old is not None), code="name-taken"
            )
        version = self._version(new, old)
        self._retag(new.name, tags, user_tags, old)
        return version

    def recorded_version(self, declaration: Declaration) -> Version | None:
        return Record.read(self._own_tags(declaration.name) or {}).version_of(declaration)

    def restore_tags(self, restored: Declaration, undone: Declaration) -> None:
        if restored.tags != undone.tags and (tags := self._own_tags(restored.name)):
            self._retag(restored.name, tags, self._user_tags(restored), undone)

    def delete(self, name: str) -> None:
        if self._own_tags(name):
            ssm.delete(self.aws, [name])
            self._log("Deleted a parameter", name)
        else:
            self._log("Deleted nothing, since this resource has no such parameter", name)

    def _version(self, new: Declaration, old: Declaration | None) -> Version:
        with locked(self.aws, new.name) as (aws, tags):
            record = Record.read(tags)
            if version := record.version_to_keep(new, old, self.request):
                return version
            text = self._value(new)
            with _explained(new):
                number = ssm.overwrite(aws, new.name, text, key_id=new.key_id, description=new.description)
            version = Version(number, self._now())
            self._log("Wrote a new version", new.name, version=number)
            ssm.tag(aws, new.name, record.after_writing(version, new, old, self.request).tags())
            return version

    def _own_tags(self, name: str) -> dict[str, str] | None:
        """`None` unless this resource created the parameter."""
        for _ in self.aws.patiently(_LAG_SECONDS):
            if OWNER_TAG in (tags := ssm.tags_if_exists(self.aws, name) or {}):
                return tags if tags[OWNER_TAG] == self.owner.path else None
        return None

    def _user_tags(self, declaration: Declaration) -> dict[str, str]:
        inherited = {key: value for key, value in self.stack_tags.items() if not declaration_rules.is_reserved(key)}
        tags = inherited | declaration.tags
        if len(tags) > declaration_rules.MAX_TAGS:
            raise Invalid(
                f"with the stack's it has {len(tags)} tags, and takes {declaration_rules.MAX_TAGS}. Remove some.",
                code="limit",
            )
        return tags

    def _retag(self, name: str, found: Mapping[str, str], wanted: Mapping[str, str], old: Declaration | None) -> None:
        """Leaves the tags that others have added."""
        ssm.untag(self.aws, name, (old.tags.keys() if old else set()) - wanted.keys())
        ssm.tag(self.aws, name, wanted if wanted.items() - found.items() else {})

    def _value(self, declaration: Declaration) -> str:
        if declaration.generate:
            return declaration.generate.value()
        parameter = Parameter(self.owner.home, declaration.name)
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
        logger().info(message, stack_id=self.owner.stack_id, logical_id=self.owner.logical_id, parameter=name, **fields)


def _not_ours(name: str, tags: Mapping[str, str] | None, *, was_ours: bool) -> str:
    if tags is None:
        return (
            f"{name} has been deleted outside this stack. For a new one, give the resource another Name or logical id."
        )
    if was_ours:
        return (
            f"{name} has been recreated outside this stack, or has lost its tag {OWNER_TAG}, so the provider won't "
            "touch it. Give the resource another Name, or remove the resource and refer to the parameter by name."
        )
    stack, _, resource = tags.get(OWNER_TAG, "").partition("/")
    creator = f"resource {resource} of the stack whose id ends in {stack}" if resource else "something else"
    return (
        f"{name} already exists, and {creator} created it. The provider never overwrites such a parameter. "
        "Choose another Name, or delete the parameter, or remove the resource and refer to the parameter by name."
    )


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
