"""The pass through its handler, with IAM enforced."""

import json
from datetime import UTC, datetime

import pytest

from pinned_secrets._internal.model.documents import listed
from tests.repin.test_faults import at
from tests.support import provider
from tests.support.automatic import ASKS
from tests.support.iam.evaluator import Identity, Request, decide
from tests.support.iam.requests import ACTIONS
from tests.support.repin import composed
from tests.support.stack import current


def changed(name="/shop/db", time=None):
    time = (time or datetime.now(UTC)).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"source": "aws.ssm", "time": time, "detail": {"name": name, "operation": "Update"}}


def test_one_service_goes_first_and_the_others_follow_a_few_at_a_time(account, auto):
    shared = auto.service("big", tasks=9)
    for name in "abcd":
        auto.service(name, shared, tasks=2)
    auto.service("small")
    auto.service("idle", tasks=0)
    account.put("/shop/db", "two")

    assert auto.moved() == ["idle", "small"]
    assert auto.why("big") == "waiting: main/small takes /shop/db:2 first, and has yet to succeed."
    auto.finish()
    assert (auto.moved(), auto.moved()) == (["a", "b", "big"], [])
    auto.finish()
    assert auto.moved() == ["c", "d"]
    auto.finish()
    assert auto.run() == {"asked": 7, "behind": 0, "switched": {}, "failed": [], "finished": True, "services": []}
    assert {auto.password(name) for name in auto.history} == {"two"}


def test_both_parties_must_opt_in(account, auto):
    auto.service("silent", auto.deploy(name="silent").revision)
    auto.service("elsewhere", cluster="main2")
    account.put("/shop/db", "two")

    assert auto.run()["asked"] == account.count("ecs:UpdateService") == account.count("lambda:Invoke") == 0


@pytest.mark.parametrize(("kind", "tags"), [("parameter", True), ("composed", False), ("secret", False)])
def test_a_pipelines_clone_follows_and_keeps_its_code(account, auto, kind, tags):
    arn = account.secret("login", "one")
    entries = {"parameter": current("/shop/db"), "composed": composed(current("/shop/db"), "!"), "secret": arn}
    stack = auto.deploy({"DB": entries[kind]}, settings={**ASKS, "PinAll": "true"})
    auto.service("web", auto.release(stack.revision, "web:2", tags=tags))
    account.put("/shop/db", "two")
    account.secrets.put_secret_value(SecretId=arn, SecretString="two")

    assert auto.moved() == ["web"]
    assert auto.holds(auto.runs()) == ("web:2", {"DB": "two!" if kind == "composed" else "two"})


def test_a_recreated_parameter_is_staged_like_any_new_version(account, auto):
    auto.service("b", auto.service("a"))
    account.recreate("/shop/db", "again")

    assert (auto.moved(), auto.password("a")) == (["a"], "again")


def test_it_waits_for_a_deployment_and_for_a_stack(account, auto):
    stack = auto.deploy(settings=ASKS)
    auto.service("web", stack.revision)
    auto.switch("web", auto.release(stack.revision, "web:2"))
    account.put("/shop/db", "two")

    assert auto.why() == "waiting: It is deploying."
    auto.finish()
    stack.status = "UPDATE_IN_PROGRESS"
    assert auto.why() == "waiting: Stack shop is UPDATE_IN_PROGRESS."
    stack.status = "UPDATE_COMPLETE"
    assert auto.moved() == ["web"]


def test_what_only_a_person_can_move_is_reported_and_counted(account, auto, capsys):
    auto.service("blue", deploymentController={"type": "CODE_DEPLOY"})
    account.put("/shop/gone", "x")
    auto.service("web", auto.deploy({"DB": current("/shop/gone")}, settings=ASKS).revision)
    account.ssm.delete_parameter(Name="/shop/gone")
    account.put("/shop/db", "two")

    assert auto.why("blue").startswith("held: CodeDeploy deploys it. Run `pinned-secrets repin main/blue`")
    assert auto.why("web") == "held: /shop/gone is gone, and it has no version to move to."
    assert account.count("lambda:Invoke") == 0
    written = json.loads(next(line for line in capsys.readouterr().out.splitlines() if '"_aws"' in line))
    account.configure_provider(AlarmTopicArn=provider.HOME.arn("sns", "oncall"))
    for name, count in (("ServicesBehindAlarm", 2), ("MoveFailedAlarm", 0)):
        alarm = account.installed.properties(name)
        assert written["_aws"]["CloudWatchMetrics"][0]["Namespace"] == alarm["Namespace"]
        assert [{"Name": "service", "Value": written["service"]}] == alarm["Dimensions"]
        assert written[alarm["MetricName"]] == [count]


def test_a_service_that_cant_read_the_new_version_makes_way(account, auto):
    account.role("narrow")
    narrow = auto.deploy(name="a", settings=ASKS, ExecutionRoleArn=provider.HOME.role_arn("narrow"))
    auto.service("a", narrow.revision)
    auto.service("b")
    account.allow("narrow", {"Effect": "Deny", "Action": "ssm:GetParameters", "Resource": "*"})
    account.put("/shop/db", "two")

    summary = auto.run()

    assert list(summary["switched"]) == ["main/b"]
    assert (summary["services"][0]["state"], summary["failed"]) == ("held", [])


def test_lost_repeated_and_reordered_events_give_one_deployment(account, auto):
    auto.service()
    events = []
    for value in ("two", "three", "four"):
        account.put("/shop/db", value)
        events.append(changed())

    for event in (events[1], events[0], events[1], changed("/other"), {"source": "aws.events"}):
        auto.run(event)
        auto.finish()

    assert (account.count("ecs:UpdateService"), auto.password()) == (1, "four")


