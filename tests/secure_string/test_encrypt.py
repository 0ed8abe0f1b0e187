import json
from types import SimpleNamespace
from unittest import mock

import pytest

from tests.support.account import refusal
from tests.support.declared import NAME, read

CANARY = "canary-7f3a9c"


def install(account, names="/billing/*,/shop/*"):
    description = {
        "StackStatus": "CREATE_COMPLETE",
        "Parameters": [{"ParameterKey": "WritableNames", "ParameterValue": names}],
        "Outputs": [{"OutputKey": "EncryptionKeyArn", "OutputValue": account.encryption_key}] if names else [],
    }
    account.stacks["pinned-secrets"] = SimpleNamespace(description=lambda: description)


@pytest.mark.parametrize(
    ("given", "value"),
    [
        (CANARY, CANARY),
        (f"{CANARY}\n", CANARY),
        (f"\ufeff{CANARY}\r\n", CANARY),
        (f" é\n{CANARY}\n\n", f" é\n{CANARY}\n"),
        ("x" * 4096 + "\n", "x" * 4096),
    ],
    ids=["bare", "echo", "windows", "lines", "longest"],
)
def test_its_output_deploys_to_the_value(account, stack, given, value):
    install(account)

    result = account.cli("encrypt", NAME, input=given.encode())
    stack.deploy({"Name": NAME, "Encrypted": result.stdout})

    assert read(account) == value
    assert (result.exit_code, result.stderr, len(result.stdout.split())) == (0, "", 1)


def test_a_terminal_gets_a_hidden_prompt(account, stack):
    install(account)

    with mock.patch("pinned_secrets_tools._internal.cli.encrypt.sys") as fake:
        fake.stdin.isatty.return_value = True
        result = account.cli("encrypt", NAME, "--json", input=f"{CANARY}\n{CANARY}\n")
    stack.deploy({"Name": NAME, "Encrypted": json.loads(result.stdout)["encrypted"]})

    assert read(account) == CANARY
    assert f"Value of {NAME}" in result.stderr
    assert CANARY not in result.output


@pytest.mark.parametrize(
    ("arguments", "given", "expected"),
    [
        ([NAME, CANARY], b"", "no value as an argument"),
        ([NAME, f"-----BEGIN {CANARY}"], b"", "no value as an argument"),
        ([f"{NAME}={CANARY}"], b"x", "Name must be a path"),
        (["/other/key"], b"x", "WritableNames is /billing/*,/shop/*"),
        ([NAME], b"\n", "empty"),
        ([NAME], CANARY.encode() * 400, "over 4096 bytes"),
        ([NAME], CANARY.encode() + b"\xff", "not UTF-8"),
        ([NAME], CANARY.encode() + b"\0", "not UTF-8"),
        ([NAME], b"{{" + CANARY.encode() + b"}}", "holds {{ and }}"),
    ],
    ids=["argument", "dashes", "assignment", "not writable", "empty", "long", "binary", "null", "braces"],
)
def test_a_refusal_doesnt_show_the_value(account, arguments, given, expected):
    install(account)

    result = account.cli("encrypt", *arguments, input=given)

    assert (result.exit_code, result.stdout, account.count("kms:Encrypt")) == (2, "", 0)
    assert expected in result.stderr
    assert CANARY not in result.stderr


def test_it_says_what_the_provider_lacks(account):
    assert "has no pinned-secrets stack" in account.cli("encrypt", NAME, input="x").stderr
    install(account, "")
    assert "WritableNames is empty" in account.cli("encrypt", NAME, input="x").stderr


def test_awss_refusal_cant_quote_the_value(account):
    install(account)
    account.fail("kms:Encrypt", refusal("ValidationException", CANARY))

    result = account.cli("encrypt", NAME, input=CANARY)

    assert "kms:Encrypt failed" in result.stderr
    assert CANARY not in result.output
