"""What IAM itself lets the roles do, whatever their code does."""

import pytest

from pinned_secrets._internal.model.documents import listed
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.stored import ciphertext
from tests.support import provider
from tests.support.account import HOME
from tests.support.declared import NAME, encrypted, generated, tagged
from tests.support.iam.evaluator import Identity, Request, decide, needs_evaluator

WRITES = ["ssm:PutParameter", "ssm:DeleteParameters", "ssm:AddTagsToResource", "ssm:RemoveTagsFromResource"]
EVERYTHING = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
KEY = HOME.arn("kms", "key/1")


def writer(names, *more):
    installed = provider.Installed(WritableNames=names)
    return Identity(installed.arn("SecureStringRole"), (*installed.policies("SecureStringRole"), *more))


def may(identity, action, name):
    return (
        decide(identity, Request(action, name if name.startswith("arn:") else Parameter(HOME, name).arn)) == "Allowed"
    )


def may_use_key(identity, action, name=NAME):
    context = ciphertext.context(Parameter(HOME, name)) if name else {}
    context = {f"kms:EncryptionContext:{key}": value for key, value in context.items()}
    key_policy = provider.Installed(WritableNames="*").properties("EncryptionKey")["KeyPolicy"]
    return decide(identity, Request(action, KEY, context, key_policy)) == "Allowed"


def test_without_writable_names_there_is_nothing_more():
    off, on = provider.Installed(KEY), provider.Installed(KEY, WritableNames="*")
    types = ("AWS::IAM::Role", "AWS::Serverless::Function", "AWS::KMS::Key")

    assert [len(off._resources(each)) for each in types] == [2, 3, 1]
    assert all(off.policies(role) == on.policies(role) for role in ("MacroRole", "ProviderRole"))


def test_the_role_allows_the_calls_it_makes_and_no_others(account, stack):
    key = account.kms.create_key()["KeyMetadata"]["Arn"]
    stack.deploy(generated(Tags=tagged(a="1")))
    stack.deploy(encrypted(account, "one", KeyId=key))
    stack.delete()

    statements = (each for document in account.installed.policies("SecureStringRole") for each in document["Statement"])
    allowed = {action for each in statements if each["Effect"] == "Allow" for action in listed(each["Action"])}
    on_its_behalf = {"kms:Encrypt", "kms:GenerateDataKey", "logs:CreateLogStream", "logs:PutLogEvents"}
    assert allowed == {call.action for call in account.calls} | on_its_behalf
    assert account.denied == []


@needs_evaluator
@pytest.mark.parametrize("action", WRITES)
def test_it_writes_only_the_names(action):
    role = writer("/shop/*,/billing/key")
    elsewhere = [
        "/billing/key2",
        "/other/shop/key",
        "arn:aws:ssm:eu-west-1:123456789012:parameter/shop/key",
        "arn:aws:ssm:us-east-1:111122223333:parameter/shop/key",
    ]

    assert [may(role, action, name) for name in (NAME, "/billing/key")] == [True, True]
    assert [name for name in elsewhere if may(role, action, name)] == []


@needs_evaluator
def test_even_with_every_right_it_reads_nothing_and_leaves_snapshots_alone():
    role = writer("*", EVERYTHING)
    reads = [f"ssm:GetParameter{end}" for end in ("", "s", "sByPath", "History")]

    assert may(role, "ssm:PutParameter", "/anything")
    assert [action for action in reads if may(role, action, NAME)] == []
    assert not any(may(role, action, name) for action in WRITES for name in ("/ecs-pin/a/b", "/ecs-pin-revoked/a"))


@needs_evaluator
def test_only_the_writer_decrypts_and_only_for_its_names():
    administrator = Identity(HOME.role_arn("admin"), (EVERYTHING,))
    role = writer("/shop/*")

    assert [may_use_key(role, "kms:Decrypt", name) for name in (NAME, "/billing/key", None)] == [True, False, False]
    assert [may_use_key(administrator, "kms:Encrypt", name) for name in (NAME, None)] == [True, False]
    assert not any(may_use_key(administrator, f"kms:{each}") for each in ("Decrypt", "ReEncryptFrom", "CreateGrant"))


@needs_evaluator
def test_a_rollback_completes_after_the_names_were_narrowed(account, stack):
    stack.deploy(generated())
    account.configure_provider(WritableNames="/billing/*")

    assert "WritableNames is /billing/*" in stack.refused(generated(2))
    assert stack.version == "1"
    assert not stack.delete().ok
