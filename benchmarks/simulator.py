"""The calls of a deploy, answered from memory, with latency and rate limits. moto's own time would swamp ours."""

import copy
import json
import threading
import time
from collections import Counter
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any

from pinned_secrets.aws.clock import RATE_LIMITS, Clock, rate_group
from pinned_secrets.onboarding import ProviderRole
from tests.support import provider
from tests.support.account import ECS_TRUST, READ_ALL, new_session, policy, refusal

HOME = provider.HOME
PROVIDER_ROLE = ProviderRole(provider.ROLE_ARN, "AROAPROVIDER")
KEY_ARN = HOME.arn("kms", "key/snapshots")

Json = dict[str, Any]


class FastClock(Clock):
    """Runs that many times faster, so the time that the code itself takes counts that many times over."""

    def __init__(self, speed: float) -> None:
        self._speed, self._start = speed, time.time()

    def now(self) -> float:
        return self._start + (time.time() - self._start) * self._speed

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds / self._speed)


class Simulator:
    def __init__(self, clock: Clock, *, latency: float = 0, limited: bool = False) -> None:
        self.clock, self._latency, self._limited = clock, latency, limited
        self.calls: Counter[str] = Counter()
        self.throttled = 0
        self._lock = threading.Lock()
        self._full_at: dict[str, float] = {}
        self._parameters: dict[str, Json] = {}
        self._revisions: dict[str, Json] = {}
        trust, rights = json.dumps(policy(ECS_TRUST, PROVIDER_ROLE.trust_statement())), json.dumps(policy(READ_ALL))
        role = {"Arn": HOME.role_arn("exec"), "AssumeRolePolicyDocument": trust}
        self._fixed = {
            "DescribeStacks": {"Stacks": [{"StackStatus": "UPDATE_IN_PROGRESS"}]},
            "GetRole": {"Role": {**role, "Tags": [{"Key": "pinned-secrets", "Value": "exec"}]}},
            "ListRolePolicies": {"PolicyNames": ["secrets", "snapshots"]},
            "GetRolePolicy": {"PolicyDocument": rights},
            "ListAttachedRolePolicies": {"AttachedPolicies": [{"PolicyArn": "arn:aws:iam::aws:policy/execution"}]},
            "GetPolicy": {"Policy": {"DefaultVersionId": "v1"}},
            "GetPolicyVersion": {"PolicyVersion": {"Document": rights}},
            "GetKeyPolicy": {"Policy": json.dumps(provider.key_policy())},
            "ListGrants": {"Grants": []},
            "AssumeRole": {"Credentials": dict.fromkeys(("AccessKeyId", "SecretAccessKey", "SessionToken"), "test")},
        }

    def session(self) -> Any:
        """Its clients are real, up to the point of sending a request."""
        session = new_session()
        session.events.register("before-parameter-build", lambda params, context, **_: context.update(given=params))
        session.events.register("before-call", self._call)
        return session

    def put(self, name: str, value: str = "x" * 40, **more: Any) -> None:
        stored = {"Name": name, "Value": value, "Type": "SecureString", "Version": 1}
        self._parameters[name] = {**stored, "LastModifiedDate": datetime.now(UTC), **more}

    def _call(self, model: Any, context: Json, **_: Any) -> tuple[Any, Json]:
        action = f"{model.service_model.service_name}:{model.name}"
        self.clock.sleep(self._latency)
        with self._lock:
            if self._limited and not self._admit(rate_group(action)):
                self.throttled += 1
                raise refusal("ThrottlingException", "Rate exceeded")
            self.calls[action] += 1
            return SimpleNamespace(status_code=200), self._answer(model.name, context["given"])

    def _admit(self, group: str) -> bool:
        """A token bucket, kept as the time at which it will be full again."""
        if group not in RATE_LIMITS:
            return True
        (burst, rate), now = RATE_LIMITS[group], self.clock.now()
        full_at = max(self._full_at.get(group, now), now) + 1 / rate
        if full_at > now + burst / rate:
            return False
        self._full_at[group] = full_at
        return True

    def _answer(self, operation: str, given: Json) -> Json:
        match operation:
            case "DescribeParameters":
                (names,) = (each["Values"] for each in given["ParameterFilters"])
                return {"Parameters": [self._parameters[name] for name in names if name in self._parameters]}
            case "GetParameters":
                found = (self._parameters.get(name.partition(":")[0]) for name in given["Names"])
                return {"Parameters": list(filter(None, found))}
            case "PutParameter":
                self.put(given["Name"], given["Value"], Description=given["Description"])
                return {}
            case "DescribeKey":
                return {"KeyMetadata": {"Arn": KEY_ARN, "KeyState": "Enabled"}}
            case "ListTaskDefinitions":
                return {"taskDefinitionArns": [arn for arn in self._revisions if f"/{given['familyPrefix']}:" in arn]}
            case "DescribeTaskDefinition":
                return self._revisions[given["taskDefinition"]]
            case "RegisterTaskDefinition":
                arn = HOME.arn("ecs", f"task-definition/{given['family']}:{len(self._revisions) + 1}")
                definition = {**given, "taskDefinitionArn": arn, "status": "ACTIVE"}
                self._revisions[arn] = {"taskDefinition": definition, "tags": given["tags"]}
                return self._revisions[arn]
            case "TagResource":
                self._revisions[given["resourceArn"]]["tags"] += given["tags"]
                return {}
        return copy.deepcopy(self._fixed[operation])  # botocore decodes policies in place.
