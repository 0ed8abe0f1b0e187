"""The settings under `Metadata.PinnedSecrets`, which the macro hands on to the resource."""

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pinned_secrets._internal.model.problems import Invalid


@dataclass(frozen=True)
class Settings:
    """How one task definition is pinned."""

    enabled: bool | None = None
    """None: by content."""
    pin_all: bool = False
    exclude: tuple[str, ...] = ()
    keep_revisions: int = 10
    edit_role: bool = True
    analyze_policies: bool = True
    unchecked: tuple[str, ...] = ()
    images_from: str = ""
    pin_images: bool = False
    exclude_images: tuple[str, ...] = ()
    images_from_family: bool = False
    auto_repin: bool = False
    namespace_prefix: str = ""

    @property
    def opts_in(self) -> bool:
        """Whether the macro takes a definition over, whatever it holds."""
        return bool(self.enabled or self.pin_all or self.pin_images or self.keeps_images)

    @property
    def keeps_images(self) -> bool:
        return bool(self.images_from or self.images_from_family)

    def overlaid(self, written: Mapping[str, Any]) -> "Settings":
        """These settings, with the valid written ones on top. `mistakes` reports the others."""
        changes: dict[str, Any] = {}
        for key in written.keys() - dict(mistakes(written)).keys():
            field, read = _SETTINGS[key]
            changes[field] = read(written[key])
        if replace(Settings(), **changes).opts_in and "enabled" not in changes and self.enabled is False:
            changes["enabled"] = None
        return replace(self, **changes)

    def pins(self, variable: str) -> bool:
        return self.pin_all and variable not in (*self.exclude, *self.unchecked)

    def pins_image(self, container: str) -> bool:
        return self.pin_images and container not in self.exclude_images

    def for_resource(self) -> dict[str, Any]:
        """The settings that the resource acts on, without those at their default."""
        keys = (key for key in _SETTINGS if key not in ("Enabled", "EditRole", "NamespacePrefix"))
        values = {key: getattr(self, _SETTINGS[key][0]) for key in keys}
        return {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in values.items()
            if value != getattr(Settings, _SETTINGS[key][0])
        }


def mistakes(written: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each key that is unknown or has a wrong value, with what to do."""
    for key, value in written.items():
        if key not in _SETTINGS:
            near = difflib.get_close_matches(str(key), _SETTINGS, n=1)
            fix = f"Did you mean {near[0]}?" if near else f"The settings are {', '.join(_SETTINGS)}."
            yield key, f"{key} is not a setting. {fix}"
            continue
        try:
            _SETTINGS[key][1](value)
        except Invalid as expected:
            yield key, f"{key} must be {expected}, written without intrinsic functions."


def _flag(value: Any) -> bool:
    text = str(value).lower()
    if text not in ("true", "false"):
        raise Invalid("true or false", code="bad-setting")
    return text == "true"


def _count(value: Any) -> int:
    text = str(value)
    if not (text.isascii() and text.isdigit() and len(text) < 7 and int(text) > 0):
        raise Invalid("a whole number from 1 to 999999", code="bad-setting")
    return int(text)


def _names(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
        raise Invalid("a list of names", code="bad-setting")
    return tuple(value)


def _logical_id(value: Any) -> str:
    if not (isinstance(value, str) and value.isascii() and value.isalnum()):
        raise Invalid("the logical id of a service", code="bad-setting")
    return value


def _prefix(value: Any) -> str:
    if not (isinstance(value, str) and re.fullmatch(r"[\w.-]{1,64}", value, re.ASCII)):
        raise Invalid("up to 64 letters, digits and _.-, such as shop-", code="bad-setting")
    return value


_SETTINGS: dict[str, tuple[str, Any]] = {
    "Enabled": ("enabled", _flag),
    "PinAll": ("pin_all", _flag),
    "Exclude": ("exclude", _names),
    "KeepRevisions": ("keep_revisions", _count),
    "EditRole": ("edit_role", _flag),
    "NamespacePrefix": ("namespace_prefix", _prefix),
    "AnalyzePolicies": ("analyze_policies", _flag),
    "Unchecked": ("unchecked", _names),
    "ImagesFrom": ("images_from", _logical_id),
    "ImagesFromFamily": ("images_from_family", _flag),
    "PinImages": ("pin_images", _flag),
    "ExcludeImages": ("exclude_images", _names),
    "AutoRepin": ("auto_repin", _flag),
}
