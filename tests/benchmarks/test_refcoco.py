import tracemalloc
from random import Random

import pytest

from spatialtests.benchmarks import refcoco
from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.refcoco import REFCOCO
from spatialtests.core.errors import DataError, UsageError
from tests.support.engine import WATCHER, accuracy, replay, run
from tests.support.layouts import SHEET_SIZE, picture, read_lines, refcoco_row, write_lines, write_split

# The true box is (0.5, 0.5) to (0.9, 0.9).
REPLIES = {
    "[0.5, 0.5, 0.9, 0.9]": (1, 1),
    "[0.5, 0.5, 0.7, 0.9]": (1, 1),
    "[0.65, 0.65, 0.75, 0.75]": (1, 0),
    "[0, 0, 0.95, 0.95]": (0, 0),
    "(0.9, 0.9)": (1, 0),
    "(0.91, 0.9)": (0, 0),
    "[[0.5, 0.5, 0.9, 0.9], [0, 0, 0.2, 0.2]]": (0.5, 0.5),
    "[(0.6, 0.6), (0.1, 0.1), (0.1, 0.9), (0.9, 0.1)]": (0.25, 0),
    "The dog.": (0, 0),
}


@pytest.mark.parametrize(("reply", "scores"), REPLIES.items())
def test_point_in_box_and_iou(tmp_path, reply, scores):
    write_split(tmp_path, "testB", [refcoco_row(0)])
    replies = {("refcoco_plus/test_b", "0/0"): reply}
    (points,) = replay(tmp_path, "[refcoco_plus.test_b]", replies).values()
    (boxes,) = replay(tmp_path, "[refcoco_plus.test_b]\niou_50 = 1", replies, ask_for="box").values()
    assert accuracy(points) == scores[0]
    assert set(points.metrics) == {"accuracy"}
    assert (accuracy(boxes), accuracy(boxes, "iou_50")) == scores
    assert len(boxes.checks[0].examples) == (boxes.verdict == "fail") == (scores[1] < 1)


def test_each_expression_is_a_sample_and_the_captioning_question_is_never_sent(tmp_path, watched):
    write_split(tmp_path, "test", [refcoco_row(7, ["left {dog}", "A brown dog."])], "00000-of-00002")
    write_split(tmp_path, "test", [refcoco_row(8, file_name="COCO_train2014_000000000007_1.jpg")], "00001-of-00002")
    write_split(tmp_path, "testA", [refcoco_row(9)])
    replies = {("refcocog/test", sample): "(0.6, 0.6)" for sample in ("0/0", "0/1", "1/0")}
    (result,) = replay(tmp_path, "[refcocog.test]", replies).values()
    assert accuracy(result) == 1
    assert result.partial == "partial: 3 of 9602"
    assert result.metrics["accuracy"].low == pytest.approx(0.025)  # They share one photo.

    run(tmp_path, "[refcocog.test]", WATCHER)
    run(tmp_path, "[refcocog.test]", WATCHER, ask_for="box")
    assert watched[0].prompt.startswith("Please point out left {dog}. Your answer should be formatted")
    assert watched[4].prompt.startswith(
        "Please provide the bounding box coordinate of the region this sentence describes: A brown dog.\n"
    )
    assert not any("caption" in request.prompt for request in watched)


def test_iou_cannot_be_gated_without_asking_for_boxes(tmp_path):
    with pytest.raises(UsageError, match=r'iou_50 needs boxes.*ask_for = "box"'):
        run(tmp_path, "[refcoco.overall]\niou_50 = 0.5", WATCHER)
    with pytest.raises(UsageError, match="ask_for is a setting"):
        run(tmp_path, "[refcoco.val]\nask_for = 'box'", WATCHER)
    with pytest.raises(UsageError, match="refspatial has no true boxes"):
        run(tmp_path, "[refspatial.location]\nsettings = { ask_for = 'box' }", WATCHER)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"bbox": (100, 50, 180, 90)}, "is 200 x 100, and its bbox [100.0, 50.0, 180.0, 90.0] leaves it"),
        ({"bbox": (100, 50, 0, 9)}, "row 1, column bbox"),
        ({"bbox": (1, 2, float("nan"), 4)}, "row 1, column bbox"),
        ({"answer": []}, "row 1, column answer"),
    ],
)
def test_a_row_that_makes_no_sense_is_an_error_before_the_model_is_asked(tmp_path, watched, columns, message):
    write_split(tmp_path, "val", [refcoco_row(0, **columns)])
    assert message in run(tmp_path, "[refcoco.val]", WATCHER)["refcoco/val"].error
    assert not watched


