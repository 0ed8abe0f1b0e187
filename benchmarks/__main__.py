"""Runs the benchmarks, and prints a table of their figures and targets."""

import argparse
import os
import platform

from benchmarks import accounts, automatic, checking, command, deploys, functions, macro, repins
from benchmarks.simulator import KEY_ARN, PROVIDER_ROLE
from pinned_secrets._internal.aws.log import logger
from pinned_secrets_tools._internal.demo.emulator import sealed_environment
from tests.support import provider

BENCHMARKS = {
    each.__name__: each
    for each in (
        deploys.calls,
        deploys.latency,
        deploys.limits,
        deploys.crowd,
        accounts.update,
        accounts.deletion,
        accounts.revocation,
        accounts.scanning,
        repins.repin,
        automatic.automatic,
        automatic.unfinished,
        macro.macro,
        checking.checking,
        functions.start,
        functions.memory,
        command.usage,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    names = parser.parse_args().only
    environment = sealed_environment(None) | provider.environment(PROVIDER_ROLE, KEY_ARN)
    os.environ.clear()
    os.environ.update(environment)
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| What | Measured | Target | Detail |\n|---|---|---|---|")
    with open(os.devnull, "w") as discarded:
        logger().registered_handler.setStream(discarded)
        for name in names:
            for figure in BENCHMARKS[name]():
                print(figure, flush=True)


if __name__ == "__main__":
    main()
