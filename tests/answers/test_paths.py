import math
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spatialtests.answers.places.targets import DIAGONAL, TruePath, frechet
from spatialtests.core.geometry import Point

POINTS = st.builds(Point, st.floats(0, 1), st.floats(0, 1))
PATHS = st.lists(POINTS, min_size=1, max_size=7).map(tuple)


@cache
def by_definition(one, other):
    """The best of all the ways to walk both."""
    rests = [(one[a:], other[b:]) for a, b in ((1, 0), (0, 1), (1, 1)) if one[a:] and other[b:]]
    return max(math.dist(one[0], other[0]), min((by_definition(*rest) for rest in rests), default=0))


@given(PATHS, PATHS, PATHS)
def test_it_is_a_distance(one, other, third):
    assert frechet(one, other) == by_definition(one, other) == frechet(other, one) == frechet(one[::-1], other[::-1])
    assert frechet(one, one) == 0
    assert frechet(one, third) <= frechet(one, other) + frechet(other, third) + 1e-12


@given(PATHS, PATHS)
def test_the_ends_bound_it_and_a_pause_changes_nothing(one, other):
    assert max(math.dist(one[0], other[0]), math.dist(one[-1], other[-1])) <= frechet(one, other) <= DIAGONAL
    assert frechet([point for point in one for _ in "12"], other) == frechet(one, other)


@given(PATHS, POINTS)
def test_a_shifted_path_is_as_far_as_its_shift(path, shift):
    shifted = [Point(x + shift.x, y + shift.y) for x, y in path]
    assert frechet(path, shifted) == pytest.approx(math.hypot(*shift))


def test_order_matters_success_is_below_the_bound_and_no_path_is_farthest():
    truth = TruePath((Point(0, 0), Point(0.5, 0)))
    assert truth.score(truth.points[::-1]) == 0
    assert [truth.score([Point(0, y), Point(0.5, y)]) for y in (0.399, 0.4)] == [1, 0]
    assert truth.measures([]) == {"frechet_distance": 1, "stand_still": 0, "stand_still_distance": 0.5 / DIAGONAL}


def test_the_exact_line_fails_where_the_true_points_lie_far_apart():
    assert [TruePath((Point(0, 0), Point(end, 0))).can_be_drawn for end in (0, 0.7, 0.9)] == [True, True, False]
