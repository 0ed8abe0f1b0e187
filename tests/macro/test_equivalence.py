"""What a container receives through the macro and the resource is what the original template evaluates to."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from pinned_secrets._internal.aws import ssm
from tests.support.account import open_account
from tests.support.evaluator import Evaluator
from tests.support.macro import run, template_with
from tests.support.stack import Stack

NO_VALUE = {"Ref": "AWS::NoValue"}
VERSIONS = {f"/shop/{env}/db": [f"<{env}-1>", f"<{env}-2>"] for env in ("dev", "prod")}
SECTIONS = {
    "Parameters": {name: {"Type": "String", "NoEcho": name == "B"} for name in ("Env", "Version", "A", "B")},
    "Conditions": {
        "A": {"Fn::Equals": [{"Ref": "A"}, "yes"]},
        "B": {"Fn::Equals": [{"Ref": "B"}, "yes"]},
        "NotBoth": {"Fn::Not": [{"Fn::And": [{"Condition": "A"}, {"Condition": "B"}]}]},
    },
    "Mappings": {
        "Map": {
            "prod": {"Db": "{{resolve:ssm-secure:/shop/prod/db:1}}", "Env": "dev"},
            "dev": {"Db": "open", "Env": "prod"},
        }
    },
    "Metadata": {"PinnedSecrets": {"Enabled": True}},
}
values = st.fixed_dictionaries(
    {
        "Env": st.sampled_from(["dev", "prod"]),
        "Version": st.sampled_from("12"),
        **dict.fromkeys("AB", st.sampled_from(["yes", "no"])),
    }
)


def either(yes, no):
    return st.tuples(st.sampled_from(sorted(SECTIONS["Conditions"])), yes, no).map(lambda each: {"Fn::If": list(each)})


def maybe(node):
    return st.one_of(node, node, either(node, node | st.just(NO_VALUE)), either(either(st.just(NO_VALUE), node), node))


@st.composite
def spelt(draw, atoms, depth=2):
    """The atoms, one after another, in any nesting of Fn::Join and Fn::Sub."""
    literal = all(isinstance(atom, str) for atom in atoms)
    form = draw(st.sampled_from(["flat", "join", "delimited", "sub"] if depth and len(atoms) > 1 else ["flat"]))
    if form == "flat":
        return "".join(atoms) if literal else {"Fn::Join": ["", atoms]}
    cut = draw(st.integers(0, len(atoms) - 1))
    if form == "delimited" and isinstance(atoms[cut], str):
        sides = [draw(spelt(side, depth - 1)) for side in (atoms[:cut], atoms[cut + 1 :])]
        return {"Fn::Join": [atoms[cut], [NO_VALUE, *sides]]}
    left, right = (draw(spelt(side, depth - 1)) for side in (atoms[:cut], atoms[cut:]))
    if form == "sub":
        return {
            "Fn::Sub": [left + "${R}", {"R": right}]
            if isinstance(left, str) and "$" not in left
            else ["${L}${R}", {"L": left, "R": right}]
        }
    return {"Fn::Join": ["", [left, right]]}


@st.composite
def reference(draw):
    env = draw(
        st.sampled_from(
            [
                [*"prod"],
                [{"Ref": "Env"}],
                [{"Fn::FindInMap": ["Map", {"Ref": "Env"}, "Env"]}],
                [{"Fn::If": ["B", "dev", "prod"]}],
            ]
        )
    )
    version = draw(st.sampled_from([[], [*":1"], [":", {"Ref": "Version"}], [{"Fn::If": ["A", ":1", ""]}]]))
    service = draw(st.sampled_from([[*"ssm-secure"], [*"ssm", {"Fn::If": ["A", "-secure", "-secure"]}]]))
    return draw(spelt([*"{{resolve:", *service, *":/shop/", *env, *"/db", *version, *"}}"]))


text = st.sampled_from(["", "u:", "é", {"Ref": "Env"}, {"Fn::Sub": "${!Env}-${AWS::StackName}"}])
piece = st.one_of(reference(), text, st.just({"Fn::FindInMap": ["Map", {"Ref": "Env"}, "Db"]}))
joined = st.tuples(st.sampled_from(["", ","]), st.lists(maybe(piece), min_size=1, max_size=3)).map(
    lambda each: {"Fn::Join": list(each)}
)


@st.composite
def containers(draw):
    def variables():
        return [
            draw(maybe(maybe(piece | joined).map(lambda value, n=n: {"Name": f"V{n}", "Value": value})))
            for n in range(2)
        ]

    environment = draw(maybe(st.just(variables())))
    secrets = draw(maybe(st.just([{"Name": "OLD", "ValueFrom": "/shop/dev/db:1"}])))
    return draw(
        maybe(st.just({"Name": "web", "Image": "web:1", "Memory": 9, "Environment": environment, "Secrets": secrets}))
    )


def resolved(text):
    return re.sub(
        r"\{\{resolve:ssm-secure:([\w/]+)(?::(\d))?\}\}", lambda found: VERSIONS[found[1]][int(found[2] or 0) - 1], text
    )


def test_the_container_receives_what_the_template_says():
    with open_account() as account:
        account.role()
        for name, versions in VERSIONS.items():
            for value in versions:
                account.put(name, value)
        aws = account.aws

        @settings(max_examples=120)
        @given(containers(), values, values)
        def check(container, at_macro_time, at_deploy_time):
            """The two differ when a stack is updated with its previous template."""
            template = template_with({}, **SECTIONS)
            template["Resources"]["Task"]["Properties"]["ContainerDefinitions"] = [container]
            written = Evaluator(template, at_deploy_time).value(container)
            if not isinstance(written, dict):
                return
            expected = {each["Name"]: resolved(each.get("Value", "")) for each in written.get("Environment", ())}
            expected |= {"OLD": "<dev-1>"} if "Secrets" in written else {}

            output = run(template, at_macro_time, look=lambda found: ssm.current_versions(aws, found))
            stack = Stack(account)
            revision = stack.deploy(
                Evaluator(output, at_deploy_time).value(output["Resources"]["TaskPinned"]["Properties"])
            )

            assert account.receives(revision) == expected
            for name in account.snapshots():
                account.ssm.delete_parameter(Name=name)

        check()
