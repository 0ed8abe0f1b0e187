"""A definition runs after whatever writes its secrets. The emulator hides a missing edge, so these assert on edges."""

import copy
import graphlib
import json

import pytest

from pinned_secrets._internal.macro import Request, expand
from pinned_secrets._internal.model.problems import Refusal
from pinned_secrets._internal.template.rename import depends_on, referenced
from tests.support.evaluator import Evaluator
from tests.support.macro import HOME, PROVIDER, lookup, run, template_with

SSM_ARN = "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter"
SECRET_ARN = "arn:aws:secretsmanager:us-east-1:123456789012:secret:"
PARAMETERS = {
    "Stage": {"Type": "String", "Default": "prod"},
    "Hidden": {"Type": "String", "NoEcho": True, "Default": "canary"},
    "Indirect": {"Type": "AWS::SSM::Parameter::Value<String>", "Default": "/elsewhere"},
}
CONDITIONS = {
    "Yes": {"Fn::Equals": [{"Ref": "Stage"}, "prod"]},
    "No": {"Fn::Equals": [{"Ref": "Stage"}, "test"]},
    "Unknown": {"Fn::Equals": [{"Ref": "Indirect"}, "on"]},
}


def sub(text):
    return {"Fn::Sub": text}


def ref(name):
    return {"Ref": name}


def join(*parts):
    return {"Fn::Join": ["", list(parts)]}


def resource(kind, **properties):
    return {"Type": kind, "Properties": properties}


def parameter(name=None, value="v"):
    return resource("AWS::SSM::Parameter", Type="String", Value=value, **({"Name": name} if name else {}))


def secret(name=None, **properties):
    return resource("AWS::SecretsManager::Secret", **properties, **({"Name": name} if name else {}))


def attachment(of):
    return resource("AWS::SecretsManager::SecretTargetAttachment", SecretId=of)


def schedule(of):
    return resource("AWS::SecretsManager::RotationSchedule", SecretId=of)


def reading(value_from, settings=None, **resources):
    return template_with(
        {"Secrets": [{"Name": "V", "ValueFrom": value_from}]},
        Metadata={"PinnedSecrets": {"PinAll": True, **(settings or {})}},
        Parameters=PARAMETERS,
        Conditions=CONDITIONS,
        Resources=resources,
    )


def before(output):
    """All that each resource comes after. Raises if there is a cycle."""
    resources = output["Resources"]
    edges = {name: {*referenced(each), *depends_on(each)} & resources.keys() for name, each in resources.items()}
    found = {}
    for name in graphlib.TopologicalSorter(edges).static_order():
        found[name] = edges[name].union(*(found[each] for each in edges[name]))
    return found


def extras(output):
    return output["Resources"]["TaskPinned"]["Properties"]["PinnedSecrets"]


def entry(output):
    (only,) = output["Resources"]["TaskPinned"]["Properties"]["ContainerDefinitions"][0]["Secrets"]
    return only


