import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from pinned_secrets._internal.model.declaration import Declaration
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.stored import ciphertext
from tests.support.account import HOME, refusal
from tests.support.declared import NAME, SecretStack, encrypted, generated, latest, read, tagged, tags, user_tags


def test_create_rotate_and_delete(account, stack):
    assert stack.deploy(generated(Description="Signs cookies")) == "1"
    first = stack.value
    assert stack.deploy(generated(2, Description="Signs cookies")) == "2"

    (found,) = account.ssm.describe_parameters()["Parameters"]
    assert (stack.name, found["Type"], found["Description"]) == (NAME, "SecureString", "Signs cookies")
    assert len(first) == len(stack.value) == 40
    assert first != stack.value
    assert stack.delete().ok
    assert read(account) is None
    assert account.count("ssm:DescribeParameters") == 0


def test_an_encrypted_value_is_written_whole(account, stack):
    value = "-----BEGIN-----\né \U0001f511\n-----END-----\n"

    stack.deploy(encrypted(account, value))

    assert stack.value == value


@pytest.mark.parametrize(
    "same",
    [
        generated(Tags=tagged(team="shop")),
        generated(ServiceTimeout="60"),
        generated(KeyId="alias/aws/ssm", Description=""),
        {"Name": NAME, "Generate": {"Serial": "1", "Length": "040", "ExcludePunctuation": "false"}},
    ],
)
def test_other_changes_keep_the_value(account, stack, same):
    stack.deploy(generated())

    assert stack.deploy(same) == latest(account) == "1"


def test_going_back_on_purpose_is_a_change_too(account, stack):
    first = encrypted(account, "one")
    stack.deploy(first)
    stack.deploy(encrypted(account, "two"))

    assert (stack.deploy(first), read(account)) == ("3", "one")


def test_tags_follow_the_template_and_the_stack_and_others_stay(account, stack):
    stack.tags = {"team": "stack", "cost": "7", "aws:x": "y"}
    stack.deploy(generated(Tags=tagged(team="shop", old="1")))
    account.ssm.add_tags_to_resource(ResourceType="Parameter", ResourceId=NAME, Tags=tagged(scanner="seen"))

    stack.deploy(generated(Tags=tagged(team="web", new="2")))

    assert user_tags(account) == {"team": "web", "new": "2", "cost": "7", "scanner": "seen"}
    assert not any("lock" in key for key in tags(account))


@pytest.mark.parametrize("change", [{"KeyId": "alias/shop"}, {"Description": "new"}])
def test_a_new_key_or_description_needs_a_value(account, stack, change):
    other = SecretStack(account)
    supplied = encrypted(account, "one", "/shop/other")
    stack.deploy(generated())
    other.deploy(supplied)

    assert "raise Generate.Serial in the same deploy" in stack.refused(generated(**change))
    assert (stack.version, latest(account)) == ("1", "1")
    assert stack.deploy(generated(2, **change)) == other.deploy({**supplied, **change}) == "2"
    assert other.value == "one"
    assert all(change.items() <= each.items() for each in account.ssm.describe_parameters()["Parameters"])


def test_removing_the_key_goes_back_to_the_default(account, stack):
    stack.deploy(generated(KeyId="alias/shop", Description="old"))
    stack.deploy(generated(2))

    (found,) = account.ssm.describe_parameters()["Parameters"]
    assert (found["KeyId"], found.get("Description", "")) == ("alias/aws/ssm", "")


def test_a_rollback_writes_nothing_and_its_version_lasts(account, stack):
    stack.deploy(generated())
    first = stack.value

    stack.attempt(generated(2), then_fail=True, meanwhile=account.calls.clear)

    assert account.count("ssm:PutParameter") == 0
    assert (stack.version, latest(account)) == ("1", "2")
    assert stack.deploy(generated(Tags=tagged(a="b"))) == "1"
    assert stack.value == first
    assert stack.deploy(generated(2)) == "3"


def test_no_number_of_failed_deploys_loses_the_version(account, stack):
    stack.deploy(generated())

    for serial in range(2, 15):
        stack.attempt(generated(serial), then_fail=True)

    assert stack.version == "1"
    assert max(map(len, tags(account).values())) <= 256


def test_a_rollback_gives_the_attributes_from_before(stack):
    before = stack.attempt(generated())

    stack.attempt(generated(2), then_fail=True)

    assert stack.attempt(generated(Tags=tagged(a="b"))) == before


def test_a_rollback_restores_the_tags(account, stack):
    stack.deploy(generated(Tags=tagged(a="1", b="1")))

    stack.attempt(generated(Tags=tagged(a="2", c="2")), then_fail=True)

    assert user_tags(account) == {"a": "1", "b": "1"}


