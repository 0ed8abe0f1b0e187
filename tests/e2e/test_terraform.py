"""The example module, through the real Terraform and its AWS provider."""

import json
import os
import shutil

import pytest

from pinned_secrets_tools._internal.demo import agent
from pinned_secrets_tools._internal.demo.stacks import install_provider
from tests.support import ROOT
from tests.support.emulated import put
from tests.support.programs import run, set_up


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("terraform")
    for name in ("examples/terraform", "tests/terraform"):
        shutil.copytree(ROOT / name, folder / name)
    return folder / "tests/terraform"


@pytest.fixture(scope="module")
def terraform(aws, project):
    """Runs it with plug-ins from the disk alone, and none of this machine's TF_ settings."""
    home, settings = set_up("terraform", "micromamba"), project / "terraformrc"
    settings.write_text(f'provider_installation {{\n  filesystem_mirror {{ path = "{home}/plugins" }}\n}}\n')
    environment = {name: "" for name in os.environ if name.startswith("TF_")}
    environment |= {"TF_CLI_CONFIG_FILE": str(settings), "CHECKPOINT_DISABLE": "1"}

    def terraform(*arguments, status=0):
        return run(home / "bin/terraform", *arguments, "-no-color", cwd=project, environment=environment, status=status)

    terraform("init")
    assert install_provider(aws).status == "CREATE_COMPLETE"
    put(aws, "/shop/api-key", "key")
    aws.call("secretsmanager:CreateSecret", Name="shop/splunk", SecretString='{"token": "splunk"}')
    return terraform


@pytest.fixture(scope="module")
def states(terraform, project):
    """Terraform's state after the first apply, and after one that rotates the password."""

    def applied(password):
        terraform("apply", "-auto-approve", f"-var=password={password}")
        return json.loads((project / "terraform.tfstate").read_text())

    return {password: applied(password) for password in ("one", "two")}


def test_each_apply_gives_the_service_a_revision_that_keeps_its_secrets(aws, states):
    put(aws, "/shop/api-key", "rotated")
    aws.call("secretsmanager:PutSecretValue", SecretId="shop/splunk", SecretString='{"token": "rotated"}')

    for password, state in states.items():
        assert agent.launch(aws.client, state["outputs"]["running"]["value"]) == {
            "web": {"STAGE": "prod", "PASSWORD": password, "API_KEY": "key"},
            "sidecar": {"log:splunk-token": "splunk"},
        }


def test_the_role_may_read_what_the_containers_name_and_no_more(aws, states):
    role, root = "shop-us-east-1-execution", "arn:aws:ssm:us-east-1:000000000000:parameter"
    policy = aws.call("iam:GetRolePolicy", RoleName=role, PolicyName="secrets")["PolicyDocument"]
    key = resource(states["two"], "aws_kms_key")["attributes"]["arn"]
    secret = aws.call("secretsmanager:DescribeSecret", SecretId="shop/splunk")["ARN"]

    assert {each["Action"]: each["Resource"] for each in policy["Statement"]} == {
        "ssm:GetParameters": [f"{root}/shop/password", f"{root}/shop/api-key", f"{root}/ecs-pin/{role}/*"],
        "secretsmanager:GetSecretValue": [secret],
        "kms:Decrypt": [key],
    }


def test_the_stack_waits_for_the_roles_policies(states):
    """A lucky order could hide a missing edge."""
    policies = {"module.task.aws_iam_role_policy.secrets", "module.task.aws_iam_role_policy_attachment.execution"}

    assert policies <= set(resource(states["one"], "aws_cloudformation_stack")["dependencies"])


def test_keeping_one_revision_is_refused(terraform):
    refused = terraform("plan", "-var=password=one", "-var=keep_revisions=1", status=1)

    assert "KeepRevisions must be above 1" in refused.stderr


def resource(state, kind):
    (found,) = (each for each in state["resources"] if (each["mode"], each["type"]) == ("managed", kind))
    return found["instances"][0]
