"""Runs the product on the AWS account that AWS_PROFILE and AWS_REGION lead to."""

import argparse
import os
import re
import signal
import sys

from pinned_secrets.aws.clock import Clock
from pinned_secrets.aws.errors import AwsError
from pinned_secrets.aws.session import Aws, named_session
from pinned_secrets_tools.errors import UsageError
from tests.live.suite import CHECKS, run
from tests.support import ROOT

parser = argparse.ArgumentParser(prog="make live-test", description=__doc__)
parser.add_argument("--account", default="")
parser.add_argument("--only", nargs="+", choices=CHECKS, default=CHECKS)
arguments = parser.parse_args()
if not re.fullmatch(r"\d{12}", arguments.account):
    parser.error("this creates resources on AWS. Name the account, as in ACCOUNT=111122223333.")
if not (ROOT / ".venv/runtime/ready").exists():
    parser.error("`sam build` needs Python 3.13. Install it, and run this again.")
signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it cleans up then too.
try:
    session = named_session(None, os.environ.get("AWS_REGION"))
    if not session.region_name:
        parser.error("set AWS_REGION.")
    sys.exit(not run(Aws(session, session.region_name, Clock()), arguments.account, arguments.only))
except (AwsError, UsageError) as error:
    parser.error(str(error))
