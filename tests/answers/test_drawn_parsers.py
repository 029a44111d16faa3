"""What generators really do, and the ways in which a picture could pass without giving an answer."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from spatialtests.answers.choice import Choice
from spatialtests.answers.count import Count
from spatialtests.answers.places.form import Places
from spatialtests.answers.yes_no import YesNo
from spatialtests.core.geometry import Point
from tests.support.scenery import as_jpeg, dot, drawn_on, lazy, parsed, scenery, star, worn
from tests.support.spatialgen import DIRECTIONS

SOURCE = scenery("parsers", (480, 360))
FOUR = Choice(("a mug", "a pen", "a key", "a box"), lettered=True)
MARKED = {"form": Choice(("a", "b"), lettered=True), "anchors": {"A": Point(0.2, 0.1), "B": Point(0.8, 0.9)}}
PATH = {"form": Places(lazy(SOURCE), is_path=True), "anchors": {"start": Point(0.1, 0.1)}}
MAGENTA, BLUE, RED = "#ff00ff", "#0000ff", "#ff0000"


def on_source(protocol, draw, form=None, **more):
    return parsed(protocol, SOURCE, drawn_on(SOURCE, draw), form, **more)


def zoomed(picture):
    return picture.resize(picture.size, box=(30, 30, 450, 345))


@pytest.mark.parametrize(
    "handle",
    [
        lambda picture: picture.resize((1024, 1024)),
        lambda picture: picture.resize((200, 150)),
        lambda picture: ImageOps.pad(picture, (1024, 1024), color="white"),
        lambda picture: ImageOps.fit(picture, (1024, 1024)),
        lambda picture: picture.rotate(1, translate=(9, -7), resample=Image.Resampling.BILINEAR),
        zoomed,
        lambda picture: as_jpeg(picture, 30),
        lambda picture: picture.convert("RGBA"),
    ],
    ids=["stretched", "small", "padded", "cropped", "shifted", "zoomed", "jpeg", "rgba"],
)
def test_a_dot_is_found_on_the_sources_pixels_and_a_copy_has_none(handle):
    picture = handle(drawn_on(SOURCE, lambda pen: dot(pen, 120, 288, 8)))
    assert parsed("point_mark", SOURCE, picture) == (pytest.approx((0.25, 0.8), abs=0.006),)
    assert parsed("point_mark", SOURCE, handle(SOURCE)) == "no_answer_drawn"


@pytest.mark.parametrize("colour", ["#20e0e8", "#00d8b8", "#40c8ff"])
def test_a_colour_may_be_off(colour):
    assert on_source("point_mark", lambda pen: dot(pen, 240, 90, 7, colour)) == (pytest.approx((0.5, 0.25), abs=0.005),)


@pytest.mark.parametrize("ground", [(40, 170, 50), (0, 215, 0)])
def test_a_green_star_on_green_counts(ground):
    lawn = Image.new("RGB", (400, 300), ground)
    assert parsed("instance_marks", lawn, drawn_on(lawn, lambda pen: star(pen, 99, 99)), Count()) == 1


def test_marks_that_touch_are_counted_apart_and_specks_and_lines_are_not():
    def draw(pen):
        for x in (100, 130, 160):
            star(pen, x, 100, 20)
        for x in range(20, 400, 30):
            dot(pen, x, 300, 2, "#00ff00")
        pen.line((250, 40, 450, 200), "#00ff00", 5)

    assert on_source("instance_marks", draw, Count()) == 3


def test_marks_that_the_source_has_are_not_the_models():
    marked = drawn_on(SOURCE, lambda pen: [star(pen, 50, 50), dot(pen, 200, 200)])
    assert parsed("instance_marks", marked, drawn_on(marked, lambda pen: star(pen, 300, 99)), Count()) == 1
    assert parsed("point_mark", marked, drawn_on(marked, lambda pen: star(pen, 300, 99))) == "no_answer_drawn"


def test_a_square_flush_in_a_corner_counts():
    assert on_source("label_code", lambda pen: pen.rectangle((470, 0, 480, 10), MAGENTA), FOUR) == "B"


def boxes(colour, *corners):
    return lambda pen: [pen.rectangle(one, colour) for one in corners]


def lines(*ends):
    return lambda pen: [pen.line(one, RED, 5) for one in ends]


@pytest.mark.parametrize(
    ("protocol", "draw", "question", "code"),
    [
        ("point_mark", lambda pen: [dot(pen, 50, 50), dot(pen, 300, 200, 8)], {}, "ambiguous_marks"),
        (
            "point_mark",
            lambda pen: [dot(pen, x, 50, 6 + 4 * (x < 50)) for x in range(20, 400, 40)],
            {},
            "ambiguous_marks",
        ),
        (
            "instance_marks",
            lambda pen: pen.text((99, 99), "8", "#00ff00", font_size=90),
            {"form": Count()},
            "no_answer_drawn",
        ),
        ("colour_presence", boxes((0, 255, 0, 99), (0, 0, 480, 360)), {"form": YesNo()}, "wrong_shape"),
        ("colour_presence", boxes((0, 0, 0, 230), (0, 0, 480, 360)), {"form": YesNo()}, "no_answer_drawn"),
        ("colour_presence", boxes((0, 0, 0, 160), (0, 0, 480, 360)), {"form": YesNo()}, "no_answer_drawn"),
        ("trajectory", lines(*((48, 36, x, 340) for x in (40, 250, 460))), PATH, "ambiguous_marks"),
        ("point_mark", boxes("#00ffff", (0, 0, 480, 360)), {}, "wrong_shape"),
        ("point_mark", boxes("#00ffff", (40, 100, 440, 106)), {}, "wrong_shape"),
        ("point_mark", lambda pen: dot(pen, 50, 50, colour=RED), {}, "no_answer_drawn"),
        ("label_code", boxes(MAGENTA, (9, 9, 40, 40), (430, 320, 460, 350)), {"form": FOUR}, "ambiguous_marks"),
        ("label_code", boxes(MAGENTA, (220, 160, 260, 200)), {"form": FOUR}, "not_an_option"),
        ("label_code", boxes(MAGENTA, (0, 0, 480, 360)), {"form": FOUR}, "not_an_option"),
        ("label_code", boxes(MAGENTA, (430, 320, 460, 350)), MARKED, "not_an_option"),
        ("direction_grid", boxes(BLUE, (0, 120, 160, 360)), {"form": Choice(DIRECTIONS)}, "ambiguous_marks"),
        ("direction_grid", boxes(BLUE, (20, 20, 50, 50)), {"form": Choice(DIRECTIONS)}, "no_answer_drawn"),
        ("direction_grid", boxes(BLUE, (160, 120, 320, 240)), {"form": Choice(DIRECTIONS)}, "not_an_option"),
        ("direction_grid", boxes(BLUE, (160, 0, 320, 120)), {"form": Choice(("left", "right"))}, "not_an_option"),
        ("trajectory", lambda pen: dot(pen, 48, 36, 9, RED), PATH, "wrong_shape"),
        ("trajectory", boxes(RED, (0, 0, 480, 200)), PATH, "wrong_shape"),
        ("trajectory", lines(*((48, 36, x, 340) for x in range(40, 480, 90))), PATH, "ambiguous_marks"),
        ("marked_colour_choice", lambda pen: dot(pen, 5, 5), {"form": Choice(("pink", "white"))}, "not_an_option"),
        (
            "relation_zone_boolean",
            lambda pen: [dot(pen, 9, 9), dot(pen, 99, 9, 6, MAGENTA)],
            {"form": YesNo()},
            "no_answer_drawn",
        ),
    ],
)
def test_hedges_and_other_shapes_are_no_answer(protocol, draw, question, code):
    assert on_source(protocol, draw, **question) == code


def test_a_dashed_line_is_one_path_and_begins_at_the_given_start():
    path = on_source("trajectory", lines(*((x, 36, x + 25, 36) for x in range(48, 400, 40))), **PATH)
    assert path[0] == pytest.approx((0.1, 0.1), abs=0.02)
    assert path[-1] == pytest.approx((0.82, 0.1), abs=0.02)


NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8))
WITHOUT_MODELS = {
    "instance_marks": {"form": Count()},
    "point_mark": {},
    "depth_map": MARKED,
    "direction_grid": {"form": Choice(DIRECTIONS)},
    "colour_presence": {"form": YesNo()},
    "label_code": {"form": FOUR},
    "region_mask": {},
    "trajectory": PATH,
    "dual_anchor_relation": {"form": Choice(("left", "right"))},
    "relation_zone_boolean": {"form": YesNo()},
    "choice_count_board": {"form": Count()},
}


@pytest.mark.parametrize("protocol", WITHOUT_MODELS)
def test_noise_a_blank_and_a_worn_copy_answer_nothing(protocol):
    for picture in (NOISE, Image.new("RGB", (64, 64), "grey"), Image.new("RGB", (1, 1)), worn(SOURCE, protocol)):
        found = parsed(protocol, SOURCE, picture, **WITHOUT_MODELS[protocol])
        assert found in ("no_answer_drawn", "ambiguous_marks", "wrong_shape", "not_an_option")


def test_a_photo_without_its_colour_is_no_depth_map_and_a_level_map_decides_nothing():
    for photo in (SOURCE, SOURCE.filter(ImageFilter.GaussianBlur(4)), NOISE):
        assert parsed("depth_map", SOURCE, photo.convert("L"), **MARKED) == "no_answer_drawn"
    level = drawn_on(Image.new("RGB", (480, 360), "grey"), boxes("white", (200, 150, 280, 200)))
    assert parsed("depth_map", SOURCE, level, **MARKED) == "too_close_to_call"


def test_a_padded_depth_map_is_read_without_its_bars():
    ramp = Image.linear_gradient("L").resize((480, 360)).point(lambda level: 60 + level // 2)
    assert parsed("depth_map", SOURCE, ImageOps.pad(ramp, (512, 512)), **MARKED) == "B"


def test_false_on_a_grey_photo_is_drawn_by_darkening_it():
    grey = SOURCE.convert("L").convert("RGB")
    assert parsed("colour_presence", grey, grey.point(lambda level: level // 2), YesNo()) == "no"
    assert parsed("colour_presence", grey, worn(grey, 1), YesNo()) == "no_answer_drawn"


def test_tints_on_a_grey_scene_are_a_hedge():
    both = drawn_on(SOURCE.convert("L").convert("RGB"), boxes((0, 255, 0, 128), (50, 50, 150, 150)))
    assert parsed("colour_presence", SOURCE, both, YesNo()) == "ambiguous_marks"


@pytest.mark.parametrize(
    "handle",
    [
        lambda picture: picture.filter(ImageFilter.GaussianBlur(3)),
        lambda picture: picture.filter(ImageFilter.UnsharpMask()),
        lambda picture: ImageEnhance.Brightness(picture).enhance(0.6),
        lambda picture: ImageEnhance.Contrast(picture).enhance(1.4),
        lambda picture: picture.convert("L"),
        lambda picture: as_jpeg(picture, 20),
        zoomed,
    ],
)
def test_a_filtered_copy_reaches_no_judge_and_a_thin_outline_does(handle):
    assert parsed("visible_evidence", SOURCE, handle(SOURCE), FOUR) == "no_answer_drawn"
    outlined = drawn_on(SOURCE, lambda pen: pen.rectangle((99, 99, 200, 200), outline=MAGENTA, width=3))
    assert parsed("visible_evidence", SOURCE, worn(outlined, 1), FOUR) == "not_yet_read"


def test_the_next_view_may_be_the_source_zoomed_but_not_the_source_blurred():
    options = tuple(map(lazy, (Image.new("RGB", (9, 9), "red"), zoomed(SOURCE))))
    asked = {"form": Choice(("a", "b"), lettered=True), "encoder": ByColour(), "option_images": options}
    assert parsed("state_match", SOURCE, zoomed(SOURCE), **asked) == "B"
    assert parsed("state_match", SOURCE, SOURCE.filter(ImageFilter.GaussianBlur(3)), **asked) == "no_answer_drawn"


@pytest.mark.parametrize("ground", ["white", "grey", "black", "skyblue"])
def test_small_and_plain_sources(ground):
    source, large = (Image.new("RGB", (side, side), ground) for side in (64, 1024))
    assert parsed("point_mark", source, drawn_on(large, lambda pen: dot(pen, 256, 512, 14))) == (
        pytest.approx((0.25, 0.5), abs=0.003),
    )
    assert (
        parsed("colour_presence", source, drawn_on(large, boxes((0, 255, 0, 128), (99, 99, 400, 400))), YesNo())
        == "yes"
    )


def test_a_mark_at_the_edge_of_a_plain_scene_is_not_taken_for_padding():
    post = drawn_on(Image.new("RGB", (300, 400), "white"), boxes("brown", (0, 150, 300, 400)))
    marked = drawn_on(post, boxes(MAGENTA, (2, 2, 30, 40))).resize((1024, 1024))
    assert parsed("label_code", post, marked, FOUR) == "A"


def test_a_question_for_the_farther_place_gets_the_darker_one():
    form = Choice(("a", "b"), lettered=True, question="Which point is farther from the camera?")
    assert parsed("depth_map", SOURCE, Image.linear_gradient("L"), form, anchors=MARKED["anchors"]) == "A"


class ByColour:
    """Stands in for CLIP: an image is its mean colour, and a text the colour that it names."""

    def images(self, images):
        means = (np.asarray(image.decode()).mean(axis=(0, 1)) for image in images)
        return [mean / np.linalg.norm(mean) for mean in means]

    def texts(self, texts):
        return self.images([lazy(Image.new("RGB", (1, 1), text.split()[1])) for text in texts])


def test_likeness_needs_a_margin_and_an_outline_is_matched_by_what_the_source_has_in_it():
    things = drawn_on(Image.new("RGB", (400, 300), "grey"), boxes("red", (40, 40, 140, 140)))
    named = {"form": Choice(("the blue cup", "the red cup"), lettered=True), "encoder": ByColour()}
    outlined = drawn_on(things, lambda pen: pen.rectangle((36, 36, 144, 144), outline=MAGENTA, width=4))
    assert parsed("marked_object_choice", things, outlined, **named) == "B"
    blue, purple = (drawn_on(things, boxes(colour, (0, 0, 400, 290))) for colour in ("blue", "purple"))
    assert parsed("semantic_visual_choice", things, blue, **named) == "A"
    assert parsed("semantic_visual_choice", things, purple, **named) == "too_close_to_call"
