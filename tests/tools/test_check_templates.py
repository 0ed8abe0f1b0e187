"""What `check` makes of a template's expressions, and of the ways in which it is given templates."""

import json

import pytest

from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets._internal.template.unknown import Origin, StandIns
from pinned_secrets_tools._compat.planned_role import RolePlanner
from pinned_secrets_tools._internal.cli.options import normalised, parameter_values
from pinned_secrets_tools._internal.errors import UsageError
from tests.support import ROOT
from tests.support.account import HOME, OPERATOR, READ_ALL, policy
from tests.support.templates import OWN_ROLE, allow, ref, resource, role, run_cli, secure, sub, template

DB = {"DB": secure("/shop/db")}
INCLUDE = {"Fn::Transform": {"Name": "AWS::Include", "Parameters": {"Location": "s3://b/k"}}}
OPEN = {"Parameters": {"P": {"Type": "String"}}, "Conditions": {"On": {"Fn::Equals": [ref("P"), "on"]}}}


@pytest.fixture
def check(account, tmp_path):
    account.install_provider()
    account.role()
    account.put("/shop/db", "one")

    def run(written, *arguments):
        result = run_cli(account, tmp_path, "check", written, *arguments)
        return result.exit_code, result.stdout + result.stderr

    return run


def with_role(*statements, **more):
    return template(DB, role=OWN_ROLE, Role=role(*statements, **more))


def parameter_arn(name):
    return sub(HOME.arn("ssm", f"parameter{name}"))


def test_what_the_template_leaves_open_is_never_a_deny(check):
    cases = [
        (with_role(allow("ssm:*", parameter_arn("/${P}/*"))), "may or may not match"),
        (with_role(allow(ref("P"))), "may or may not"),
        (with_role({"Fn::If": ["On", READ_ALL, ref("AWS::NoValue")]}), "the condition On"),
        (with_role(ManagedPolicyArns=[{"Ref": {"Fn::Sub": "M"}}]), "known only at deploy time"),
        (with_role(Policies=[INCLUDE]), "snippet, which wasn't read"),
        (with_role(INCLUDE), "snippet, which wasn't read"),
        (with_role(AssumeRolePolicyDocument=INCLUDE, ManagedPolicyArns=[INCLUDE]), "snippet wasn't read"),
        (template({"A": secure("/shop/none:1")}, **INCLUDE), "snippet, which wasn't read"),
        (template({"A": secure("/shop/db:live")}), "Metadata shows no labels"),
        (template({"A": sub(secure("/shop/db:${P}"))}), "known only at deploy time"),
        (template({"A": {"Fn::If": ["On", secure("/shop/none"), "none"]}}), "If On is true"),
        (template(DB, role=ref("P")), "role is known only at deploy time"),
        (template(DB, {"A": sub("arn:aws:ssm:${P}:${P}:parameter/a")}, task={"Cpu": ref("P")}), "name is known only"),
    ]
    for written, reason in cases:
        code, text = check(written | OPEN)
        assert (code, reason in text) == (3, True), text


def test_what_is_open_elsewhere_doesnt_hide_the_answer(check):
    assert check(with_role(allow("ssm:*", parameter_arn("/other/${P}"))) | OPEN)[0] == 1
    assert check(with_role(READ_ALL, {"Fn::If": ["On", allow("s3:*"), ref("AWS::NoValue")]}) | OPEN)[0] == 0
    assert check(template({"A": {"Fn::If": ["On", DB["DB"], "none"]}}) | OPEN)[0] == 0
    assert (
        check(template({"A": {"Fn::If": ["On", secure("/none"), DB["DB"]]}}) | OPEN, "--parameter-overrides", "P=")[0]
        == 0
    )


