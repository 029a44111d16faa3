"""How depth reaches a model and the report."""

import numpy as np
import pytest
from PIL import Image

from spatialtests.core.depth_maps import as_picture
from spatialtests.core.errors import UsageError
from tests.support.engine import WATCHER, accuracy, replay, run
from tests.support.layouts import SHEET_SIZE, encoded, ramp, robospatial_row, write_lines, write_split

BOTH = """
[robospatial.context]
accuracy = 0.2
[robospatial."context@rgbd"]
settings = { depth = "dataset" }
accuracy = 0.7
"""


def write_rows(folder):
    """A point at (0.75, 0.75) hits in three rows, and one at (0.25, 0.25) in the fourth."""
    write_split(folder, "context", [*map(robospatial_row, range(3)), robospatial_row(3, box=(0, 0, 100, 50))])


@pytest.mark.parametrize(
    ("stored", "nearest", "farthest"),
    [
        (encoded(ramp((50, 25))), 1000, 60_000),
        (encoded(ramp(SHEET_SIZE).convert("F").point(lambda value: value / 10_000), "TIFF"), 0.1, 6),
        (encoded(ramp(SHEET_SIZE, top=10, bottom=200).convert("L").convert("RGB")), 10, 200),
    ],
    ids=["16-bit", "float", "8-bit"],
)
def test_a_stored_map_keeps_its_range_as_an_array_and_is_a_second_image(tmp_path, watched, stored, nearest, farthest):
    row = robospatial_row(0, depth_image=stored)
    write_split(tmp_path, "context", [row])
    run(tmp_path, "[robospatial.context]", WATCHER, depth="Dataset")
    (request,) = watched
    legend, question = request.prompt.split("\n")
    assert question == row["question"]
    assert "depth map" in legend
    assert "darker is nearer" in legend
    assert request.depth.shape == (100, 200)
    assert request.depth.dtype == np.float32
    assert request.depth_unit == "as stored"
    assert (request.depth[0, 0], request.depth[-1, -1]) == pytest.approx((nearest, farthest))
    photo, shown = request.images
    assert shown.size == photo.size
    assert shown.mode == "RGB"
    assert [shown.getpixel((0, row))[0] for row in (0, 50, 99)] == [0, pytest.approx(128, abs=3), 255]


def test_holes_do_not_squeeze_the_picture():
    depths = np.array([[0, np.nan, np.inf, 1000, 1100, 1500]], dtype=np.float32)
    assert np.asarray(as_picture(depths)).tolist() == [[0, 0, 0, 0, 51, 255]]
    assert not np.asarray(as_picture(np.ones((2, 2), dtype=np.float32))).any()


def test_nor_does_the_sky():
    metres = np.array([[1, 2, 2, 10.75, 40, 10_000]], dtype=np.float32)
    assert np.asarray(as_picture(metres, in_metres=True)).tolist() == [[0, 7, 7, 64, 255, 255]]


def test_a_colour_picture_is_no_depth_map(tmp_path, watched):
    write_split(tmp_path, "context", [robospatial_row(0, depth_image=encoded(Image.new("RGB", (8, 8), "red")))])
    (result,) = run(tmp_path, "[robospatial.context]", WATCHER, depth="dataset").values()
    assert "is a colour picture (mode RGB, 8 x 8)" in result.error
    assert not watched


def test_tabletops_own_depth_grows_towards_the_far_edge(tmp_path, watched):
    run(tmp_path, "[tabletop.distance_easy]", WATCHER, depth="dataset", limit=1)
    assert watched[0].depth.shape == (384, 512)
    assert watched[0].depth_unit == "tiles"
    assert 5 < watched[0].depth[-1, 256] < watched[0].depth[120, 0] < 25


def test_one_file_gates_rgb_and_rgbd_and_the_report_shows_the_gain(project):
    write_rows(project.path / "data")
    project.thresholds(BOTH)
    model = (f"--model={WATCHER}", "--model-version=1")
    result = project.run(*model, "-n", "2", reply="(0.25, 0.25)", with_depth="(0.75, 0.75)")
    assert result.ret == 0
    assert project.report["asked"] == 8
    result.stdout.fnmatch_lines(
        [
            "depth: dataset for robospatial/context@rgbd",
            "robospatial/context@rgbd (RGB-D) *pass *0.750*",
            "depth gained +0.500 on robospatial/context@rgbd: 0.750 against 0.250 on robospatial/context (3*1 worse)",
        ]
    )
    gates = project.report["gates"]
    assert gates["robospatial/context"]["depth_gain"] is None
    assert gates["robospatial/context@rgbd"]["depth_gain"]["gain"] == 0.5
    assert [line["depth"] for line in project.samples] == ["none"] * 4 + ["dataset"] * 4

    # The plain gate's replies on RGB serve neither its run on RGB-D, nor a replay as such.
    write_lines(project.path / "own.jsonl", project.samples)
    assert project.run(*model, "--depth=dataset", reply="(0.25, 0.25)", with_depth="(0.75, 0.75)").ret == 0
    assert project.accuracy("robospatial/context") == 0.75
    assert project.report["asked"] == 0
    assert not any(gate["depth_gain"] for gate in project.report["gates"].values())
    result = project.run("--model=replay:own.jsonl", "--depth=dataset")
    assert project.verdicts == {"robospatial/context": "error", "robospatial/context@rgbd": "pass"}
    result.stdout.fnmatch_lines(["*was recorded with depth=none, and this gate has depth=dataset*"])


def test_no_gain_is_shown_between_gates_that_differ_in_more_than_depth(tmp_path):
    write_rows(tmp_path)
    results = run(tmp_path, BOTH.replace('"dataset"', '"dataset", limit = 2'), WATCHER)
    assert [(result.n, result.depth_gain) for result in results.values()] == [(4, None), (2, None)]


def test_overall_never_mixes_rgb_with_rgbd(tmp_path):
    with pytest.raises(UsageError, match="must not mix RGB with RGB-D"):
        run(tmp_path, '[robospatial.overall]\n[robospatial.context]\nsettings = { depth = "dataset" }', WATCHER)


def test_a_replay_needs_no_depth_model(tmp_path):
    write_rows(tmp_path)
    replies = {("robospatial/context", str(number)): "(0.75, 0.75)" for number in range(4)}
    (result,) = replay(tmp_path, "[robospatial.context]", replies, depth=tmp_path / "absent").values()
    assert accuracy(result) == 0.75
    assert result.has_depth is True
    own = {sample: {"format": 1, "reply": reply, "depth": "dataset"} for sample, reply in replies.items()}
    (result,) = replay(tmp_path, "[robospatial.context]", own, depth=tmp_path / "absent").values()
    assert "was recorded with depth=dataset" in result.error
    with pytest.raises(UsageError, match=r"unknown depth 'datset'.*Did you mean 'dataset'"):
        replay(tmp_path, "[robospatial.context]", replies, depth="datset")


@pytest.mark.parametrize("workers", ["0", "2"])
def test_dataset_depth_where_there_is_none_is_refused_if_that_gate_is_selected(project, workers):
    project.blink("counting", "AA")
    project.thresholds("[blink.counting]\naccuracy = 1\n[tabletop.size_easy]\nmax_refused = 0")
    assert project.run("--depth=dataset", "-k", "tabletop", "--limit=1").ret == 5
    result = project.run("--depth=dataset", "-n", workers)
    assert result.ret == 4
    assert project.loads == []
    result.stderr.fnmatch_lines(
        ["*blink has no depth maps: only robospatial, ssrbench and tabletop do*--depth=apple/DepthPro-hf*"]
    )
