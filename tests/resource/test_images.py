import json

import pytest

from pinned_secrets._internal.model.images import ecr_image, shown_images
from pinned_secrets._internal.model.revisions import Revision
from tests.support.account import HOME, policy
from tests.support.images import PULL, push, uri
from tests.support.stack import task

PINNED = {"PinImages": "true"}


@pytest.fixture
def stack(account, stack):
    account.allow("exec", PULL, policy_name="images")
    return stack


def images(account, revision):
    return [each["image"] for each in account.definition(revision)["containerDefinitions"]]


def containers(*names):
    return [{"Name": f"c{number}", "Image": name, "Memory": "128"} for number, name in enumerate(names)]


def test_each_revision_keeps_its_image_and_a_rollback_resolves_nothing(account, stack):
    one = push(account, "web", "latest")
    first = stack.deploy(task(image=uri("web"), settings=PINNED))
    assert stack.deploy(task(image=uri("web"), settings={**PINNED, "Deploy": "1"})) == first
    two = push(account, "web", "latest")

    second = stack.deploy(task(image=uri("web"), settings={**PINNED, "Deploy": "2"}))
    push(account, "web", "latest")
    again = task(image=uri("web"), settings={**PINNED, "Deploy": "3"})
    stack.attempt(again, then_fail=True, update_back=True, meanwhile=account.calls.clear)

    assert [images(account, each) for each in account.active()] == [[f"{uri('web')}@{one}"], [f"{uri('web')}@{two}"]]
    assert not any(call.action.startswith("ecr:") for call in account.calls)
    shown = shown_images(Revision(account.definition(second), account.tags(second)))
    assert shown == {"web": f"{uri('web')}:latest@{two[:19]}"}


def test_the_digest_that_the_macro_found_is_the_one_registered(account, stack):
    found = push(account, "web", "prod", "build-1")
    push(account, "web", "prod")

    revision = stack.deploy(task(image=uri("web:prod"), settings={**PINNED, "Images": [uri(f"web:prod@{found}")]}))

    assert images(account, revision) == [uri(f"web@{found}")]


def test_what_is_pinned_and_what_is_left(account, stack):
    near, far = push(account, "team/web", "a", "b"), push(account, "web", "a", region="eu-west-1")
    elsewhere = ["nginx:1", "public.ecr.aws/x/y:1", "123456789012.dkr.ecr.us-east-1.amazonaws.com.example.com/web:a"]
    written = [uri("team/web:a"), uri("team/web:b"), uri("web:a", "eu-west-1"), uri(f"team/web@{near}"), uri("x:1")]

    revision = stack.deploy(
        task(ContainerDefinitions=containers(*written, *elsewhere), settings={**PINNED, "ExcludeImages": ["c4"]})
    )

    by_digest = uri(f"team/web@{near}")
    assert images(account, revision) == [
        *(by_digest, by_digest, uri(f"web@{far}", "eu-west-1"), by_digest, uri("x:1")),
        *elsewhere,
    ]


def test_without_the_setting_no_image_is_touched(account, stack):
    assert images(account, stack.deploy(task(image=uri("web:prod")))) == [uri("web:prod")]
    assert not any(call.action.startswith("ecr:") for call in account.calls)


@pytest.mark.parametrize("name", ["web:nope", "nope:prod", f"web@sha256:{'0' * 64}"])
def test_a_missing_image_stops_the_deploy_before_any_write(account, stack, name):
    push(account, "web", "prod")

    assert f"Task/web/Image: image {name} doesn't exist" in stack.refused(task(image=uri(name), settings=PINNED))
    assert account.count("ssm:PutParameter") == 0


def test_an_image_that_a_cache_doesnt_hold_yet_is_left_as_written(account, stack):
    rules = {"pullThroughCacheRules": [{"ecrRepositoryPrefix": "hub"}]}
    account.before.append(lambda call: rules if call.action == "ecr:DescribePullThroughCacheRules" else None)

    assert images(account, stack.deploy(task(image=uri("hub/nginx:1"), settings=PINNED))) == [uri("hub/nginx:1")]
    assert "doesn't exist" in stack.refused(task(image=uri("hubris:1"), settings=PINNED))


@pytest.mark.parametrize("analyze", ["true", "false"])
@pytest.mark.parametrize("missing", PULL["Action"])
def test_a_missing_right_is_named(account, stack, missing, analyze):
    push(account, "web", "latest")
    account.allow(
        "exec", {**PULL, "Action": [each for each in PULL["Action"] if each != missing]}, policy_name="images"
    )

    reason = stack.refused(task(image=uri("web"), settings={**PINNED, "AnalyzePolicies": analyze}))

    assert f'"Action": "{missing}"' in reason
    assert reason.startswith("Task/web/Image: role exec can't pull from repository web.")


@pytest.mark.parametrize(("effect", "own"), [("Deny", PULL), ("Allow", {**PULL, "Action": PULL["Action"][0]})])
def test_the_repository_policy_counts(account, stack, effect, own):
    push(account, "web", "latest")
    account.allow("exec", own, policy_name="images")
    statement = {"Sid": "Pulls", "Effect": effect, "Principal": {"AWS": HOME.role_arn("exec")}, "Action": "ecr:*"}
    account.client("ecr").set_repository_policy(repositoryName="web", policyText=json.dumps(policy(statement)))

    reply = stack.attempt(task(image=uri("web"), settings=PINNED))

    assert reply.ok if effect == "Allow" else "Statement Pulls of the repository policy denies" in reply.reason


def test_another_accounts_repository_is_asked_for_by_its_registry(account, stack):
    other, digest = uri("web:prod").replace(HOME.account, "999999999999"), f"sha256:{'a' * 64}"
    account.fail("ecr:BatchGetImage", when=lambda call: call.parameters["registryId"] == "999999999999")

    reason = stack.refused(task(image=other, settings=PINNED))

    assert "Check that the role and the repository policy allow ecr:BatchGetImage" in reason
    assert ecr_image(f"{other}@{digest}").repository.arn == "arn:aws:ecr:us-east-1:999999999999:repository/web"


def test_an_index_is_accepted_so_that_ecr_picks_no_platform(account, stack):
    push(account, "web", "latest")
    stack.deploy(task(image=uri("web"), settings=PINNED))

    (accepted,) = (
        call.parameters["acceptedMediaTypes"] for call in account.calls if call.action == "ecr:BatchGetImage"
    )
    assert {"application/vnd.oci.image.index.v1+json", "application/vnd.docker.distribution.manifest.list.v2+json"} <= {
        *accepted
    }


def test_pinning_an_image_needs_an_execution_role(stack):
    assert "Add ExecutionRoleArn" in stack.refused(task({}, image=uri("web"), settings=PINNED, ExecutionRoleArn=None))


@pytest.mark.parametrize("repositories", [1, 5, 10])
def test_ten_containers_take_at_most_twelve_calls(account, stack, repositories):
    names = [(f"r{number % repositories}", f"t{number}") for number in range(10)]
    for name in names:
        push(account, *name)

    stack.deploy(task(ContainerDefinitions=containers(*(uri(":".join(name)) for name in names)), settings=PINNED))

    assert sum(call.action.startswith("ecr:") for call in account.calls) <= 12


def test_a_definition_with_45_tags_still_deploys(account, stack):
    push(account, "web", "latest")
    stack.tags = {"team": "shop"}
    tags = [{"Key": f"k{number}", "Value": "v"} for number in range(44)]

    for family in ("shop", "renamed"):
        revision = stack.deploy(task(image=uri("web"), settings=PINNED, Tags=tags, Family=family))

    assert len(account.tags(revision)) == 50
