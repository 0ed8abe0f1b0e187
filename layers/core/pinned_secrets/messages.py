"""Mistakes that both the macro and the resource can find, so that both say the same."""

from pinned_secrets.reference import Home, Source
from pinned_secrets.snapshot import whole


def no_execution_role(*, has_task_role: bool, in_container: bool) -> str:
    problem = "ECS needs ExecutionRoleArn to fetch a secret"
    if in_container:
        return f"{problem}, and it is inside a container. Move it up, beside ContainerDefinitions."
    if has_task_role:
        return f"{problem}, and only TaskRoleArn is set, which is the application's role. Add ExecutionRoleArn."
    return f"{problem}. Add it beside ContainerDefinitions."


def in_both_lists(plain_list: str, secret_list: str) -> str:
    return f"this name is in both {plain_list} and {secret_list}, which ECS refuses. Remove one."


def missing_parameter(name: str, region: str) -> str:
    return f"parameter {name} doesn't exist in {region}. Create it, or correct the name."


def not_secure(name: str) -> str:
    return f"{name} is not a SecureString. Store it as one, or write {{{{resolve:ssm:...}}}} instead of ssm-secure."


def missing_version(name: str, selector: str, current: str) -> str:
    kind = "version" if selector.isdigit() else "label"
    return f"{name} has no {kind} {selector}. Its current version is {current}: name that, or no version at all."


def named_twice(plain_list: str, secret_list: str) -> str:
    return f"two secrets have this name, in both {plain_list} and {secret_list} or twice in one. Remove one."


def missing_secret(name: str, region: str, version: str) -> str:
    return f"secret {name} doesn't exist in {region}, or has no version {version}. Create it, or correct the reference."


def revoked(source: Source, home: Home) -> str:
    target = whole(source).value_from(home)
    return f"{source} has been revoked. Pin another version, or run `pinned-secrets revoke --undo {target}`."
