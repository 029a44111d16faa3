import numpy as np
import pytest
import shapely
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from spatialtests.answers.places.form import Places
from spatialtests.answers.places.frames import FRAMES
from spatialtests.answers.places.targets import boxes_overlapping, centres_inside, either_of_first_two, share_inside
from spatialtests.core.geometry import Box, Point, Size
from spatialtests.core.images import ImageHeader, LazyImage
from spatialtests.core.regions import Mask, Shape, iou
from tests.support.engine import accuracy, replay
from tests.support.layouts import read_lines, refspatial_row, robospatial_row, write_split

# The official scorers' results on a 200 x 100 mask whose bottom right quarter is on, then ours.
# docs/reference/pointing.md gives each departure's reason.
OFFICIAL = [
    ("[(0.75, 0.75)]", (1, 1), (1, 1)),
    ("[(0.1, 0.1), (0.75, 0.75)]", (0.5, 1), (0.5, 1)),
    ("[(0.1, 0.1), (0.2, 0.2), (0.75, 0.75)]", (1 / 3, 0), (1 / 3, 0)),
    ("[(1.0, 1.0)]", (0, 1), (0, 1)),
    ("[(750, 750)]", (0, 1), (0, 0)),
    ("[(150, 75)]", (1, 1), (0, 0)),
    ("[[0.75, 0.75]]", (0, 1), (1, 1)),
    ("(0.25, 0.5, 0.75, 1.0)", (0.5, 0), (0.5, 0)),
    ("(0.75, 0.9, 0.25, 0.5)", ("dropped", 0), (0, 0)),
]


def both_scores(folder, reply, **options):
    write_split(folder, "location", [refspatial_row(0)])
    write_split(folder, "context", [robospatial_row(0)])
    gates = ("refspatial/location", "robospatial/context")
    replies = {(gate, "0"): reply for gate in gates}
    results = replay(folder, "[refspatial.location]\n[robospatial.context]", replies, **options)
    assert [results[gate].n for gate in gates] == [1, 1]
    return tuple(accuracy(results[gate]) for gate in gates)


@pytest.mark.parametrize(("reply", "official", "ours"), OFFICIAL)
def test_the_official_results_hold_but_for_documented_departures(tmp_path, request, reply, official, ours):
    assert both_scores(tmp_path, reply) == pytest.approx(ours)
    (row,) = (
        line
        for line in (request.config.rootpath / "docs/reference/pointing.md").read_text().splitlines()
        if f"| `{reply}` |" in line
    )
    assert bool(row.split("|")[-2].strip()) == (official != ours)


def test_the_replies_that_needed_a_guess_or_a_clamp_are_right_in_their_own_frames(tmp_path):
    assert both_scores(tmp_path, "[(150, 75)]", coordinates="pixel") == (1, 1)
    assert both_scores(tmp_path, "[(750, 750)]", coordinates="thousand") == (1, 1)


@pytest.mark.parametrize("reply", ["(1.4, 1.2)", "(1.001, 0.9)", "(0.9, 1.001)", "(-0.1, -0.1)"])
def test_a_point_off_the_image_misses(tmp_path, reply):
    assert both_scores(tmp_path, reply) == (0, 0)


def test_the_part_of_a_box_that_is_off_the_image_misses(tmp_path):
    assert both_scores(tmp_path, "[0.5, 0.5, 1.5, 1.0]")[0] == 0.5


def test_real_context_rows_without_masks_get_their_recorded_verdicts(tmp_path, real_data):
    rows = read_lines(real_data / "robospatial/context_rows.jsonl")
    write_split(tmp_path, "context", [robospatial_row(row["row"], answer=row["answer"], mask=None) for row in rows])
    for row in rows:
        replies = {("robospatial/context", str(one["row"])): one["reply"] if one is row else "" for one in rows}
        (result,) = replay(tmp_path, "[robospatial.context]", replies).values()
        assert accuracy(result) * len(rows) == pytest.approx(float(row["recorded_correct"]))


def mask(pixels, rule=share_inside):
    return Mask("", lambda: pixels, nearest_pixel=rule is either_of_first_two)


