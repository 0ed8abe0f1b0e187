"""Turning native task definitions into the custom resource, with their roles prepared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pinned_secrets._internal.macro.definitions import Definition
from pinned_secrets._internal.macro.roles import Roles, grant_id, prepare
from pinned_secrets._internal.macro.schedule import Rights, Schedule, schedules
from pinned_secrets._internal.macro.uses import Use
from pinned_secrets._internal.macro.waiting import Order
from pinned_secrets._internal.macro.writers import Writers
from pinned_secrets._internal.model.names import MACRO, RESOURCE_TYPE
from pinned_secrets._internal.model.onboarding import ProviderRole
from pinned_secrets._internal.model.problems import Invalid, Problem
from pinned_secrets._internal.model.references import rooted
from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.rename import depends_on
from pinned_secrets._internal.template.scope import Scope

SERVICE_TIMEOUT = 960
"""The function's 900 seconds, and a minute for the event to reach it."""
_LONGEST_ID = 255


@dataclass(frozen=True)
class Provider:
    """What the macro knows of the provider's stack."""

    service_token: str
    role: ProviderRole
    edit_roles: bool = True
    writable_names: tuple[str, ...] = ()


def parameters_made(template: dict[str, Any], scope: Scope) -> dict[str, str]:
    """The logical id of each SSM parameter that the template creates, by its name."""
    return {
        rooted(name): logical_id
        for logical_id, resource in section(template, "Resources").items()
        if section(resource).get("Type") == "AWS::SSM::Parameter"
        and (name := scope.text(section(resource, "Properties").get("Name")))
    }


class Takeover:
    """Edits a shallow copy of the template's resources, still under their old ids."""

    def __init__(self, template: dict[str, Any], scope: Scope, provider: Provider) -> None:
        written = section(template, "Resources")
        self.resources = {name: resource for name, resource in written.items() if isinstance(resource, dict)}
        self.problems: list[Problem] = []
        self._used_ids = {*written, *scope.parameters}
        self._scope, self._provider = scope, provider
        self._roles, self._writers = Roles(dict(self.resources), scope), Writers(template, scope)
        self._order = Order(self.resources, scope)
        self._prepared: dict[str, str] = {}
        """The prefix of each role's namespace."""
        self._rights: dict[str, Rights] = {}
        self._schedules: dict[str, Schedule] = {}

    def writer_of(self, use: Use) -> str | None:
        """A resource in this template that may write the use's source, so that its version isn't known yet."""
        written = self._writers.of(use)
        return (written.certain or written.possible or written.upstream)[0] if written else None

    def may_be_made_by_stack(self, use: Use) -> bool:
        """Whether the definition depends on a custom resource or a nested stack, which could create the source."""
        return bool(self._writers.of(use).upstream)

    def runs_code_before(self, definition: str) -> bool:
        return bool(self._writers.upstream(definition))

    def prepare_roles(self, definition: Definition) -> None:
        if not (definition.settings.edit_role and self._provider.edit_roles):
            return
        prefix = definition.settings.namespace_prefix
        for role in self._roles.in_template(definition.role):
            if self._prepared.get(role, prefix) != prefix:
                message = f"it shares role {role} with a definition that has another NamespacePrefix. Give both one."
                path = ("Resources", definition.logical_id, "Metadata", MACRO)
                self.problems.append(Problem(definition.logical_id, message, path, code="bad-setting"))
            if role in self._prepared or not self._claim(grant_id(role), role):
                continue
            self._prepared[role] = prefix
            try:
                self.resources[role], self.resources[grant_id(role)] = prepare(
                    role, self.resources[role], self._provider.role, prefix
                )
            except Invalid as error:
                message = f"{error} Or set EditRole: false, and add what the command `onboard` prints."
                self.problems.append(Problem(role, message, ("Resources", role, "Properties"), code=error.code))

    def convert(self, definition: Definition, request_id: str, among: Sequence[Definition] = ()) -> dict[str, Any]:
        """`among` is all the definitions that will be converted. They are put in order together."""
        name = definition.logical_id
        self._claim(definition.new_id, name)
        if name not in self._schedules:
            definitions = list(among or [definition])
            self._schedules |= schedules(
                definitions,
                rights={each.logical_id: self._rights_of(each.role) for each in definitions},
                writers=self._writers,
                order=self._order,
                resources=self.resources,
                scope=self._scope,
                request_id=request_id,
            )
        schedule = self._schedules[name]
        self.problems += schedule.problems
        resource = {**self.resources[name], "Type": RESOURCE_TYPE}
        if new := [other for other in schedule.depends_on if other not in depends_on(resource)]:
            resource["DependsOn"] = depends_on(resource) + new
        resource["Properties"] = {
            "ServiceToken": self._provider.service_token,
            "ServiceTimeout": SERVICE_TIMEOUT,
            **definition.properties,
            MACRO: {"LogicalId": name, **definition.settings.for_resource(), **schedule.extras},
        }
        return resource

    def _rights_of(self, role: Any) -> Rights:
        if repr(role) not in self._rights:
            roles, policies = self._roles.in_template(role), self._roles.policies(role)
            grants = [grant_id(each) for each in roles if each in self._prepared and grant_id(each) in self.resources]
            unprepared = [each for each in roles if grant_id(each) not in grants]
            self._rights[repr(role)] = Rights((*roles, *policies), (*unprepared, *policies, *grants))
        return self._rights[repr(role)]

    def _claim(self, logical_id: str, for_resource: str) -> bool:
        if logical_id in self._used_ids:
            message = f"the macro needs the logical id {logical_id}, which is taken. Rename one of the two."
        elif len(logical_id) > _LONGEST_ID:
            message = f"the macro's logical id for it would be over {_LONGEST_ID} characters. Shorten the name."
        else:
            self._used_ids.add(logical_id)
            return True
        self.problems.append(Problem(for_resource, message, ("Resources", for_resource), code="logical-id"))
        return False
