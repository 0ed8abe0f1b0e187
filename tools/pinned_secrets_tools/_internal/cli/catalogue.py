"""The commands, by job. `--help` needs nothing else, so this imports nothing of ours."""

from typing import NamedTuple


class Entry(NamedTuple):
    """One command."""

    module: str
    """The module of this package that has a function of the command's name."""
    summary: str
    example: str
    """The words that follow the command's name."""


JOBS = {
    "Before a deploy": {
        "check": Entry("templates", "Show what a deploy would pin, and whether the role can read it.", "template.yaml"),
        "plan": Entry("plan", "Show what a deploy would change, against what runs.", "template.yaml --stack shop"),
        "expand": Entry("templates", "Print the template as the macro would return it.", "template.yaml --diff"),
        "explain": Entry(
            "roles", "Say whether a role can read a secret, and if not, why.", "--role shop-exec --secret /shop/db"
        ),
        "onboard": Entry("roles", "Print what an existing execution role still lacks.", "shop-exec"),
        "encrypt": Entry("encrypt", "Encrypt a value for a secret that a template declares.", "/shop/key < key.txt"),
    },
    "Rotate": {
        "status": Entry("status", "List what runs on pinned revisions, and which pins are behind.", "shop"),
        "repin": Entry("repin", "Move what is running onto the current versions of its secrets.", "--secret /shop/db"),
        "refresh": Entry("refresh", "Move stacks onto the current versions of their secrets.", "shop"),
    },
    "In an incident": {
        "history": Entry("revisions", "List the revisions, with their images and pins.", "--stack shop --limit 5"),
        "verify": Entry("revisions", "Say whether a revision can still launch.", "shop:41"),
        "rollback": Entry("revisions", "Switch a service to an earlier revision and its secrets.", "--stack shop"),
        "where": Entry("leaks", "List the snapshots, revisions and services that hold a secret.", "/shop/db"),
        "revoke": Entry("leaks", "Delete every copy of a version, and never pin it again.", "/shop/db:3"),
    },
    "The provider": {
        "install": Entry("provider", "Install or upgrade the provider stack.", "--regions eu-west-1,us-east-1"),
        "doctor": Entry("provider", "Check that the provider is sound, and say how to fix it.", "--region eu-west-1"),
        "uninstall": Entry("uninstall", "Remove the provider, unless a stack still needs it.", "--region eu-west-1"),
        "prune": Entry("prune", "Delete the snapshots that nothing uses.", "--min-age 30"),
        "package": Entry("provider", "Write the provider's archives and a template with no transform.", "build/"),
        "demo": Entry("app", "Deploy, rotate and roll back on a local emulator.", ""),
    },
}
COMMANDS = {name: entry for entries in JOBS.values() for name, entry in entries.items()}
