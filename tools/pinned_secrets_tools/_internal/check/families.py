"""The provider's `SharedFamilies`, with or without a stack to compare the family's owner with."""

from dataclasses import replace

from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.preflight.families import family_problems
from pinned_secrets_tools._internal.check.rehearsal import Rehearsal

_UNLESS_IT_IS_THAT_STACK = "That is no problem if this template is that stack's, which `plan` can tell."


def taken_family(rehearsal: Rehearsal) -> list[Problem]:
    """If the stack's name isn't known, it is most likely the family's owner, and this only warns."""
    spec, values = rehearsal.spec, rehearsal.values
    stack_is_known = not values.stand_ins.origins(values.stack.name)
    try:
        found = family_problems(rehearsal.overlay.today.aws, spec, rehearsal.config)
    except AwsError as error:
        message = f"the provider's SharedFamilies is false, and the family's owner can't be found: {error}."
        return [Problem(spec.name, message, code="unreadable" if stack_is_known else "family-owned")]
    if stack_is_known:
        return found
    return [replace(each, message=f"{each.message} {_UNLESS_IT_IS_THAT_STACK}", code="family-owned") for each in found]
