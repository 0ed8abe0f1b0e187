"""`status` and `refresh` on whole stacks."""

import json
import os
import subprocess
import sys
import time
from unittest import mock

import pytest
import yaml

from pinned_secrets_tools._internal.demo.stacks import install_provider
from pinned_secrets_tools._internal.demo.story import push_image, with_failing_resource, with_pinned_image
from pinned_secrets_tools._internal.templates import template_file
from tests.support import ROOT
from tests.support.account import refusal
from tests.support.emulated import put
from tests.support.emulator import CIRCUIT_BREAKER, Deployments
from tests.support.releases import extract_release
from tests.support.shop import WRITABLE, Shop

INSTALL = """
import sys
from pinned_secrets.aws.clock import Clock
from pinned_secrets.aws.session import Aws, named_session
from pinned_secrets_tools.demo.stacks import Stack, install_provider

aws = Aws(named_session(None, None), "us-east-1", Clock())
stack = Stack(aws, "pinned-secrets")
stack.id = sys.argv[1]
assert install_provider(aws, stack=stack).status == "UPDATE_COMPLETE"
"""


def states(row):
    return {pin["variable"]: pin["state"] for pin in row["pins"]}


def parameter(value):
    return {"Type": "AWS::SSM::Parameter", "Properties": {"Type": "String", "Value": value}}


def put_plain(aws, name, value):
    aws.call("ssm:PutParameter", Name=name, Value=value, Type="String", Overwrite=True)


def test_the_scheduled_job(cli, shop):
    """It comes first, since it takes every stack in the region."""
    workflow = yaml.safe_load((ROOT / "examples/scheduled-job/refresh.yml").read_text())
    steps = [step.get("run", "").split() for step in workflow["jobs"]["refresh"]["steps"]]
    shop.deploy().rotate()

    exit_codes = {words[1]: cli(*words[1:]).exit_code for words in steps if words[:1] == ["pinned-secrets"]}

    assert (exit_codes, shop.password) == ({"refresh": 0, "status": 0, "prune": 0}, "two")


def test_a_stack_of_the_first_release(aws, cli, provider, tmp_path):
    released = extract_release("0.1.0", tmp_path)
    shop = Shop(aws)
    arn = aws.call("secretsmanager:CreateSecret", Name=shop.name, SecretString='{"k": "first"}')["ARN"]
    shop.environment += [
        {"Name": "URL", "Value": {"Fn::Sub": "db://{{resolve:ssm-secure:/shop/prod/${AWS::StackName}}}@h?ssl=1"}},
        {"Name": "TOKEN", "Value": f"{{{{resolve:secretsmanager:{arn}:SecretString:k}}}}"},
    ]
    statements = shop.resources["ExecutionRole"]["Properties"]["Policies"][0]["PolicyDocument"]["Statement"]
    statements.append({"Effect": "Allow", "Action": "secretsmanager:GetSecretValue", "Resource": arn})
    shop.resources["Task"]["Metadata"] = {"PinnedSecrets": {"PinAll": True}}
    shop.resources["Task"]["Properties"]["ContainerDefinitions"][0]["Secrets"] = [
        {"Name": "ALL", "ValueFrom": shop.secret}
    ]
    path = os.pathsep.join(str(released / each) for each in ("layers/core", "tools"))
    subprocess.run([sys.executable, "-c", INSTALL, provider.id], env={**os.environ, "PYTHONPATH": path}, check=True)
    try:
        assert "Version" not in provider.settled().outputs  # The first release has no such output.
        shop.deploy().rotate()
    finally:
        assert install_provider(aws, WRITABLE, provider).status == "UPDATE_COMPLETE"
    aws.call("secretsmanager:PutSecretValue", SecretId=arn, SecretString='{"k": "second"}')

    assert states(shop.status(cli)[0]) == {
        "API_KEY": "current",
        **dict.fromkeys(("DB_PASSWORD", "URL", "TOKEN", "ALL"), "behind"),
    }
    shop.refreshed(cli)
    expected = {"DB_PASSWORD": "two", "ALL": "two", "URL": "db://two@h?ssl=1", "TOKEN": "second"}
    assert shop.receives == {"STAGE": "prod", "API_KEY": "key", **expected}


