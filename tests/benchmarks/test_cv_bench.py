import pytest

from spatialtests.benchmarks.cv_bench import CV_BENCH
from spatialtests.benchmarks.definition import Source
from tests.support.engine import replay
from tests.support.layouts import cv_bench_row, write_lines, write_parquet


def test_overall_averages_sources_and_not_rows(tmp_path):
    tasks_2d = [("Count", "ADE20K")] * 342 + [("Relation", "ADE20K")] * 291
    tasks_2d += [("Count", "COCO")] * 446 + [("Relation", "COCO")] * 359
    tasks_3d = [("Depth", "Omni3D")] * 600 + [("Distance", "Omni3D")] * 600
    right_left, replies = {"ADE20K": 493, "COCO": 692, "Omni3D": 1132}, {}
    for name, tasks in (("2d", tasks_2d), ("3d", tasks_3d)):
        rows = [cv_bench_row(idx, *task) for idx, task in enumerate(tasks)]
        write_parquet(tmp_path / f"test_{name}.parquet", rows)
        for row in rows:
            right_left[row["source"]] -= 1
            reply = row["answer"] if right_left[row["source"]] >= 0 else "(A)"
            replies[f"cv_bench/{row['task'].lower()}", str(row["idx"])] = reply
    result = replay(tmp_path, "[cv_bench.overall]", replies)["cv_bench/overall"]
    percent = {name: round(100 * metric.value, 2) for name, metric in result.metrics.items()}
    assert percent == {"accuracy": 88.13, "accuracy_2d": 81.92, "accuracy_3d": 94.33}
    assert result.n == 2638
    assert result.partial is None


def test_overall_is_an_error_without_one_of_its_sources(tmp_path):
    tasks = {"2d": [("Count", "COCO"), ("Relation", "COCO")], "3d": [("Depth", "Omni3D"), ("Distance", "Omni3D")]}
    for name, pair in tasks.items():
        write_parquet(tmp_path / f"test_{name}.parquet", [cv_bench_row(0, *task) for task in pair])
    replies = {(f"cv_bench/{subset}", "0"): "B" for subset in CV_BENCH.subsets}
    result = replay(tmp_path, "[cv_bench.overall]\naccuracy = 0", replies)["cv_bench/overall"]
    assert result.verdict == "error"
    assert "source=ADE20K" in result.error


@pytest.mark.parametrize("layout", ["parquet", "jsonl"])
def test_rows_are_asked_as_cambrian_asks_them_and_clustered_by_photo(tmp_path, layout):
    rows = [cv_bench_row(idx, task, "Omni3D", photo="one") for idx, task in enumerate(["Distance", "Depth", "Depth"])]
    if layout == "parquet":
        write_parquet(tmp_path / "test_3d.parquet", rows)
    else:
        for row in rows:
            (tmp_path / row["filename"]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / row["filename"]).write_bytes(row.pop("image"))
            del row["idx"]
        write_lines(tmp_path / "test_3d.jsonl", rows)
    first, second = CV_BENCH.load("depth", Source(tmp_path)).samples
    assert first.id == "1"
    assert second.id == "2"
    assert first.truth == "B"
    assert first.cluster == second.cluster
    assert first.questions[0].images[0].decode().size == (24, 16)
    assert first.questions[0].prompt == (
        "Which is it?\n(A) left\n(B) right\nAnswer with the option's letter from the given choices directly."
    )
