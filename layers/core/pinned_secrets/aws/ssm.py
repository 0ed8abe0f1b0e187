"""Parameter Store."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pinned_secrets.aws.errors import AwsError
from pinned_secrets.aws.session import Aws, chunks, in_parallel
from pinned_secrets.reference import Current, Parameter, rooted
from pinned_secrets.value import Value

NAMES_A_READ = 10
_NAMES_A_FILTER = 50


@dataclass(frozen=True)
class Metadata:
    name: str
    """As it is stored: a flat name may have no leading slash."""
    version: int
    modified: int
    secure: bool
    key: str
    description: str
    advanced: bool


def describe(aws: Aws, parameters: Iterable[Parameter]) -> dict[str, Metadata]:
    """The metadata of those that exist, by ARN."""
    by_region: dict[str, dict[str, Parameter]] = {}
    for parameter in parameters:
        by_region.setdefault(parameter.home.region, {})[parameter.name] = parameter

    def fetch(job: tuple[str, Sequence[str]]) -> list[tuple[str, Metadata]]:
        found = ((rooted(each.name), each) for each in search(aws, "Equals", job[1], job[0]))
        return [(by_region[job[0]][name].arn, each) for name, each in found if name in by_region[job[0]]]

    jobs = [
        (region, names)
        for region, wanted in by_region.items()
        for names in chunks([spelling for name in sorted(wanted) for spelling in _spellings(name)], _NAMES_A_FILTER)
    ]
    return {arn: metadata for found in in_parallel(fetch, jobs) for arn, metadata in found}


def current_versions(aws: Aws, parameters: Iterable[Parameter]) -> dict[str, Current]:
    found = describe(aws, parameters)
    return {arn: Current(str(each.version), str(each.modified), each.secure) for arn, each in found.items()}


def search(aws: Aws, option: str, names: Sequence[str], region: str | None = None) -> Iterator[Metadata]:
    """`option` is Equals, BeginsWith or Contains."""
    filters = [{"Key": "Name", "Option": option, "Values": list(names)}]
    for each in aws.pages("ssm:DescribeParameters", "Parameters", region, ParameterFilters=filters, MaxResults=50):
        yield Metadata(
            each["Name"],
            each["Version"],
            _milliseconds(each["LastModifiedDate"]),
            each["Type"] == "SecureString",
            each.get("KeyId") or "alias/aws/ssm",
            each.get("Description", ""),
            each.get("Tier") == "Advanced",
        )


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
    spelt = {each: stored[each.arn].name if each.arn in stored else each.name for each in batch}
    names = [f"{name}:{each.selector}" if each.selector else name for each, name in spelt.items()]
    reply = aws.call("ssm:GetParameters", batch[0].home.region, Names=names, WithDecryption=True)
    found = {rooted(each["Name"]): each for each in reply["Parameters"]}
    return {each: _value(each, found[each.name]) for each in batch if each.name in found}


def create_secure(aws: Aws, name: str, text: str, key: str, description: str, *, advanced: bool) -> None:
    """Never overwrites. If the name exists, nothing happens."""
    tier = "Advanced" if advanced else "Standard"
    try:
        aws.call(
            "ssm:PutParameter",
            Name=name,
            Value=text,
            Type="SecureString",
            KeyId=key,
            Description=description,
            Tier=tier,
            Overwrite=False,
        )
    except AwsError as error:
        if error.code != "ParameterAlreadyExists":
            raise


def put_plain(aws: Aws, name: str, text: str, description: str) -> None:
    aws.call("ssm:PutParameter", Name=name, Value=text, Type="String", Description=description, Overwrite=True)


def delete(aws: Aws, names: Sequence[str]) -> None:
    for batch in chunks(names, 10):
        aws.call("ssm:DeleteParameters", Names=list(batch))


def tags(aws: Aws, name: str, region: str) -> dict[str, str]:
    reply = aws.call("ssm:ListTagsForResource", region, ResourceType="Parameter", ResourceId=name)
    return {tag["Key"]: tag["Value"] for tag in reply.get("TagList", ())}


def _value(parameter: Parameter, found: dict[str, Any]) -> Value:
    modified = _milliseconds(found["LastModifiedDate"]) if "LastModifiedDate" in found else 0
    return Value(found["Value"], parameter.arn, str(found.get("Version")), modified, found["Type"] == "SecureString")


def _spellings(name: str) -> list[str]:
    return [name] if "/" in name[1:] else [name, name[1:]]


def _milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)
