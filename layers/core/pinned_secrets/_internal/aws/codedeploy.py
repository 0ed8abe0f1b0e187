"""CodeDeploy."""

from pinned_secrets._internal.aws.ecs import Service
from pinned_secrets._internal.aws.session import Aws, chunks

_TOKENS = ("nextToken", "nextToken")


def group_of(aws: Aws, service: Service) -> tuple[str, str] | None:
    """The application and the deployment group that deploy it. A task set that CodeDeploy made saves the search."""
    if service.external_id.startswith("d-"):
        found = aws.call("codedeploy:GetDeployment", deploymentId=service.external_id)["deploymentInfo"]
        return found["applicationName"], found["deploymentGroupName"]
    for application in aws.pages("codedeploy:ListApplications", "applications", tokens=_TOKENS):
        names = aws.pages(
            "codedeploy:ListDeploymentGroups", "deploymentGroups", None, _TOKENS, applicationName=application
        )
        for batch in chunks(list(names), 100):
            reply = aws.call(
                "codedeploy:BatchGetDeploymentGroups", applicationName=application, deploymentGroupNames=batch
            )
            for group in reply["deploymentGroupsInfo"]:
                if str(service) in (
                    f"{each['clusterName']}/{each['serviceName']}" for each in group.get("ecsServices", ())
                ):
                    return application, group["deploymentGroupName"]
    return None
