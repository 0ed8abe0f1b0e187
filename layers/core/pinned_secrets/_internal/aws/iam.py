"""IAM. Policy documents come back parsed."""

from typing import Any

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.clients import pages
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws


def role(aws: Aws, name: str) -> dict[str, Any] | None:
    try:
        return dict(clients.iam(aws).get_role(RoleName=name)["Role"])
    except AwsError as error:
        if error.code == "NoSuchEntity":
            return None
        raise


def inline_policy_names(aws: Aws, role_name: str) -> list[str]:
    found = pages(clients.iam(aws).list_role_policies, RoleName=role_name)
    return [name for page in found for name in page["PolicyNames"]]


def attached_policy_arns(aws: Aws, role_name: str) -> list[str]:
    found = pages(clients.iam(aws).list_attached_role_policies, RoleName=role_name)
    return [each["PolicyArn"] for page in found for each in page["AttachedPolicies"]]


def inline_policy(aws: Aws, role_name: str, name: str) -> Any:
    return clients.iam(aws).get_role_policy(RoleName=role_name, PolicyName=name)["PolicyDocument"]


def managed_policy(aws: Aws, arn: str) -> Any:
    client = clients.iam(aws)
    version = client.get_policy(PolicyArn=arn)["Policy"]["DefaultVersionId"]
    return client.get_policy_version(PolicyArn=arn, VersionId=version)["PolicyVersion"]["Document"]


def trust_policies(aws: Aws) -> dict[str, Any]:
    """Every role's, by its ARN."""
    found = pages(clients.iam(aws).list_roles, MaxItems=1000)
    return {each["Arn"]: each.get("AssumeRolePolicyDocument") or {} for page in found for each in page["Roles"]}


def caller(aws: Aws) -> str | None:
    """The ARN of the user or the role that makes the calls. `None` for any other principal, such as the root user."""
    arn = clients.sts(aws).get_caller_identity()["Arn"]
    _, _, service, _, _, resource = arn.split(":", 5)
    if resource.startswith("assumed-role/"):
        return (role(aws, resource.split("/")[1]) or {}).get("Arn")
    return arn if service == "iam" and resource.startswith("user/") else None


def denies(aws: Aws, principal: str, action: str, resource: str) -> bool:
    """Only if the simulator is sure. It doesn't say which context an organisation's policies lacked."""
    (result,) = clients.iam(aws).simulate_principal_policy(
        PolicySourceArn=principal,
        ActionNames=[action],
        ResourceArns=[resource],
        ContextEntries=[
            {
                "ContextKeyName": "iam:PassedToService",
                "ContextKeyValues": ["ecs-tasks.amazonaws.com"],
                "ContextKeyType": "string",
            }
        ],
    )["EvaluationResults"]
    lacks_context = any(
        each.get("MissingContextValues") for each in (result, *result.get("ResourceSpecificResults", ()))
    )
    by_organisation = not result.get("OrganizationsDecisionDetail", {}).get("AllowedByOrganizations", True)
    return result["EvalDecision"] != "allowed" and not lacks_context and not by_organisation
