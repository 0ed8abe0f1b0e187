"""Deploying through change sets, as SAM and CDK do."""

import json

from pinned_secrets._internal.aws import change_sets, cloudformation
from pinned_secrets._internal.aws.change_sets import UNDER_REVIEW
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets_tools._internal.demo import stacks

CAPABILITIES = ["CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"]


class Unexpected(Exception):
    """A step that the check takes for granted has failed."""


def succeeded(outcome):
    """Returns the stack's outputs."""
    if outcome.status not in ("CREATE_COMPLETE", "UPDATE_COMPLETE", "DELETE_COMPLETE"):
        raise Unexpected(f"{outcome.status}: {outcome.failure}")
    return outcome.outputs


class Stack(stacks.Stack):
    """One of the suite's stacks."""

    def deploy(self, template, parameters=None, *, caller=None, **request):
        """`request` has further fields of CreateChangeSet."""
        caller, found = caller or self._aws, self.found()
        try:
            change_set = change_sets.create(
                caller,
                self.name,
                ChangeSetType="UPDATE" if found and found.status != UNDER_REVIEW else "CREATE",
                TemplateBody=json.dumps(template, separators=(",", ":")),
                Parameters=change_sets.parameters(given=parameters or {}, kept=()),
                Capabilities=CAPABILITIES,
                **request,
            )
        except AwsError as error:
            if error.code != "ValidationError":
                raise
            return stacks.Outcome("change set failed", {}, error.detail)
        self.id = change_set.stack_id
        if change_set.failure:
            return stacks.Outcome("change set failed", {}, change_set.failure)
        change_sets.execute(caller, change_set)
        return self.settled()

    def update_directly(self, **request):
        self._aws.call("cloudformation:UpdateStack", StackName=self.id, Capabilities=CAPABILITIES, **request)
        return self.settled()

    def found(self):
        found = cloudformation.stack(self._aws, self.name)
        return found if found and found.status != "DELETE_COMPLETE" else None

    def at_rest(self):
        """Waits for an operation that was interrupted. Returns whether the stack exists."""
        if found := self.found():
            self.id = found.id
            if found.status != UNDER_REVIEW:  # That one waits for a change set, for ever.
                self.settled()
        return bool(found)

    def remove(self):
        if self.at_rest():
            succeeded(self.delete())
