"""Whatever answer is drawn is the answer that is parsed, with and without a generator's wear."""

import math
import shutil
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spatialtests.answers.choice import Choice
from spatialtests.answers.count import Count
from spatialtests.answers.drawn.synthetic import deepest_in, drawn
from spatialtests.answers.places.form import Places
from spatialtests.answers.yes_no import YesNo
from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.benchmarks.tabletop import staged_scenes
from spatialtests.benchmarks.tabletop.render import render
from spatialtests.core.geometry import Point
from tests.support.scenery import dot, drawn_form, drawn_on, lazy, parsed, scenery, star, worn
from tests.support.spatialgen import DIRECTIONS

SEEDS, INSIDE = st.integers(0, 10**6), st.floats(0.05, 0.95)
FEW = settings(max_examples=10)
FORMS = {
    "direction_grid": Choice(DIRECTIONS),
    "colour_presence": YesNo(),
    "label_code": Choice(("w", "x", "y", "z"), lettered=True),
    "label_strip": Choice(tuple(map(str, range(1, 13)))),
    "label_halves": Choice(("true", "false")),
    "dual_anchor_relation": Choice(("to the left of", "right", "above", "under", "overlapping")),
    "relation_zone_boolean": Choice(("No", "Yes"), lettered=True),
    "choice_count_board": Choice(("1", "two", "7", "15"), lettered=True),
    "instance_marks": Choice(("0", "1", "4", "30")),
    "grounded_dimension": Choice(("8 cm", "1.5 m", "12 inches"), lettered=True),
}


def maybe_worn(picture, seed):
    return worn(picture, seed) if seed % 2 else picture


@pytest.mark.parametrize("protocol", FORMS)
@settings(max_examples=6)
@given(seed=SEEDS, data=st.data())
def test_every_option_comes_back(protocol, seed, data):
    if protocol == "grounded_dimension" and not shutil.which("tesseract"):
        pytest.skip("tesseract is not on the PATH")
    source = scenery(seed)
    form = drawn_form(protocol, source, FORMS[protocol])
    answer = data.draw(st.sampled_from(list(form.view.options)))
    picture = maybe_worn(drawn(form.protocol, form.view, answer), seed)
    assert parsed(protocol, source, picture, FORMS[protocol]) == answer


@FEW
@given(SEEDS, INSIDE, INSIDE, st.integers(4, 16))
def test_a_dot_comes_back_where_it_was_put(seed, x, y, radius):
    source = scenery(seed)
    picture = drawn_on(source, lambda pen: dot(pen, round(x * source.width), round(y * source.height), radius))
    assert parsed("point_mark", source, maybe_worn(picture, seed)) == (pytest.approx((x, y), abs=0.005),)


@FEW
@given(SEEDS, st.sets(st.tuples(st.integers(1, 7), st.integers(1, 6)), min_size=1), st.integers(10, 17))
def test_stars_come_back_as_their_number(seed, cells, radius):
    source = scenery(seed)
    picture = drawn_on(source, lambda pen: [star(pen, 37 * x, 40 * y, radius) for x, y in cells])
    assert parsed("instance_marks", source, maybe_worn(picture, seed), Count()) == len(cells)


def arc_or_line(rng, size, bent):
    """In pixels, on the image. An arc turns by up to 300 degrees."""
    if not bent:
        ends = [np.multiply([rng.uniform(0.05, 0.95) for _ in "xy"], size) for _ in "ab"]
        return np.linspace(*ends, 60) if math.dist(*ends) > 40 else arc_or_line(rng, size, bent)
    radius = rng.uniform(0.12, 0.42) * min(size)
    middle = [rng.uniform(radius + 8, side - radius - 8) for side in size]
    turns = rng.uniform(0, 2 * math.pi) + np.linspace(0, rng.choice((-1, 1)) * math.radians(rng.uniform(60, 300)), 60)
    return middle + radius * np.c_[np.cos(turns), np.sin(turns)]


def is_traced_to_its_end(seed):
    rng, source = Random(seed), scenery(seed)
    path, width = arc_or_line(rng, source.size, bent=seed % 4 < 2), rng.randint(3, 9)
    picture = drawn_on(source, lambda pen: pen.line(path.ravel().tolist(), "#ff0000", width, "curve"))
    start, end = path[[0, -1]] / source.size
    asked = {"form": Places(lazy(source), is_path=True), "anchors": {"start": Point(*start)}}
    found = parsed("trajectory", source, maybe_worn(picture, seed), **asked)
    return len(found) == 20 and math.dist(found[0], start) < 0.025 and math.dist(found[-1], end) < 0.025


def test_arcs_and_lines_are_traced_to_their_far_end():
    assert sum(map(is_traced_to_its_end, range(200))) >= 196


@pytest.mark.parametrize("subset", ["distance_hard", "size_easy", "occlusion_easy"])
def test_a_dot_on_a_solid_gives_its_colour(subset):
    samples = all_benchmarks()["tabletop"].load(subset, Source()).samples[:4]
    for sample, staged in zip(samples, staged_scenes(subset, 0), strict=False):
        rendering = render(staged.scene)
        solid = [one.colour for one in staged.scene].index(sample.truth)
        x, y = np.multiply(deepest_in(rendering.mask(solid)), rendering.image.size)
        picture = drawn_on(rendering.image, lambda pen, x=x, y=y: dot(pen, x, y))
        assert parsed("marked_colour_choice", rendering.image, picture, sample.questions[0].form) == sample.truth
