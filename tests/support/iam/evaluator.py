"""Asking the independent evaluator, a Node process that `make test` installs."""

import atexit
import functools
import json
import os
import shutil
import subprocess
import threading
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.support import ROOT

_HOME = ROOT / ".venv" / "iam"
_LOCK = threading.Lock()

AVAILABLE = (_HOME / "ready").exists() and shutil.which("node") is not None
ABSENCE = "IAM is not enforced in these tests, since .venv/iam is not set up: `make test` does that, given Node and npm"
needs_evaluator = pytest.mark.skipif(not AVAILABLE, reason=ABSENCE)


@dataclass(frozen=True)
class Identity:
    """A role's session, or a service, with the policy documents that bind it."""

    arn: str
    policies: tuple = ()
    boundary: dict | None = None
    session_policy: dict | None = None
    tags: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    """One thing that IAM decides. A call may make several."""

    action: str
    resource: str = "*"
    context: dict = field(default_factory=dict)
    policy: dict | None = None
    """The resource's own."""


def decide(identity, request):
    """Allowed, ImplicitlyDenied or ExplicitlyDenied. Without the evaluator, everything is allowed."""
    if not AVAILABLE:
        return "Allowed"
    account = _account_of(identity.arn)
    owner = _account_of(request.resource) or account
    context = {"aws:SecureTransport": "true", "aws:ResourceAccount": owner, "aws:ViaAWSService": "false"}
    if account:
        context |= {
            "aws:PrincipalArn": identity.arn,
            "aws:PrincipalAccount": account,
            "aws:PrincipalType": "AssumedRole",
            "aws:PrincipalIsAWSService": "false",
            **{f"aws:PrincipalTag/{key}": value for key, value in identity.tags.items()},
            **({"kms:CallerAccount": account} if request.action.startswith("kms:") else {}),
        }
    question = {
        "principal": identity.arn,
        "policies": identity.policies,
        "boundary": identity.boundary,
        "sessionPolicy": identity.session_policy,
        "action": request.action,
        "resource": request.resource,
        "owner": owner,
        "resourcePolicy": request.policy,
        "context": context | request.context,
    }
    return _ask(json.dumps(question))


def _account_of(arn):
    """Empty for a service, a bucket and AWS's own policies."""
    account = "".join(arn.split(":")[4:5])
    return account if account.isdigit() else ""


@functools.lru_cache(maxsize=4096)
def _ask(question):
    with _LOCK:
        process = _process()
        print(question, file=process.stdin, flush=True)
        answer = process.stdout.readline().strip()
    if answer not in ("Allowed", "ImplicitlyDenied", "ExplicitlyDenied"):
        pytest.fail(f"The evaluator gave no verdict on {question}: {answer}")
    return answer


@functools.cache
def _process():
    process = subprocess.Popen(
        ["node", Path(__file__).with_name("decide.cjs")],
        env={**os.environ, "NODE_PATH": str(_HOME / "node_modules")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    atexit.register(process.communicate)  # It ends with its input.
    return process