def test_it_waits_for_the_rest_of_a_burst(account, auto, monkeypatch):
    auto.service()
    account.put("/shop/db", "two")
    sleep, later = account.clock.sleep, ["three"]

    def write_meanwhile(seconds):
        if later and seconds > 5:
            account.put("/shop/db", later.pop())
        sleep(seconds)

    monkeypatch.setattr(account.clock, "sleep", write_meanwhile)
    auto.run({"source": "aws.events"})

    assert (account.count("ecs:UpdateService"), auto.password()) == (1, "three")


def test_it_gives_metadata_time_to_show_the_write_that_started_it(account, auto, monkeypatch):
    auto.service()
    monkeypatch.setattr(account.clock, "sleep", lambda seconds: seconds > 5 and account.put("/shop/db", "two"))

    assert auto.moved(changed()) == ["web"]


@pytest.mark.parametrize("name", ["/ecs-pin/exec/x", "/ecs-pin-revoked/x"])
def test_our_own_writes_start_nothing(account, auto, name):
    auto.run(changed(name))

    (excluded,) = account.installed.properties("ParameterChangesRule")["EventPattern"]["detail"]["name"]
    assert (account.calls, name.startswith(excluded["anything-but"]["prefix"])) == ([], True)


def test_a_version_written_during_the_pass_isnt_sent_out_unproved(account, auto):
    auto.service("b", auto.service("a"))
    account.put("/shop/db", "two")
    auto.run()
    auto.finish()
    account.before.insert(0, at("lambda:Invoke", 0, lambda: account.put("/shop/db", "three")))

    assert auto.why("b") == "waiting: A secret changed again during this pass."
    assert (auto.moved(), auto.password("a"), auto.password("b")) == (["a"], "three", "one")


def test_a_pass_that_runs_out_of_time_goes_on_in_the_next(account, auto):
    shared = auto.service("a", tasks=0)
    for name in "bc":
        auto.service(name, shared, tasks=0)
    account.put("/shop/db", "two")
    account.before.insert(0, lambda call: account.clock.sleep(300) if call.action == "lambda:Invoke" else None)

    first, second = auto.run(), auto.run()

    assert [(len(each["switched"]), each["finished"]) for each in (first, second)] == [(2, False), (1, True)]


def test_the_role_allows_the_calls_it_makes_and_no_others(account, auto):
    arn = account.secret("login", "one")
    stack = auto.deploy({"DB": current("/shop/db"), "LOGIN": arn}, settings={**ASKS, "PinAll": "true"})
    auto.service("web", stack.revision)
    auto.deploy(name="busy").status = "UPDATE_IN_PROGRESS"
    account.after.append(lambda _, reply: [each.pop("LastModifiedUser", 0) for each in reply.get("Parameters", ())])
    account.put("/shop/db", "two")
    account.secrets.put_secret_value(SecretId=arn, SecretString="two")
    auto.run()
    auto.fail()
    auto.run()

    made = {ACTIONS.get(call.action, call.action) for call in account.calls if call.caller == "AutoRepinRole"}
    statements = [each for document in account.installed.policies("AutoRepinRole") for each in document["Statement"]]
    allowed = {action for each in statements if each["Effect"] == "Allow" for action in listed(each["Action"])}
    assert allowed - made == {"iam:PassRole", "cloudformation:ListStacks", "logs:CreateLogStream", "logs:PutLogEvents"}
    assert not account.denied


def test_iam_bounds_the_pass_to_its_clusters_and_denies_it_every_value():
    installed = provider.Installed(AutoRepinClusters="prod-*,shop")
    everything = {"Statement": [{"Effect": "Allow", "Action": ["ssm:*", "secretsmanager:*"], "Resource": "*"}]}
    identity = Identity(installed.arn("AutoRepinRole"), (*installed.policies("AutoRepinRole"), everything))

    def may(action, service, name, region=provider.HOME.region):
        arn = provider.HOME.arn(service, name).replace(provider.HOME.region, region)
        return decide(identity, Request(action, arn)) == "Allowed"

    clusters = ("prod-eu", "shop", "shop2", "test")
    assert [may("ecs:UpdateService", "ecs", f"service/{each}/web") for each in clusters] == [True, True, False, False]
    assert not may("ecs:UpdateService", "ecs", "service/shop/web", "eu-west-1")
    assert not may("ssm:GetParameters", "ssm", "parameter/shop/db")
    assert not may("secretsmanager:GetSecretValue", "secretsmanager", "secret:login-AbCdEf")


def test_without_clusters_nothing_of_it_exists():
    plain = provider.Installed(AlarmTopicArn=provider.HOME.arn("sns", "oncall"))

    existing = json.dumps([each for each in provider.template()["Resources"].values() if plain._exists(each)])

    assert [word for word in ("AutoRepin", "Events::Rule", "Alarm", "ecs:UpdateService") if word in existing] == []


def test_passes_never_overlap():
    function = provider.Installed(AutoRepinClusters="*").properties("AutoRepinFunction")

    assert function["ReservedConcurrentExecutions"] == "1"


def test_a_secret_that_changes_faster_than_it_spreads_starves_no_service(account, auto):
    revision = auto.service("a")
    for name in "bcde":
        auto.service(name, revision)
    moved = set()
    for value in ("two", "three"):
        account.put("/shop/db", value)
        for _ in ("the first", "three more"):
            moved.update(auto.moved())
            auto.finish()

    assert moved == set("abcde")
