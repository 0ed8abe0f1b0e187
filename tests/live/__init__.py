"""The product on a real AWS account. pytest collects nothing here: docs/testing.md says how to run it."""
