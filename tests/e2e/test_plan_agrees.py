"""`check` and `plan` say what the deploy then does, on seeded random applications."""

import itertools
import json
import random

import pytest

from pinned_secrets._internal.aws import ecs, ssm
from pinned_secrets_tools._internal.demo import agent
from pinned_secrets_tools._internal.demo.stacks import Stack
from pinned_secrets_tools._internal.demo.story import with_failing_resource
from pinned_secrets_tools._internal.provider.settings import required_settings
from tests.support.account import READ_ALL
from tests.support.emulated import nested, onboarded_role, push, put
from tests.support.images import PULL
from tests.support.templates import OWN_ROLE, ref, resource, role, secure, sub, template

SOURCES = ("passed", "imported", "output", "mapped")
EDITS = ("none", "rotate", "serial", "description", "rename", "remove", "move tag", "drop child")
_numbers = itertools.count()


class Application:
    """A definition and a declared secret, each at some depth of a chain of stacks."""

    def __init__(self, aws, seed):
        draw = random.Random(seed)
        self.aws, self.name = aws, f"app{next(_numbers)}"
        self.edit, self.source = EDITS[seed % len(EDITS)], SOURCES[(seed + seed // len(EDITS)) % len(SOURCES)]
        self.depth = draw.randint(self.edit == "drop child", 2)
        self.key_depth, self.imports_role, self.retained = (
            draw.randint(0, self.depth),
            *draw.choices((True, False), k=2),
        )
        self.imports_role &= self.edit != "move tag"
        self.db, self.key = f"/shop/{self.name}/db", {"Name": f"/shop/{self.name}/key", "Generate": {"Serial": 1}}
        self.stack, self.has_child = Stack(aws, self.name, poll_seconds=0.03), True

    def prepare(self, fault):
        provider = required_settings(self.aws).config.role
        values = {"Db": self.db, "Role": onboarded_role(self.aws, self.name, provider)}
        outputs = {key: {"Value": each, "Export": {"Name": f"{self.name}{key}"}} for key, each in values.items()}
        base = {"Resources": {"Handle": resource("CloudFormation::WaitConditionHandle")}, "Outputs": outputs}
        Stack(self.aws, f"{self.name}-base", poll_seconds=0.03).deploy(base)
        push(self.aws, self.name, "prod")
        for name in [self.db] * (fault != "no source") + [self.key["Name"]] * (fault == "name taken"):
            put(self.aws, name, "one")

    def change(self):
        key = self.key
        self.key = {
            "serial": key | {"Generate": {"Serial": 2}},
            "description": key | {"Description": "new"},
            "rename": key | {"Name": key["Name"] + "2"},
            "remove": None,
        }.get(self.edit, key)
        self.has_child = self.edit != "drop child"
        if self.edit == "rotate":
            put(self.aws, self.db, "two")
        if self.edit == "move tag":
            push(self.aws, self.name, "prod")

    def template(self, depth=0):
        written = self._with_definition() if depth == self.depth else {"Transform": "PinnedSecrets", "Resources": {}}
        resources = written["Resources"]
        resources["Handle"] = resource("CloudFormation::WaitConditionHandle")
        written["Parameters"] = {"Db": {"Type": "String", "Default": "/shop/wrong" if depth else self.db}}
        if depth == self.key_depth and self.key:
            policies = dict.fromkeys(("DeletionPolicy", "UpdateReplacePolicy"), "Retain" if self.retained else "Delete")
            resources["Key"] = {"Type": "PinnedSecrets::SecureString", "Properties": self.key, **policies}
        if depth < self.depth and self.has_child:
            after = {"DependsOn": "Key"} if "Key" in resources else {}
            resources["Child"] = nested(self.aws, self.template(depth + 1), Db=ref("Db")) | after
        return written

    def _with_definition(self):
        source = {
            "passed": ref("Db"),
            "imported": {"Fn::ImportValue": f"{self.name}Db"},
            "output": {"Fn::GetStackOutput": {"StackName": f"{self.name}-base", "OutputName": "Db"}},
            "mapped": {"Fn::FindInMap": ["Accounts", ref("AWS::AccountId"), "Db"]},
        }[self.source]
        image = sub(f"${{AWS::AccountId}}.dkr.ecr.${{AWS::Region}}.amazonaws.com/{self.name}:prod")
        written = template(
            {"KEY": secure(self.key["Name"])} if self.key else {},
            {"DB": source},
            role={"Fn::ImportValue": f"{self.name}Role"} if self.imports_role else OWN_ROLE,
            settings={"PinAll": True, "PinImages": not self.imports_role},
            container={"Image": image},
            task={"Family": self.name},
            Role=role(READ_ALL, PULL),
        )
        if self.source == "mapped":
            account = self.aws.call("sts:GetCallerIdentity")["Account"]
            written["Mappings"] = {"Accounts": {"111111111111": {"Db": "/shop/wrong"}, account: {"Db": self.db}}}
            written["Transform"] = ["AWS::LanguageExtensions", "PinnedSecrets"]
            handle = resource("CloudFormation::WaitConditionHandle")
            written["Resources"]["Fn::ForEach::Handles"] = ["Name", ["A", "B"], {"Handle${Name}": handle}]
        return written

    def state(self):
        """What a task gets, its image, and each declared secret's version."""
        revision = next(iter(ecs.describe_all(self.aws, ecs.list_revisions(self.aws, self.name)[:1])), None)
        declared = ssm.search(self.aws, "BeginsWith", [f"/shop/{self.name}/key"])
        versions = {each.name: each.version for each in declared}
        if revision is None:
            return {}, None, versions
        return agent.launch(self.aws.client, revision.arn)["web"], revision.images["web"], versions


def judged_and_deployed(app, cli, folder, *commands):
    written = app.template()
    (folder / "root.json").write_text(json.dumps(written))
    results = [cli(command, folder / "root.json", "--json", *more) for command, *more in commands]
    outcome = app.stack.deploy(written)
    succeeded = outcome.status in ("CREATE_COMPLETE", "UPDATE_COMPLETE")
    for result in results:
        assert result.exit_code == (0 if succeeded else 1), (result.output, outcome)
    return succeeded, json.loads(results[-1].stdout)


@pytest.mark.parametrize("seed", range(len(EDITS)))
def test_an_update(aws, provider, cli, tmp_path, seed):
    app = Application(aws, seed)
    app.prepare(None)
    plan = ("plan", "--stack", app.name)
    succeeded, planned = judged_and_deployed(app, cli, tmp_path, ["check"], plan)
    assert (succeeded, [each["action"] for each in planned["declared_secrets"]]) == (True, ["created"])
    values, image, versions = app.state()

    app.change()
    succeeded, planned = judged_and_deployed(app, cli, tmp_path, plan)

    assert succeeded == (app.edit != "description")
    if succeeded:
        new_values, new_image, new_versions = app.state()
        changes, declared = planned["changes"], planned["declared_secrets"]
        moved = {name for name in values | new_values if values.get(name) != new_values.get(name)}
        assert {each["name"] for each in changes if each["kind"] == "secret"} == moved
        digests = [each["after"] and each["after"].partition("@")[2] for each in changes if each["kind"] == "image"]
        assert digests == [new_image and new_image.partition("@")[2][:19]] * (new_image != image)
        assert {each["nested_stack"] for each in changes} <= {"/".join(["Child"] * app.depth) or None}
        written = {name for name, version in new_versions.items() if version != versions.get(name)}
        assert {each["name"] for each in declared if each["action"] not in ("deleted", "retained")} == written
        assert {each["loses"] for each in declared} - {None} == versions.keys() - new_versions.keys()


@pytest.mark.parametrize(("seed", "fault"), [(9, "no source"), (11, "name taken")])
def test_a_refusal(aws, provider, cli, tmp_path, seed, fault):
    app = Application(aws, seed)
    app.prepare(fault)

    assert not judged_and_deployed(app, cli, tmp_path, ["check"], ("plan", "--stack", app.name))[0]


def test_the_life_of_a_retained_secret(aws, provider, cli, tmp_path):
    def run(command, *more):
        (tmp_path / "root.json").write_text(json.dumps(app.template()))
        result = cli(command, tmp_path / "root.json", *more)
        return result.exit_code, result.stdout

    app = Application(aws, EDITS.index("serial"))
    app.depth, app.key_depth, app.retained, app.imports_role, first = 0, 0, True, False, app.key
    app.prepare(None)
    app.stack.deploy(app.template())
    code, text = run("check")
    assert (code, f"belongs to stack {app.name}" in text) == (3, True)

    app.change()
    assert app.stack.deploy(with_failing_resource(app.template(), after="Task")).status == "UPDATE_ROLLBACK_COMPLETE"
    code, text = run("plan", "--stack", app.name)
    assert (code, text.splitlines()[1]) == (0, f"  ~ Key  {first['Name']} gets a new value")
    app.key = first
    assert run("plan", "--stack", app.name) == (0, "No secret, image or role would change.\n")

    app.stack.delete()
    code, text = run("check")
    assert (code, "already exists" in text) == (1, True)