SAME = [
    ("/shop/url", parameter("/shop/url")),
    ("url", parameter("/url")),
    (sub("/${AWS::StackName}/url"), parameter(sub("/${AWS::StackName}/url"))),
    (join("/", ref("AWS::StackName"), "/url"), parameter(sub("/${AWS::StackName}/url"))),
    (sub(SSM_ARN + "/${AWS::StackName}/url"), parameter(sub("/${AWS::StackName}/url"))),
    (sub(SSM_ARN + "${Hidden}"), parameter(ref("Hidden"))),
    ("/prod/url", parameter(sub("/${Stage}/url"))),
    ("/a", parameter({"Fn::If": ["Yes", "/a", "/b"]})),
    (sub("/${Other.Id}/url"), parameter(join("/", {"Fn::GetAtt": ["Other", "Id"]}, "/url"))),
    ("/{{resolve:ssm:/stage:1}}/url", parameter("/{{resolve:ssm:/stage:1}}/url")),
    (SECRET_ARN + "shop/db", secret("shop/db")),
    (SECRET_ARN + "shop/db:password::", secret("shop/db")),
    ("/aws/reference/secretsmanager/shop/db:label", secret("shop/db")),
    (sub("${Indirect}:host::"), attachment(ref("Indirect"))),
]
MAYBE = [
    ("/shop/url", parameter(sub("/${AWS::StackName}/url"))),
    (sub("/${AWS::StackName}/url"), parameter("/shop/url")),
    (sub("/${Indirect}/url"), parameter(sub("/shop/${Hidden}"))),
    ({"Fn::ImportValue": "name"}, parameter("/shop/url")),
    (sub("${Hidden}/url"), parameter("/url")),
    ("/b", parameter({"Fn::If": ["Unknown", "/a", "/b"]})),
    ("/a", {**parameter("/a"), "Condition": "No"}),
    (SECRET_ARN + "shop/db-AbC123:password::", secret("shop/db")),
    (ref("Hidden"), secret("shop/db")),
    ("/shop/url", resource("Custom::Put", Name="/shop/url")),
    ("/shop/url", resource("Custom::AWS", Create=join('{"parameters":{"Name":"/', ref("AWS::StackName"), '/url"}}'))),
    ("/shop/url", resource("AWS::CloudFormation::Stack", Parameters={"Prefix": "/shop"})),
    (SECRET_ARN + "shop/db", resource("AWS::CloudFormation::CustomResource", SecretId="shop/db")),
]
OTHER = [
    ("/shop/url", parameter("/shop/url2")),
    ("/shop/url", parameter()),
    ({"Fn::ImportValue": "arn"}, resource("AWS::RDS::DBInstance")),
    ("/shop/url", secret("/shop/url")),
    ("/shop/prod/url", parameter(sub("/${AWS::StackName}/url"))),
    (sub("/${Hidden}/a/url"), parameter(sub("/${Hidden}/url"))),
    ("/b", parameter({"Fn::If": ["Yes", "/a", "/b"]})),
    ("arn:aws:ssm:eu-west-1:123456789012:parameter/a", parameter("/a")),
    (SECRET_ARN + "shop/db", secret("shop/cache")),
    ("/shop/url", resource("Custom::Put", Name="/shop/other", Id=ref("Hidden"), Path="/")),
]


def with_cycle(value_from, writer, settings=None):
    return reading(value_from, settings, Writer={**writer, "DependsOn": "Task"})


@pytest.mark.parametrize(("value_from", "writer"), SAME + MAYBE)
def test_it_waits_for_a_writer_and_leaves_the_version_to_the_resource(value_from, writer):
    output = run(reading(value_from, Writer=writer), look=None)

    assert "Writer" in before(output)["TaskPinned"]
    assert "Deploy" in extras(output)


@pytest.mark.parametrize(("value_from", "writer"), OTHER)
def test_it_doesnt_wait_for_the_writer_of_another_name(value_from, writer):
    output = run(reading(value_from, Writer=writer))

    assert (before(output)["TaskPinned"], extras(output).get("Writers")) == (set(), None)


@pytest.mark.parametrize(("value_from", "writer"), SAME)
def test_a_certain_writer_that_comes_later_is_refused(value_from, writer):
    with pytest.raises(Refusal, match=r"Task/web/V .*Writer writes this secret but depends on Task.*Unchecked"):
        run(with_cycle(value_from, writer))


@pytest.mark.parametrize(("value_from", "writer"), MAYBE)
def test_a_possible_writer_that_comes_later_closes_no_cycle(value_from, writer):
    assert before(run(with_cycle(value_from, writer), look=None))["TaskPinned"] == set()


@pytest.mark.parametrize(("value_from", "settings"), [("/a:3", {}), ("/a", {"Exclude": ["V"]})])
def test_a_later_writer_cant_make_a_named_version_or_a_floating_variable_stale(value_from, settings):
    assert entry(run(with_cycle(value_from, parameter("/a"), settings)))["ValueFrom"] == value_from


