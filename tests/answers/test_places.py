import pytest
from hypothesis import given
from hypothesis import strategies as st

from spatialtests.answers.form import read_reply
from spatialtests.answers.places.form import Places
from spatialtests.answers.places.frames import FRAMES
from spatialtests.core.geometry import Point, Size
from spatialtests.core.images import ImageHeader, LazyImage
from spatialtests.core.records import Reply


def read(text, frame="unit", *, size=(640, 480), truncated=False, input_size=None, **form):
    places = Places(LazyImage("", "", None, ImageHeader(Size(*size))), frame=FRAMES[frame], **form)
    reading = read_reply(Reply(text, truncated, input_size=input_size), places)
    return [tuple(round(one, 6) for one in place) for place in reading.answer] if reading.answer else reading.outcome


def test_the_scale_is_declared_and_never_told_from_the_numbers():
    assert read("(320, 240)", "pixel") == [(0.5, 0.5)]
    assert read("(320, 240)", "thousand") == [(0.32, 0.24)]
    assert read("(320, 240)", "unit") == [(320, 240)]
    assert read("(0.5, 0.5)", "thousand") == [(0.0005, 0.0005)]
    assert read("(322, 119)", "resized", input_size=(644, 476)) == [(0.5, 0.25)]
    assert read("(322, 119)", "resized") == "error"


def test_axes_are_swapped_by_the_frame_unless_the_reply_names_them():
    assert read('[{"point": [720, 410]}]', "thousand-yx") == [(0.41, 0.72)]
    assert read('[{"point": [720, 410]}]', "thousand") == [(0.72, 0.41)]
    assert read("[120, 320]", "pixel-yx") == [(0.5, 0.25)]
    assert read('{"x": 410, "y": 720}', "thousand-yx") == [(0.41, 0.72)]
    assert read("<loc0256><loc0128><loc0768><loc0512>", "percent") == [(0.125, 0.25, 0.5, 0.75)]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("0.2, 0.3", [(0.2, 0.3)]),
        ("It is at x=0.2, y=.3.", [(0.2, 0.3)]),
        ('[["0.2", "3e-1"],]', [(0.2, 0.3)]),
        ("\N{FULLWIDTH LEFT PARENTHESIS}0.2\N{FULLWIDTH COMMA}0.3\N{FULLWIDTH RIGHT PARENTHESIS}", [(0.2, 0.3)]),
        ("[(\N{MINUS SIGN}0.2, 1.4), (0.2, 0.3)]", [(-0.2, 1.4), (0.2, 0.3)]),
        ("<think>Perhaps (0.9, 0.9)</think>[(0.2, 0.3)]", [(0.2, 0.3)]),
        ("The cup is at (0.9, 0.9). <answer>[(0.2, 0.3)]</answer> (0.8, 0.8)", [(0.2, 0.3)]),
        ("I'd say (0.9, 0.9). No, the answer is (0.2, 0.3).", [(0.2, 0.3)]),
        ("(0.2, 0.3). That is what my answer is.", [(0.2, 0.3)]),
        ("(0.2, 0.3)\nQuestion: And the lamp?\n(0.9, 0.9)", [(0.2, 0.3)]),
        ("The image size is (640, 480). Normalized to [0, 1]: (0.2, 0.3)", [(0.2, 0.3)]),
        ('{"image_size": [640, 480], "point": [0.2, 0.3]}', [(0.2, 0.3)]),
        ("The round shape is at (0.2, 0.3)", [(0.2, 0.3)]),
        ('{"bbox_2d": [0, 0, 1, 1], "point_2d": [0.2, 0.3]}', [(0.2, 0.3)]),
        ("(0,0),(1,1)", [(0, 0, 1, 1)]),
        ("(0,1),(1,0)", [(0, 1), (1, 0)]),
        ("[(0,0),(1,1)]", [(0, 0), (1, 1)]),
        ("(0,0),(1,1),(1,0)", [(0, 0), (1, 1), (1, 0)]),
        ("(0, 0), (1, 1)", [(0, 0), (1, 1)]),
        ('<points coords="1 1 0 1;2 2 1 0">', [(0, 1), (1, 0)]),
        ("(0.9, 0.9), (0,0),(1,1)", [(0.9, 0.9), (0, 0), (1, 1)]),
        ('{"x1": 0.1, "y1": 0.2, "x2": 0.3, "y2": 0.4}', [(0.1, 0.2, 0.3, 0.4)]),
        ('{"y": 0.3, "x": 0.2}', [(0.2, 0.3)]),
        ('{"x": 0.2, "y": 0.3, "why": "free"}', [(0.2, 0.3)]),
        ("(0.2, 0.3), (near the cup). Coordinates are between (0, 0) and (1, 1).", [(0.2, 0.3)]),
        ("The mug is at (0.9, 0.9). Answer: (0.2, 0.3). This answer is approximate.", [(0.2, 0.3)]),
        ("The answer is: 0.2, 0.3", [(0.2, 0.3)]),
        ("A cup is at (0.9, 0.9), but it is the wrong one. <answer>[]</answer>", "unparsed"),
        ("The mug is at (0.9, 0.9). The answer is that there is no free space.", "unparsed"),
        ("[(0.2, 0.3), (0.1, nan)]", "unparsed"),
        ("[(10%, 10%),\n (0.2, 0.3)]", "unparsed"),
        ("[(x1, y1)]", "unparsed"),
        ("There is no cup, only 2 or 3 plates.", "unparsed"),
        ("[]", "unparsed"),
        ("[0.1, 0.2, 0.3, 0.4, 0.5]", "unparsed"),
        ('{"x": 0.1, "y": 0.25, "width": 0.3, "height": 0.4}', "unparsed"),
        ("[(0.2, 0.3), (1e999, 0.1)]", "unparsed"),
        ("[[0.1, 0.1, 0.2, 0.2], [0.9, 0.9, 0.2, 0.2]]", "unparsed"),
        ('<points coords="1 1 410 720 2 500">', "unparsed"),
        ("<think>(0.2, 0.3)", "truncated"),
    ],
)
def test_replies(reply, expected):
    assert read(reply) == expected


