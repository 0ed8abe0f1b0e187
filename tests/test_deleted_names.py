"""For 30 seconds after a parameter is deleted, AWS may refuse or drop a write of its name."""

import pytest

from tests.support import quirks
from tests.support.declared import NAME, SecretStack, encrypted, open_writable_account, read
from tests.support.iam.guard import refusal
from tests.support.stack import task

each_way = pytest.mark.parametrize("code", quirks.EARLY_WRITES.values(), ids=quirks.EARLY_WRITES)


def revoke(account, *more):
    return account.cli("revoke", "/shop/db:1", "--yes", *more).exit_code


def drop_writes(account):
    account.before.append(lambda call: {"Version": 1} if call.action == "ssm:PutParameter" else None)


@each_way
def test_a_snapshot_is_written_again_just_after_it_was_deleted(account, stack, code):
    quirks.hold_deleted_names(account, code)
    revision = stack.deploy(task())
    account.aws.call("ssm:DeleteParameters", Names=account.snapshots())

    stack.deploy(task(settings={"Deploy": "again"}))

    assert account.receives(revision) == {"DB": "one"}


@each_way
def test_a_version_that_is_revoked_just_after_a_lift_stays_revoked(account, stack, code):
    quirks.hold_deleted_names(account, code)

    assert [revoke(account), revoke(account, "--undo"), revoke(account)] == [0, 0, 0]

    assert "revoked" in stack.refused(task())


@each_way
def test_a_declared_secret_is_created_again_just_after_its_stack_was_deleted(code):
    with open_writable_account() as account:
        quirks.hold_deleted_names(account, code)
        first = SecretStack(account)
        first.deploy(encrypted(account, "old"))
        first.delete()

        SecretStack(account).deploy(encrypted(account, "new"))

        assert read(account, NAME, "1") == "new"


def test_a_write_that_never_shows_is_a_failure(account, stack):
    drop_writes(account)

    assert revoke(account) != 0
    assert "can't be found" in stack.refused(task())


def test_a_declared_secret_that_never_shows_is_a_failure():
    with open_writable_account() as account:
        drop_writes(account)

        assert "didn't store" in SecretStack(account).refused(encrypted(account, "new"))


@pytest.mark.parametrize("code", ["AccessDeniedException", "ParameterLimitExceeded", "InvalidKeyId"])
def test_a_refusal_with_another_cause_isnt_waited_out(account, stack, code):
    account.fail("ssm:PutParameter", refusal(code))

    stack.refused(task())

    assert account.count("ssm:PutParameter") == 1