def test_a_certain_writer_comes_before_a_possible_one_of_another_definition():
    template = reading({"Fn::ImportValue": "x"}, Maybe={**parameter("/m"), "DependsOn": "Second"})
    resources = template["Resources"]
    resources["Second"] = reading("/a")["Resources"]["Task"]
    resources["Certain"] = parameter("/a", ref("Task"))

    assert before(run(template))["SecondPinned"] == {"Certain", "TaskPinned"}


def test_a_conditional_writer_is_named_only_under_its_condition():
    output = run(reading("/a", Writer={**parameter("/a"), "Condition": "No"}))

    assert "DependsOn" not in output["Resources"]["TaskPinned"]
    assert Evaluator(output).value(extras(output)["After"]) == []
    assert Evaluator(output, {"Stage": "test"}).value(extras(output)["After"]) == ["Writer"]


@pytest.mark.parametrize("value_from", [ref("Secret"), join(ref("Secret"), ":host::"), sub("${Secret.Id}:host::")])
def test_it_waits_for_the_attachment_of_its_own_secret_only(value_from):
    others = {"Other": secret(), "OtherAttachment": attachment(ref("Other")), "Rotation": schedule(ref("Other"))}

    output = run(reading(value_from, Secret=secret(), Attachment=attachment(ref("Secret")), **others))

    assert before(output)["TaskPinned"] == {"Secret", "Attachment"}
    assert "Rotates" not in entry(output)


def test_it_waits_for_the_attachment_of_a_secret_whose_name_is_cut_from_its_arn():
    name = {"Fn::Select": [6, {"Fn::Split": [":", ref("Secret")]}]}

    output = run(reading(join(SECRET_ARN, name, ":host::"), Secret=secret(), Attachment=attachment(ref("Secret"))))

    assert before(output)["TaskPinned"] == {"Secret", "Attachment"}


def test_a_reference_in_the_environment_waits_too():
    value = sub("db://{{resolve:secretsmanager:${Secret}:SecretString:host}}/{{resolve:secretsmanager:named}}")
    resources = {"Secret": secret(), "Attachment": attachment(ref("Secret")), "Named": secret("named")}
    template = template_with(
        {"Environment": [{"Name": "V", "Value": value}]},
        Metadata={"PinnedSecrets": {"Enabled": True}},
        Resources=resources,
    )

    assert before(run(template))["TaskPinned"] == resources.keys()


def test_a_plain_parameter_that_only_might_match_isnt_what_ssm_secure_reads():
    template = template_with(
        {"Environment": [{"Name": "V", "Value": "{{resolve:ssm-secure:/shop/db}}"}]},
        Resources={"Writer": parameter({"Fn::ImportValue": "name"})},
    )

    assert entry(run(template))["ValueFrom"] == "/shop/db:7"


@pytest.mark.parametrize("kind", ["Custom::Anything", "AWS::CloudFormation::Stack"])
def test_nothing_is_looked_up_behind_a_resource_that_could_write_anything(kind):
    template = reading("/a", Maker=resource(kind), Between={"Type": "AWS::SNS::Topic", "DependsOn": "Maker"})
    template["Resources"]["Task"]["DependsOn"] = "Between"

    output = run(template, look=None)

    assert (entry(output)["ValueFrom"], "Deploy" in extras(output)) == ("/a", True)


ROTATED = {"Secret": secret("db"), "Attachment": attachment(ref("Secret")), "Db": resource("AWS::RDS::DBCluster")}


@pytest.mark.parametrize("rotated", [ref("Secret"), ref("Attachment"), "db"])
@pytest.mark.parametrize("value_from", [ref("Secret"), join(ref("Attachment"), ":password::"), SECRET_ARN + "db"])
def test_pin_all_leaves_a_rotated_secret_floating_even_if_the_schedule_comes_later(value_from, rotated):
    output = run(reading(value_from, **ROTATED, Rotation={**schedule(rotated), "DependsOn": "Task"}))

    assert (entry(output)["Rotates"], "Deploy" in extras(output)) == (True, False)