def test_a_key_that_the_template_makes_may_be_the_one_in_the_account(account, check):
    owner = allow("kms:*", Principal={"AWS": [f"arn:aws:iam::{HOME.account}:root", OPERATOR]})
    account.put("/shop/db", "two", KeyId=account.kms.create_key(Policy=json.dumps(policy(owner)))["KeyMetadata"]["Arn"])
    written = with_role(READ_ALL, allow("kms:Decrypt", {"Fn::GetAtt": "Key.Arn"}))
    written["Resources"]["Key"] = resource("KMS::Key")

    assert check(written)[0] == 3


def test_a_source_that_a_custom_resource_may_write(check):
    seed = {"Type": "Custom::Seed", "Properties": {"ServiceToken": "t", "Name": "/shop/new"}}

    code, text = check(template({"A": secure("/shop/new")}, Seed=seed))

    assert (code, "Seed may write it" in text) == (3, True)


def test_a_declared_secret(account):
    account.install_provider(WritableNames="/shop/*")
    example = ROOT / "examples/declared-secret.yaml"

    result = account.cli("check", example)

    assert result.exit_code == 0
    assert "SESSION_KEY  allow  /shop/${AWS::StackName}/session-key (pinned at deploy)" in result.stdout
    account.install_provider(WritableNames="/other/*")
    assert account.cli("check", example).exit_code == 1


def test_bounds_on_a_name_that_isnt_known(account, check):
    account.install_provider(AllowedRoles=HOME.role_arn("shop-*"))
    assert "depends on the name" in check(with_role(READ_ALL))[1]
    assert check(with_role(READ_ALL, RoleName="shop-exec"))[0] == 0


def test_without_the_right_to_look_at_the_provider(account, check):
    account.withhold("check", "cloudformation:*")
    code, text = check(template(DB))
    assert (code, "Allow the statement Provider" in text) == (3, True)


def test_no_provider(account, tmp_path):
    account.put("/shop/db", "one")

    result = run_cli(account, tmp_path, "check", with_role(READ_ALL))

    assert (result.exit_code, "has no pinned-secrets stack" in result.stdout) == (1, True)
    assert run_cli(account, tmp_path, "check", {"Resources": {"Topic": resource("SNS::Topic")}}).exit_code == 0

    account.withhold("check", "lambda:GetFunction")  # A StackSet's provider is found through its function.
    assert run_cli(account, tmp_path, "check", with_role(READ_ALL)).exit_code == 3


def test_it_says_what_floats_and_what_is_unchecked(check):
    written = template(
        secrets={"OLD": "/shop/db", "LATER": "/shop/later", "LOGIN": ref("Secret")},
        settings={"PinAll": True, "Exclude": ["OLD"], "Unchecked": ["LATER"]},
        Secret=resource("SecretsManager::Secret", GenerateSecretString={}),
        Rotation=resource("SecretsManager::RotationSchedule", SecretId=ref("Secret")),
    )

    code, text = check(written)

    assert code == 0
    assert "floating, because the setting Exclude names it" in text
    assert "floating, because the template makes it rotate" in text
    assert "LATER  unchecked  /shop/later (floating)" in text
    assert "LOGIN  allow  ${Secret} (floating)" in text


def test_with_the_analysis_off_its_deny_is_left_to_the_deploy(check):
    code, text = check(template(DB, role=OWN_ROLE, Role=role(), settings={"AnalyzePolicies": False}))

    assert (code, "No policy of the role allows" in text) == (3, True)


def test_it_names_the_real_mistake(account, check):
    arn = account.secret("shop/login", "v")
    account.role("narrow", allow("ssm:*"))
    cases = [
        (template(DB) | {"Transform": "pinnedsecrets"}, 1, "no transform pinnedsecrets"),
        (template(DB) | {"Parameters": [{"P": "x"}]}, 2, "Parameters must be a map"),
        (template(DB, {"A": "shop/login"}), 1, f"Write its ARN: {arn}"),
        (template(secrets={"A": "shop/login"}, settings={"PinAll": True}), 1, f"Write its ARN: {arn}"),
        (template({"A": secure("shop/login")}), 1, "Write {{resolve:secretsmanager:shop/login}}"),
        (template({**DB, "A": "{{resolve:secretsmanager:shop/login}}"}, role="narrow"), 1, "has moved this one"),
        (with_role(READ_ALL, RoleName="arn:x"), 1, "not a role of this account"),
        (template(DB, container={"Secrets": [{"Name": "A", "ValueFrom": "/a", "Type": None}]}), 1, "Type may be"),
        (template(DB, container={"Cpu": "\x1b[2J", "\x1b[2J": 1}), 1, r"no property \x1b[2J"),
    ]
    for written, expected_code, expected in cases:
        code, text = check(written)
        assert (code, expected in text) == (expected_code, True), text


