"""Generating a value, and the rules for one that a user supplies."""

import secrets
import string
from dataclasses import dataclass

from pinned_secrets._internal.model.problems import Invalid

MAX_BYTES = 4096
"""The most that KMS encrypts, and that a standard parameter holds."""
# Parameter Store refuses text in double braces.
_PUNCTUATION = string.punctuation.replace("{", "").replace("}", "")


@dataclass(frozen=True)
class Generate:
    """How to make a random value."""

    length: int = 32
    exclude_characters: str = ""
    exclude_punctuation: bool = False
    serial: str = ""

    @property
    def alphabets(self) -> list[str]:
        """The characters that are left of each kind."""
        kinds = [string.ascii_lowercase, string.ascii_uppercase, string.digits]
        kinds += [] if self.exclude_punctuation else [_PUNCTUATION]
        left = ("".join(each for each in kind if each not in self.exclude_characters) for kind in kinds)
        return [kind for kind in left if kind]

    def value(self) -> str:
        """It has a character of each kind if it is long enough, since password rules often ask for that."""
        random, alphabets = secrets.SystemRandom(), self.alphabets
        everything = "".join(alphabets)
        characters = [random.choice(each) for each in alphabets] if self.length >= len(alphabets) else []
        characters += [random.choice(everything) for _ in range(self.length - len(characters))]
        random.shuffle(characters)
        return "".join(characters)


def storable(value: bytes) -> str:
    """The value as text. Raises `Invalid` if a parameter or an environment variable can't hold it."""
    if not value:
        raise Invalid("the value is empty, and a parameter can't be. Give one.", code="bad-value")
    if len(value) > MAX_BYTES:
        raise Invalid(
            f"the value is over {MAX_BYTES} bytes, the most that KMS encrypts. Split it in two.", code="bad-value"
        )
    text = value.decode(errors="replace")  # A UnicodeDecodeError would hold the value.
    if text.encode() != value or "\0" in text:
        raise Invalid("the value is not UTF-8 text. Encode it first, in Base64 for example.", code="bad-value")
    if "}}" in text.partition("{{")[2]:
        raise Invalid(
            "the value holds {{ and }}, and a parameter can't. Encode it first, in Base64 for example.",
            code="bad-value",
        )
    return text
