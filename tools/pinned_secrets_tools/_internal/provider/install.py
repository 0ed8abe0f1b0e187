"""Installing or upgrading the provider in one region, through a change set."""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from pinned_secrets._internal.account.stacks import processed_template
from pinned_secrets._internal.aws import change_sets
from pinned_secrets._internal.aws.change_sets import Change, ChangeSet
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.s3 import Bucket
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.names import PROVIDER_STACK
from pinned_secrets._internal.model.references import Location
from pinned_secrets_tools._internal.provider import installed, templates
from pinned_secrets_tools._internal.provider.archives import Archive
from pinned_secrets_tools._internal.provider.installed import Installed
from pinned_secrets_tools._internal.provider.source import is_newer, version_of


class State(StrEnum):
    """How it ended."""

    INSTALLED = "installed"
    UPDATED = "updated"
    CURRENT = "current"
    NOT_CONFIRMED = "not-confirmed"
    REFUSED = "refused"
    FAILED = "failed"
    ERROR = "error"


@dataclass(frozen=True)
class Installation:
    """What became of one region."""

    state: State
    message: str
    previous: str | None = None
    """The version that it had."""
    changes: tuple[Change, ...] = ()


@dataclass(frozen=True)
class Installer:
    """One release, ready to go to any region."""

    template: dict[str, Any]
    archives: Sequence[Archive]
    overrides: Mapping[str, str]
    agrees: Callable[[str], bool]
    """Shows a plan, and says whether to go ahead."""

    @property
    def version(self) -> str:
        return version_of(self.template)

    def install(self, aws: Aws, home: Location) -> Installation:
        found = installed.find(aws)
        present = found if found and not found.empty else None
        if refusal := self._refusal(present, home):
            result = Installation(State.REFUSED, refusal)
        elif found and found.stack.status == "ROLLBACK_COMPLETE" and not self._cleared(aws, home, found):
            result = Installation(State.NOT_CONFIRMED, "The failed stack was left as it is.")
        else:
            result = self._deploy(Bucket(aws, home), present)
        return replace(result, previous=present.version if present and present.is_provider else None)

    def _refusal(self, present: Installed | None, home: Location) -> str | None:
        key = self.overrides.get("ExistingKeyArn", "")
        if key.count(":") >= 5 and Location.of(key).region != home.region:
            return f"ExistingKeyArn is a key of {Location.of(key).region}. Give each region a key of its own."
        if not present:
            return None
        if present.name != PROVIDER_STACK:
            return f"Stack {present.name} holds the provider. Update it as it was made, with what `package` writes."
        if remedy := present.remedy(home.region):
            return f"Stack {present.name} is {present.stack.status}. {remedy}"
        if is_newer(present.version, than=self.version):
            return f"The stack has {present.version}, and {self.version} would be a downgrade. Upgrade this command."
        return None

    def _cleared(self, aws: Aws, home: Location, failed: Installed) -> bool:
        """CloudFormation can do nothing but delete a stack whose creation it has undone."""
        plan = f"{home.region}: an earlier install failed. Delete the empty stack {PROVIDER_STACK} that it left."
        if agreed := self.agrees(plan):
            change_sets.delete_stack(aws, failed.stack.id)
        return agreed

    def _deploy(self, bucket: Bucket, present: Installed | None) -> Installation:
        """Nothing is uploaded until the change set has been confirmed."""
        aws, current = (
            bucket.aws,
            Installation(State.CURRENT, f"Version {self.version} is installed. Nothing was changed."),
        )
        template = templates.for_bucket(self.template, self.archives, bucket.name)
        had = present.stack.parameters if present else {}
        same_parameters = self.overrides.items() <= had.items()
        if present and same_parameters and processed_template(aws, PROVIDER_STACK) == template:
            return current
        change_set = change_sets.create(
            aws,
            PROVIDER_STACK,
            ChangeSetType="UPDATE" if present else "CREATE",
            TemplateBody=json.dumps(template, separators=(",", ":")),
            Parameters=change_sets.parameters(given=self.overrides, kept=sorted(had.keys() & template["Parameters"])),
            Capabilities=["CAPABILITY_NAMED_IAM"],
        )
        ready = False
        try:
            if change_set.changes_nothing:
                return current
            if change_set.failure:
                return Installation(State.FAILED, f"CloudFormation refused the change set: {change_set.failure}")
            if not self.agrees(self._plan(bucket, present, change_set)):
                return Installation(
                    State.NOT_CONFIRMED, "The change set was not confirmed.", changes=change_set.changes
                )
            bucket.prepare()
            for archive in self.archives:
                bucket.put(archive.name, archive.zipped)
            ready = True
        finally:
            if not ready:
                _withdraw(aws, change_set)
        outcome = change_sets.execute(aws, change_set)
        if outcome.succeeded:
            state, message = State.UPDATED if present else State.INSTALLED, f"Version {self.version} is installed."
        else:
            state, message = State.FAILED, f"The stack is {outcome.status}. {outcome.failure}"
        return Installation(state, message, changes=change_set.changes)

    def _plan(self, bucket: Bucket, present: Installed | None, change_set: ChangeSet) -> str:
        what = f"install {self.version}" + (f" over {present.version}" if present else "")
        had = present.stack.parameters if present else {}
        lines = [f"{bucket.home.region}: {what}, in account {bucket.home.account}.", "Changes:"]
        lines += [*(f"  {change}" for change in change_set.changes), "Parameters:"]
        for name, declared in self.template["Parameters"].items():
            value = self.overrides.get(name, had.get(name, str(declared["Default"])))
            lines.append(
                f"  {name}={value}" + (f" (was {had[name] or 'empty'})" if had.get(name, value) != value else "")
            )
        return "\n".join([*lines, f"The archives go to the private bucket {bucket.name}."])


def _withdraw(aws: Aws, change_set: ChangeSet) -> None:
    """With the empty stack that a first change set makes, unless someone has deployed to it meanwhile."""
    with contextlib.suppress(AwsError):  # What is left does no harm, and this must not hide why the install stopped.
        change_sets.discard(aws, change_set)
        if (found := installed.find(aws)) and found.stack.status == change_sets.UNDER_REVIEW:
            change_sets.delete_stack(aws, change_set.stack_id)
