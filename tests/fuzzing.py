"""Damage to JSON files that leaves them JSON."""

import json

from hypothesis import strategies as st


def places(value):
    """Every container in a JSON value, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@st.composite
def with_one_value_changed(draw, text):
    content = json.loads(text)
    container, key = draw(st.sampled_from(places(content)))
    container[key] = draw(JSON)
    return content
