import json

import pytest

from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.ssrbench import SSRBENCH, TASKS
from spatialtests.core.errors import DataError
from tests.support.engine import WATCHER, accuracy, replay, run
from tests.support.judges import LITERAL, ssr_row, write_ssrbench
from tests.support.layouts import write_lines


def test_the_published_counts_give_the_published_means(tmp_path):
    right = dict(zip(TASKS, (71, 99, 99, 14, 98, 80), strict=True))
    cases = [(name, rank < right[name]) for name, (_, size) in TASKS.items() for rank in range(size)]
    write_ssrbench(tmp_path, [ssr_row(number % 50, name) for number, (name, _) in enumerate(cases)])
    replies = {(f"ssrbench/{name}", number): "a cat" if hit else "a dog" for number, (name, hit) in enumerate(cases)}
    result = replay(tmp_path, "[ssrbench.overall]", replies, judge=LITERAL)["ssrbench/overall"]
    found = [round(100 * accuracy(result, name), 1) for name in ("accuracy", "general", "spatial")]
    # The paper's 48.8 is the mean of rounded cells.
    assert found == [55.8, 62.8, 48.9]
    assert result.n == 789
    assert result.partial is None
    assert accuracy(result, "judge_score") == pytest.approx(0.2 + 0.8 * accuracy(result))


def test_rows_as_people_save_them(tmp_path):
    rows = [ssr_row(0), ssr_row(1, task="Relative_Position-Recognition", answer=4, source="x"), ssr_row(2, "position")]
    write_ssrbench(tmp_path / "inner", rows)
    rows[2] = {key.upper(): value for key, value in rows[2].items() if key != "depth_path"}
    write_lines(tmp_path / "inner/ssrbench.json", rows)
    samples = SSRBENCH.load("position", Source(tmp_path)).samples
    assert [(one.id, one.truth, one.questions[0].prompt) for one in samples] == [
        ("1", "4", "What is in picture 1?"),
        ("2", "cat", "What is in picture 2?"),
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"task": "colour"}, "row 1, column task: 'colour' is not one of existence"),
        ({"answer": " "}, "row 1, column answer"),
        ({"image_path": "../secret.png"}, "leads out of the data folder"),
        ({"image_path": "/secret.png"}, "leads out of the data folder"),
    ],
)
def test_bad_rows(tmp_path, columns, message):
    (tmp_path / "ssrbench.json").write_text(json.dumps([ssr_row(0, **columns)]))
    with pytest.raises(DataError, match=message):
        SSRBENCH.load("existence", Source(tmp_path))


def test_without_a_folder_it_says_how_to_get_the_rows():
    with pytest.raises(DataError, match="hf download yliu-cs/SSRBench"):
        SSRBENCH.load("existence", Source())


def test_every_missing_file_is_listed_before_any_inference(tmp_path, watched, heard):
    rows = [ssr_row(number, name) for number, name in enumerate([*TASKS] * 9)]
    write_ssrbench(tmp_path, rows)
    for row in rows[6:]:
        (tmp_path / row["image_path"]).unlink()
    error = run(tmp_path, "[ssrbench.overall]", WATCHER, judge=LITERAL)["ssrbench/overall"].error
    assert {line for line in error.splitlines() if line.endswith(".png")} == {row["image_path"] for row in rows[6:]}
    assert watched == heard == []


def test_depth_maps_are_needed_only_when_they_are_asked_for(tmp_path, watched):
    def result(**options):
        return run(tmp_path, "[ssrbench.existence]", WATCHER, judge=LITERAL, **options)["ssrbench/existence"]

    write_ssrbench(tmp_path, rows := [ssr_row(0), ssr_row(1)])
    assert result(depth="dataset").error.splitlines()[1:] == [row["depth_path"] for row in rows]
    assert result().error is None
    assert [len(request.images) for request in watched] == [1, 1]
    write_ssrbench(tmp_path, rows, depth=True)
    assert result(depth="dataset").error is None
    assert len(watched[-1].images) == 2
    assert watched[-1].depth.max() == 60_000