def test_what_was_asked_for_settles_what_two_pairs_are():
    assert read("From (0.1, 0.2) to (0.3, 0.4)", wanted="box") == [(0.1, 0.2, 0.3, 0.4)]
    assert read('{"bbox_2d": [0, 0, 1, 1], "point_2d": [0.2, 0.3]}', wanted="box") == [(0, 0, 1, 1)]
    assert read("(0,0),(1,1)", boxes_count=False) == [(0, 0), (1, 1)]
    assert read("[0, 0, 1, 1]", boxes_count=False) == "unparsed"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("[(0.2, 0.3)] because the cup that", [(0.2, 0.3)]),
        ('```json\n[{"point_2d": [0.2, 0.3]}]\n``` This', [(0.2, 0.3)]),
        ("Let me see. <answer>(0.2, 0.3)</answer> since", [(0.2, 0.3)]),
        ("Maybe the answer is [(0.2, 0.3)]. Wait, no, that is the bowl. Let me", "truncated"),
        ("[Step 1] The mug is at (0.2, 0.3), so", "truncated"),
        ("[(0.2, 0.3)] or rather (0.4, 0.5), since", "truncated"),
        ("(0.2, 0.3), (0.4, 0.5),", "truncated"),
        ("[(0.2, 0.3), (0.4, 0.5), (0.", "truncated"),
        ('[{"point_2d": [0.2, 0.3], "label": "cu', "truncated"),
        ("The cup is at (0.2, 0.3), so the free space", "truncated"),
    ],
)
def test_a_reply_that_was_cut_short_counts_only_if_its_list_was_finished(reply, expected):
    assert read(reply, truncated=True) == expected


sizes = st.builds(Size, st.integers(1, 5000), st.integers(1, 5000))
points = st.builds(Point, st.floats(-1, 2), st.floats(-1, 2))


@given(st.sampled_from(sorted(FRAMES)), st.lists(points, min_size=1, max_size=4), sizes, sizes)
def test_points_come_back_from_every_frame(name, truth, size, resized):
    frame = FRAMES[name]
    reply = str([frame.from_unit(point, frame.span(size, resized)) for point in truth])
    assert read(reply, name, size=size, input_size=resized) == [pytest.approx(point, abs=1e-5) for point in truth]


_PIECES = [*"[](){},.-e\"' \n", "1", "09", "x=", "y=", "<box>", "<loc0001>", '<points coords="', "answer:", "size"]


@given(st.lists(st.sampled_from(_PIECES), max_size=30).map("".join) | st.text(), st.booleans())
def test_no_text_breaks_the_reader(text, truncated):
    found = read(text, truncated=truncated)
    assert found in ("unparsed", "truncated") or all(len(place) in (2, 4) for place in found)
