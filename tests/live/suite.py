"""Running the checks in an account that was named on purpose, and reporting them."""

import contextlib
import signal

from pinned_secrets_tools._internal.cli.output import Exit
from pinned_secrets_tools._internal.errors import UsageError
from tests.live import automatic, commands, deploys, provider, questions, quirks, rights, sources, story
from tests.live.observe import Row

_GROUPS = (story, sources, deploys, rights, questions, quirks, commands, automatic)
CHECKS = {check.__name__: check for group in _GROUPS for check in group.CHECKS}
QUICK = ("essentials",)
STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_CREATES = """\
In account {home.account}, {home.region}, this creates, under names that start with {name}:
  - a provider of its own, with its functions, their roles and a bucket;
  - a VPC with a public subnet, a cluster and 3 KMS keys;"""
_QUICK = """\
  - one stack with 3 roles, a parameter with made-up values, and one Fargate task.
It also writes a snapshot under /ecs-pin/.
Expect the answers in about 5 minutes, for a few cents. Removing it all takes a few minutes more."""
_WHOLE = """\
  - for each check, a stack or two, with roles that can read only the suite's made-up values;
  - in all, about 150 parameters, 2 secrets, an ECR repository, and 30 Fargate tasks of about a minute each.
It also writes snapshots under /ecs-pin/, and markers under /ecs-pin-revoked/.
Expect up to 2 hours, and under $1. Your credentials must last that long."""
_INSTALL = """\
If the region has no provider, the check `install` makes one under the real names: the stack pinned-secrets, its
bucket and a fourth key. If the region has one, that check isn't run."""
_REMOVES = """\
Times and costs are estimates. All of it is removed at the end, after a failure or Ctrl-C too.
The keys wait 7 days, free, for their deletion.
"""


def run(box, account, names):
    """Prints the table, and returns the exit code."""
    if account != box.home.account:
        raise UsageError(
            f"the credentials are for account {box.home.account}. If you mean it, give ACCOUNT={box.home.account}."
        )
    print(_announcement(box, names), flush=True)
    rows = []
    try:
        provider.set_up(box)
        for name in names:
            print(f"Running {name}", flush=True)
            for row in rows_of(name, box):
                rows.append((name, row))
    finally:
        with _uninterrupted():
            with contextlib.suppress(OSError):  # The terminal may have gone.
                print(f"{_table(rows, box.home)}\n\nRemoving it all. Ctrl-C won't stop this.", flush=True)
            left = box.remove()
        print("\n".join(f"NOT REMOVED, of {box.name}: {each}" for each in left) or "All of it is removed.")
    verdicts = {row.verdict for _, row in rows}
    return Exit.NO if left or "DIFFERS" in verdicts else Exit.UNKNOWN if "NOT RUN" in verdicts else Exit.YES


def rows_of(name, box):
    """One check's failure doesn't keep the others from their answers."""
    try:
        yield from CHECKS[name](box)
    except Exception as error:
        yield Row("The check", "finishes", f"{type(error).__name__}: {error}")


def _announcement(box, names):
    parts = [_CREATES.format(home=box.home, name=box.name), _QUICK if tuple(names) == QUICK else _WHOLE]
    return "\n".join([*parts, *([_INSTALL] if "install" in names else []), _REMOVES])


@contextlib.contextmanager
def _uninterrupted():
    before = {each: signal.signal(each, signal.SIG_IGN) for each in STOPPING}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def _table(rows, home):
    lines = [f"\nIn {home.region}:\n", "| Check | What | Expected | Observed | |", "|---|---|---|---|---|"]
    for name, row in rows:
        observed = " ".join(row.observed.replace(home.account, "ACCOUNT").replace("|", "/").split())
        lines.append(f"| {name} | {row.what} | {row.expected or 'open'} | {observed} | {row.verdict} |")
    return "\n".join(lines)
