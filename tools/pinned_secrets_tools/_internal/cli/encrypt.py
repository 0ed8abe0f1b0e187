"""`encrypt`."""

import codecs
import re
import sys
from typing import Annotated

import typer

from pinned_secrets._internal.aws import kms
from pinned_secrets._internal.model import declaration_rules
from pinned_secrets._internal.model.names import PROVIDER_STACK
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.model.secret_values import MAX_BYTES, storable
from pinned_secrets._internal.stored import ciphertext
from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.cli.options import Json, Profile, Region, connect
from pinned_secrets_tools._internal.cli.output import print_json
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.provider import installed


def encrypt(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="The Name of the declared secret, such as /shop/prod/payment-key.")],
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Encrypt a value from standard input or a hidden prompt, for the Encrypted property of a declared secret."""
    if context.args:
        raise UsageError(
            "encrypt takes no value as an argument, where your shell's history and other users can see it. "
            "Give only the name and the options that --help lists, and then type the value or pipe it in."
        )
    account = connect(context, profile, region)
    provider = installed.find(account.aws)
    if not provider:
        raise UsageError(f"{invocation.place()} has no {PROVIDER_STACK} stack. Install it, with WritableNames set.")
    key_arn = provider.stack.outputs.get("EncryptionKeyArn", "")
    writable_names = provider.stack.parameters.get("WritableNames", "").replace(",", " ").split() if key_arn else []
    if mistake := declaration_rules.name_mistake(name, account.home, writable_names):
        raise UsageError(mistake)

    parameter, value = Parameter(account.home, name), _read_value(name)
    try:
        storable(value)
    except Invalid as error:
        raise UsageError(str(error)) from None
    encrypted = ciphertext.pack(kms.encrypt(account.aws, key_arn, value, ciphertext.context(parameter)), parameter)
    if as_json:
        print_json({"name": name, "arn": parameter.arn, "encrypted": encrypted})
    else:
        print(encrypted)


def _read_value(name: str) -> bytes:
    if sys.stdin.isatty():
        typed: str = typer.prompt(f"Value of {name}", hide_input=True, confirmation_prompt=True, err=True)
        return typed.encode(errors="surrogateescape")
    # `echo` and editors add a last line break, and on Windows a byte order mark, that are no part of the value.
    return re.sub(rb"\r?\n\Z", b"", sys.stdin.buffer.read(2 * MAX_BYTES).removeprefix(codecs.BOM_UTF8))