def test_one_command_moves_every_stack_that_follows(aws, cli, shop):
    second, fixed, other = Shop(aws, shop.secret), Shop(aws, shop.secret), f"{shop.secret}-other"
    put(aws, other, "old")
    second.environment.append({"Name": "OTHER", "Value": f"{{{{resolve:ssm-secure:{other}}}}}"})
    fixed.template["Parameters"]["Version"] = {"Type": "String", "Default": "1"}
    fixed.environment[2]["Value"] = {"Fn::Sub": f"{{{{resolve:ssm-secure:{shop.secret}:${{Version}}}}}}"}
    for each in (shop, second, fixed):
        each.deploy()
    aws.call(
        "ecs:CreateService", cluster=shop.name, serviceName="outside", taskDefinition=shop.running.arn, desiredCount=0
    )
    shop.rotate()
    put(aws, other, "new")

    stale = cli("status", "--secret", shop.secret, "--fail-on-stale", "--json")
    found = sorted(states(row)["DB_PASSWORD"] for row in json.loads(stale.stdout)["rows"] if row["kind"] != "task")
    assert (stale.exit_code, found) == (1, ["behind", "behind", "behind", "fixed"])
    planned = cli("refresh", "--secret", shop.secret)
    assert (planned.exit_code, "cloudformation:CreateChangeSet" in cli.calls) == (4, False)
    assert f"OTHER: {other} 1 → 2 (moves too)" in planned.stdout
    assert f"service {shop.name}/outside runs {shop.name}:1" in planned.stdout

    done = json.loads(cli("refresh", "--secret", shop.secret, "--yes", "--json").stdout)["stacks"]

    assert [each.password for each in (shop, second, fixed)] == ["two", "two", "one"]
    assert second.receives["OTHER"] == "new"
    assert {
        each["stack"]: (each["result"], each["revisions"], len(each["fixed"]))
        for each in done
        if each["moves"] or each["fixed"]
    } == {
        shop.name: ("refreshed", [f"{shop.name}:2"], 0),
        second.name: ("refreshed", [f"{second.name}:2"], 0),
        fixed.name: ("unchanged", [], 1),
    }
    again = cli("refresh", "--secret", shop.secret)
    assert (again.exit_code, "no stack to update" in again.stdout) == (0, True)
    assert cli("status", "--stack", second.name, "--stack", fixed.name, "--fail-on-stale").exit_code == 0


def test_it_keeps_parameters_and_tags_and_sends_a_large_template_through_s3(aws, cli, shop):
    shop.template["Transform"] = ["AWS::Serverless-2016-10-31", "PinnedSecrets"]
    shop.template["Parameters"] |= {"Hidden": {"Type": "String", "NoEcho": True}, "City": {"Type": "String"}}
    shop.parameters |= {"Hidden": "unseen", "City": "Zürich", "Image": "web:7"}
    shop.environment += [{"Name": name, "Value": {"Ref": name}} for name in ("Hidden", "City")]
    shop.deploy(Tags=[{"Key": "team", "Value": "Köln"}])
    aws.call("s3:CreateBucket", Bucket=shop.name)
    large = {**shop.template, "Metadata": {"Padding": "x" * 60_000}}
    aws.call("s3:PutObject", Bucket=shop.name, Key="large", Body=json.dumps(large))
    aws.call(
        "cloudformation:UpdateStack",
        StackName=shop.name,
        TemplateURL=f"{aws.client('s3').meta.endpoint_url}/{shop.name}/large",
        Parameters=[{"ParameterKey": name, "UsePreviousValue": True} for name in shop.parameters],
        Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
    )
    shop.stack.settled()
    shop.rotate()
    before = shop.details

    assert "unseen" not in shop.refreshed(cli)

    assert shop.receives == {
        "STAGE": "prod",
        "API_KEY": "key",
        "DB_PASSWORD": "two",
        "Hidden": "unseen",
        "City": "Zürich",
    }
    assert (shop.running.images, shop.details["Tags"]) == ({"web": "web:7"}, before["Tags"])
    (bucket,) = (each["Name"] for each in aws.call("s3:ListBuckets")["Buckets"] if each["Name"].endswith("-an"))
    assert aws.call("s3:ListObjectsV2", Bucket=bucket)["KeyCount"] == 0


