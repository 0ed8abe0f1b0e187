"""The product's calls, answered from memory, with pages, latency and rate limits. moto's own time would swamp ours."""

import copy
import json
import threading
import time
from collections import Counter
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any

from pinned_secrets._internal.aws.clock import RATE_LIMITS, Clock, rate_group
from pinned_secrets._internal.model.onboarding import ProviderRole
from pinned_secrets._internal.model.revisions import short_name
from tests.support import provider
from tests.support.account import ECS_TRUST, READ_ALL, new_session, policy, refusal

HOME = provider.HOME
PROVIDER_ROLE = ProviderRole(provider.ROLE_ARN, "AROAPROVIDER")
KEY_ARN = HOME.arn("kms", "key/snapshots")

CLUSTER = HOME.arn("ecs", "cluster/main")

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
    """With `scans`, DescribeParameters pages through every parameter and filters afterwards, as users report."""

    def __init__(self, clock: Clock, *, latency: float = 0, limited: bool = False, scans: bool = False) -> None:
        self.clock, self._latency, self.limited, self._scans = clock, latency, limited, scans
        self.calls: Counter[str] = Counter()
        self.order: list[str] = []
        self.stack_status, self.named = "UPDATE_IN_PROGRESS", ""
        self.task_status = "UPDATE_IN_PROGRESS"
        self.services: list[str] = []
        self.schedules: list[str] = []
        """The revision that each service and schedule names."""
        self._families: Counter[str] = Counter()
        self.throttled = 0
        self._lock = threading.Lock()
        self._full_at: dict[str, float] = {}
        self._parameters: dict[str, Json] = {}
        self._revisions: dict[str, Json] = {}
        trust, rights = json.dumps(policy(ECS_TRUST, PROVIDER_ROLE.trust_statement())), json.dumps(policy(READ_ALL))
        role = {"Arn": HOME.role_arn("exec"), "AssumeRolePolicyDocument": trust}
        self._fixed = {
            "GetCallerIdentity": {"Account": HOME.account, "Arn": HOME.role_arn("operator")},
            "ListClusters": {"clusterArns": [CLUSTER]},
            "ListTasks": {"taskArns": []},
            "ListEventBuses": {"EventBuses": [{"Name": "default"}]},
            "ListRules": {"Rules": []},
            "ListPipes": {"Pipes": []},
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

    def register(self, request: Json) -> str:
        self._families[request["family"]] += 1
        name = f"{request['family']}:{self._families[request['family']]}"
        arn = HOME.arn("ecs", f"task-definition/{name}")
        definition = {**request, "taskDefinitionArn": arn, "status": "ACTIVE"}
        self._revisions[name] = {"taskDefinition": definition, "tags": list(request.get("tags", ()))}
        return arn

    def revision(self, name: str) -> Json:
        return self._revisions[short_name(name)]

    def _call(self, model: Any, context: Json, **_: Any) -> tuple[Any, Json]:
        action = f"{model.service_model.service_name}:{model.name}"
        self.clock.sleep(self._latency)
        with self._lock:
            if self.limited and not self._admit(rate_group(action)):
                self.throttled += 1
                raise refusal("ThrottlingException", "Rate exceeded")
            self.calls[action] += 1
            self.order.append(action)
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
        if operation in self._fixed:
            return copy.deepcopy(self._fixed[operation])  # botocore decodes policies in place.
        match operation:
            case "DescribeParameters":
                return self._describe_parameters(given)
            case "GetParameters":
                found = (self._parameters.get(name.partition(":")[0]) for name in given["Names"])
                return {"Parameters": list(filter(None, found))}
            case "PutParameter":
                self.put(given["Name"], given["Value"], Description=given["Description"])
                return {}
            case "DeleteParameters":
                return {"DeletedParameters": [name for name in given["Names"] if self._parameters.pop(name, None)]}
            case "DescribeKey":
                return {"KeyMetadata": {"Arn": KEY_ARN, "KeyState": "Enabled"}}
            case "DescribeStacks":
                return {"Stacks": [{"StackStatus": self.stack_status}] if "StackName" in given else []}
            case "DescribeStackEvents":
                stack = {"PhysicalResourceId": given["StackName"], "ResourceStatus": self.stack_status}
                return {"StackEvents": [{"LogicalResourceId": "Task", "ResourceStatus": self.task_status}, stack]}
            case "DescribeStackResource":
                return {"StackResourceDetail": {"PhysicalResourceId": self.named} if self.named else {}}
            case "ListSchedules":
                listed = [
                    {"GroupName": "default", "Name": str(number), "Target": {"Arn": CLUSTER}}
                    for number in range(len(self.schedules))
                ]
                return _page("Schedules", listed, 100, given, "NextToken")
            case "GetSchedule":
                return {"Target": {"EcsParameters": {"TaskDefinitionArn": self.schedules[int(given["Name"])]}}}
        return self._ecs(operation, given)

    def _describe_parameters(self, given: Json) -> Json:
        (wanted,) = given["ParameterFilters"]
        test = {"Equals": str.__eq__, "BeginsWith": str.startswith, "Contains": str.__contains__}[wanted["Option"]]

        def matching(parameters: list[Json]) -> list[Json]:
            return [each for each in parameters if any(test(each["Name"], text) for text in wanted["Values"])]

        if self._scans:
            page = _page("Parameters", list(self._parameters.values()), 50, given, "NextToken")
            return page | {"Parameters": matching(page["Parameters"])}
        named = [self._parameters[name] for name in wanted["Values"] if name in self._parameters]
        found = named if wanted["Option"] == "Equals" else matching(list(self._parameters.values()))
        return _page("Parameters", found, 50, given, "NextToken")

    def _ecs(self, operation: str, given: Json) -> Json:
        match operation:
            case "ListTaskDefinitions":
                definitions = (each["taskDefinition"] for each in reversed(self._revisions.values()))
                arns = [
                    each["taskDefinitionArn"]
                    for each in definitions
                    if each["status"] == given["status"] and given.get("familyPrefix") in (None, each["family"])
                ]
                return _page("taskDefinitionArns", arns, 100, given, "nextToken")
            case "DescribeTaskDefinition":
                return json.loads(json.dumps(self.revision(given["taskDefinition"])))  # As large as a real reply.
            case "RegisterTaskDefinition":
                return self.revision(self.register(given))
            case "DeregisterTaskDefinition":
                self.revision(given["taskDefinition"])["taskDefinition"]["status"] = "INACTIVE"
                return {}
            case "TagResource":
                self.revision(given["resourceArn"])["tags"] += given["tags"]
                return {}
            case "ListServices":
                return _page("serviceArns", list(map(str, range(len(self.services)))), 100, given, "nextToken")
            case "DescribeServices":
                names = given["services"]
                return {"services": [{"serviceName": n, "taskDefinition": self.services[int(n)]} for n in names]}
        raise KeyError(operation)


def _page(key: str, items: list[Any], size: int, given: Json, token: str) -> Json:
    start = int(given.get(token, 0))
    return {key: items[start : start + size], **({token: str(start + size)} if start + size < len(items) else {})}
