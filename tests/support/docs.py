"""What the manual says, in a form that tests can hold the product to."""

import json
import re

from tests.support import ROOT


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def documented_rights(words):
    """The actions that docs/operations.md gives the commands among those words."""
    rights = page("operations").partition("## Rights")[2]
    rows = re.findall(r"^\| `(\w+)` \| (.*) \|$", rights, re.MULTILINE)
    sids = {sid for command, cell in rows if command in words for sid in re.findall(r"\w+", cell)}
    statements = json.loads(rights.split("```")[1].removeprefix("json"))["Statement"]
    return {
        "sts:GetCallerIdentity",
        *(action for each in statements if each["Sid"] in sids for action in each["Action"]),
    }
