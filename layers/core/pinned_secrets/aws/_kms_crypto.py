"""KMS, for the ciphertext of declared secrets."""

from pinned_secrets.aws.session import Aws


def encrypt(aws: Aws, key_arn: str, value: bytes, context: dict[str, str]) -> bytes:
    blob: bytes = aws.call("kms:Encrypt", KeyId=key_arn, Plaintext=value, EncryptionContext=context)["CiphertextBlob"]
    return blob


def decrypt(aws: Aws, blob: bytes, context: dict[str, str]) -> bytes:
    """Names no key, so that ciphertext still opens under the key that an earlier installation left behind."""
    value: bytes = aws.call("kms:Decrypt", CiphertextBlob=blob, EncryptionContext=context)["Plaintext"]
    return value