def test_with_auto_repin_a_rotated_secret_is_pinned_at_each_deploy():
    output = run(reading(ref("Secret"), {"AutoRepin": True}, **ROTATED, Rotation=schedule(ref("Secret"))))

    assert ("Rotates" in entry(output), "Deploy" in extras(output), extras(output)["AutoRepin"]) == (False, True, True)


def test_a_secret_that_rds_manages_rotates():
    assert entry(run(reading(sub("${Db.MasterUserSecret.SecretArn}:password::"), **ROTATED)))["Rotates"] is True


def test_a_conditional_schedule_rotates_under_its_condition():
    output = run(reading(ref("Secret"), **ROTATED, Rotation={**schedule(ref("Secret")), "Condition": "No"}))

    outcomes = [Evaluator(output, {"Stage": stage}).value(entry(output)["Rotates"]) for stage in ("prod", "test")]
    assert (outcomes, "Deploy" in extras(output)) == (["false", "true"], True)


@pytest.mark.parametrize("value", [ref("Stage"), ref("Indirect"), {"Fn::GetAtt": ["Queue", "Arn"]}])
def test_a_writers_input_reaches_the_resource_without_the_macro_running_again(value):
    queue = resource("AWS::SQS::Queue", QueueName=ref("Stage"))
    output = run(reading("/a", Writer=parameter("/a", value), Queue=queue))

    changed = Evaluator(output, {"Stage": "other", "Indirect": "other"})
    assert changed.value(extras(output)) != Evaluator(output).value(extras(output))


@pytest.mark.parametrize("value", [ref("Hidden"), {"Fn::GetAtt": ["Key", "SecretAccessKey"]}, "canary"])
def test_a_hidden_input_runs_the_resource_on_every_deploy_and_never_reaches_it(value):
    template = reading(ref("Writer"), Writer=secret(SecretString=value), Key=resource("AWS::IAM::AccessKey"))

    first, second = (expand(Request(template, HOME, {}, request), PROVIDER, lookup) for request in "12")

    assert extras(first) != extras(second)
    received = Evaluator(first, {}, {"Key.SecretAccessKey": "canary"}).value(first["Resources"]["TaskPinned"])
    assert "canary" not in json.dumps(received)


def test_a_policy_that_names_the_definition_is_reported_to_the_resource():
    both = resource("AWS::IAM::Policy", Roles=["exec"], PolicyDocument={"Resource": ref("Task")})

    output = run(reading("/a:1", Both=both, Reads=resource("AWS::IAM::Policy", Roles=["exec"])))

    assert (extras(output)["Unordered"], before(output)["TaskPinned"]) == (["Both"], {"Reads"})


@pytest.mark.parametrize("value_from", ["/missing", "/a", "a b", ref("Secret")])
def test_an_unchecked_variable_stays_as_it_is_written(value_from):
    writers = {"Writer": parameter("/a", ref("Task")), "Secret": secret(), "Rotation": schedule(ref("Secret"))}

    output = run(reading(copy.deepcopy(value_from), {"Unchecked": ["V"]}, **writers), look=None)

    assert entry(output) == {"Name": "V", "ValueFrom": value_from}
    assert extras(output) == {"LogicalId": "Task", "PinAll": True, "Unchecked": ["V"]}


@pytest.mark.parametrize(("unchecked", "awaited"), [([], {"Writer"}), (["RepositoryCredentials"], set())])
def test_a_registrys_credentials_are_awaited_unless_unchecked(unchecked, awaited):
    template = template_with(
        {"RepositoryCredentials": {"CredentialsParameter": SECRET_ARN + "hub"}},
        Metadata={"PinnedSecrets": {"Enabled": True, "Unchecked": unchecked}},
        Resources={"Writer": secret("hub")},
    )

    assert before(run(template))["TaskPinned"] == awaited


def test_a_late_look_up_leaves_the_version_to_the_resource():
    def late(_):
        raise TimeoutError

    output = run(reading("/a"), look=late)

    assert (entry(output), "Deploy" in extras(output)) == ({"Name": "V", "ValueFrom": "/a"}, True)
