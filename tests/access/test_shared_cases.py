"""Model-labelled cases, end to end: built in moto, and judged by `pinned-secrets explain`."""

import json
from pathlib import Path

import pytest

from pinned_secrets._internal.model.documents import listed
from tests.support.account import ECS_TRUST, HOME, OPERATOR, policy

CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_text().splitlines()]
# A key that doesn't delegate to its account would hide its policy from the command, and the verdict would be unknown.
OPERATOR_READS = {
    "Effect": "Allow",
    "Principal": {"AWS": OPERATOR},
    "Action": ["kms:DescribeKey", "kms:GetKeyPolicy", "kms:List*"],
    "Resource": "*",
}


def pairs(tags, key="Key", value="Value"):
    return [{key: name, value: text} for name, text in tags.items()]


def build(account, case):
    role, secret, key = case["role"], case["secret"], case["key"]
    made = account.iam.create_role(
        RoleName=role["name"],
        Path=role["path"],
        Tags=pairs(role["tags"]),
        AssumeRolePolicyDocument=json.dumps(policy(ECS_TRUST)),
    )
    names = {"ROLE_ARN": made["Role"]["Arn"]}
    if not key.get("managed"):
        made = account.kms.create_key(Tags=pairs(key["tags"], "TagKey", "TagValue"))["KeyMetadata"]
        names |= {"KEY_ARN": made["Arn"], "KEY_ID": made["KeyId"]}
        account.kms.create_alias(AliasName=key["alias"], TargetKeyId=made["KeyId"])
    if secret["kind"] == "ssm":
        more = {"KeyId": key["alias"]} if "alias" in key else {}
        account.put(secret["name"], "v", Overwrite=False, Tags=pairs(secret["tags"]), **more)
        names["SECRET_ARN"] = HOME.arn("ssm", f"parameter/{secret['name'].lstrip('/')}")
    else:
        more = {"KmsKeyId": names["KEY_ARN"]} if "alias" in key else {}
        names["SECRET_ARN"] = account.secrets.create_secret(
            Name=secret["name"], SecretString="v", Tags=pairs(secret["tags"]), **more
        )["ARN"]

    def filled(document):
        text = json.dumps(document)
        for name, value in names.items():
            text = text.replace(f"${{{name}}}", value)
        return text

    def managed(name, document):
        return account.iam.create_policy(PolicyName=name, PolicyDocument=filled(document))["Policy"]["Arn"]

    for number, document in enumerate(role["inline_policies"]):
        account.iam.put_role_policy(RoleName=role["name"], PolicyName=f"p{number}", PolicyDocument=filled(document))
    for number, document in enumerate(role["managed_policies"]):
        account.iam.attach_role_policy(RoleName=role["name"], PolicyArn=managed(f"m{number}", document))
    if role["boundary"]:
        account.iam.put_role_permissions_boundary(
            RoleName=role["name"], PermissionsBoundary=managed("b", role["boundary"])
        )
    if secret["resource_policy"]:
        account.secrets.put_resource_policy(
            SecretId=names["SECRET_ARN"], ResourcePolicy=filled(secret["resource_policy"])
        )
    if "policy" in key:
        document = {**key["policy"], "Statement": [*listed(key["policy"]["Statement"]), OPERATOR_READS]}
        account.kms.put_key_policy(KeyId=names["KEY_ID"], PolicyName="default", Policy=filled(document))
    return names


def test_they_are_all_there():
    assert len(CASES) == 128


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_verdict(account, case):
    names = build(account, case)

    result = account.cli("explain", "--role", names["ROLE_ARN"], "--secret", names["SECRET_ARN"], "--json")

    found = json.loads(result.stdout)
    assert (found["verdict"], found["action"]) == (case["expect"], case["failing_action"]), found
    assert result.exit_code == {"allow": 0, "deny": 1, "unknown": 3}[case["expect"]]
    assert found["reason"].partition("\n")[2] or case["expect"] == "allow"
    assert bool(found["fix"]) == (case["expect"] == "deny")
    documents = [(call.action, str(call.parameters)) for call in account.calls]
    assert len(documents) == len(set(documents))
    assert ("ResourceTag" in json.dumps(case)) or not any("Tags" in action for action, _ in documents)
