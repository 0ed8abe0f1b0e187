"""The dynamic references that an update would resolve again. Their values can't be read, so this goes by dates."""

from collections.abc import Collection, Iterator
from typing import Any

from pinned_secrets._internal.account.processed import REFERENCE, Processed
from pinned_secrets._internal.account.stacks import DeployedStack
from pinned_secrets._internal.aws import cloudformation, secretsmanager, ssm
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.documents import listed
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Kind, Parameter, Secret, Source, parse
from pinned_secrets._internal.template.branches import call
from pinned_secrets._internal.template.unknown import UNKNOWN
from pinned_secrets_tools._internal.refresh.reach import decided, resolved

_KINDS = {"ssm": Kind.SSM_SECURE, "ssm-secure": Kind.SSM_SECURE, "secretsmanager": Kind.SECRETS_MANAGER}
_OUTPUTS = "an output"
_FIX = "Deploy the stack from its source, or give the reference a version."


def changed_parameters(aws: Aws, stack: DeployedStack) -> Iterator[str]:
    """Any update resolves each `ssm` and `ssm-secure` reference again, in every resource and output."""
    found = list(_unversioned(stack, [*stack.resources(), _OUTPUTS], ("ssm", "ssm-secure")))
    parameters = [source for _, source in found if isinstance(source, Parameter)]
    stored = ssm.describe(aws, (each for each in parameters if each.pinnable))
    deployed_at = cloudformation.last_deployed(aws, stack.id) if stored else 0
    for name, source in found:
        metadata = stored.get(source.arn) if source else None
        yield from _objection(name, source, metadata.modified if metadata else None, deployed_at)


def changed_secrets(aws: Aws, stack: DeployedStack, updated: Collection[str]) -> Iterator[str]:
    """A `secretsmanager` reference is resolved again only in a resource that is updated."""
    for name, source in _unversioned(stack, updated, ("secretsmanager",)):
        changed = secretsmanager.last_changed(aws, source) if isinstance(source, Secret) else None
        yield from _objection(name, source, changed, stack.resources()[name].updated)


def _objection(resource: str, source: Source | None, changed: int | None, resolved: int) -> Iterator[str]:
    reference = f"{resource} has a dynamic reference" + (f" to {source.name}" if source else "")
    if changed is None:
        yield f"{reference} that an update resolves again, and whether its value has changed can't be told. {_FIX}"
    elif changed > resolved:
        yield f"{reference}, which has changed since it was deployed, so an update would change {resource}. {_FIX}"


def _unversioned(
    stack: DeployedStack, resources: Collection[str], services: Collection[str]
) -> Iterator[tuple[str, Source | None]]:
    """Each with its resource. The source is `None` if its name can't be worked out."""
    template = resolved(stack)
    for name in resources:
        node = template.template.get("Outputs") if name == _OUTPUTS else template.properties(name)
        found = (match for text in _texts(decided(node, template.scope), template) for match in REFERENCE.findall(text))
        for service, body in dict.fromkeys(match for match in found if match[0] in services):
            try:
                source = parse(body.replace(UNKNOWN, "1"), stack.home, _KINDS[service])
            except Invalid:
                source = None
            if source is None or not source.version:
                yield name, None if UNKNOWN in body else source


def _texts(node: Any, template: Processed) -> Iterator[str]:
    """Each text as CloudFormation puts it together. Where that can't be told, also what it is made of."""
    if isinstance(node, str):
        yield node
    elif function := call(node)[0]:
        yield (text := template.text(node))
        if UNKNOWN in text:
            argument = call(node)[1]
            # A Sub's own text has been put together already.
            yield from _texts(listed(argument)[1:] if function == "Fn::Sub" else argument, template)
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _texts(child, template)
