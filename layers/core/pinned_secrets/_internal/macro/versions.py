"""Pinning a reference without a version to the current one, so that a rotation shows in the change set."""

from collections.abc import Callable, Collection, Iterator, Mapping

from pinned_secrets._internal.macro.uses import Use
from pinned_secrets._internal.model import messages
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.model.references import Current, Kind, Parameter
from pinned_secrets._internal.template.text import rebuild, settle

Lookup = Callable[[Collection[Parameter]], Mapping[str, Current]]
"""Gives the current version of each parameter that exists, by its ARN. It raises `TimeoutError` if it is late."""


def pin_versions(
    uses: list[Use], lookup: Lookup, *, may_be_made_by_stack: Callable[[Use], bool], failing: bool
) -> list[Problem]:
    """Writes the current version into each use that lacks one. What it leaves, the resource pins."""
    known = [
        (use, use.source)
        for use in uses
        if isinstance(use.source, Parameter) and use.exact and use.pinned and use.taken is not False
    ]
    if not failing and all(source.selector for _, source in known):
        return []
    try:
        found = lookup({source.at("") for _, source in known}) if known else {}
    except TimeoutError:
        return []
    problems, for_the_resource = [], []
    for use, source in known:
        current = found.get(source.arn)
        mistakes = list(_mistakes(use, source, current)) if use.taken else []
        if current is None and may_be_made_by_stack(use):
            continue
        if source.selector:
            for_the_resource += mistakes
            continue
        problems += mistakes
        if current:
            use.version = current.version
            use.entry["ValueFrom"] = rebuild(settle((*use.text, f":{current.version}"), {}))
            use.entry["LookedUp"] = {"Parameter": source.value_from(), "Modified": current.modified}
    # The resource judges explicit versions, since it knows which snapshots exist. But if the deploy stops here,
    # the user should learn of these too.
    return problems + for_the_resource if problems or failing else []


def _mistakes(use: Use, source: Parameter, current: Current | None) -> Iterator[Problem]:
    latest = (current.abandoned or current.version) if current else ""
    if current is None:
        yield use.problem(messages.missing(source), code="missing-source")
    elif use.kind is Kind.SSM_SECURE and not current.secure:
        yield use.problem(messages.not_secure(source.name), code="not-secure")
    elif source.version and latest.isdigit() and float(source.version) > int(latest):
        yield use.problem(messages.missing_version(source.name, source.selector, latest), code="missing-source")