def test_a_rollback_that_cant_read_the_status_finds_its_version(account, stack):
    stack.deploy(generated())

    stack.attempt(generated(2), then_fail=True, meanwhile=lambda: account.fail("cloudformation:DescribeStacks"))

    assert stack.version == "1"
    assert "DescribeStacks failed" in stack.refused(generated(3))
    assert latest(account) == "2"


def test_a_rollback_that_cant_read_the_record_completes_and_doesnt_guess(account, stack):
    stack.deploy(generated())

    stack.attempt(generated(2), then_fail=True, meanwhile=lambda: account.fail("ssm:ListTagsForResource"))

    assert stack.version == "unknown-after-rollback"
    account.before.clear()
    assert stack.deploy(generated(Tags=tagged(a="b"))) == "1"


def test_a_version_that_someone_else_wrote_is_not_taken(account, stack):
    stack.deploy(generated())
    account.put(NAME, "by hand")

    assert stack.deploy(generated(Tags=tagged(a="b"))) == "1"
    assert stack.deploy(generated(2)) == "3"


def test_a_lost_record_is_refused_until_the_value_changes(account, stack):
    stack.deploy(generated())
    account.ssm.remove_tags_from_resource(
        ResourceType="Parameter", ResourceId=NAME, TagKeys=["pinned-secrets:versions"]
    )

    assert "no longer says which version" in stack.refused(generated(Tags=tagged(a="b")))
    assert stack.deploy(generated(2)) == "2"


def test_a_new_name_replaces_the_parameter(account, stack):
    stack.deploy(generated())

    stack.deploy(generated(name="/shop/new"))

    assert (stack.name, stack.version, read(account)) == ("/shop/new", "1", None)


@pytest.mark.parametrize("update_back", [False, True])
def test_a_new_name_is_undone(account, stack, update_back):
    stack.deploy(generated())
    stack.deploy(generated(2))
    before = stack.value

    stack.attempt(generated(2, "/shop/new"), then_fail=True, update_back=update_back)

    assert (stack.name, stack.version, stack.value, read(account, "/shop/new")) == (NAME, "2", before, None)


@pytest.mark.parametrize("creator", ["by hand", "another stack", "another resource"])
@pytest.mark.parametrize("by_rename", [False, True])
def test_anothers_parameter_is_never_touched(account, stack, creator, by_rename):
    if creator == "by hand":
        account.put(NAME, "theirs")
    else:
        other = SecretStack(account, "Key" if creator == "another stack" else "Other")
        if creator == "another resource":
            other.id = stack.id
            stack.status = "CREATE_IN_PROGRESS"
        other.deploy(encrypted(account, "theirs"))
    if by_rename:
        stack.deploy(generated(name="/shop/old"))
    before = tags(account)

    assert f"{NAME} already exists" in stack.refused(generated())

    assert (read(account), latest(account), tags(account)) == ("theirs", "1", before)


def test_a_recreated_parameter_is_no_longer_ours(account, stack):
    stack.deploy(generated())
    account.recreate(NAME, "theirs")

    assert "recreated outside this stack" in stack.refused(generated(2))
    assert stack.delete().ok
    assert (read(account), tags(account)) == ("theirs", {})


def test_a_deleted_parameter_is_not_made_again_with_an_old_number(account, stack):
    stack.deploy(generated())
    account.ssm.delete_parameter(Name=NAME)

    assert "deleted outside this stack" in stack.refused(generated(2))
    assert stack.deploy(generated(2, "/shop/new")) == "1"


def test_a_retained_parameter_is_taken_up_again_by_its_own_resource(account, stack):
    stack.deploy(generated())
    before = stack.value
    stack.name = stack.properties = None

    stack.deploy(generated())

    assert (stack.value, latest(account)) == (before, "1")


@pytest.mark.parametrize(("status", "kept"), [("ROLLBACK_IN_PROGRESS", False), ("UPDATE_IN_PROGRESS", True)])
def test_the_delete_of_a_create_that_was_never_heard(account, stack, status, kept):
    stack.deploy(generated())
    stack.status = status

    assert stack.send("Delete", generated(), "shop-Key-INVENTED").ok
    assert (read(account) is not None) == kept


@pytest.mark.parametrize("kind", ["Create", "Update", "Delete"])
def test_nothing_happens_outside_a_stack_operation(account, stack, kind):
    stack.deploy(generated())

    stack.send(kind, generated(2), NAME, generated())

    assert latest(account) == "1"


def test_a_stacks_deletion_fails_rather_than_leave_the_secret(account, stack):
    stack.deploy(generated())
    account.fail("ssm:DeleteParameters", times=1)

    assert [stack.delete().ok, stack.delete().ok, read(account)] == [False, True, None]


