"""What `status` says of the pass."""

import json

import pytest

from pinned_secrets_tools._internal.templates import template_file
from tests.support import ROOT
from tests.support.account import HOME
from tests.support.automatic import ASKS
from tests.support.users import schedule


def said(account, *words):
    rows = json.loads(account.cli("status", "--json", *words).stdout)["rows"]
    return {row["name"].rpartition("/")[2]: row["auto_repin"] for row in rows}


def test_status_says_what_the_pass_will_do_and_why(account, auto):
    auto.service("silent", auto.deploy(name="silent").revision)
    for name in "ab":
        auto.service(name)
    assert said(account) == {"silent": None} | {name: {"state": "current", "why": ""} for name in "ab"}
    account.put("/shop/db", "two")

    assert [said(account)[name]["state"] for name in "ab"] == ["moving", "waiting"]
    auto.run()
    assert said(account, "b")["b"]["why"] == "main/a takes /shop/db:2 first, and has yet to succeed."
    auto.fail("a")
    shown = account.cli("status").stdout
    assert "/shop/db 1 → 2 (behind); AutoRepin: held" in shown
    assert "service main/b (AutoRepin: held): /shop/db:2 goes no further, since main/a was taken back" in shown

    account.withhold("status", "ecs:ListServiceDeployments")
    assert "you lack the right ecs:ListServiceDeployments" in said(account)["a"]["why"]


@pytest.mark.parametrize(("clusters", "cause"), [("", "is empty"), ("prod-*,x", "(prod-*, x) doesn't match main")])
def test_status_says_when_the_provider_wont_act(account, auto, clusters, cause):
    schedule(account, auto.service("web", auto.deploy(settings=ASKS).revision))
    account.install_provider(AutoRepinClusters=clusters)

    found = said(account)

    assert {each["state"] for each in found.values()} == {"off"}
    assert f"AutoRepinClusters {cause}." in found.pop("web")["why"]
    assert "moves only services" in found.popitem()[1]["why"]


@pytest.mark.parametrize(
    ("clusters", "service", "expected"),
    [
        ("", {}, "Task: AutoRepinClusters is empty"),
        ("prod-*", {}, "Service: doesn't match shop"),
        ("prod-*", {"Cluster": HOME.arn("ecs", "cluster/prod-eu")}, ""),
        ("prod-*", {"Cluster": {"Fn::GetAtt": ["Cluster", "Arn"]}}, "Service: doesn't match shop"),
        ("sh*", {"DeploymentController": {"Type": "CODE_DEPLOY"}}, "Service: under CODE_DEPLOY"),
        ("sh*", {}, ""),
    ],
)
def test_check_warns_when_the_provider_wont_act(account, tmp_path, clusters, service, expected):
    account.install_provider(AutoRepinClusters=clusters)
    for name in ("/shop/prod/db-password", "/shop/prod/api-key"):
        account.put(name, "x")
    template = template_file.read(ROOT / "examples/fargate-service.yaml").template
    template["Metadata"] = {"PinnedSecrets": {"AutoRepin": True}}
    template["Resources"]["Cluster"]["Properties"]["ClusterName"] = "shop"
    template["Resources"]["Service"]["Properties"] |= service
    (tmp_path / "t.json").write_text(json.dumps(template))

    result = account.cli("check", tmp_path / "t.json", "--json")

    warnings = [each for each in json.loads(result.stdout)["warnings"] if each["code"] == "auto-repin-off"]
    where, _, words = expected.partition(": ")
    assert (result.exit_code, [each["where"] for each in warnings if words in each["message"]]) == (0, where.split())
