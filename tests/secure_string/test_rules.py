import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinned_secrets._internal.model.declaration import Declaration
from pinned_secrets._internal.model.declaration_rules import UNKNOWN, mistakes
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.model.secret_values import Generate, storable
from pinned_secrets._internal.stored import ciphertext
from tests.support.declared import NAME, generated, tagged
from tests.support.provider import HOME

SEALED = ciphertext.pack(b"blob", Parameter(HOME, NAME))
PASTED = "hunter2 !"


def generate(**fields):
    return {"Name": NAME, "Generate": fields}


@pytest.mark.parametrize(
    ("properties", "path", "expected"),
    [
        ({"Generate": {}}, (), "Name must be a path"),
        *((generated(name=name), ("Name",), "Name must be a path") for name in ("key", "/a//b", "/a/", PASTED, ["/a"])),
        *(
            (generated(name=name), ("Name",), "reserved")
            for name in ("/AWS/x", "/ssm", "/ecs-pin/x", "/ecs-pin-revoked/x")
        ),
        (generated(name="/shop" * 16), ("Name",), "15 levels"),
        (generated(name="/shop/" + "x" * 1000), ("Name",), "1011"),
        ({"Name": NAME}, (), "exactly one"),
        (generated(Encrypted=SEALED), (), "exactly one"),
        (generated(Value=PASTED), ("Value",), "has no property Value. It takes Name, Generate"),
        ({"Name": NAME, "Generate": PASTED}, ("Generate",), "must be an object"),
        (generate(Lenght="3"), ("Generate", "Lenght"), "Did you mean Length?"),
        *((generate(Length=each), ("Generate", "Length"), "1 to 4096") for each in ("0", "4097", "1.5", "", "٣", [])),
        (generate(ExcludePunctuation="yes"), ("Generate", "ExcludePunctuation"), "true or false"),
        (generate(ExcludeCharacters=string.printable[1:]), ("Generate", "ExcludeCharacters"), "leaves nothing"),
        *(
            ({"Name": NAME, "Encrypted": each}, ("Encrypted",), "not the whole of what")
            for each in (PASTED, "", "é", "aHVudGVyMg==", SEALED[:-8])
        ),
        ({"Name": "/shop/b", "Encrypted": SEALED}, ("Encrypted",), "another name. Run `pinned-secrets encrypt /shop/b"),
        (generated(KeyId=""), ("KeyId",), "KMS key"),
        (generated(Description="x" * 1025), ("Description",), "1024"),
        (generated(Tags={"a": "b"}), ("Tags",), "a list"),
        (generated(Tags=[{"Key": "a"}]), ("Tags", 0), "a Key and a Value"),
        (generated(Tags=tagged(a=PASTED)), ("Tags", 0, "Value"), "letters, digits"),
        (generated(Tags=tagged(a="1") * 2), ("Tags", 1), "same Key"),
        (generated(Tags=tagged(**{"pinned-secrets:owner": "x"})), ("Tags", 0), "reserved"),
        (generated(Tags=tagged(**{f"k{n}": "" for n in range(46)})), ("Tags",), "at most 45"),
    ],
)
def test_a_mistake_has_its_place_and_isnt_repeated(properties, path, expected):
    ((found_path, message),) = mistakes(properties, HOME, ["*"])

    assert found_path == path
    assert expected in message
    assert PASTED not in message


@pytest.mark.parametrize(("patterns", "expected"), [([], "is empty"), (["/a/*", "/shop"], "is /a/*,/shop")])
def test_a_name_that_isnt_writable_names_the_parameter(patterns, expected):
    ((_, message),) = mistakes(generated(), HOME, patterns)

    assert f"WritableNames {expected}" in message


@pytest.mark.parametrize(
    "properties",
    [
        generate(),
        {"Name": NAME, "Encrypted": f"{SEALED[:10]}\n {SEALED[10:]}\n"},
        {"Name": UNKNOWN, "Encrypted": SEALED, "Generate": UNKNOWN, "Tags": [UNKNOWN, {"Key": UNKNOWN, "Value": ""}]},
        generate(Length=UNKNOWN, ExcludeCharacters=UNKNOWN),
    ],
)
def test_what_is_right_or_not_yet_known_passes(properties):
    assert list(mistakes(properties, HOME, ["/shop/*"])) == []


ANYTHING = st.recursive(
    st.sampled_from(["", "1", "true", "é", NAME, SEALED]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["Length", "Serial", "ExcludeCharacters", "Key", "Value"]), inner, max_size=3)
    ),
    max_leaves=4,
)


@settings(max_examples=50)
@given(st.dictionaries(st.sampled_from(["Name", "Generate", "Encrypted", "Tags", "KeyId"]), ANYTHING, max_size=2))
def test_any_properties_are_refused_or_read(changes):
    declaration = Declaration.if_valid({**generated(), **changes}, HOME)

    assert declaration is None or storable(declaration.generate.value().encode())


@given(st.integers(1, 200), st.text(string.printable, max_size=40), st.booleans())
def test_a_generated_value_is_as_asked_and_storable(length, excluded, plain):
    how = Generate(length, excluded, plain)

    value = storable(how.value().encode())

    assert len(value) == length
    assert not set(value) & set(excluded + "{} " + (string.punctuation if plain else ""))
    assert length < 4 or all(set(value) & set(kind) for kind in how.alphabets)


def test_every_character_can_be_anywhere():
    values = [Generate(4).value() for _ in range(4000)]

    assert [len(set(column)) for column in zip(*values, strict=True)] == [92] * 4
