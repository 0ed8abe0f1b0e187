"""The automatic pass: whether its rules start it, and one at a time. `stack.py` examines its function."""

import json
from collections.abc import Iterator

from pinned_secrets._internal.aws import events, lambdas
from pinned_secrets_tools._internal.provider.doctor.diagnosis import Diagnosis, Status
from pinned_secrets_tools._internal.provider.doctor.examination import Examination


def rules(examination: Examination) -> Iterator[Diagnosis]:
    arn = examination.outputs.get("AutoRepinFunctionArn")
    if not arn or not (function := lambdas.function(examination.aws, arn)):
        return
    invokers = events.rules_that_may_invoke(examination.aws, arn)
    for logical_id, name in examination.made("AWS::Events::Rule"):
        yield _rule(examination, logical_id, name, arn, invokers)
    if function.get("Concurrency", {}).get("ReservedConcurrentExecutions") not in (0, 1):
        options = f"--function-name {arn} --reserved-concurrent-executions 1 --region {examination.home.region}"
        message = "Passes can overlap, since their function's reserved concurrency isn't 1."
        yield Diagnosis(Status.WARNING, message, f"Run `aws lambda put-function-concurrency {options}`.")


def _rule(examination: Examination, logical_id: str, name: str, function: str, invokers: set[str]) -> Diagnosis:
    found, declared = events.rule(examination.aws, name), examination.template["Resources"][logical_id]["Properties"]
    if not found:
        fault = "doesn't exist"
    elif found["State"] == "DISABLED":
        fix = f"Run `aws events enable-rule --name {name} --region {examination.home.region}`."
        return Diagnosis(Status.BROKEN, f"Rule {name} is disabled.", fix)
    elif (json.loads(found.get("EventPattern") or "null"), found.get("ScheduleExpression") or None) != (
        declared.get("EventPattern"),
        declared.get("ScheduleExpression"),
    ):
        fault = "was changed outside its stack"
    elif function not in events.target_arns(examination.aws, name):
        fault = "no longer has the pass as its target"
    elif found["Arn"] not in invokers:
        fault = "may not invoke the pass"
    else:
        return Diagnosis(Status.OK, f"Rule {name} starts the pass.")
    fix = "Undo that, or run `install` with AutoRepinClusters empty and then as it was, which makes the rules anew."
    return Diagnosis(Status.BROKEN, f"Rule {name} {fault}.", fix)