def test_an_unquoted_reference(account, tmp_path):
    (tmp_path / "t.yaml").write_text("Resources:\n  Task:\n    Value: {{resolve:ssm-secure:/shop/db:1}}\n")

    assert "t.yaml:3: YAML reads a {{resolve:...}} without quotes" in account.cli("check", tmp_path / "t.yaml").stderr


def test_json_strings_are_judged_after_the_language_extensions(check):
    written = template({"CONFIG": {"Fn::ToJsonString": {"db": DB["DB"], "stack": ref("AWS::StackName"), "n": [1]}}})

    assert check(written | {"Transform": ["AWS::LanguageExtensions", "PinnedSecrets"]})[0] == 0
    assert check(written | {"Transform": ["PinnedSecrets", "AWS::LanguageExtensions"]})[0] == 1


def test_a_problem_has_the_line_of_its_property(check, tmp_path):
    _, text = check(template(DB, container={"PortMappings": [{"ContainerPort": "http"}]}))

    lines = (tmp_path / "t.json").read_text().splitlines()
    assert "PortMappings" in lines[int(text.partition("error: ")[2].split(":")[1]) - 1]


def test_several_templates(account, check, tmp_path):
    (tmp_path / "other.json").write_text(json.dumps(template({"A": sub(secure("/${P}/db"))}) | OPEN))

    def run(value):
        code, text = check(template(DB), tmp_path / "other.json", "--json", "--parameter-overrides", value)
        return code, text if code == 2 else [each["verdict"] for each in json.loads(text)["templates"]]

    assert run("P=shop") == (0, ["allow", "allow"])
    assert run("P=none") == (1, ["allow", "deny"])
    assert "no template has a parameter Q" in run("Q=1")[1]


def test_a_cdk_app(account, check, tmp_path):
    def stack(folder, name, written, environment="unknown-account/unknown-region", **properties):
        folder.mkdir(exist_ok=True)
        (folder / f"{name}.template.json").write_text(json.dumps(written))
        properties["templateFile"] = f"{name}.template.json"
        return {
            name: {"type": "aws:cloudformation:stack", "environment": f"aws://{environment}", "properties": properties}
        }

    out, named = tmp_path / "cdk.out", template({"A": sub(secure("/${AWS::StackName}/db"))})
    url = {"Fn::Join": ["", ["https://s3.", ref("AWS::Region"), ".", ref("AWS::URLSuffix"), "/", sub("cdk/a.json")]]}
    named["Resources"]["Inner"] = resource("CloudFormation::Stack", TemplateURL=url)
    top = (
        stack(out, "Shop", named, stackName="shop") | stack(out, "Network", {"Resources": {}}) | stack(out, "Empty", {})
    )
    stage = stack(out / "stage", "West", template(DB), f"{HOME.account}/us-west-2")
    stage |= stack(out / "stage", "Theirs", template(DB), "999999999999/us-east-1")
    top["stage"] = {"type": "cdk:cloud-assembly", "properties": {"directoryName": "stage"}}
    for folder, artifacts in ((out, top), (out / "stage", stage)):
        (folder / "manifest.json").write_text(json.dumps({"artifacts": artifacts}))
    (out / "Inner.nested.template.json").write_text(json.dumps(template(DB)))
    asset = {"source": {"path": "Inner.nested.template.json"}, "destinations": {"here": {"objectKey": "a.json"}}}
    (out / "Shop.assets.json").write_text(json.dumps({"files": {"a": asset}}))

    report = json.loads(account.cli("check", out, "--json").stdout)

    verdicts = {each["template"].rpartition("/")[2].partition(".")[0]: each["verdict"] for each in report["templates"]}
    assert verdicts == {"Shop": "allow", "Inner": "allow", "West": "deny", "Theirs": "unknown"}
    assert "+ web/A  /shop/db (version 1)" in account.cli("plan", out, "--stack", "shop").stdout
    assert "Give one of: shop, Network" in account.cli("plan", out, "--stack", "shoe").stderr
    assert "no manifest.json" in account.cli("check", tmp_path).stderr


