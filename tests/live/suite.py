"""Running the checks in an account that was named on purpose, and reporting them."""

import tempfile
from pathlib import Path

from pinned_secrets.aws import sts
from pinned_secrets_tools.errors import UsageError
from tests.live import questions, story
from tests.live.observe import Row
from tests.live.sandbox import Sandbox

CHECKS = {check.__name__: check for check in (*story.CHECKS, *questions.CHECKS)}
_PLAN = """\
In account {home.account}, {home.region}, this creates, under names that start with {name}:
  - a provider of its own, a bucket, a VPC with a public subnet, a cluster and 2 KMS keys;
  - parameters with made-up values, and a stack or two for each check, whose roles can read only those;
  - a dozen Fargate tasks of about a minute each.
Expect about an hour, and well under $1. It then removes it all. The keys wait 7 days, free, for their deletion.
"""


def run(aws, account, names, poll_seconds=5):
    """Prints the table. Returns whether all was as expected, and all was removed."""
    home = sts.home(aws)
    if account != home.account:
        raise UsageError(
            f"the credentials are for account {home.account}. If you mean it, give ACCOUNT={home.account}."
        )
    box, rows = Sandbox(aws, home, poll_seconds), []
    print(_PLAN.format(home=home, name=box.name), flush=True)
    try:
        with tempfile.TemporaryDirectory() as folder:
            box.install(Path(folder))
        for name in names:
            print(f"Running {name}", flush=True)
            rows += _rows(name, box)
    finally:
        print("Removing it all", flush=True)
        left = box.remove()
        print(_table(rows, home))
        for each in left:
            print(f"NOT REMOVED, of {box.name}: {each}")
    return not left and not any(row.differs for row in rows)


def _rows(name, box):
    """One check's failure doesn't keep the others from their answers."""
    try:
        yield from CHECKS[name](box)
    except Exception as error:
        yield Row(f"The check {name}", "finishes", f"{type(error).__name__}: {error}")


def _table(rows, home):
    lines = [f"\nIn {home.region}:\n", "| Check | Expected | Observed | |", "|---|---|---|---|"]
    for row in rows:
        observed = " ".join(row.observed.replace(home.account, "ACCOUNT").replace("|", "/").split())
        lines.append(f"| {row.what} | {row.expected or 'open'} | {observed} | {'DIFFERS' if row.differs else ''} |")
    return "\n".join(lines)
