"""Running the macro outside CloudFormation."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.macro import Provider
from pinned_secrets._internal.macro.limits import SNIPPET, transforms, unexpanded_loops
from pinned_secrets._internal.model.names import MACRO
from pinned_secrets._internal.model.onboarding import ProviderRole
from pinned_secrets._internal.model.problems import Invalid, Path, Problem
from pinned_secrets._internal.model.references import Current, Location, Parameter
from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.provider.settings import provider_settings, required_settings
from pinned_secrets_tools._internal.templates import extensions
from pinned_secrets_tools._internal.templates.loops import with_loops_expanded
from pinned_secrets_tools._internal.templates.template_file import TemplateFile

PLACEHOLDER = "PLACEHOLDER"
OFFLINE_PROVIDER = Provider(
    f"arn:aws:lambda:us-east-1:000000000000:function:{PLACEHOLDER}",
    ProviderRole(f"arn:aws:iam::000000000000:role/{PLACEHOLDER}", PLACEHOLDER),
    writable_names=("*",),
)
NO_TRANSFORM = f"it has secrets to pin, but no `Transform: {MACRO}`. Add that line at the top level."
NOTHING_TO_PIN = "the Transform would pin nothing. Add an ssm-secure reference, or set Metadata.PinnedSecrets.PinAll."
_EXTENSIONS = "AWS::LanguageExtensions"


def offline_lookup(parameters: Collection[Parameter]) -> dict[str, Current]:
    return {each.arn: Current(PLACEHOLDER, PLACEHOLDER, secure=True) for each in parameters}


def installed_provider(aws: Aws) -> Provider | None:
    found = provider_settings(aws)
    return found.macro if found else None


def required_provider(aws: Aws, alternative: str = "") -> Provider:
    return required_settings(aws, alternative).macro


def declares_macro(template: dict[str, Any]) -> bool:
    return MACRO in transforms(template)


def unrun_transforms(template: dict[str, Any]) -> list[str]:
    """Those whose output only CloudFormation can tell."""
    names = map(str, transforms(template))
    return [name for name in names if name == "AWS::Include" or not (name == MACRO or name.startswith("AWS::"))]


def extensions_run_first(template: dict[str, Any]) -> bool:
    order = [*transforms(template), MACRO]
    return _EXTENSIONS in order[: order.index(MACRO)]


def as_the_macro_gets_it(
    file: TemplateFile, region: str, values: Mapping[str, str], *, account: str = "", partly: bool = False
) -> dict[str, Any]:
    """With `Fn::ForEach` and `Fn::ToJsonString` expanded, if AWS::LanguageExtensions comes first.

    With `partly`, a loop whose items aren't known is no error.
    """
    template = file.template
    if not isinstance(template.get("Parameters") or {}, dict):
        line = file.line(("Parameters",))
        raise UsageError(f"{file.path}:{line}: Parameters must be a map, from each name to its Type. Write it as one.")
    if unknown := sorted(values.keys() - section(template, "Parameters").keys()):
        raise UsageError(f"{file.path} has no parameter {', '.join(unknown)}. Correct --parameter-overrides.")
    if not extensions_run_first(template):
        return template
    home = Location.in_region(region, account)
    try:
        if any(unexpanded_loops(template)):
            template = with_loops_expanded(template, home, values, partly=partly)
        scope, resources = Scope(template, home, values), section(template, "Resources").items()
        return {**template, "Resources": {name: extensions.with_json_strings(each, scope) for name, each in resources}}
    except Invalid as error:
        raise UsageError(f"{file.path}: {error}") from None


def snippets(node: Any, path: Path = ()) -> Iterator[Problem]:
    """Each use of the macro in `Fn::Transform`. The macro itself is shown only the fragment."""
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        if key == "Fn::Transform" and path and MACRO in transforms({"Transform": child}):
            yield Problem(SNIPPET.where, SNIPPET.message, (*path, key), code="bad-transform")
        yield from snippets(child, (*path, key))
