"""Telling the stack's own revision from a rollback and from a pipeline's clone."""

import pytest

from pinned_secrets._internal.account.drift import Drift, Relation, drift
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.model.revisions import Revision
from tests.support.account import HOME
from tests.support.stack import task


def between(account, running, own):
    return drift(ecs.describe(account.aws, running), ecs.describe(account.aws, own))


@pytest.mark.parametrize("family", ["shop", "renamed"])
def test_an_earlier_revision_is_a_rollback(account, stack, family):
    first = stack.deploy(task())
    second = stack.deploy(task(image="web:2", Family=family))

    assert between(account, second, second) == Drift(Relation.OWN)
    assert between(account, first, second) == Drift(Relation.ROLLBACK, {"web": ("web:1", "web:2")})


@pytest.mark.parametrize("tags", [True, False])
@pytest.mark.parametrize("family", [None, "pipeline"])
def test_a_later_revision_is_a_clone(account, stack, tags, family):
    own = stack.deploy(task())

    assert between(account, account.clone(own, tags=tags, family=family), own) == Drift(Relation.CLONE)


def test_going_back_to_a_clone_is_a_rollback(account, stack):
    clone = account.clone(stack.deploy(task()))

    assert between(account, clone, stack.deploy(task(image="web:2"))).relation is Relation.ROLLBACK


def test_it_names_what_else_a_clone_changed():
    def revision(number, containers, **more):
        return Revision(
            {
                "taskDefinitionArn": HOME.arn("ecs", f"task-definition/shop:{number}"),
                "containerDefinitions": containers,
                **more,
            },
            {},
        )

    a, b = {"name": "A", "value": "1"}, {"name": "B", "value": "2"}
    web = {"name": "web", "image": "web:1", "environment": [a, b], "secrets": [{"name": "S", "valueFrom": "/one"}]}
    same = {**web, "environment": [b, a], "mountPoints": [], "secrets": [{"name": "S", "valueFrom": "/two"}]}
    changed = [{**web, "image": "web:2", "environment": [a]}, {"name": "agent", "image": "agent:1"}]
    own = revision(1, [web], cpu="256")

    assert drift(revision(2, [same], cpu="256"), own) == Drift(Relation.CLONE)
    assert drift(revision(2, changed, cpu="512"), own) == Drift(
        Relation.CLONE, {"web": ("web:2", "web:1")}, ("container agent", "cpu", "web/environment")
    )