@pytest.mark.parametrize(
    "text",
    [
        '[{"ParameterKey": "A", "ParameterValue": "1.10"}, {"ParameterKey": "B", "ParameterValue": "x=y,z"}]',
        '[{"A": "1.10"}, {"ParameterKey": "Z", "UsePreviousValue": true}, {"B": "x=y,z"}]',
        '["A=1.10", "B=x=y,z"]',
        '{"Parameters": {"A": 1.10, "B": "x=y,z"}, "Tags": {"T": "t"}}',
        '\ufeff{"A": "1.10", "B": ["x=y", "z"]}',
        "A: 1.10\nB:\n  - x=y\n  - z\n",
    ],
)
def test_a_file_of_parameters(tmp_path, text):
    (tmp_path / "p").write_text(text)

    assert parameter_values([f"file://{tmp_path}/p", "C=1"]) == {"A": "1.10", "B": "x=y,z", "C": "1"}


@pytest.mark.parametrize(
    "text", ["", '{"A": "canary', '{"A": {"canary": 1}}', '["canary"]', '[{"ParameterKey": "A"}]', "\1"]
)
def test_a_broken_file_of_parameters_isnt_quoted(tmp_path, text):
    (tmp_path / "p").write_text(text)

    with pytest.raises(UsageError, match="Write ") as error:
        parameter_values([f"file://{tmp_path}/p"])
    assert "canary" not in str(error.value)


def test_a_file_may_follow_other_overrides():
    assert normalised(["check", "--parameter-overrides", "A=1", "file://p"])[3:] == [
        "--parameter-overrides",
        "file://p",
    ]


@pytest.mark.parametrize(
    ("wildcards", "name", "expected"),
    [
        ("s:{a}", "s:{a}", True),
        ("s:{a}", "s:{b}", False),
        ("s:db-??????", "s:db-{a}", True),
        ("s:db", "s:db-{a}", False),
        ("s:db*", "s:{a}", None),
        ("s:{a}", "s:my-Alpha-1", None),
        ("s:{a}", "s:other", False),
        ("s:{free}", "s:{a}", None),
        ("s:/shop/*", "s:/{free}/db", None),
        ("s:/shop/*", "s:/other/{free}", False),
        ("s:/${{aws:PrincipalTag/team}}/*", "s:/shop/{free}", None),
    ],
)
def test_matching_names_with_stand_ins(wildcards, name, expected):
    stand_ins = StandIns()
    parts = {
        "a": stand_ins.of("a", "", Origin.GENERATED, holds="Alpha"),
        "b": stand_ins.of("b", "", Origin.GENERATED),
        "free": stand_ins.of("free", ""),
    }

    assert stand_ins.match(wildcards.format(**parts), name.format(**parts)) is expected


def test_the_role_planner_gives_a_role_without_stand_ins(account):
    written = with_role(READ_ALL, allow("kms:Decrypt", ref("P"))) | OPEN
    planner = RolePlanner(written, Scope(written, HOME, {}), Inspector(account.aws))

    planned = planner.role(OWN_ROLE)

    assert (planner.name(OWN_ROLE), planned.name, planned.name_hint) == ("Role", "Role", "-Role")
    assert [each["Resource"] for each in planned.policies[0].document["Statement"]] == ["*", None]
    assert planner.role(ref("P")) is None
