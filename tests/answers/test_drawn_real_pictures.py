"""Pictures that real generators drew, against what the benchmark's authors published."""

import json
import re

import cv2
import numpy as np
import pytest
from PIL import Image

from spatialtests import Reply
from spatialtests.answers.choice import Choice
from spatialtests.answers.count import Count
from spatialtests.answers.drawn.faults import UNREAD
from spatialtests.answers.places.form import Places
from spatialtests.answers.places.targets import TruePath
from spatialtests.answers.yes_no import YesNo
from spatialtests.core.drawings import Drawing
from spatialtests.core.geometry import Point
from tests.support.scenery import drawn_form, lazy, parsed, worn
from tests.support.spatialgen import DIRECTIONS

MARKS = {"A": Point(238.5 / 536, 357.5 / 411), "B": Point(300.5 / 536, 358.5 / 411)}
TWO = Choice(("one", "other"), lettered=True)
CASES = {
    "counting": ("instance_marks", {"form": Count()}, 8),
    "depth": ("depth_map", {"form": TWO, "anchors": MARKS}, "B"),
    "orientation": ("direction_grid", {"form": Choice(DIRECTIONS)}, "left"),
    "perspective": ("direction_grid", {"form": Choice(("left", "back", "back-left"), lettered=True)}, "B"),
    "relationship": ("colour_presence", {"form": YesNo()}, "yes"),
    "grounding": ("point_mark", {}, (pytest.approx((0.4837, 0.7088), abs=0.002),)),
    "size": ("visible_evidence", {"form": TWO}, UNREAD),
    "feasibility": ("attempted_placement", {"form": TWO}, UNREAD),
}


@pytest.fixture
def opened(real_data):
    return lambda pattern: Image.open(next((real_data / "spatialgen").glob(pattern))).convert("RGB")


@pytest.mark.parametrize("task", CASES)
def test_a_generated_picture_gives_the_published_answer_and_its_input_none(opened, task):
    protocol, question, published = CASES[task]
    source, generated = opened(f"{task}*_input.*"), opened(f"{task}_generated.png")
    assert parsed(protocol, source, generated, **question) == published
    for copy in (source, worn(source, task)):
        assert parsed(protocol, source, copy, **question) == "no_answer_drawn"


def test_the_depth_levels_are_the_published_ones(opened):
    form = drawn_form("depth_map", opened("depth_input.png"), TWO, anchors=MARKS)
    note = form.read_reply(Reply("", picture=Drawing.of(opened("depth_generated.png")))).parsing.note
    assert list(map(float, re.findall(r"[\d.]+", note))) == pytest.approx([176.6, 184.0], abs=0.5)


def test_the_mask_has_the_counted_pixels_and_no_photo_is_a_mask(opened):
    mask, photo = opened("affordance_generated.png").crop((18, 18, 458, 387)), opened("size_input.jpg")
    assert parsed("region_mask", photo, mask).mask.area * 162_360 == pytest.approx(113_279)
    assert parsed("region_mask", photo, opened("counting_input.png")) == "no_answer_drawn"


def test_the_stroke_is_followed_to_its_end_past_the_red_knobs(opened):
    """Its input is not published, so the stroke is painted out."""
    generated = opened("trajectory_generated.png")
    pixels = np.asarray(generated).astype(int)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((pixels[..., 0] - pixels[..., 1] > 100).astype(np.uint8))
    stroke = cv2.dilate((labels == 1 + stats[1:, 4].argmax()).astype(np.uint8), np.ones((7, 7)))
    source = Image.fromarray(cv2.inpaint(np.asarray(generated), stroke, 5, cv2.INPAINT_TELEA))
    asked = {"form": Places(lazy(source), is_path=True), "anchors": {"start": Point(50 / 292, 251 / 292)}}
    path = np.multiply(parsed("trajectory", source, generated, **asked), 292)
    assert path[[0, -1]] == pytest.approx(np.array([[50, 251], [213, 85]]), abs=6)
    assert parsed("trajectory", source, source, **asked) == "no_answer_drawn"


def test_the_published_frechet_distance_and_what_standing_still_gets(real_data):
    case = json.loads((real_data / "spatialgen/trajectory_dfd_case.json").read_text())
    truth, path = (
        TruePath(tuple(Point(*one) for one in case["ground_truth"])),
        [Point(*one) for one in case["prediction"]],
    )
    assert round(truth.distance(path), 3) == 0.324
    assert truth.score(path) == 1
    assert round(truth.distance(truth.points[:1]), 3) == 0.156
