"""Runs the product on the AWS account that AWS_PROFILE and AWS_REGION lead to."""

import argparse
import inspect
import os
import re
import signal
import sys
import textwrap

from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import named_session
from pinned_secrets_tools._internal.errors import UsageError
from tests.live.sandbox import Sandbox
from tests.live.stacks import Unexpected
from tests.live.suite import CHECKS, QUICK, STOPPING, run

parser = argparse.ArgumentParser(prog="make live-test", description=__doc__)
parser.add_argument("--account", default="", help="The account's id. Nothing is created in any other.")
which = parser.add_mutually_exclusive_group()
which.add_argument("--quick", action="store_true", help="Settle only the questions on which everything hangs.")
which.add_argument("--only", nargs="+", choices=CHECKS, default=CHECKS, help="Run only these checks.")
which.add_argument("--list", action="store_true", help="Say what each check asks, and run none.")
arguments = parser.parse_args()
if arguments.list:
    for name, check in CHECKS.items():
        print(name, textwrap.indent(inspect.getdoc(check), "    "), sep="\n")
    parser.exit()
if not re.fullmatch(r"\d{12}", arguments.account):
    parser.error("this creates resources on AWS. Name the account, as in ACCOUNT=111122223333.")
for each in STOPPING:
    signal.signal(each, signal.default_int_handler)  # So that it cleans up then too.
try:
    session = named_session(None, os.environ.get("AWS_REGION"))
    if not session.region_name:
        parser.error("set AWS_REGION.")
    names = QUICK if arguments.quick else list(dict.fromkeys(arguments.only))
    sys.exit(run(Sandbox(session, Clock(), poll_seconds=3), arguments.account, names))
except (AwsError, UsageError, Unexpected) as error:
    parser.exit(2, f"The suite couldn't run: {error}\n")
except KeyboardInterrupt:
    parser.exit(130, "The suite was interrupted.\n")