@pytest.mark.parametrize("place", ["variables", "beside a reference", "output"])
def test_non_ascii_text_needs_the_template(cli, shop, tmp_path, place):
    if place == "variables":
        shop.environment += [{"Name": "A", "Value": "é"}, {"Name": "B", "Value": "ü"}, {"Name": "C", "Value": "?"}]
        shop.environment.append({"Name": "URL", "Value": f"café:{shop.environment[2]['Value']}"})
    elif place == "beside a reference":
        shop.resources["Note"] = parameter({"Fn::Sub": "café ${Task}"})
    else:
        shop.template["Outputs"]["Note"] = {"Value": "café"}
    before = shop.deploy().receives
    shop.rotate()
    right, wrong = tmp_path / "right.yaml", tmp_path / "wrong.yaml"
    right.write_text(template_file.dump(shop.template, as_json=False), encoding="utf-8")
    wrong.write_text(right.read_text("utf-8").replace("é", "e" if place == "output" else "è"), encoding="utf-8")

    assert "--template FILE" in shop.refused(cli)
    assert "more than pins" in shop.refused(cli, "--template", wrong)
    shop.refreshed(cli, "--template", right)

    assert shop.receives == {name: value.replace("one", "two") for name, value in before.items()}


def test_a_given_template_may_not_move_a_fixed_version(aws, cli, shop, tmp_path):
    shop.deploy().rotate()
    shop.environment[1]["Value"] = "{{resolve:ssm-secure:/shop/prod/api-key}}"
    (tmp_path / "t.json").write_text(json.dumps(shop.template))

    assert "Secrets/0/ValueFrom" in shop.refused(cli, "--template", tmp_path / "t.json")


@pytest.mark.parametrize("way", ["typed", "reference"])
def test_a_value_that_would_be_resolved_again(aws, cli, shop, way):
    name, bootstrap = f"/plain/{shop.name}", f"/bootstrap/{shop.name}"
    put_plain(aws, name, "a")
    put_plain(aws, bootstrap, "20")
    typed = {"Type": "AWS::SSM::Parameter::Value<String>"}
    shop.template["Parameters"] |= {
        "Typed": {**typed, "Default": name},
        "BootstrapVersion": {**typed, "Default": bootstrap},
    }
    value = {"Ref": "Typed"} if way == "typed" else {"Fn::Sub": "{{resolve:ssm:/plain/${AWS::StackName}}}"}
    shop.environment.append({"Name": "PLAIN", "Value": value})
    shop.deploy().rotate()
    put_plain(aws, bootstrap, "21")
    shop.refreshed(cli)

    shop.rotate("three")
    put_plain(aws, name, "b")

    assert ("Typed" if way == "typed" else name) in shop.refused(cli)
    assert (shop.password, shop.receives["PLAIN"]) == ("two", "a")


@pytest.mark.parametrize(("text", "refused"), [("${Task}", True), ("alone", False)])
def test_a_rotated_secrets_manager_reference_matters_only_in_a_resource_that_is_updated(aws, cli, shop, text, refused):
    aws.call("secretsmanager:CreateSecret", Name=shop.name, SecretString="a")
    shop.resources["Note"] = parameter({"Fn::Sub": f"{text} {{{{resolve:secretsmanager:{shop.name}}}}}"})
    shop.deploy().rotate()
    time.sleep(1.1 if refused else 0)  # The emulator dates a secret in whole seconds.
    aws.call("secretsmanager:PutSecretValue", SecretId=shop.name, SecretString="b")

    if refused:
        assert f"Note has a dynamic reference to {shop.name}" in shop.refused(cli)
    else:
        shop.refreshed(cli)
        assert shop.password == "two"


def test_it_doesnt_undo_a_rollback(cli, shop):
    first = shop.deploy().running.arn
    shop.rotate().deploy().switch(first)

    (row,) = shop.status(cli)
    assert (row["relation"], row["stack_revision"], row["stale"]) == ("rollback", f"{shop.name}:2", True)
    assert "rolled back" in shop.refused(cli)
    assert "rolled back" in shop.rotate("three").refused(cli)


