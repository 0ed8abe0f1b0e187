"""A declared secret's rotation has been rolled back, and another stack follows the parameter."""

import pytest

from pinned_secrets._internal.aws import ssm
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.stored.rollbacks import RolledBack
from tests.support.account import HOME
from tests.support.stack import current, task

DB = Parameter(HOME, "/shop/db")


def roll_back(account, kept=1):
    written = account.ssm.get_parameter(Name=f"/shop/db:{kept}")["Parameter"]["LastModifiedDate"]
    tags = RolledBack(kept, round(written.timestamp() * 1000) + 40, account.put("/shop/db", "abandoned")).tags()
    listed = [{"Key": key, "Value": value} for key, value in tags.items()]
    account.ssm.add_tags_to_resource(ResourceType="Parameter", ResourceId="/shop/db", Tags=listed)


def looked_up(account):
    """The entry that the macro writes."""
    (found,) = ssm.current_versions(Aws(account.session_as("MacroRole"), HOME.region, account.clock), [DB]).values()
    return {**current(f"/shop/db:{found.version}"), "LookedUp": {"Parameter": DB.arn, "Modified": found.modified}}


@pytest.mark.parametrize("entry", [looked_up, lambda account: current("/shop/db")], ids=["macro", "resource"])
def test_a_deploy_follows_the_owner_until_its_next_rotation(account, stack, entry):
    stack.deploy(task({"DB": entry(account)}))
    roll_back(account)

    assert account.receives(stack.deploy(task({"DB": entry(account)}, image="web:2"))) == {"DB": "one"}
    assert len(account.snapshots()) == 1
    account.put("/shop/db", "three")
    assert account.receives(stack.deploy(task({"DB": entry(account)}, image="web:3"))) == {"DB": "three"}


def test_a_version_that_was_looked_up_before_the_rollback_is_refused(account, stack):
    roll_back(account)
    early = {**current("/shop/db:2"), "LookedUp": {"Parameter": DB.arn, "Modified": "1"}}

    assert "has rolled version 2 back, to version 1" in stack.refused(task({"DB": early}))


def test_a_template_may_name_the_abandoned_version(account, stack):
    roll_back(account)
    account.ssm.label_parameter_version(Name="/shop/db", ParameterVersion=2, Labels=["live"])

    revision = stack.deploy(task({"FIXED": "/shop/db:2", "LABEL": "/shop/db:live", "FLOATS": "/shop/db"}))

    assert set(account.receives(revision).values()) == {"abandoned"}


def test_without_metadata_the_latest_version_is_not_taken(account, stack):
    roll_back(account)
    account.before.append(lambda call: account.clock.sleep(9) if call.action == "ssm:DescribeParameters" else None)
    account.after.append(lambda call, reply: call.action == "ssm:DescribeParameters" and reply.update(Parameters=[]))

    assert "has rolled version 2 back" in stack.refused(task({"DB": current("/shop/db")}))


def test_an_older_boundary_still_deploys(account, stack):
    account.put("/shop/db", "two")
    for role in ("MacroRole", "ProviderRole"):
        account.withhold(role, "ssm:ListTagsForResource")

    assert account.receives(stack.deploy(task({"DB": looked_up(account)}))) == {"DB": "two"}


@pytest.mark.parametrize(
    ("writer", "calls"),
    [("assumed-role/pinned-secrets-writer-us-east-1/x", 1), ("assumed-role/admin/ann", 0), ("user/ann", 0)],
)
def test_only_a_declared_secret_costs_a_call(account, stack, writer, calls):
    account.put("/shop/db", "two")

    def as_aws_does(call, reply):
        for each in reply.get("Parameters", ()):
            each["LastModifiedUser"] = f"arn:aws:sts::{HOME.account}:{writer}"

    account.after.append(as_aws_does)
    looked_up(account)

    assert account.count("ssm:ListTagsForResource") == calls