@pytest.mark.parametrize(
    ("expressions", "scored"),
    [
        ((2, 1, 1, 1), ["0/0", "0/1", "1/0"]),
        ((1, 1, 1, 2), ["2/0", "3/0", "3/1"]),
        ((1, 1, 1), None),
        ((2, 1, 2), None),
    ],
)
def test_a_val_with_extra_rows_gives_the_published_split_or_is_refused(tmp_path, monkeypatch, expressions, scored):
    monkeypatch.setitem(refcoco._OBJECTS_IN_THE_PAPERS_VAL, "refcoco", 2)
    monkeypatch.setitem(refcoco._EXPRESSIONS, "refcoco", {"val": 3})
    write_split(tmp_path, "val", [refcoco_row(row, ["dog"] * count) for row, count in enumerate(expressions)])
    if scored:
        assert [sample.id for sample in REFCOCO.load("val", Source(tmp_path)).samples] == scored
    else:
        with pytest.raises(DataError, match="Gate on a test split"):
            REFCOCO.load("val", Source(tmp_path))


def test_a_wrong_frame_is_named_where_only_iou_shows_it(tmp_path):
    write_split(tmp_path, "val", [refcoco_row(0, bbox=(200, 100, 300, 300), size=(640, 480))])
    line = {"reply": "[200, 100, 500, 400]", "ask_for": "box"}
    (result,) = replay(tmp_path, "[refcoco.val]", {("refcoco/val", "0/0"): line}, coordinates="thousand").values()
    (hint,) = result.frame_hints
    assert accuracy(result) == 1
    assert hint.metric == "iou_50"
    assert hint.value == 0
    assert hint.better_frame == "pixel"
    assert hint.better_value == 1


def test_loaded_rows_hold_no_image(tmp_path):
    photo, padding = picture("dog", SHEET_SIZE), 200_000
    write_split(tmp_path, "val", [refcoco_row(n, image=photo + Random(n).randbytes(padding)) for n in range(100)])
    REFCOCO.load("val", Source(tmp_path))  # Imports aside.
    tracemalloc.start()
    rows = REFCOCO.load("val", Source(tmp_path)).with_targets_checked()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < len(rows.samples) * padding / 10


@pytest.mark.parametrize(("name", "run_name", "right"), [("refcoco", "r1", 453), ("refcocog", "sft", 415)])
def test_recorded_boxes_get_their_recorded_verdicts(project, real_data, name, run_name, right):
    recorded = read_lines(real_data / f"refcoco/recorded/{name}_val_qwen2.5-vl-3b_{run_name}_500.jsonl")
    photo = picture("blank", (700, 700))  # The sizes were not recorded. No COCO photo or reply goes beyond this.
    rows, lines = [], []
    for number, line in enumerate(recorded):
        left, top, east, bottom = line["ground_truth"]
        expression = line["question"].partition("describes: ")[2]
        rows.append(refcoco_row(number, [expression], bbox=(left, top, east - left, bottom - top), image=photo))
        lines.append({"gate": f"{name}/val", "id": f"{number}/0", "reply": line["model_output"]})
    write_split(project.path / "data", "val", rows)
    write_lines(project.path / "replies.jsonl", lines)
    project.thresholds(f"[{name}.val]\niou_50 = 0.8\nsettings = {{ ask_for = 'box' }}")
    assert project.run_here("--model=replay:replies.jsonl", "--data=refcocog=data", "--coordinates=pixel").ret == 0
    assert project.report["gates"][f"{name}/val"]["metrics"]["iou_50"]["value"] == pytest.approx(right / 500)
    assert [one["measures"]["iou_50"] for one in project.samples] == [line["correct"] for line in recorded]
