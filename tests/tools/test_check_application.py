"""`check` on a whole application: nested stacks, other stacks, loops, and the parts that it can't read."""

import json

import pytest

from tests.support.account import HOME, READ_ALL, policy
from tests.support.images import PULL, push, uri
from tests.support.templates import OWN_ROLE, ref, resource, role, run_cli, secure, sub, template

TEXT = {"Type": "String"}
STAGED = template({"DB": sub(secure("/shop/${Stage}/db"))}) | {"Parameters": {"Stage": TEXT | {"Default": "none"}}}
INCLUDE = {"Fn::Transform": {"Name": "AWS::Include", "Parameters": {"Location": "s3://b/k"}}}
EXTENDED = {"Transform": ["AWS::LanguageExtensions", "PinnedSecrets"]}
URL = resource("SSM::Parameter", Name="/shop/url", Type="String", Value="v")


@pytest.fixture
def check(account, tmp_path):
    """Gives the verdict and the codes. Each keyword is a template beside the root."""
    account.install_provider(WritableNames="/shop/*")
    account.role("exec", READ_ALL, PULL)
    account.put("/shop/prod/db", "one")

    def run(written, *arguments, **files):
        for name, each in files.items():
            (tmp_path / f"{name}.json").write_text(json.dumps(each))
        result = run_cli(account, tmp_path, "check", written, "--json", *arguments)
        run.report = json.loads(result.stdout)
        found = (each for key in ("variables", "errors", "doubts", "warnings") for each in run.report[key])
        assert result.exit_code == {"allow": 0, "deny": 1, "unknown": 3}[run.report["verdict"]]
        return run.report["verdict"], {each["code"] for each in found} - {None, "nested-refused", "nested-unknown"}

    return run


def nest(url="child.json", **parameters):
    return resource("CloudFormation::Stack", TemplateURL=url, Parameters=parameters)


def root(**resources):
    return {"Resources": resources}


def test_children_get_what_their_parents_give(check):
    middle = root(Inner=nest(Stage=sub("pr${End}"))) | {"Parameters": {"End": TEXT}}

    assert check(root(Outer=nest("middle.json", End="od")), middle=middle, child=STAGED) == ("allow", set())
    assert [(each["nested_stack"], each["source"]) for each in check.report["variables"]] == [
        ("Outer/Inner", "/shop/prod/db")
    ]
    assert check(root(Outer=nest("middle.json", End="x"))) == ("deny", {"missing-source"})
    assert [each["verdict"] for each in check.report["templates"]] == ["deny"] * 3


