"""A pipeline's image, through the real macro."""

import copy

from pinned_secrets._internal.aws import ecs


def test_the_service_and_a_scheduled_task_each_keep_their_own_release(aws, shop):
    shop.template["Metadata"] = {"PinnedSecrets": {"ImagesFrom": "Service"}}
    for name, settings in (("Worker", {}), ("Nightly", {"ImagesFromFamily": True})):
        shop.resources[name] = {**copy.deepcopy(shop.resources["Task"]), "Metadata": {"PinnedSecrets": settings}}
        shop.resources[name]["Properties"]["Family"] = name
        shop.resources[name]["Properties"]["ContainerDefinitions"][0]["Image"] = f"{name.lower()}:1"
    shop.deploy().release("web:9")
    released = {**ecs.describe(aws, "Nightly").definition["containerDefinitions"][0], "image": "nightly:9"}
    role = shop.running.definition["executionRoleArn"]
    aws.call("ecs:RegisterTaskDefinition", family="Nightly", containerDefinitions=[released], executionRoleArn=role)

    shop.rotate().deploy()

    revisions = [shop.running, ecs.describe(aws, "Worker"), ecs.describe(aws, "Nightly")]
    assert [(each.name.partition(":")[2], each.images["web"]) for each in revisions] == [
        ("3", "web:9"),
        ("2", "worker:1"),
        ("3", "nightly:9"),
    ]
    assert shop.password == "two"
