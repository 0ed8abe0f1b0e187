"""What a deploy does to a declared secret. No AWS: `check` and `plan` ask it too."""

from collections.abc import Mapping
from dataclasses import replace

from pinned_secrets._internal.model import declaration_rules
from pinned_secrets._internal.model.declaration import Declaration
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.stored.snapshots import Owner
from pinned_secrets._internal.stored.writes import OWNER_TAG, VERSIONS_TAG, Record, Version


def decide(
    new: Declaration,
    old: Declaration | None,
    tags: Mapping[str, str] | None,
    owner: Owner,
    stack_tags: Mapping[str, str],
) -> Version | None:
    """The version to keep, or `None` if a value is written. Raises `Invalid` if neither is right.

    `old` is `None` for a Create or a new name, and `tags` if there is no such parameter.
    """
    user_tags(new, stack_tags)
    if tags is None and old is None:
        return None
    if tags is None or tags.get(OWNER_TAG) != owner.path:
        raise not_ours(new.name, tags, was_ours=old is not None)
    record = Record.read(tags)
    return _updated(new, old, record) if old else _taken_back(new, record)


def user_tags(declaration: Declaration, stack_tags: Mapping[str, str]) -> dict[str, str]:
    inherited = {key: value for key, value in stack_tags.items() if not declaration_rules.is_reserved(key)}
    tags = inherited | declaration.tags
    if len(tags) > declaration_rules.MAX_TAGS:
        raise Invalid(
            f"with the stack's it has {len(tags)} tags, and takes {declaration_rules.MAX_TAGS}. Remove some.",
            code="limit",
        )
    return tags


def not_ours(name: str, tags: Mapping[str, str] | None, *, was_ours: bool) -> Invalid:
    stack, _, resource = (tags or {}).get(OWNER_TAG, "").partition("/")
    creator = f"resource {resource} of the stack whose id ends in {stack}" if resource else "something else"
    if tags is None:
        message = (
            f"{name} has been deleted outside this stack. For a new one, give the resource another Name or logical id."
        )
    elif was_ours:
        message = (
            f"{name} has been recreated outside this stack, or has lost its tag {OWNER_TAG}, so the provider won't "
            "touch it. Give the resource another Name, or remove the resource and refer to the parameter by name."
        )
    else:
        message = (
            f"{name} already exists, and {creator} created it. The provider never overwrites such a parameter. "
            "Choose another Name, or delete the parameter, or remove the resource and refer to the parameter by name."
        )
    return Invalid(message, code="name-taken")


def _updated(new: Declaration, old: Declaration, record: Record) -> Version | None:
    wanted = record.version_of(new)
    if wanted and record.version_of(old) in (None, wanted):
        return wanted
    if not new.generate or new.generate != old.generate:
        return None
    if new.fingerprint == old.fingerprint:
        raise Invalid(
            f"the tag {VERSIONS_TAG} of {new.name} no longer says which version is this stack's. "
            "Raise Generate.Serial, which makes a new value.",
            code="no-record",
        )
    raise _needs_new_value()


def _taken_back(new: Declaration, record: Record) -> Version | None:
    """A retained parameter has no old properties, so its record says whether `Generate` has changed."""
    wanted, current = record.version_of(new), record.versions.get(record.current)
    if wanted and current and (wanted == current or not current.source):  # 0.2.0 didn't record a rollback.
        return wanted
    if not new.generate or _raises_serial(new, record):
        return None
    if not (current and current.source):
        raise Invalid(
            f"{new.name} was retained, and its tags don't say whether Generate has changed since. Put it back with "
            "the properties that it last had, and change them in the next deploy. Or delete the parameter.",
            code="no-record",
        )
    if current.source == new.source_hash:
        raise _needs_new_value()
    return None


def _raises_serial(new: Declaration, record: Record) -> bool:
    """Whether it differs from the current version's properties only in that its `Serial` is the next one."""
    if not (new.generate and new.generate.serial.isdecimal()):
        return False
    earlier = (replace(new.generate, serial=each) for each in ("", str(int(new.generate.serial) - 1)))
    return any(replace(new, generate=each).fingerprint == record.current for each in earlier)


def _needs_new_value() -> Invalid:
    return Invalid(
        "Parameter Store changes KeyId or Description only along with the value, which the provider can't read. "
        "Undo that change, or raise Generate.Serial in the same deploy, which makes a new value.",
        code="needs-new-value",
    )
