"""Whether a role can read a secret, from policy documents alone. It calls no AWS API."""

from pinned_secrets._internal.access.facts import Grant, Key, Policy, Role, Target
from pinned_secrets._internal.access.judge import Finding, Verdict, judge, judge_read, judge_trust

__all__ = ["Finding", "Grant", "Key", "Policy", "Role", "Target", "Verdict", "judge", "judge_read", "judge_trust"]
