"""KMS, for the ciphertext of declared secrets."""

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.session import Aws


def encrypt(aws: Aws, key_arn: str, value: bytes, context: dict[str, str]) -> bytes:
    return clients.kms(aws).encrypt(KeyId=key_arn, Plaintext=value, EncryptionContext=context)["CiphertextBlob"]


def decrypt(aws: Aws, blob: bytes, context: dict[str, str]) -> bytes:
    """Names no key, so that ciphertext still opens under the key that an earlier installation left behind."""
    return clients.kms(aws).decrypt(CiphertextBlob=blob, EncryptionContext=context)["Plaintext"]
