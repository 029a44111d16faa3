"""A quick, seeded round on each reader, and what longer rounds have found."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.fuzzing import TARGETS, TOKENS, prepare

ROW = b"id,image,question,options,answer,box,site\n1,00.jpg,Which?,%s,1,%s,x"
FOUND = {
    "a path that is too long for the system": ("thresholds", b'[settings]\nmodel = "' + b"9" * 5000 + b'"'),
    # Each of these took minutes or hours.
    "a key of many parts": ("thresholds", b"a." * 200_000 + b"a = 1"),
    "quotes that never close": ("thresholds", b'\\"' * 400_000),
    "a long box without a digit": ("rows", ROW % (b"1|2", b"a " * 400_000)),
    "many empty options": ("rows", ROW % (b"|" * 800_000, b"")),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    prepare(path := tmp_path_factory.mktemp("fuzzing"))
    return path


@pytest.mark.parametrize("name", TARGETS)
def test_a_damaged_input_is_read_or_refused_and_leaves_the_reader_sound(folder, name):
    target = TARGETS[name]

    @settings(max_examples=60)
    @given(st.sampled_from(target.seeds), st.lists(st.tuples(st.integers(0), st.sampled_from(TOKENS)), max_size=3))
    def damage(seed, changes):
        parts = re.findall(rb'"[^"\n]*"|[\w.]+|.', seed, re.DOTALL)
        for place, token in changes:
            parts[place % len(parts)] = token
        target.try_on(b"".join(parts), folder)

    damage()
    assert all(target.try_on(seed, folder) for seed in target.seeds)


@pytest.mark.parametrize(("name", "content"), FOUND.values(), ids=FOUND)
def test_what_fuzzing_found_is_refused(folder, name, content):
    assert not TARGETS[name].try_on(content, folder)
