"""The product on a local emulator. Nothing here can reach an AWS account."""
