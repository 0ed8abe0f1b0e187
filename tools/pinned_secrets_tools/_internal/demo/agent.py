"""A model of how the ECS container agent fetches secrets. It shares no code with the product, which it judges.

The agent files each parameter under the name in SSM's reply, and looks it up under the name in `valueFrom`. It turns
a miss into an empty variable. This model raises instead.
"""

import json
from collections.abc import Callable
from typing import Any

Clients = Callable[[str, str], Any]
"""Gives a boto3 client for a service and a region."""


class LaunchFailed(Exception):
    """The task would not start, or would get an empty variable."""


def launch(clients: Clients, revision_arn: str) -> dict[str, dict[str, str]]:
    """Each container's environment. Its log driver's secret options are there too, as `log:<name>`."""
    region = revision_arn.split(":")[3]
    containers = clients("ecs", region).describe_task_definition(taskDefinition=revision_arn)["taskDefinition"][
        "containerDefinitions"
    ]
    secrets = {
        container["name"]: {
            **{each["name"]: each["valueFrom"] for each in container.get("secrets", ())},
            **{
                f"log:{each['name']}": each["valueFrom"]
                for each in container.get("logConfiguration", {}).get("secretOptions", ())
            },
        }
        for container in containers
    }
    wanted = {value_from for each in secrets.values() for value_from in each.values()}
    values = {each: _secret(clients, each) for each in wanted if ":secretsmanager:" in each}
    values |= _parameters(clients, sorted(wanted - values.keys()), region)
    return {
        container["name"]: {
            **{each["name"]: each.get("value", "") for each in container.get("environment", ())},
            **{name: values[value_from] for name, value_from in secrets[container["name"]].items()},
        }
        for container in containers
    }


def _parameters(clients: Clients, wanted: list[str], default_region: str) -> dict[str, str]:
    places = {each: _place(each, default_region) for each in wanted}
    filed: dict[tuple[str, str], str] = {}
    for region in {region for region, _ in places.values()}:
        names = sorted({name for where, name in places.values() if where == region})
        for start in range(0, len(names), 10):
            reply = clients("ssm", region).get_parameters(Names=names[start : start + 10], WithDecryption=True)
            if reply.get("InvalidParameters"):
                raise LaunchFailed(f"invalid parameters: {reply['InvalidParameters']}")
            filed |= {(region, each["Name"]): each["Value"] for each in reply["Parameters"]}
    if missed := [each for each, place in places.items() if place not in filed]:
        raise LaunchFailed(f"the container would get an empty variable for {missed}")
    return {each: filed[place] for each, place in places.items()}


def _place(value_from: str, default_region: str) -> tuple[str, str]:
    if not value_from.startswith("arn:"):
        return default_region, value_from
    name = value_from.partition(":parameter")[2]
    return value_from.split(":")[3], name if name.count("/") > 1 else name[1:]


def _secret(clients: Clients, value_from: str) -> str:
    fields = value_from.split(":")
    key, stage, version = fields[7:] or ("", "", "")
    selector = {name: value for name, value in (("VersionStage", stage), ("VersionId", version)) if value}
    client = clients("secretsmanager", fields[3])
    try:
        text = client.get_secret_value(SecretId=":".join(fields[:7]), **selector)["SecretString"]
        return str(json.loads(text)[key] if key else text)
    except (client.exceptions.ClientError, KeyError, ValueError):
        raise LaunchFailed(f"{value_from} can't be fetched") from None
