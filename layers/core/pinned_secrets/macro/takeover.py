"""Turning native task definitions into the custom resource, with their roles prepared."""

from dataclasses import dataclass
from typing import Any

from pinned_secrets.macro.branches import section
from pinned_secrets.macro.definitions import Definition
from pinned_secrets.macro.ordering import Graph, fingerprint
from pinned_secrets.macro.rename import depends_on
from pinned_secrets.macro.roles import Roles, grant_id, prepare
from pinned_secrets.macro.scope import Scope
from pinned_secrets.macro.uses import Use
from pinned_secrets.names import MACRO, RESOURCE_TYPE
from pinned_secrets.onboarding import ProviderRole
from pinned_secrets.problems import Invalid, Problem
from pinned_secrets.reference import Parameter, rooted

SERVICE_TIMEOUT = 960
"""The function's 900 seconds, and a minute for the event to reach it."""
_LONGEST_ID = 255


@dataclass(frozen=True)
class Provider:
    service_token: str
    role: ProviderRole
    edit_roles: bool = True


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
        self._roles, self._graph = Roles(dict(self.resources), scope), Graph(self.resources)
        self._prepared: set[str] = set()
        self._parameters = parameters_made(template, scope)

    def writer_of(self, use: Use) -> str | None:
        """The resource in this template that is the use's parameter, so that its version isn't known yet."""
        local = isinstance(use.source, Parameter) and use.source.home.region == self._scope.home.region
        return self._parameters.get(use.source.name) if local and use.source else None

    def may_be_made_by_stack(self, use: Use) -> bool:
        """Only a custom resource or a nested stack can create a SecureString in a deploy."""
        kinds = (str(self.resources[name].get("Type")) for name in self._graph.upstream(use.definition))
        return any(kind.startswith(("Custom::", "AWS::CloudFormation::", "AWS::Serverless::App")) for kind in kinds)

    def prepare_roles(self, definition: Definition) -> None:
        if not (definition.settings.edit_role and self._provider.edit_roles):
            return
        for role in self._roles.in_template(definition.role):
            if role in self._prepared or not self._claim(grant_id(role), role):
                continue
            self._prepared.add(role)
            try:
                self.resources[role], self.resources[grant_id(role)] = prepare(
                    role, self.resources[role], self._provider.role
                )
            except Invalid as error:
                message = f"{error} Or set EditRole: false, and add what `pinned-secrets onboard` prints."
                self.problems.append(Problem(role, message, ("Resources", role, "Properties")))

    def convert(self, definition: Definition, request_id: str) -> dict[str, Any]:
        name = definition.logical_id
        self._claim(definition.new_id, name)
        roles, policies = self._roles.in_template(definition.role), self._roles.policies(definition.role)
        grants = [grant_id(role) for role in roles if role in self._prepared and grant_id(role) in self.resources]
        writers = sorted({writer for use in definition.uses if (writer := self.writer_of(use))})
        unprepared = [role for role in roles if grant_id(role) not in grants]
        plain, conditional = self._graph.order(name, [*unprepared, *policies, *grants, *writers])
        at_deploy = any(use.pinned and not use.version and use.taken is not False for use in definition.uses)
        extras = {
            "LogicalId": name,
            **definition.settings.for_resource(),
            "Policies": fingerprint(roles + policies, self.resources, self._scope) if roles or policies else None,
            "After": conditional or None,
            "Deploy": request_id if at_deploy else None,
        }
        resource = {**self.resources[name], "Type": RESOURCE_TYPE}
        if new := [other for other in plain if other not in depends_on(resource)]:
            resource["DependsOn"] = depends_on(resource) + new
        resource["Properties"] = {
            "ServiceToken": self._provider.service_token,
            "ServiceTimeout": SERVICE_TIMEOUT,
            **definition.properties,
            MACRO: {key: value for key, value in extras.items() if value is not None},
        }
        return resource

    def _claim(self, logical_id: str, for_resource: str) -> bool:
        if logical_id in self._used_ids:
            message = f"the macro needs the logical id {logical_id}, which is taken. Rename one of the two."
        elif len(logical_id) > _LONGEST_ID:
            message = f"the macro's logical id for it would be over {_LONGEST_ID} characters. Shorten the name."
        else:
            self._used_ids.add(logical_id)
            return True
        self.problems.append(Problem(for_resource, message, ("Resources", for_resource)))
        return False