def test_duplicates_write_once(account, stack):
    stack.copies = 3

    assert [stack.deploy(generated(serial)) for serial in (1, 2, 3)] == ["1", "2", "3"]
    assert latest(account) == "3"


def test_a_late_duplicate_doesnt_move_the_version_that_a_rollback_returns_to(account, stack):
    stack.deploy(generated())
    stack.deploy(generated(2))
    earlier = [event for _, event in stack.sent]

    stack.attempt(generated(3), then_fail=True, meanwhile=lambda: [stack.deliver(event) for event in earlier])

    assert (stack.version, latest(account)) == ("2", "3")


@pytest.mark.parametrize("kind", ["Create", "Update"])
def test_duplicates_that_run_at_once_write_once(account, stack, kind):
    if kind == "Update":
        stack.deploy(generated())
    stack.status = "UPDATE_IN_PROGRESS"
    event = stack.event(kind, generated(2), stack.name, stack.properties)
    # Their first calls are in step, so that both pass every check before either writes.
    in_step, shared = threading.Barrier(2, timeout=30), len(account.calls) + (4 if kind == "Create" else 8)

    def wait(call):
        if any(call is each for each in account.calls[:shared]):
            in_step.wait()

    account.before.append(wait)
    account.clock.sleep = lambda seconds: threading.Event().wait(seconds / 2)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(stack.deliver, [event, event])

    assert first == second
    assert first.version == latest(account) == ("1" if kind == "Create" else "2")


def test_the_lock_of_a_function_that_died_expires(account, stack):
    stack.deploy(generated())
    lock = {"pinned-secrets:lock:dead": str(round(account.clock.now() + 85))}
    account.ssm.add_tags_to_resource(ResourceType="Parameter", ResourceId=NAME, Tags=tagged(**lock))

    assert stack.deploy(generated(2)) == "2"
    assert account.clock.slept > 80
    assert not any("lock" in key for key in tags(account))


def test_reads_that_lag_dont_make_a_duplicate_write(account, stack):
    stack.deploy(generated())
    stale = [{"TagList": tagged(**tags(account))}] * 3 + [{"TagList": []}]
    stack.deploy(generated(2))
    stack.status = "UPDATE_IN_PROGRESS"
    account.before.append(lambda call: stale.pop() if stale and call.action == "ssm:ListTagsForResource" else None)

    assert stack.deliver(stack.sent[-1][1]).version == latest(account) == "2"
    assert stale == []


@pytest.mark.parametrize(
    ("home", "name", "other"),
    [
        (HOME, "/shop/other", "name"),
        (replace(HOME, account="111122223333"), NAME, "account"),
        (replace(HOME, region="eu-west-1"), NAME, "region"),
    ],
)
def test_ciphertext_opens_for_one_parameter_only(account, stack, home, name, other):
    theirs = encrypted(account, "theirs", name, home=home)["Encrypted"]
    relabelled = ciphertext.pack(ciphertext.unpack(theirs, Parameter(home, name)), Parameter(HOME, NAME))

    assert f"made for another {other}." in stack.refused({"Name": NAME, "Encrypted": theirs})
    assert "can't be decrypted" in stack.refused({"Name": NAME, "Encrypted": relabelled})
    assert read(account) is None


def test_a_key_that_refuses_is_named(account, stack):
    account.fail("ssm:PutParameter", refusal("InvalidKeyId"))

    assert "under the key alias/shop" in stack.refused(generated(KeyId="alias/shop"))


def test_every_mistake_is_in_one_message(account, stack):
    reason = stack.refused({"Name": "/billing/key", "Generate": {"Length": "0"}, "Tag": []})

    assert [word in reason for word in ("WritableNames is /shop/*", "Length must be", "mean Tags?")] == [True] * 3
    assert account.count("ssm:PutParameter") == 0


def test_the_stored_format(account, stack):
    stack.request_id = "request"
    written_at = stack.attempt(generated()).written_at

    assert abs(int(written_at) / 1000 - account.clock.now()) < 60
    found = tags(account)
    assert found.pop("pinned-secrets:requests")[:-4] == "9ffce0d72c04"
    assert found == {
        "pinned-secrets:owner": stack.id.rpartition("/")[2] + "/Key",
        "pinned-secrets:versions": f"d90b8ae56538=1@{written_at}/7060a1",
    }
    assert Declaration.read({"Name": NAME, "Encrypted": "AQID", "Description": "d"}).fingerprint == "7daa1ba8a251"
    assert ciphertext.pack(b"\1\2\3", Parameter(HOME, NAME)) == "AQIDUFMxOTQ0YmU2MjY2YWY1NTdmYzEw"
