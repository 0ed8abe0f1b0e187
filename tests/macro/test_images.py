import pytest

from pinned_secrets._internal.macro import Request, expand
from pinned_secrets._internal.model.problems import Refusal
from tests.support.images import uri
from tests.support.macro import HOME, PROVIDER, lookup, template_with

DIGEST = "sha256:" + "a" * 64
AS_CDK_WRITES_IT = {"Fn::Sub": "${AWS::AccountId}.dkr.ecr.${AWS::Region}.${AWS::URLSuffix}/web:prod"}


def extras(image, settings=None, **resources):
    def digests(images):
        return {each: DIGEST for each in images if each.tag != "missing"}

    settings = {"PinImages": True} if settings is None else settings
    template = template_with({"Image": image}, Metadata={"PinnedSecrets": settings}, Resources=resources)
    template["Resources"]["Task"]["DependsOn"] = [name for name in resources if name == "Push"]
    properties = expand(Request(template, HOME), PROVIDER, lookup, images=digests)["Resources"]["TaskPinned"][
        "Properties"
    ]
    assert properties["ContainerDefinitions"][0]["Image"] == image
    return {key: value for key, value in properties["PinnedSecrets"].items() if key in ("Images", "Deploy")}


@pytest.mark.parametrize(("image", "text"), [(AS_CDK_WRITES_IT, uri("web:prod")), (uri("web"), uri("web"))])
def test_a_digest_that_it_finds_is_all_that_can_change(image, text):
    assert extras(image) == {"Images": [f"{text}@{DIGEST}"]}


@pytest.mark.parametrize(
    "image", [{"Fn::Sub": "${Repository.RepositoryUri}:prod"}, uri("web:missing"), uri("web:{{resolve:ssm:/tag}}")]
)
def test_the_resource_finds_the_others_at_each_deploy(image):
    assert extras(image, Repository={"Type": "AWS::ECR::Repository"}) == {"Deploy": "REQUEST_ID"}


def test_a_tag_that_the_stack_may_push_first_is_left_to_the_resource():
    assert extras(uri("web:prod"), Push={"Type": "Custom::CopyImage"}) == {"Deploy": "REQUEST_ID"}


@pytest.mark.parametrize(
    "image", ["nginx:1", uri(f"web@{DIGEST}"), {"Fn::Sub": "${Repository.RepositoryUri}@" + DIGEST}]
)
def test_an_image_that_needs_no_look_up_changes_nothing(image):
    assert extras(image) == {}


def test_an_excluded_container_changes_nothing():
    assert extras(uri("web:prod"), {"PinImages": True, "ExcludeImages": ["web"]}) == {}


def test_images_from_runs_at_each_deploy_and_must_name_a_service():
    service = {"Type": "AWS::ECS::Service", "Properties": {"TaskDefinition": {"Ref": "Task"}}}

    assert extras("web:1", {"ImagesFrom": "Web"}, Web=service) == {"Deploy": "REQUEST_ID"}
    with pytest.raises(Refusal, match="ImagesFrom names Wbe, and the template has no such"):
        extras("web:1", {"ImagesFrom": "Wbe"}, Web=service)


def test_images_from_family_runs_at_each_deploy():
    assert extras("web:1", {"ImagesFromFamily": True}) == {"Deploy": "REQUEST_ID"}


@pytest.mark.parametrize(
    ("runs", "keeping"),
    [
        ({"Ref": "Task"}, ["Task"]),
        ({"Fn::GetAtt": ["Worker", "TaskDefinitionArn"]}, ["Worker"]),
        ("shop", ["Task", "Worker"]),
    ],
)
def test_the_templates_images_from_leaves_out_a_definition_that_the_service_doesnt_run(runs, keeping):
    service = {"Type": "AWS::ECS::Service", "Properties": {"TaskDefinition": runs}}
    template = template_with({"Image": "web:1"}, Resources={"Web": service})
    template["Resources"]["Worker"] = template["Resources"]["Task"]
    template["Metadata"] = {"PinnedSecrets": {"ImagesFrom": "Web"}}

    resources = expand(Request(template, HOME), PROVIDER, lookup)["Resources"]

    settings = {name: resources[f"{name}Pinned"]["Properties"]["PinnedSecrets"] for name in ("Task", "Worker")}
    assert [name for name, each in settings.items() if each.keys() & {"ImagesFrom", "Deploy"}] == keeping
