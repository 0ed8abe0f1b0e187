"""What the manual says, in a form that tests can hold the product to."""

import json
import re

from pinned_secrets._internal.model.documents import listed
from tests.support import ROOT


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def documented_statements(words):
    """The statements that docs/operations.md gives the commands among those words. A YOUR-NAME admits any name."""
    rights = page("operations").partition("## Rights")[2]
    rows = re.findall(r"^\| `(\w+)` \| (.*) \|$", rights, re.MULTILINE)
    sids = {sid for command, cell in rows if command in words for sid in re.findall(r"\w+", cell)}
    document = re.sub(r"YOUR-[A-Z-]+\*?", "*", rights.split("```")[1].removeprefix("json"))
    return [each for each in json.loads(document)["Statement"] if each["Sid"] in sids]


def documented_rights(words):
    """The actions of those statements."""
    actions = (action for each in documented_statements(words) for action in listed(each["Action"]))
    return {"sts:GetCallerIdentity", *actions}