def test_a_pipelines_image_needs_images_from(cli, shop):
    shop.deploy().release("web:2", family=f"{shop.name}-ci")
    shop.rotate()

    assert shop.status(cli)[0]["relation"] == "clone"
    assert "ImagesFrom: Service" in shop.refused(cli)

    shop.resources["Task"]["Metadata"] = {"PinnedSecrets": {"ImagesFrom": "Service"}}
    shop.deploy().release("web:3", command=["debug"])
    assert "web/command" in shop.rotate("three").refused(cli)

    secrets = shop.running.definition["containerDefinitions"][0]["secrets"]
    shop.release("web:3", command=[], secrets=[secrets[0], {"name": "DB_PASSWORD", "valueFrom": "/shop/prod/other"}])
    assert "web/DB_PASSWORD, which an update would undo" in shop.refused(cli)

    shop.release("web:4", secrets=secrets)
    shop.refreshed(cli)
    assert (shop.running.images, shop.password) == ({"web": "web:4"}, "three")


def test_a_declared_secret_that_was_rolled_back_stays(aws, cli, shop):
    declared = {"Name": f"{shop.secret}-key", "Generate": {"Length": 20, "Serial": 1}}
    shop.resources["Key"] = {"Type": "PinnedSecrets::SecureString", "Properties": declared}
    shop.environment.append({"Name": "KEY", "Value": {"Fn::Sub": "{{resolve:ssm-secure:${Key}}}"}})
    before = shop.deploy().receives
    declared["Generate"]["Serial"] = 2
    shop.stack.deploy(with_failing_resource(shop.template, after="Service"), shop.parameters)

    assert states(shop.status(cli)[0])["KEY"] == "fixed"
    assert cli("status", "--stack", shop.name, "--fail-on-stale").exit_code == 0
    assert "no stack to update" in shop.refreshed(cli)
    shop.rotate().refreshed(cli)
    assert shop.receives == {**before, "DB_PASSWORD": "two"}


def test_a_moved_tag_needs_the_flag(aws, cli, shop):
    uri, first = push_image(aws, shop.name, "old code")
    shop.template = with_pinned_image(shop.template, uri)
    shop.deploy().rotate()
    _, second = push_image(aws, shop.name, "new code")

    assert f"{shop.name}:prod@{first[:19]}" in cli("status", "--stack", shop.name).stdout
    assert "--images" in shop.refused(cli)
    shop.refreshed(cli, "--images")
    shop.rotate("three").refreshed(cli)

    assert (shop.running.images["web"].partition("@")[2], shop.password) == (second, "three")

    _, third = push_image(aws, shop.name, "newer code")
    assert "no stack to update" in shop.refreshed(cli)
    shop.refreshed(cli, "--images")
    assert shop.running.images["web"].partition("@")[2] == third


def test_after_a_revoke(cli, shop):
    shop.deploy()
    assert cli("revoke", f"{shop.secret}:1", "--yes").exit_code == 0

    assert states(shop.status(cli)[0])["DB_PASSWORD"] == "revoked"
    assert "Write a new version" in shop.refused(cli)

    assert cli("revoke", f"{shop.secret}:1", "--undo", "--yes").exit_code == 0
    told = shop.refused(cli)
    assert ("`repin` does" in told, "No stack can be updated" in told) == (True, True)

    shop.rotate().refreshed(cli, "--secret", shop.secret)
    assert shop.password == "two"


def test_after_a_revoke_of_part_of_a_value(cli, shop):
    shop.environment[2]["Value"] = f"{{{{resolve:ssm-secure:/shop/prod/api-key}}}}:{shop.environment[2]['Value']}"
    shop.deploy().rotate()
    assert cli("revoke", f"{shop.secret}:1", "--yes").exit_code == 0

    shop.refreshed(cli)

    assert shop.password == "key:two"


def test_a_label_that_the_provider_cant_be_asked_about_moves_only_in_a_stack_that_is_named(aws, cli, shop):
    aws.call("ssm:LabelParameterVersion", Name=shop.secret, Labels=["live"])
    shop.environment[2]["Value"] = f"{{{{resolve:ssm-secure:{shop.secret}:live}}}}"
    shop.deploy().rotate().rotate("three")
    aws.call("ssm:LabelParameterVersion", Name=shop.secret, ParameterVersion=2, Labels=["live"])

    assert f"{shop.secret} 1 → 2" in cli("refresh", shop.name).stdout

    cli.denied = {"lambda:Invoke": lambda request: request["FunctionName"].endswith("repin")}
    assert "follows a label" in cli("refresh", "--secret", shop.secret, "--yes").stdout
    assert shop.password == "one"
    cli.denied = {"lambda:Invoke": lambda request: request["FunctionName"].endswith("repin")}
    shop.refreshed(cli)
    assert shop.password == "two"