def test_each_way_to_name_a_child(account, check):
    account.give("check", {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"})
    account.client("s3").create_bucket(Bucket="my.s3.bucket")
    account.client("s3").put_object(Bucket="my.s3.bucket", Key="a b/c", Body=json.dumps(STAGED))
    children = [
        resource("Serverless::Application", Location="./child.json"),
        nest("s3://my.s3.bucket/a b/c"),
        nest("https://my.s3.bucket.s3.us-east-1.amazonaws.com/a%20b/c"),
        nest(sub("https://s3-${AWS::Region}.${AWS::URLSuffix}/my.s3.bucket/a%20b/c")),
    ]
    for child in children:
        assert check(root(Child=child), child=STAGED) == ("deny", {"missing-source"}), child


def test_a_child_that_cant_be_read_is_unknown(account, check):
    children = [
        nest("absent.json"),
        nest("s3://absent/child.json"),
        nest("ftp://127.0.0.1/child.json"),
        nest({"Fn::GetAtt": "Bucket.WebsiteURL"}),
        resource("Serverless::Application", Location={"ApplicationId": "arn:app", "SemanticVersion": "1.0.0"}),
    ]
    for child in children:
        assert check(root(Child=child)) == ("unknown", {"not-read", "nothing-to-pin"}), child
    assert account.count("s3:GetObject") == 1


def test_a_child_that_cloudformation_would_refuse(check):
    needy = STAGED | {"Parameters": {"Stage": TEXT}}
    for given, child in ((nest(), needy), (nest(Other="x"), STAGED), (nest(), []), (nest(), root(Again=nest()))):
        assert check(root(Child=given), child=child) == ("deny", {"bad-nested-stack", "nothing-to-pin"}), child


def test_children_without_end(check):
    child = root(A=nest(Name=sub("${Name}a")), B=nest(Name=sub("${Name}b"))) | {"Parameters": {"Name": TEXT}}
    child["Resources"] |= {f"Topic{number}": resource("SNS::Topic") for number in range(90)}

    assert check(root(Child=nest(Name="")), child=child)[0] == "unknown"
    assert any("100 levels and 10000 resources" in each["message"] for each in check.report["doubts"])


def test_what_the_parent_doesnt_know_isnt_the_childs_default(check):
    open_root = root(Child=nest(Stage=ref("P"))) | {"Parameters": {"P": TEXT}}
    assert check(open_root, child=STAGED) == ("unknown", {"known-at-deploy"})
    assert check(root(Child=nest(Stage="{{resolve:secretsmanager:stage}}"))) == ("unknown", {"known-at-deploy"})

    open_root |= root(Child=nest() | {"Condition": "On"}) | {"Conditions": {"On": {"Fn::Equals": [ref("P"), "on"]}}}
    assert check(open_root) == ("unknown", {"known-at-deploy"})
    assert check(open_root, "--parameter-overrides", "P=on")[0] == "deny"
    assert check(open_root, "--parameter-overrides", "P=off")[0] == "allow"


def test_a_source_that_another_stack_of_the_application_creates(check):
    child = template(secrets={"URL": ref("Name")}, settings={"PinAll": True}) | {"Parameters": {"Name": TEXT}}
    data = root(Url=URL, Secret=resource("SecretsManager::Secret", SecretString="v"))
    data["Outputs"] = {name: {"Value": ref(name)} for name in ("Url", "Secret")}

    assert check(root(Url=URL, Child=nest(Name=ref("Url"))), child=child, data=data) == ("allow", set())
    for output in ("Url", "Secret"):
        given = nest(Name={"Fn::GetAtt": ["Data", f"Outputs.{output}"]})
        assert check(root(Child=given, Data=nest("data.json"))) == ("allow", set())
    assert check(root(Url=URL, Child=nest(Name="/shop/url"))) == ("unknown", {"may-be-written"})

    after_data = nest(Name="/shop/other") | {"DependsOn": "Data"}
    assert check(root(Child=after_data, Data=nest("data.json"))) == ("deny", {"missing-source"})
    data["Resources"]["Seed"] = {"Type": "Custom::Seed", "Properties": {"ServiceToken": "t"}}
    assert check(root(Child=after_data, Data=nest("data.json")), data=data) == ("unknown", {"may-be-written"})


def test_a_role_and_a_policy_of_the_parent(account, check):
    child = template({"DB": secure("/shop/prod/db")}, role=ref("Role")) | {"Parameters": {"Role": TEXT}}
    verdict, codes = check(root(Role=role(READ_ALL), Child=nest(Role=OWN_ROLE)), child=child)
    assert (verdict, codes) == ("deny", {"role-untrusted"})  # The child's macro can't prepare it.

    account.role("bare", PULL)
    rights = resource("IAM::Policy", PolicyName="p", Roles=["bare"], PolicyDocument=policy(READ_ALL))
    assert check(root(Rights=rights, Child=nest(Role="bare") | {"DependsOn": "Rights"})) == ("allow", set())
    assert check(root(Rights=rights, Child=nest(Role="bare"))) == ("unknown", {"access-unknown"})


def test_exports_and_outputs(account, check):
    values = {"db": "/shop/prod/db", "none": "/shop/none", "role": HOME.role_arn("exec")}
    exports = [{"Name": name, "Value": value} for name, value in values.items()]
    outputs = [{"OutputKey": name, "OutputValue": value} for name, value in values.items()]

    def answer(call):
        if call.action == "cloudformation:ListExports" or call.parameters.get("StackName") == "base":
            stack = {"StackStatus": "CREATE_COMPLETE", "Outputs": outputs if call.region == HOME.region else []}
            return {"Exports": exports, "Stacks": [stack]}
        return None

    def imported(name):
        return {"Fn::ImportValue": name}

    def output(name, **more):
        return {"Fn::GetStackOutput": {"StackName": "base", "OutputName": name, **more}}

    def verdict(source, role="exec"):
        return check(template(secrets={"DB": source}, role=role, settings={"PinAll": True}, Url=URL))[0]

    account.before.append(answer)
    for read in (imported, output):
        assert [verdict(read(name), read("role")) for name in ("db", "none", "absent")] == ["allow", "deny", "unknown"]
    assert verdict(output("db", Region="eu-west-1")) == verdict(output("db", RoleArn="arn:theirs")) == "unknown"
    account.withhold("check", "cloudformation:ListExports")
    assert verdict(imported("db")) == "unknown"


def test_a_loop_makes_nothing_up(account, check, tmp_path):
    rows = {"111111111111": {"Stage": "dev"}, HOME.account: {"Stage": "prod"}}
    stage = {"Fn::FindInMap": ["Accounts", ref("AWS::AccountId"), "Stage"]}
    task = template({"DB": {"Fn::Sub": [secure("/shop/${Stage}/${Name}"), {"Stage": stage}]}})["Resources"]["Task"]
    written = EXTENDED | {
        "Parameters": {"Names": {"Type": "CommaDelimitedList"}},
        "Mappings": {"Accounts": rows},
        "Resources": {"Fn::ForEach::Tasks": ["Name", ref("Names"), {"Task&{Name}": task}]},
    }

    assert check(written, "--parameter-overrides", "Names=db,a-b")[0] == "deny"
    assert [(each["definition"], each["source"], each["verdict"]) for each in check.report["variables"]] == [
        ("Taskdb", "/shop/prod/db", "allow"),
        ("Taskab", "/shop/prod/a-b", "deny"),
    ]
    assert check(written)[0] == "unknown"
    assert "Fn::ForEach::Tasks" in check.report["doubts"][0]["message"]
    assert "can't be expanded" in run_cli(account, tmp_path, "expand", written).stderr


def test_an_open_loop_beside_a_pinned_definition(check):
    written = template({"DB": secure("/shop/prod/db")}) | EXTENDED
    written["Parameters"] = {"Names": {"Type": "CommaDelimitedList"}}
    written["Resources"]["Fn::ForEach::Topics"] = ["Name", ref("Names"), {"Topic${Name}": resource("SNS::Topic")}]
    written["Outputs"] = {"Fn::ForEach::Topics": ["Name", ref("Names"), {"Topic${Name}": {"Value": "v"}}]}

    assert check(written) == ("unknown", {"not-read"})
    assert check(written, "--parameter-overrides", "Names=a,b") == ("allow", set())


def test_a_declared_name_that_the_application_has_twice(check):
    key = {"Type": "PinnedSecrets::SecureString", "Properties": {"Name": "/shop/url", "Generate": {}}}
    child = root(Key=key) | {"Transform": "PinnedSecrets"}

    for written in (root(A=nest(), B=nest()), root(A=nest(), Url=URL), child | root(Key=key, Url=URL)):
        verdict, codes = check(written, child=child)
        assert (verdict, codes - {"nothing-to-pin"}) == ("deny", {"bad-declaration"})
    undecided = {"Parameters": {"P": TEXT}, "Conditions": {"On": {"Fn::Equals": [ref("P"), "on"]}}}
    written = root(A=nest() | {"Condition": "On"}, B=nest()) | undecided
    assert [check(written, *more)[0] for more in ([], ["--parameter-overrides", "P=off"])] == ["unknown", "allow"]


def test_a_part_that_wasnt_read_is_no_yes(check):
    written = template({"DB": secure("/shop/prod/db")})
    for resources in (
        INCLUDE,
        {"Web": {"Type": "Acme::Web::Service::MODULE"}},
        {"All": resource("CloudFormation::StackSet")},
    ):
        assert check(written | root(**written["Resources"], **resources)) == ("unknown", {"not-read"})
    assert check(written | {"Transform": ["Count", "PinnedSecrets"]}) == ("unknown", {"not-read"})

    api = resource("ApiGateway::RestApi", Body=INCLUDE)
    assert check(written | root(**written["Resources"], Api=api)) == ("allow", {"unread-snippet"})


def test_a_secret_in_a_resource_that_isnt_pinned(check):
    job = resource("Batch::JobDefinition", ContainerProperties={"Secrets": [{"Name": "A", "ValueFrom": "/shop/a:3"}]})

    assert check(template({"DB": secure("/shop/prod/db")}, Job=job)) == ("allow", {"not-pinned"})


def test_names_that_repeat_one_another(account, check, tmp_path):
    chain = {"P0": URL} | {
        f"P{number}": resource("SSM::Parameter", Name=sub(f"${{P{number - 1}}}" * 9), Type="String", Value="v")
        for number in range(1, 14)
    }
    written = template(secrets={"A": ref("P13")}, settings={"PinAll": True}, **chain)

    assert check(written)[0] == "deny"
    assert "over 2048 characters" in run_cli(account, tmp_path, "plan", written, "--stack", "shop").stdout


@pytest.mark.parametrize(
    ("selection", "warns"),
    [
        ({"tagPrefixList": ["v"], "countType": "sinceImagePushed"}, True),
        ({"tagPatternList": ["*1"], "countType": "sinceImagePushed"}, True),
        ({"tagPrefixList": ["test-"], "countType": "sinceImagePushed"}, False),
        ({"tagPrefixList": ["v"], "countType": "imageCountMoreThan"}, False),
    ],
)
def test_a_rule_that_expires_tagged_images_by_age(account, check, selection, warns):
    push(account, "web", "v1")
    selection = {"tagStatus": "tagged", "countUnit": "days", "countNumber": 30, **selection}
    rules = json.dumps({"rules": [{"rulePriority": 1, "selection": selection, "action": {"type": "expire"}}]})
    account.before.append(lambda call: {"lifecyclePolicyText": rules} if "Lifecycle" in call.action else None)

    _, codes = check(template(settings={"PinImages": True}, container={"Image": uri("web:v1")}))

    assert codes == ({"image-can-expire"} if warns else set())


def test_a_generated_value_in_a_place_that_cant_hold_it(check):
    cases = [
        ("postgres://app:KEY@db/shop", {}, True),
        ("postgres://app:KEY@db/shop", {"ExcludePunctuation": True}, False),
        ('{"password": "KEY"}', {}, True),
        ('{"password": "KEY"}', {"ExcludeCharacters": '"\\'}, False),
        ("Server=db;Password=KEY", {}, True),
        ('"a" KEY', {}, False),
        ("KEY", {}, False),
    ]
    for text, generate, warns in cases:
        key = {"Type": "PinnedSecrets::SecureString", "Properties": {"Name": "/shop/key", "Generate": generate}}
        found = check(template({"A": sub(text.replace("KEY", secure("${Key}")))}, Key=key))
        assert found == ("allow", {"unsafe-characters"} if warns else set()), text
        assert all("ExcludePunctuation" in each["message"] for each in check.report["warnings"])

    login = resource("SecretsManager::Secret", GenerateSecretString={})
    environment = {"A": sub("amqp://a:{{resolve:secretsmanager:${Login}}}@mq"), "DB": secure("/shop/prod/db")}
    assert check(template(environment, Login=login)) == ("allow", {"unsafe-characters"})
