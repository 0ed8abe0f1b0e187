"""The provider's `SharedFamilies`: whether a stack may register into a family."""

import functools
from collections.abc import Iterator

from pinned_secrets._internal.account.ownership import readable_record, stack_uuid, too_new
from pinned_secrets._internal.aws import cloudformation, ecs
from pinned_secrets._internal.aws.session import THREADS, Aws, chunks
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.preflight.spec import TaskSpec
from pinned_secrets._internal.stored.records import OWNER

_NATIVE_OWNER = "aws:cloudformation:stack-id"


def family_problems(aws: Aws, spec: TaskSpec, provider: Config | None) -> list[Problem]:
    """A family belongs to the live stack that has its oldest ACTIVE revision. A search that fails raises."""
    family = spec.request.get("family")
    if provider is None or provider.shared_families or not family:
        return []

    @functools.cache
    def live_stacks() -> dict[str, str]:
        return {each.rpartition("/")[2]: each.split("/")[1] for each in cloudformation.live_stack_ids(aws)}

    for revision in _oldest_first(aws, family):
        uuid = _registering_stack(revision)
        if uuid == stack_uuid(spec.owner.path):
            break
        name = uuid and live_stacks().get(uuid)
        if name == spec.owner.stack_name:  # `check` may know a stack's name and not its id.
            break
        if name:
            message = (
                f"family {family} belongs to stack {name}, which registered {revision.name}, and the "
                "provider's SharedFamilies is false. Choose another Family. If that stack has left the family, "
                "deregister its revisions there."
            )
            return [Problem(spec.name, message, code="family-taken")]
    return []


def _oldest_first(aws: Aws, family: str) -> Iterator[Revision]:
    for batch in chunks(ecs.list_revisions(aws, family)[::-1], THREADS):
        yield from ecs.describe_all(aws, batch)


def _registering_stack(revision: Revision) -> str:
    """The last part of its id. Empty for a clone, whatever tags it copied."""
    if readable_record(revision) or too_new(revision):
        return stack_uuid(revision.tags.get(OWNER, ""))
    return revision.tags.get(_NATIVE_OWNER, "").rpartition("/")[2]
