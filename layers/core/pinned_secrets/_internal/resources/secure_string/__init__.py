"""Declared secrets: SecureString parameters that a template creates. Only `function` and `writing` call AWS."""

DECLARED_TYPE = "PinnedSecrets::SecureString"
CUSTOM_TYPE = "Custom::PinnedSecureString"
