"""The stored format of `Encrypted`: in Base64, KMS's ciphertext and then a label that says what it was made for.

The encryption context is what binds it to one parameter. The label only lets a mistake be named, before any call.
"""

import base64
import re

from pinned_secrets._internal.model.names import digest
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Parameter

_FORMAT = re.compile(rb"(?P<blob>.+)PS1(?P<name>\w{6})(?P<account>\w{6})(?P<region>\w{6})", re.DOTALL)


def context(parameter: Parameter) -> dict[str, str]:
    return {"pinned-secrets:parameter": parameter.arn}


def pack(blob: bytes, parameter: Parameter) -> str:
    label = b"".join(map(_hashed, _made_for(parameter).values()))
    return base64.b64encode(blob + b"PS1" + label).decode()


def unpack(text: str, parameter: Parameter) -> bytes:
    """KMS's ciphertext. A part of `parameter` that is empty, since it isn't known yet, is not compared."""
    try:
        found = _FORMAT.fullmatch(base64.b64decode("".join(text.split()), validate=True))
    except ValueError:
        found = None
    if not found:
        raise Invalid(
            f"Encrypted is not the whole of what `{command(parameter)}` prints. Run that, and paste its output. "
            "If this was the secret itself, treat it as leaked.",
            code="bad-ciphertext",
        )
    if other := [part for part, ours in _made_for(parameter).items() if ours and found[part] != _hashed(ours)]:
        where = f" in account {parameter.home.account}" if "account" in other else ""
        raise Invalid(
            f"Encrypted was made for another {' and '.join(other)}. Run `{command(parameter)}`{where}, "
            "and paste its output.",
            code="bad-ciphertext",
        )
    return found["blob"]


def command(parameter: Parameter) -> str:
    region = f" --region {parameter.home.region}" if parameter.home.region else ""
    return f"pinned-secrets encrypt {parameter.name or 'NAME'}{region}"


def _made_for(parameter: Parameter) -> dict[str, str]:
    return {"name": parameter.name, "account": parameter.home.account, "region": parameter.home.region}


def _hashed(part: str) -> bytes:
    return digest(part, 6).encode()
