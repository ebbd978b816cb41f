"""Damage to JSON files that leaves them JSON."""

import json

from hypothesis import strategies as st

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@st.composite
def with_one_value_changed(draw, text):
    """It walks down at random, so that a single field is as likely to change as a long table."""
    container = content = json.loads(text)
    while True:
        key = draw(st.sampled_from(list(container) if isinstance(container, dict) else range(len(container))))
        if not (container[key] and isinstance(container[key], dict | list) and draw(st.integers(0, 5))):
            break
        container = container[key]
    container[key] = draw(st.integers() | st.floats() | JSON)
    return content