def rectangle(box):
    return Shape({}, lambda: shapely.box(*box))


def in_pixels(places, size):
    return Places(LazyImage("", "", None, ImageHeader(Size(*size))), frame=FRAMES["pixel"]).read(
        str([list(one) for one in places])
    )


def box_between(one, other):
    (left, right), (top, bottom) = map(sorted, zip(one, other, strict=True))
    return Box(left, top, right, bottom)


masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12))
corners = st.tuples(st.integers(-3, 14), st.integers(-3, 14))
# A point on the line between two pixels must go to one of them, so no rule could mirror it.
pixel_middles = corners.map(lambda corner: Point(corner[0] + 0.5, corner[1] + 0.5))
pixel_boxes = st.builds(box_between, corners, corners).filter(lambda box: box.area)
answers = st.lists(pixel_middles, min_size=1, max_size=4) | st.lists(pixel_boxes, min_size=1, max_size=2)
stretches = st.tuples(st.integers(1, 5), st.integers(1, 5))


def stretched(place, across, down):
    return [value * factor for value, factor in zip(place, (across, down) * 2, strict=False)]


def mirrored(place, width):
    return (
        box_between((width - place[0], place[1]), (width - place[2], place[3]))
        if len(place) == 4
        else (width - place[0], place[1])
    )


@given(masks, answers, stretches, st.sampled_from([share_inside, either_of_first_two]))
def test_a_mask_score_survives_scaling_and_mirroring(pixels, places, stretch, rule):
    def score(pixels, places):
        return rule(in_pixels(places, pixels.shape[::-1]), mask(pixels, rule))

    larger = pixels.repeat(stretch[0], axis=1).repeat(stretch[1], axis=0)
    expected = pytest.approx(score(pixels, places))
    assert score(larger, [stretched(place, *stretch) for place in places]) == expected
    assert score(pixels[:, ::-1], [mirrored(place, pixels.shape[1]) for place in places]) == expected


@given(pixel_boxes, answers, stretches, st.sampled_from([centres_inside, boxes_overlapping]))
def test_a_box_score_survives_scaling_and_mirroring(truth, places, stretch, rule):
    def score(change, size):
        (box,) = in_pixels([change(truth)], size)
        return rule(in_pixels(map(change, places), size), rectangle(box))

    expected = score(list, (13, 11))
    assert score(lambda place: stretched(place, *stretch), stretched((13, 11), *stretch)) == expected
    assert score(lambda place: mirrored(place, 13), (13, 11)) == expected


numbers = st.floats(-2, 2)
points = st.builds(Point, numbers, numbers)
boxes = st.builds(box_between, points, points)


@given(boxes, boxes)
def test_iou_is_symmetric_and_bounded(one, other):
    assert 0 <= iou(one, other) <= 1
    assert iou(one, other) == pytest.approx(iou(other, one))
    assert iou(one, one) == pytest.approx(1 if one.area else 0)


def test_iou_worked_by_hand():
    assert iou(Box(0, 0, 2, 2), Box(1, 1, 3, 3)) == pytest.approx(1 / 7)
    assert boxes_overlapping([Box(0.1, 0.1, 0.4, 0.7)], rectangle((0.1, 0.1, 0.7, 0.7))) == 1
    assert boxes_overlapping([Box(0.1, 0.1, 0.399, 0.7)], rectangle((0.1, 0.1, 0.7, 0.7))) == 0


@given(masks.map(mask) | boxes.map(rectangle), st.lists(points, min_size=1, max_size=5), points, st.integers(0, 5))
def test_adding_a_point_that_misses_never_raises_a_share(region, places, miss, position):
    assume(not region.holds(miss))
    more = [*places[:position], miss, *places[position:]]
    for rule in (share_inside, centres_inside):
        before, after = rule(places, region), rule(more, region)
        assert 0 <= after < before <= 1 or after == before == 0


@given(st.integers(1, 2000), st.data())
def test_a_whole_number_of_pixels_lands_on_that_pixel(width, data):
    column = data.draw(st.integers(0, width - 1))
    assert share_inside(in_pixels([(column, 0)], (width, 1)), mask(np.arange(width)[None] == column)) == 1
