"""The suite's own copy of the provider. It shares no name with one that the account already has."""

import json
from dataclasses import replace

from pinned_secrets._internal.aws import cloudformation
from pinned_secrets._internal.aws.session import together
from pinned_secrets._internal.macro.declared import SECURE_STRING_FUNCTION
from pinned_secrets._internal.model.names import PROVIDER_STACK
from pinned_secrets_tools._internal.provider import archives, source
from pinned_secrets_tools._internal.provider.templates import for_bucket
from tests.live import templates
from tests.live.stacks import succeeded

_NAMES_THE_FUNCTION = "python/pinned_secrets/_internal/macro/declared.py"


def set_up(box):
    """Deploys the provider, and beside it what the checks share."""
    written = _renamed(box, source.template())
    built = [_renamed_code(box, each) for each in archives.build(written)]
    box.create_bucket()
    for archive in built:
        box.upload(archive.name, archive.zipped)
    provider, base = box.stack("provider"), box.stack("base")
    bounds = {"AllowedSources": f"/{box.name}/*", "WritableNames": f"/{box.name}/declared/*"}
    deployable = for_bucket(written, built, box.name)
    outputs, box.base = together(
        lambda: succeeded(provider.deploy(deployable, bounds)), lambda: succeeded(base.deploy(templates.base()))
    )
    box.provider = {**outputs, "Logs": cloudformation.physical_id(box.aws, provider.id, "TaskDefinitionLogs")}


def _renamed(box, written):
    """It also retains nothing, and the caller may assume two of its roles, to try their rights."""
    renamed = json.loads(json.dumps(written).replace(f"{PROVIDER_STACK}-", f"{box.name}-"))
    resources = renamed["Resources"]
    resources["Macro"]["Properties"]["Name"] = box.macro
    for resource in resources.values():
        resource.pop("DeletionPolicy", None)
        if resource["Type"] == "AWS::KMS::Key":
            resource["Properties"]["PendingWindowInDays"] = 7
    caller = box.aws.call("sts:GetCallerIdentity")["UserId"].partition(":")[0]
    trust = {**templates.trusting(templates.ACCOUNT), "Condition": {"StringLike": {"aws:userid": f"{caller}*"}}}
    for role in ("ProviderRole", "SecureStringRole"):
        resources[role]["Properties"]["AssumeRolePolicyDocument"]["Statement"].append(trust)
    return renamed


def _renamed_code(box, archive):
    """The macro knows one function by name. Left so, it would send declared secrets to the account's real provider."""
    if archive.uri_property != "ContentUri":
        return archive
    before, after = archive.files[_NAMES_THE_FUNCTION].decode().split(f'"{SECURE_STRING_FUNCTION}"')
    name = SECURE_STRING_FUNCTION.replace(PROVIDER_STACK, box.name)
    return replace(archive, files={**archive.files, _NAMES_THE_FUNCTION: f'{before}"{name}"{after}'.encode()})
