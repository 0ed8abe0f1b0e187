"""Moving a task definition's secure references to where ECS takes secrets."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pinned_secrets._internal.macro import slips
from pinned_secrets._internal.macro.scan import Reference, Secure, kinds_in, split
from pinned_secrets._internal.macro.uses import Use
from pinned_secrets._internal.model import messages
from pinned_secrets._internal.model.problems import Invalid, Path, Problem
from pinned_secrets._internal.model.references import Kind, Parameter
from pinned_secrets._internal.model.settings import Settings
from pinned_secrets._internal.template.branches import (
    NO_VALUE,
    Place,
    as_if,
    call,
    extended,
    fork,
    guarded,
    leaves,
    map_leaves,
    map_object,
    map_objects,
    objects,
)
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets._internal.template.text import Text, flatten, rebuild, sketch

Object = dict[str, Any]


class Rewriter:
    """Rewrites one definition's properties, and notes what it meets."""

    def __init__(self, logical_id: str, settings: Settings, scope: Scope) -> None:
        self.uses: list[Use] = []
        self.problems: list[Problem] = []
        self.needs_pinning = False
        """Whether it met an `ssm-secure` reference or a versioned parameter."""
        self._id, self._settings, self._scope = logical_id, settings, scope
        self._values: set[Path] = set()
        self._untaken: list[Any] = []

    def rewrite(self, properties: Object, place: Place) -> Object:
        rewritten = dict(properties)
        if "ContainerDefinitions" in properties:
            at = place.at("ContainerDefinitions")
            rewritten["ContainerDefinitions"] = map_objects(properties["ContainerDefinitions"], at, self._container)
        self._refuse_elsewhere(properties, place, self._id)
        return _defused(rewritten, self._untaken) if self._untaken else rewritten

    def _container(self, container: Object, place: Place) -> Object:
        name = self._label(container.get("Name"))
        moved: list[tuple[Object, Place]] = []
        changed = dict(container)

        def variable(item: Object, at: Place) -> Any:
            if "ValueFrom" in item:
                return self._value_from_in_environment(name, item, at)
            if _plain(item.get("Value", "")):
                return item
            return self._move(
                item["Value"], at.at("Value"), name, item.get("Name"), moved, lambda v: {**item, "Value": v}
            )

        if "Environment" in container:
            changed["Environment"] = map_objects(container["Environment"], place.at("Environment"), variable)
        if "LogConfiguration" in container:
            logging = partial(self._logging, name)
            changed["LogConfiguration"] = map_object(
                container["LogConfiguration"], place.at("LogConfiguration"), logging
            )
        for credentials, at in leaves(container.get("RepositoryCredentials"), place.at("RepositoryCredentials")):
            self._credentials(name, credentials, at)
        changed = self._with_secrets(changed, "Secrets", place, name, moved)
        self._refuse_clashes(changed, place, name)
        return {key: value for key, value in changed.items() if key != "Environment" or value or not moved}

    def _value_from_in_environment(self, container: str, item: Object, place: Place) -> Object:
        written = item["ValueFrom"]
        self.needs_pinning |= "ssm-secure" in str(item) or slips.looks_versioned(self._label(written))
        where = f"{self._id}/{container}/{self._label(item.get('Name'))}"
        self._values.add(place.path)
        self._refuse(where, slips.VALUE_FROM_IN_ENVIRONMENT, place.at("ValueFrom"), "misplaced")
        return {"Name": item.get("Name"), "ValueFrom": ""}

    def _logging(self, container: str, configuration: Object, place: Place) -> Object:
        moved: list[tuple[Object, Place]] = []
        changed = dict(configuration)

        def options(values: Object, at: Place) -> Object:
            kept = {
                key: self._move(value, at.at(key), container, key, moved, lambda v: v) for key, value in values.items()
            }
            return {key: value for key, value in kept.items() if value != NO_VALUE}

        if "Options" in configuration:
            changed["Options"] = map_object(configuration["Options"], place.at("Options"), options)
        return self._with_secrets(changed, "SecretOptions", place, container, moved)

    def _move(
        self,
        value: Any,
        place: Place,
        container: str,
        name: Any,
        moved: list[tuple[Object, Place]],
        keep: Callable[[Any], Any],
    ) -> Any:
        """Adds the value's secure branches to `moved`. Returns what `keep` makes of the other branches."""
        self._values.add(place.path)

        def written(node: Any, at: Place) -> Any:
            if choice := as_if(node):
                return fork(choice[0], *(written(choice[n], at.branch(choice[0], n == 1)) for n in (1, 2)))
            try:
                if slips.is_unquoted(node):
                    raise Invalid(slips.UNQUOTED, code="bad-reference")
                kinds = kinds_in(node, self._scope)
                self.needs_pinning |= Kind.SSM_SECURE in kinds
                return derived(split(node, at.guards, self._scope), at) if kinds else keep(node)
            except Invalid as error:
                self.needs_pinning |= "ssm-secure" in str(node)
                if not self._refuse(f"{self._id}/{container}/{self._label(name)}", str(error), at, error.code):
                    moved.append(({"Name": name, "ValueFrom": ""}, at))  # The resource refuses it, if it is ever taken.
                return NO_VALUE

        def derived(node: Any, at: Place) -> Any:
            if choice := as_if(node):
                return fork(choice[0], *(derived(choice[n], at.given(choice[0], n == 1)) for n in (1, 2)))
            if not isinstance(node, Secure):
                return keep(rebuild(node))
            moved.append((self._entry(node, at, container, name), at))
            return NO_VALUE

        return written(value, place) if self._may_hold_reference(value) else keep(value)

    def _may_hold_reference(self, value: Any) -> bool:
        try:
            unquoted = any(slips.is_unquoted(leaf) for leaf, _ in leaves(value, Place()))
            return unquoted or bool(kinds_in(value, self._scope))
        except Invalid:
            return True

    def _entry(self, value: Secure, place: Place, container: str, name: Any) -> Object:
        def part(reference: Reference, entry: Object) -> Object:
            entry.update(ValueFrom=rebuild(reference.body), Type=reference.kind.value)
            use = self._note(container, name, place, reference.kind, reference.body, entry, pin=True)
            if self._settings.unchecked and self._scope.text(name) in self._settings.unchecked:
                use.pinned = False
                self._refuse_use(use, slips.UNCHECKED_REFERENCE, "bad-setting")
            return entry

        if len(value.parts) == 1 and isinstance(value.parts[0], Reference):
            return part(value.parts[0], {"Name": name})
        parts = [part(each, {}) if isinstance(each, Reference) else {"Text": rebuild(each)} for each in value.parts]
        return {"Name": name, "Parts": parts}

    def _with_secrets(
        self, holder: Object, key: str, place: Place, container: str, moved: list[tuple[Object, Place]]
    ) -> Object:
        secrets = map_objects(holder.get(key), place.at(key), partial(self._existing, container))
        try:
            if moved:
                secrets = extended(
                    secrets, [guarded(entry, at.guards[len(place.guards) :]) for entry, at in moved], key
                )
        except Invalid as error:
            self.problems.append(error.at(f"{self._id}/{container}", place.at(key).path))
        return {**holder, key: secrets} if secrets else {name: value for name, value in holder.items() if name != key}

    def _existing(self, container: str, item: Object, place: Place) -> Any:
        name = self._scope.text(item.get("Name"))
        # The resource applies Exclude and Unchecked to a name that isn't known yet.
        pin = self._settings.pin_all and (name is None or self._settings.pins(name))
        unchecked = name in self._settings.unchecked

        def branch(value_from: Any, at: Place) -> Object:
            entry, text = {**item, "ValueFrom": value_from}, flatten(value_from, self._scope)
            use = self._note(container, item.get("Name"), at, None, text, entry, pin=pin, unchecked=unchecked)
            selected = isinstance(use.source, Parameter) and bool(use.source.selector)
            self.needs_pinning |= selected
            use.exact &= name is not None or not (self._settings.exclude or self._settings.unchecked)
            if unchecked:
                use.pinned = False
            if unchecked and selected:
                self._refuse_use(use, slips.UNCHECKED_VERSION, "bad-setting")
            return entry

        return map_leaves(item["ValueFrom"], place.at("ValueFrom"), branch) if "ValueFrom" in item else item

    def _credentials(self, container: str, credentials: Any, place: Place) -> None:
        written = credentials.get("CredentialsParameter") if isinstance(credentials, dict) else None
        name = "RepositoryCredentials"
        unchecked = name in self._settings.unchecked
        for value, at in leaves(written, place.at("CredentialsParameter")):
            text = flatten(value, self._scope)
            self._note(container, name, at, Kind.SECRETS_MANAGER, text, {}, pin=False, unchecked=unchecked)

    def _note(
        self,
        container: str,
        name: Any,
        place: Place,
        kind: Kind | None,
        text: Text,
        entry: Object,
        *,
        pin: bool,
        unchecked: bool = False,
    ) -> Use:
        taken = self._scope.holds(place.guards)
        use = Use(self._id, container, self._label(name), place, taken, kind, text, entry, unchecked=unchecked)
        self.uses.append(use)
        try:
            use.identify(self._scope, pin=pin)
        except Invalid as error:
            use.pinned, use.source = pin, None
            if not unchecked:
                self._refuse_use(use, str(error), error.code)
        return use

    def _refuse_use(self, use: Use, message: str, code: str) -> None:
        if use.taken is not False:
            self.problems.append(use.problem(message, code=code))

    def _refuse(self, where: str, message: str, place: Place, code: str) -> bool:
        """Returns whether it did: nothing is refused in a branch that this deploy doesn't take."""
        refused = self._scope.holds(place.guards) is not False
        if refused:
            self.problems.append(Problem(where, message, place.path, code=code))
        return refused

    def _refuse_clashes(self, container: Object, place: Place, label: str) -> None:
        def names(key: str) -> list[str]:
            found = ((self._scope.text(item.get("Name")), at) for item, at in objects(container.get(key), place))
            return [name for name, at in found if name is not None and (not at.guards or self._scope.holds(at.guards))]

        secrets = names("Secrets")
        for name, message in messages.clashes(
            names("Environment") if secrets else (), secrets, "Environment", "Secrets"
        ):
            self.problems.append(Problem(f"{self._id}/{label}/{name}", message, place.path, code="name-clash"))

    def _refuse_elsewhere(self, node: Any, place: Place, where: str) -> None:
        """Refuses the references that are left, which a custom resource would get as literal text."""
        if _plain(node) or place.path in self._values:
            return
        if isinstance(node, dict) and all(map(_plain, node.values())) and not call(node)[0]:
            return
        if choice := as_if(node):
            self._refuse_elsewhere(choice[1], place.branch(choice[0], True), where)
            self._refuse_elsewhere(choice[2], place.branch(choice[0], False), where)
        elif slips.is_unquoted(node):
            self.needs_pinning |= "ssm-secure" in str(node)
            self._refuse(where, slips.UNQUOTED, place, "bad-reference")
        elif isinstance(node, list):
            for index, item in enumerate(node):
                self._refuse_elsewhere(item, place.at(index), where)
        elif isinstance(node, dict) and call(node)[0] in ("", "Fn::If"):
            inner = f"{where}/{self._label(node['Name'])}" if "Name" in node else where
            for key, value in node.items():
                self._refuse_elsewhere(value, place.at(key), inner)
        elif kinds := kinds_in(node, self._scope):
            self.needs_pinning |= Kind.SSM_SECURE in kinds
            if not self._refuse(where, slips.misplaced(place.path), place, "misplaced"):
                self._untaken.append(node)

    def _label(self, name: Any) -> str:
        return (
            name
            if isinstance(name, str)
            else self._scope.text(name) or sketch(flatten(name, self._scope), self._scope)[0]
        )


def _defused(node: Any, references: list[Any]) -> Any:
    """Puts a map in place of each, which the resource refuses if a later deploy takes that branch without the macro."""
    if node in references:
        return {"MisplacedReference": "true"}
    if isinstance(node, dict):
        changed: Any = {key: _defused(value, references) for key, value in node.items()}
    else:
        changed = [_defused(item, references) for item in node] if isinstance(node, list) else node
    return node if changed == node else changed  # A use still writes to its entry, so that must stay the same object.


def _plain(node: Any) -> bool:
    return isinstance(node, str) and "{" not in node
