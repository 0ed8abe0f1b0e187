"""Each kind of thing that can use a revision. Each function makes one, and returns a function that ends it."""

import json

from tests.support.provider import HOME

CLUSTER = HOME.arn("ecs", "cluster/main")
ROLE = HOME.role_arn("starter")


def rule(account, revision, bus="default", others=0):
    events = account.client("events")
    if bus != "default":
        events.create_event_bus(Name=bus)
    account.ecs.create_cluster(clusterName="main")
    for name in ("nightly", *(f"other{number}" for number in range(others))):
        events.put_rule(Name=name, EventPattern='{"source": ["shop"]}', EventBusName=bus)
    target = {"Id": "1", "Arn": CLUSTER, "RoleArn": ROLE, "EcsParameters": {"TaskDefinitionArn": revision}}
    events.put_targets(Rule="nightly", EventBusName=bus, Targets=[target])
    return lambda: events.remove_targets(Rule="nightly", EventBusName=bus, Ids=["1"])


def schedule(account, revision, universal=False):
    scheduler = account.client("scheduler")
    scheduler.create_schedule_group(Name="jobs")
    target = {"Arn": CLUSTER, "EcsParameters": {"TaskDefinitionArn": revision}}
    if universal:
        target = {"Arn": "arn:aws:scheduler:::aws-sdk:ecs:runTask", "Input": json.dumps({"TaskDefinition": revision})}
    scheduler.create_schedule(
        Name="nightly",
        GroupName="jobs",
        ScheduleExpression="rate(1 day)",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target={"RoleArn": ROLE, **target},
    )
    return lambda: scheduler.delete_schedule(Name="nightly", GroupName="jobs")


def pipe(account, revision):
    pipes = account.client("pipes")
    parameters = {"EcsTaskParameters": {"TaskDefinitionArn": revision}}
    pipes.create_pipe(Name="p", RoleArn=ROLE, Source=HOME.arn("sqs", "q"), Target=CLUSTER, TargetParameters=parameters)
    return lambda: account.before.append(lambda call: {"Pipes": []} if call.action == "pipes:ListPipes" else None)


def service(account, revision):
    account.service("outside", revision)
    return lambda: account.ecs.delete_service(cluster="main", service="outside", force=True)


def running_task(account, revision):
    account.ecs.create_cluster(clusterName="main")
    arn = HOME.arn("ecs", "task/main/1")
    replies = {
        "ecs:ListTasks": {"taskArns": [arn]},
        "ecs:DescribeTasks": {"tasks": [{"taskArn": arn, "taskDefinitionArn": revision}]},
    }
    account.before.append(lambda call: replies.get(call.action))
    return replies.clear
