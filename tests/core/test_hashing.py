from hypothesis import given
from hypothesis import strategies as st

from spatialtests.core.hashing import digest_of, digest_of_items


@given(st.lists(st.tuples(st.text(max_size=3), st.dictionaries(st.sampled_from("ba"), st.floats())), max_size=3))
def test_a_streamed_digest_is_that_of_the_list(items):
    assert digest_of_items(iter(items)) == digest_of(items)
