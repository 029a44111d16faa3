import pytest

from tests.support.engine import WATCHER, accuracy, replay, run
from tests.support.layouts import robospatial_row, write_robospatial_raw, write_split

ROWS = [
    robospatial_row(0, "configuration"),
    robospatial_row(0, "context"),
    robospatial_row(1, "configuration", answer="No"),
    robospatial_row(0, "compatibility", answer="No"),
    robospatial_row(2, "configuration"),
]
REPLIES = {
    ("robospatial/configuration", "0"): "Yes, I notice it",
    ("robospatial/configuration", "1"): "**No**",
    ("robospatial/configuration", "2"): "Answer: yes",
    ("robospatial/compatibility", "0"): "Not sure",
    ("robospatial/context", "0"): "[(0.2, 0.2), (0.75, 0.75)]",
}


def write_hub(folder, rows):
    for split in {row["category"] for row in rows}:
        write_split(folder, split, [row for row in rows if row["category"] == split])


@pytest.mark.parametrize("write", [write_hub, write_robospatial_raw])
def test_overall_pools_the_rows_and_also_gives_the_mean_of_the_categories(tmp_path, write):
    write(tmp_path, ROWS)
    (result,) = replay(tmp_path, "[robospatial.overall]", REPLIES).values()
    expected = {"accuracy": 4 / 5, "category_mean": 2 / 3, "configuration": 1, "compatibility": 0, "context": 1}
    assert {name: one.value for name, one in result.metrics.items()} == pytest.approx(expected)
    assert result.provenance["robospatial/context"].coordinates.rule == "either_of_first_two"
    assert not result.provenance["robospatial/context"].notes


def test_the_question_is_sent_unchanged_and_with_the_photo_alone(tmp_path, watched):
    write_hub(tmp_path, ROWS)
    run(tmp_path, "[robospatial.overall]", WATCHER)
    assert sorted(request.prompt for request in watched) == sorted(row["question"] for row in ROWS)
    assert {(len(request.images), request.depth) for request in watched} == {(1, None)}


def test_without_a_mask_the_hull_of_the_points_stands_in_and_the_report_says_so(tmp_path):
    def result(reply, **columns):
        write_hub(tmp_path, [robospatial_row(0, mask=None, **columns)])
        return replay(tmp_path, "[robospatial.context]", {("robospatial/context", "0"): reply})["robospatial/context"]

    # In the order listed, the points make a bow tie that leaves this point out.
    inside = result("(0.12, 0.2)")
    assert accuracy(inside) == 1
    assert accuracy(result("(0.75, 0.75)")) == 0
    assert "1 of 1 rows have no mask" in inside.provenance[inside.name].notes[0]
    for useless in ("[(0.1, 0.1)]", "__import__('os')", "[(100, 100), (300, 300), (100, 300)]"):
        assert "row 1: it has no mask" in result("(0.1, 0.1)", answer=useless).error


def test_a_missing_depth_file_matters_only_with_depth(tmp_path):
    write_robospatial_raw(tmp_path, ROWS)
    (tmp_path / "images/depth_context_1.png").unlink()
    gates = '[robospatial.context]\n[robospatial."context@rgbd"]\nsettings = { depth = "dataset" }'
    rgb, rgbd = run(tmp_path, gates, WATCHER).values()
    assert accuracy(rgb) == 1
    assert "sample 0 has no depth map" in rgbd.error
