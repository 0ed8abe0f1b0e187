from fnmatch import fnmatchcase

from hypothesis import given, settings
from hypothesis import strategies as st

from pinned_secrets._internal.model.wildcard import matches, pattern


@settings(max_examples=500)
@given(st.text("ab*?", max_size=8), st.text("ab*", max_size=8))
def test_it_agrees_with_fnmatch(written, text):
    assert matches(pattern(written), text) == fnmatchcase(text, written)


def test_a_hostile_pattern_reads_each_character_once():
    text = iter("a" * 5000)

    assert not matches(pattern("*a?" * 1000 + "b"), text)
    assert next(text, None) is None
