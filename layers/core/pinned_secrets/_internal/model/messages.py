"""Mistakes that the macro, the resource and the command line can each find, so that all say the same."""

from collections.abc import Iterable, Iterator

from pinned_secrets._internal.model.references import Location, Parameter, Source


def no_execution_role(*, has_task_role: bool, in_container: bool) -> str:
    problem = "ECS needs ExecutionRoleArn to fetch a secret"
    if in_container:
        return f"{problem}, and it is inside a container. Move it up, beside ContainerDefinitions."
    if has_task_role:
        return f"{problem}, and only TaskRoleArn is set, which is the application's role. Add ExecutionRoleArn."
    return f"{problem}. Add it beside ContainerDefinitions."


def clashes(
    plain: Iterable[str], secrets: Iterable[str], plain_list: str, secret_list: str
) -> Iterator[tuple[str, str]]:
    """Each secret's name that is already taken, with what to say. A moved reference may be what took it."""
    taken = set(plain)
    for name in secrets:
        if name in taken:
            yield name, f"this name is in both {plain_list} and {secret_list}, or twice in one. Remove one."
        taken.add(name)


def missing(source: Source) -> str:
    if isinstance(source, Parameter):
        return f"parameter {source.name} doesn't exist in {source.home.region}. Create it, or correct the name."
    version = source.version or source.stage or "AWSCURRENT"
    return (
        f"secret {source.name} doesn't exist in {source.home.region}, or has no version {version}. "
        "Create it, or correct the reference."
    )


def missing_role(name: str) -> str:
    return f"role {name} doesn't exist. Create it, or correct the name."


def not_secure(name: str) -> str:
    return f"{name} is not a SecureString. Store it as one, or write {{{{resolve:ssm:...}}}} instead of ssm-secure."


def missing_version(name: str, selector: str, current: str) -> str:
    kind = "version" if selector.isdigit() else "label"
    message = f"{name} has no {kind} {selector}. Its current version is {current}: name that, or no version at all."
    if selector.isdigit() and current.isdigit() and float(selector) < int(current):
        return f"{message} Only a stack that already has its snapshot can deploy it."
    return message


def revoked(source: Source, home: Location) -> str:
    return f"{source} has been revoked. No deploy in {home.region} may take it: write a new version, or pin another."