def test_a_stack_that_changes_after_the_plan(aws, cli, shop):
    shop.deploy().rotate()
    cli.before["cloudformation:CreateChangeSet"] = lambda: shop.release("web:2")
    result = cli("refresh", shop.name, "--yes")
    assert (result.exit_code, shop.running.images) == (1, {"web": "web:2"})

    shop.switch(f"{shop.name}:1")
    aws.call("ecs:DeregisterTaskDefinition", taskDefinition=f"{shop.name}:2")
    shop.environment[0]["Value"] = "theirs"
    cli.before["cloudformation:CreateChangeSet"] = shop.deploy
    result = cli("refresh", shop.name, "--yes")
    assert (result.exit_code, shop.receives["STAGE"]) == (1, "theirs")
    assert "changed since the plan" in result.stdout


def test_a_reference_whose_source_cant_be_described(aws, cli, shop):
    put_plain(aws, f"/plain/{shop.name}", "a")
    shop.template["Outputs"]["Plain"] = {"Value": f"{{{{resolve:ssm:/plain/{shop.name}}}}}"}
    shop.deploy().rotate()
    aws.call("ssm:DeleteParameter", Name=f"/plain/{shop.name}")

    assert "an output has a dynamic reference" in shop.refused(cli)


def test_someone_elses_change_set_is_left_alone(aws, cli, shop):
    shop.deploy().rotate()
    theirs = {"StackName": shop.name, "ChangeSetName": "review", "Capabilities": ["CAPABILITY_IAM"]}
    parameters = [{"ParameterKey": "Subnets", "UsePreviousValue": True}]
    aws.call("cloudformation:CreateChangeSet", TemplateBody=json.dumps(shop.template), Parameters=parameters, **theirs)

    assert "change set review" in shop.refused(cli)


def test_a_fleet_goes_in_the_order_given_and_stops_at_a_failure(aws, cli, shop):
    def refresh(*more):
        return cli("refresh", refused.name, failing.name, "--stack", shop.name, *more)

    failing, refused = Shop(aws, shop.secret), Shop(aws, shop.secret)
    failing.resources["Service"]["Properties"]["DeploymentConfiguration"] = CIRCUIT_BREAKER
    stacks = [each.deploy() for each in (refused, failing, shop)]
    refused.release("web:2")
    shop.rotate()

    dry = refresh("--dry-run")
    assert (dry.exit_code, dry.stdout.count(": would go through")) == (1, 2)
    assert cli.calls.count("cloudformation:CreateChangeSet") == 2
    assert cli("refresh", shop.name, "--dry-run").exit_code == 0
    assert [(each.password, each.change_sets) for each in stacks] == [("one", [])] * 3

    Deployments(aws, failing.name, "web").fail()
    stopped = refresh("--yes", "--region", aws.region)
    assert (stopped.exit_code, "UPDATE_ROLLBACK_COMPLETE" in stopped.stdout, shop.password) == (1, True, "one")
    assert stopped.stdout.splitlines()[-3:] == [
        f"{each.name} is still behind. Run `pinned-secrets {command} {each.name} --region {aws.region}`"
        for each, command in zip(stacks, ("repin", "repin", "refresh"), strict=True)
    ]

    Deployments(aws, failing.name, "web").fail()
    went_on = refresh("--yes", "--keep-going")
    assert (went_on.exit_code, f"{shop.name}: refreshed" in went_on.stdout, shop.password) == (1, True, "two")


def test_an_error_leaves_no_change_set(aws, cli, shop):
    shop.deploy().rotate()
    cli.before["cloudformation:ExecuteChangeSet"] = mock.Mock(side_effect=refusal("AccessDenied"))

    assert cli("refresh", shop.name, "--yes").exit_code == 2
    assert shop.change_sets == []


def test_a_template_without_the_macro_cant_be_moved(aws, cli, provider, shop):
    shop.deploy()
    shop.template = aws.call("cloudformation:GetTemplate", StackName=shop.name)["TemplateBody"]
    (entry,) = (
        each
        for each in shop.template["Resources"]["TaskPinned"]["Properties"]["ContainerDefinitions"][0]["Secrets"]
        if each.pop("LookedUp", None)
    )
    entry["ValueFrom"] = shop.secret
    shop.template.pop("Transform", None)

    assert "wouldn't update Task/web/DB_PASSWORD" in shop.deploy().rotate().refused(cli)
