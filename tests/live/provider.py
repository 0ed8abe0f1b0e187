"""The suite's own copy of the provider. It shares no name with one that the account already has."""

import json
from dataclasses import replace

from pinned_secrets._internal.aws import cloudformation
from pinned_secrets._internal.aws.session import together
from pinned_secrets._internal.macro.declared import SECURE_STRING_FUNCTION
from pinned_secrets._internal.model.names import PROVIDER_STACK
from pinned_secrets._internal.repin import protocol
from pinned_secrets_tools._internal.provider import archives, source
from pinned_secrets_tools._internal.provider.templates import for_bucket
from tests.live import templates
from tests.live.stacks import succeeded

_NAMED_IN = {
    "python/pinned_secrets/_internal/macro/declared.py": SECURE_STRING_FUNCTION,
    "python/pinned_secrets/_internal/repin/protocol.py": protocol.FUNCTION,
}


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
    box.deploy_provider = lambda **parameters: succeeded(provider.deploy(deployable, bounds | parameters))
    outputs, box.base = together(box.deploy_provider, lambda: succeeded(base.deploy(templates.base())))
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
    """The layer knows two functions by name. Left so, it would call those of the account's real provider."""
    if archive.uri_property != "ContentUri":
        return archive
    files = dict(archive.files)
    for path, function in _NAMED_IN.items():
        before, after = files[path].decode().split(f'"{function}"')
        files[path] = f'{before}"{function.replace(PROVIDER_STACK, box.name)}"{after}'.encode()
    return replace(archive, files=files)
