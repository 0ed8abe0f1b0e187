from botocore.validate import validate_parameters
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

from pinned_secrets._internal.aws import ecs
from tests.support.stack import task

SCHEMA = PROVIDER_SCHEMA_MANAGER.get_resource_schema("us-east-1", "AWS::ECS::TaskDefinition").schema
SCALARS = {"integer": "7", "number": "7", "boolean": "true", "string": "007"}


def filled(schema):
    """Every property, each as a string."""
    if "$ref" in schema:
        return filled(SCHEMA["definitions"][schema["$ref"].rpartition("/")[2]])
    if "properties" in schema:
        return {name: filled(each) for name, each in schema["properties"].items()}
    if schema["type"] == "object":
        return {"Mixed.Case": "true"}
    return [filled(schema["items"])] if schema["type"] == "array" else SCALARS[schema["type"]]


def scalars(node):
    return (
        [each for child in (node.values() if isinstance(node, dict) else node) for each in scalars(child)]
        if isinstance(node, dict | list)
        else [node]
    )


def test_every_property_in_the_schema_reaches_a_valid_request(account, stack):
    properties = {**filled(SCHEMA), "ExecutionRoleArn": "exec", "TaskRoleArn": "exec"}
    del properties["TaskDefinitionArn"]
    (container,) = properties["ContainerDefinitions"]
    container["Secrets"] = container["LogConfiguration"]["SecretOptions"] = task()["ContainerDefinitions"][0]["Secrets"]
    container["RepositoryCredentials"]["CredentialsParameter"] = account.secret("registry", "{}")

    stack.deploy(properties)

    (request,) = (call.parameters for call in account.calls if call.action == "ecs:RegisterTaskDefinition")
    validate_parameters(request, ecs.request_shape(account.aws))
    request["tags"] = [tag for tag in request["tags"] if not tag["key"].startswith("pinned-secrets:")]
    assert len(scalars(request)) == len(scalars(properties)) > 120
    (converted,) = request["containerDefinitions"]
    assert (request["cpu"], converted["cpu"], converted["essential"]) == ("007", 7, True)
    assert converted["dockerLabels"] == converted["logConfiguration"]["options"] == {"Mixed.Case": "true"}
    assert request["proxyConfiguration"]["properties"] == [{"name": "007", "value": "007"}]
    assert request["volumes"][0]["efsVolumeConfiguration"]["authorizationConfig"]["iam"] == "007"
