"""STS."""

import json

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.documents import policy_of
from pinned_secrets._internal.model.references import Location

# A session policy holds 2,048 characters, too few to list the secrets. It only narrows what the role allows.
READS = ["ssm:GetParameters", "secretsmanager:GetSecretValue", "kms:Decrypt"]
_PULLS = ["ecr:GetAuthorizationToken", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"]


def assume_for_reading(aws: Aws, role_arn: str, session_name: str, *, images: bool = False) -> Aws:
    reads_only = policy_of({"Effect": "Allow", "Action": READS + _PULLS if images else READS, "Resource": "*"})
    credentials = clients.sts(aws).assume_role(
        RoleArn=role_arn,
        RoleSessionName=session_name,
        Policy=json.dumps(reads_only),
        DurationSeconds=900,
    )["Credentials"]
    return aws.acting_as(
        {
            "aws_access_key_id": credentials["AccessKeyId"],
            "aws_secret_access_key": credentials["SecretAccessKey"],
            "aws_session_token": credentials["SessionToken"],
        }
    )


def home(aws: Aws) -> Location:
    caller = clients.sts(aws).get_caller_identity()
    return Location(caller["Arn"].split(":")[1], aws.region, caller["Account"])
