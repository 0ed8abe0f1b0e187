import json

import pytest

from pinned_secrets_tools._internal.templates import template_file
from tests.support import ROOT
from tests.support.account import ECS_TRUST, HOME, OPERATOR, READ_ALL, policy

EXAMPLE = ROOT / "examples/fargate-service.yaml"
PASSWORD = "/shop/prod/db-password"


@pytest.fixture
def template(account):
    account.install_provider()
    for name in (PASSWORD, PASSWORD, "/shop/prod/api-key"):
        account.put(name, "canary")
    return template_file.read(EXAMPLE).template


@pytest.fixture
def check(account, template, tmp_path):
    def run():
        (tmp_path / "t.json").write_text(json.dumps(template, indent=1))
        result = account.cli("check", tmp_path / "t.json", "--json")
        report = json.loads(result.stdout)
        assert result.exit_code == {"allow": 0, "deny": 1, "unknown": 3}[report["verdict"]]
        return {**report, **{each["name"]: each for each in report["variables"]}}

    return run


def part(template, name):
    return template["Resources"][name]["Properties"]


def container(template):
    return part(template, "Task")["ContainerDefinitions"][0]


def test_the_tree_has_versions_verdicts_and_lines(account, template):
    result = account.cli("check", EXAMPLE)

    line = next(n for n, text in enumerate(EXAMPLE.read_text().splitlines(), 1) if "DB_PASSWORD" in text)
    assert result.exit_code == 0
    assert result.stdout.splitlines()[:2] == ["Task", "  web"]
    assert result.stdout.splitlines()[3:] == [f"    DB_PASSWORD  allow  {PASSWORD} (version 2)  {EXAMPLE}:{line}"]


def test_a_role_in_the_template_is_judged_by_its_policies_there(template, check):
    (inline,) = part(template, "ExecutionRole").pop("Policies")
    assert "Add to the role" in check()["DB_PASSWORD"]["fix"]

    template["Resources"]["Policy"] = {
        "Type": "AWS::IAM::Policy",
        "Properties": {**inline, "Roles": [{"Ref": "ExecutionRole"}]},
    }
    assert check()["verdict"] == "allow"

    template["Resources"]["Policy"]["Condition"] = "Never"
    template["Conditions"] = {"Never": {"Fn::Equals": [1, 2]}}
    assert check()["verdict"] == "deny"


@pytest.mark.parametrize("where", ["template", "account"])
def test_managed_policies_count(account, template, check, where):
    template["Resources"]["Managed"] = {
        "Type": "AWS::IAM::ManagedPolicy",
        "Properties": {"PolicyDocument": policy(READ_ALL)},
    }
    arn = account.iam.create_policy(PolicyName="m", PolicyDocument=json.dumps(policy(READ_ALL)))["Policy"]["Arn"]
    part(template, "ExecutionRole").update(
        Policies=[], ManagedPolicyArns=[arn if where == "account" else {"Ref": "Managed"}]
    )

    assert check()["verdict"] == "allow"


@pytest.mark.parametrize(("named", "verdict"), [("shop-ExecutionRole-X1", "unknown"), ("admin", "deny")])
def test_a_key_policy_may_name_a_role_whose_name_isnt_known(account, check, named, verdict):
    statement = {"Effect": "Allow", "Principal": {"AWS": HOME.role_arn(named)}, "Action": "kms:*", "Resource": "*"}
    reader = {**statement, "Principal": {"AWS": OPERATOR}}
    key = account.kms.create_key(Policy=json.dumps(policy(statement, reader)))
    account.put(PASSWORD, "v", KeyId=key["KeyMetadata"]["Arn"])

    assert check()["DB_PASSWORD"]["verdict"] == verdict


def test_what_is_known_only_at_deploy_time_is_unknown(template, check):
    container(template)["Environment"][2]["Value"] = {"Fn::Sub": "{{resolve:ssm-secure:/${AWS::StackName}/db}}"}
    part(template, "Task")["ExecutionRoleArn"] = {"Fn::ImportValue": "role"}

    report = check()

    assert "name is known only at deploy time" in report["DB_PASSWORD"]["reason"]
    assert "role is known only at deploy time" in report["API_KEY"]["reason"]


def test_an_outside_role_is_read_from_the_account(account, template, check):
    part(template, "Task")["ExecutionRoleArn"] = "shared"
    assert "role shared doesn't exist" in check()["API_KEY"]["reason"]

    account.role("shared", trust=[ECS_TRUST], namespace=None)
    assert "pinned-secrets onboard shared" in check()["API_KEY"]["reason"]

    part(template, "Task")["ExecutionRoleArn"] = account.role("prepared")
    assert check()["verdict"] == "allow"


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("/shop/prod/nope", "doesn't exist"),
        ("/shop/prod/nope:1", "doesn't exist"),
        (f"{PASSWORD}:9", "no version 9"),
        (f"{PASSWORD}:1", "has been revoked"),
        ("x:", "ends in a colon"),
    ],
)
def test_a_source_that_cant_be_pinned_is_a_deny(account, template, check, reference, expected):
    account.cli("revoke", f"{PASSWORD}:1", "--yes")
    container(template)["Environment"][2]["Value"] = f"{{{{resolve:ssm-secure:{reference}}}}}"

    report = check()

    assert expected in report["DB_PASSWORD"]["reason"]
    assert (report["verdict"], report["API_KEY"]["verdict"], report["errors"]) == ("deny", "allow", [])


def test_a_missing_or_idle_transform(template, check):
    del template["Transform"]
    assert "no `Transform: PinnedSecrets`" in check()["errors"][0]["message"]

    template["Transform"] = "PinnedSecrets"
    del container(template)["Environment"]
    assert "would pin nothing" in check()["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("image", "moves"),
    [
        ("web", True),
        ("host:5000/web:latest", True),
        ("web:1.4", True),
        ("web:1.4.2", False),
        ("web:3fa9c01", False),
        ("web@sha256:ab", False),
    ],
)
def test_an_image_tag_that_can_move(template, check, image, moves):
    container(template)["Image"] = image

    assert ["can move" in each["message"] for each in check()["warnings"]] == [True] * moves


def test_a_pinned_secret_that_rotates(account, template, check):
    account.secret("login", "v")
    account.after.append(lambda call, reply: reply.update(RotationEnabled=True))
    container(template)["Environment"].append({"Name": "LOGIN", "Value": "{{resolve:secretsmanager:login}}"})

    assert "login rotates automatically" in check()["warnings"][0]["message"]
