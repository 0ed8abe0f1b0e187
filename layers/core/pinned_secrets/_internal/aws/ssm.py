"""Parameter Store."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.clients import pages
from pinned_secrets._internal.aws.clock import milliseconds
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws, chunks, in_parallel
from pinned_secrets._internal.model.references import Current, Parameter, rooted
from pinned_secrets._internal.model.value import Value
from pinned_secrets._internal.stored.rollbacks import RolledBack

if TYPE_CHECKING:
    from types_boto3_ssm.type_defs import ParameterStringFilterTypeDef, ParameterTypeDef, TagTypeDef

NAMES_A_READ = 10
NAMES_A_FILTER = 50
_SECONDS_BEFORE_LOOKING_AGAIN = (1, 2)
_NOT_OUR_WRITER = re.compile(r":(user|federated-user)/|:assumed-role/(?!pinned-secrets-writer-)")
_NAME_HELD_SECONDS = 45
"""AWS says 30."""
_LASTING_REFUSALS = ("InvalidKeyId", "ParameterLimitExceeded")


@dataclass(frozen=True)
class Metadata:
    """All that can be told of a parameter without reading it."""

    name: str
    """As it is stored: a flat name may have no leading slash."""
    version: int
    modified: int
    secure: bool
    key: str
    description: str
    advanced: bool
    modified_by: str = ""


def describe(aws: Aws, parameters: Iterable[Parameter], *, expected: bool = False) -> dict[str, Metadata]:
    """The metadata of those that exist, by ARN. It lags a write, so those that are `expected` are looked for again."""
    wanted = {each.arn: each for each in parameters}
    found = _describe(aws, wanted.values())
    for seconds in _SECONDS_BEFORE_LOOKING_AGAIN if expected else ():
        if missing := [each for arn, each in wanted.items() if arn not in found]:
            aws.clock.sleep(seconds)
            found |= _describe(aws, missing)
    return found


def _describe(aws: Aws, parameters: Iterable[Parameter]) -> dict[str, Metadata]:
    def fetch(batch: Sequence[Parameter]) -> dict[str, Metadata]:
        arns = {each.name: each.arn for each in batch}
        names = [spelling for name in arns for spelling in _spellings(name)]
        found = {}
        for each in search(aws, "Equals", names, batch[0].home.region):
            if rooted(each.name) in arns:
                found[arns[rooted(each.name)]] = each
            if len(found) == len(arns):  # AWS may page through every parameter of the region.
                break
        return found

    return {arn: each for found in in_parallel(fetch, _filters(parameters)) for arn, each in found.items()}


def _filters(parameters: Iterable[Parameter]) -> Iterator[list[Parameter]]:
    """Groups in one region, whose spellings fit in one filter."""
    batch: list[Parameter] = []
    size = 0
    for each in sorted(parameters, key=lambda each: (each.home.region, each.name)):
        spellings = len(_spellings(each.name))
        if batch and (size + spellings > NAMES_A_FILTER or each.home.region != batch[0].home.region):
            yield batch
            batch, size = [], 0
        batch.append(each)
        size += spellings
    if batch:
        yield batch


def current_versions(aws: Aws, parameters: Iterable[Parameter]) -> dict[str, Current]:
    """The version that a pin takes if it follows the parameter: the latest, unless its owner has rolled that back."""
    wanted = {each.arn: each for each in parameters}
    found = describe(aws, wanted.values(), expected=True)

    def current(arn: str) -> Current:
        latest = found[arn]
        try:
            record = rolled_back(aws, wanted[arn], latest)
        except AwsError as error:
            if error.transient:
                raise
            record = None  # The resource looks again, with its own rights.
        if record and record.abandons(latest.version):
            return Current(str(record.kept), str(record.written_at), latest.secure, abandoned=str(latest.version))
        return Current(str(latest.version), str(latest.modified), latest.secure)

    return dict(zip(found, in_parallel(current, list(found)), strict=True))


def rolled_back(aws: Aws, parameter: Parameter, found: Metadata | None) -> RolledBack | None:
    """The last rollback of a declared secret. There is no call if the metadata shows that it can have had none."""
    if found and (found.version == 1 or not found.secure or _NOT_OUR_WRITER.search(found.modified_by)):
        return None
    return RolledBack.read(tags(aws, found.name if found else parameter.name, parameter.home.region))


def search(aws: Aws, option: str, names: Sequence[str], region: str | None = None) -> Iterator[Metadata]:
    """`option` is Equals, BeginsWith or Contains."""
    by_name: ParameterStringFilterTypeDef = {"Key": "Name", "Option": option, "Values": list(names)}
    for page in pages(clients.ssm(aws, region).describe_parameters, ParameterFilters=[by_name], MaxResults=50):
        for each in page.get("Parameters", ()):
            yield Metadata(
                name=each["Name"],
                version=each["Version"],
                modified=milliseconds(each["LastModifiedDate"]),
                secure=each["Type"] == "SecureString",
                key=each.get("KeyId") or "alias/aws/ssm",
                description=each.get("Description", ""),
                advanced=each.get("Tier") == "Advanced",
                modified_by=each.get("LastModifiedUser", ""),
            )


def tagged(aws: Aws, key: str, beginnings: Iterable[str]) -> list[str]:
    """The names of those whose tag of that key begins with one of those."""
    by_tag: ParameterStringFilterTypeDef = {"Key": f"tag:{key}", "Option": "BeginsWith", "Values": list(beginnings)}
    listed = pages(clients.ssm(aws).describe_parameters, ParameterFilters=[by_tag], MaxResults=50)
    return [each["Name"] for page in listed for each in page.get("Parameters", ())]


def describe_all(aws: Aws) -> list[dict[str, Any]]:
    """The metadata of every parameter in the region."""
    found = pages(clients.ssm(aws).describe_parameters, MaxResults=50)
    return [dict(each) for page in found for each in page["Parameters"]]


def times_by_name(aws: Aws, names: Iterable[str]) -> dict[str, int]:
    """When each plain parameter that exists was last written. This takes the right to read them, and no search."""

    def fetch(batch: Sequence[str]) -> dict[str, int]:
        found = clients.ssm(aws).get_parameters(Names=list(batch), WithDecryption=False)["Parameters"]
        return {each["Name"]: milliseconds(each["LastModifiedDate"]) for each in found}

    batches = chunks(sorted(names), NAMES_A_READ)
    return {name: time for found in in_parallel(fetch, batches) for name, time in found.items()}


def times(aws: Aws, prefix: str) -> dict[str, int]:
    """When each parameter under the prefix was last written."""
    return {each.name: each.modified for each in search(aws, "BeginsWith", [prefix])}


def batches(parameters: Iterable[Parameter]) -> list[list[Parameter]]:
    """Groups for `read`. Two versions of a parameter come back under one name, so they never share a group."""
    groups: list[list[Parameter]] = []
    for parameter in parameters:
        for group in groups:
            fits = len(group) < NAMES_A_READ and group[0].home.region == parameter.home.region
            if fits and all(other.name != parameter.name for other in group):
                group.append(parameter)
                break
        else:
            groups.append([parameter])
    return groups


def read(aws: Aws, batch: Sequence[Parameter], stored: dict[str, Metadata]) -> dict[Parameter, Value]:
    """The container agent's call. A name, version or label that doesn't exist is left out."""
    spelt = {each: each.spelling or (stored[each.arn].name if each.arn in stored else each.name) for each in batch}
    names = [f"{name}:{each.selector}" if each.selector else name for each, name in spelt.items()]
    reply = clients.ssm(aws, batch[0].home.region).get_parameters(Names=names, WithDecryption=True)
    found = {rooted(each["Name"]): each for each in reply["Parameters"]}
    # The agent finds a value only if the reply spells its name as `valueFrom` does.
    answered = (each for each in batch if each.name in found and each.spelling in ("", found[each.name]["Name"]))
    return {each: _value(each, found[each.name]) for each in answered}


def until_stored(aws: Aws, write: Callable[[], bool]) -> bool:
    """Repeats `write` until it returns that it has seen its parameters stored. Returns false if it never does.

    For a while after a name is deleted, AWS may drop a write of it, or refuse it with a code that isn't documented.
    """
    refusal = None
    for _ in aws.patiently(_NAME_HELD_SECONDS):
        try:
            if write():
                return True
            refusal = None
        except AwsError as error:
            lasting = error.denied or error.uncertain or error.code in _LASTING_REFUSALS
            if lasting or error.action != "ssm:PutParameter":
                raise
            refusal = error
    if refusal:
        raise refusal
    return False


def create_secure(aws: Aws, name: str, text: str, key: str, description: str, *, advanced: bool) -> None:
    """Never overwrites. If the name exists, nothing happens."""
    try:
        clients.ssm(aws).put_parameter(
            Name=name,
            Value=text,
            Type="SecureString",
            KeyId=key,
            Description=description,
            Tier="Advanced" if advanced else "Standard",
            Overwrite=False,
        )
    except AwsError as error:
        if error.code != "ParameterAlreadyExists":
            raise


def create(aws: Aws, name: str, text: str, *, key_id: str, description: str, tags: Mapping[str, str]) -> bool:
    """Creates the parameter and its tags in one step. Returns false if the name is taken."""
    try:
        clients.ssm(aws).put_parameter(
            Name=name,
            Value=text,
            Type="SecureString",
            KeyId=key_id,
            Description=description,
            Tags=_tag_list(tags),
            Overwrite=False,
        )
    except AwsError as error:
        if error.code != "ParameterAlreadyExists":
            raise
        return False
    return True


def overwrite(aws: Aws, name: str, text: str, *, key_id: str, description: str) -> str:
    """Returns the new version. After a lost reply the text is written again, so two versions may hold it."""
    reply = clients.ssm(aws).put_parameter(
        Name=name, Value=text, Type="SecureString", KeyId=key_id, Description=description, Overwrite=True
    )
    return str(reply["Version"])


def put_plain(aws: Aws, name: str, text: str, description: str) -> bool:
    """Returns whether the parameter is new, which the write tells without a search."""
    client = clients.ssm(aws)
    reply = client.put_parameter(Name=name, Value=text, Type="String", Description=description, Overwrite=True)
    return reply.get("Version") == 1


def delete(aws: Aws, names: Sequence[str]) -> None:
    for batch in chunks(names, 10):
        clients.ssm(aws).delete_parameters(Names=list(batch))


def tags(aws: Aws, name: str, region: str) -> dict[str, str]:
    reply = clients.ssm(aws, region).list_tags_for_resource(ResourceType="Parameter", ResourceId=name)
    return {tag["Key"]: tag["Value"] for tag in reply.get("TagList", ())}


def tags_if_exists(aws: Aws, name: str) -> dict[str, str] | None:
    """By name, and so without the lag of `describe`."""
    try:
        return tags(aws, name, aws.region)
    except AwsError as error:
        if error.code not in ("InvalidResourceId", "ParameterNotFound"):
            raise
        return None


def tag(aws: Aws, name: str, tags: Mapping[str, str]) -> None:
    if tags:
        clients.ssm(aws).add_tags_to_resource(ResourceType="Parameter", ResourceId=name, Tags=_tag_list(tags))


def untag(aws: Aws, name: str, keys: Collection[str]) -> None:
    if keys:
        clients.ssm(aws).remove_tags_from_resource(ResourceType="Parameter", ResourceId=name, TagKeys=sorted(keys))


def _value(parameter: Parameter, found: "ParameterTypeDef") -> Value:
    modified = milliseconds(found.get("LastModifiedDate"))
    return Value(found["Value"], parameter.arn, str(found.get("Version")), modified, found["Type"] == "SecureString")


def _spellings(name: str) -> list[str]:
    return [name] if "/" in name[1:] else [name, name[1:]]


def _tag_list(tags: Mapping[str, str]) -> list["TagTypeDef"]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]
