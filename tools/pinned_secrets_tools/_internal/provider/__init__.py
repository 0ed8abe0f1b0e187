"""Packaging, installing and examining the provider stack."""
