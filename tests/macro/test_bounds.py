"""Small templates whose expressions would grow without bound."""

import itertools

import pytest

from pinned_secrets._internal.model.problems import Refusal
from pinned_secrets._internal.template import naming
from pinned_secrets._internal.template.name_index import NameIndex
from pinned_secrets._internal.template.unknown import UNKNOWN
from tests.support.macro import run, template_with

LONG = "x" * 9_000


def chained_names(count=14):
    """Each parameter's name repeats the one before nine times."""
    names = ["/shop/a", *({"Fn::Sub": f"${{P{number}}}" * 9} for number in range(count - 1))]
    parameters = {
        f"P{number}": {"Type": "AWS::SSM::Parameter", "Properties": {"Name": name, "Type": "String", "Value": "x"}}
        for number, name in enumerate(names)
    }
    return template_with({"Secrets": [{"Name": "DB", "ValueFrom": "/shop/db:1"}]}, Resources=parameters)


def test_names_that_repeat_one_another_write_nothing_of_ours():
    assert "DependsOn" not in run(chained_names())["Resources"]["TaskPinned"]


@pytest.mark.parametrize(
    "text", [{"Fn::Sub": ["${a}" * 20_000, {"a": LONG}]}, {"Fn::Join": [LONG, ["a"] * 20_000]}], ids=["Sub", "Join"]
)
def test_a_value_that_repeats_a_long_text_is_refused(text):
    value = {"Fn::Join": ["", ["{{resolve:ssm-secure:/shop/db:1}}", text]]}

    with pytest.raises(Refusal, match="over 1000000 characters"):
        run(template_with({"Environment": [{"Name": "DB", "Value": value}]}))


def test_the_index_leaves_out_no_name_that_can_match():
    texts = ["".join(each) for length in range(1, 5) for each in itertools.product(["a", "b", UNKNOWN], repeat=length)]
    index = NameIndex(naming.Name("", text) for text in texts)

    for known in (text for text in texts if UNKNOWN not in text):
        matching = {text for text in texts if naming.may_match(known, text)}
        assert matching <= {name.text for name in index.near(known)} < set(texts)
        assert all(naming.Name("", known) in index.near(text) for text in matching)
