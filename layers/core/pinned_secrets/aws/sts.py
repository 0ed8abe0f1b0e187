"""STS."""

import json

from pinned_secrets.aws import _clients
from pinned_secrets.aws.session import Aws
from pinned_secrets.documents import policy_of
from pinned_secrets.reference import Location

# A session policy holds 2,048 characters, too few to list the secrets. It only narrows what the role allows.
_READS_ONLY = policy_of(
    {
        "Effect": "Allow",
        "Action": ["ssm:GetParameters", "secretsmanager:GetSecretValue", "kms:Decrypt"],
        "Resource": "*",
    }
)


def assume_for_reading(aws: Aws, role_arn: str, session_name: str) -> Aws:
    credentials = _clients.sts(aws).assume_role(
        RoleArn=role_arn,
        RoleSessionName=session_name,
        Policy=json.dumps(_READS_ONLY),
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
    caller = _clients.sts(aws).get_caller_identity()
    return Location(caller["Arn"].split(":")[1], aws.region, caller["Account"])
