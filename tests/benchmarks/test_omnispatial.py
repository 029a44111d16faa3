import json
import zipfile

import pytest

from spatialtests.benchmarks.omnispatial import OMNISPATIAL
from spatialtests.core.errors import DataError
from tests.support.choice_layouts import cell, contents, samples_of, write_test_split
from tests.support.engine import accuracy, replay
from tests.support.layouts import picture, write_zip

ROW = {"id": "7_1", "question": "Which way?", "options": ["up", "down", "back"], "answer": 0}

TASKS = {
    "Dynamic_Reasoning": "Motion_Analysis",
    "Spatial_Interaction": "Localization",
    "Complex_Logic": "Pattern_Recognition",
    "Perspective_Taking": "Egocentric",
}

ROWS = [ROW | {"task_type": task, "sub_task_type": kind} for task, kind in TASKS.items()]


@pytest.fixture(autouse=True)
def _cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))


def write_official(folder, rows=ROWS, split="test"):
    files = {"data.json": json.dumps(rows)} | {f"{task}/7.png": picture((split, task)) for task in TASKS}
    name = f"OmniSpatial-{split}"
    return write_zip(folder / f"{name}.zip", {f"{name}/{path}": content for path, content in files.items()})


def unpack(archive, folder):
    with zipfile.ZipFile(archive) as zipped:
        zipped.extractall(folder)


def write_unpacked(folder):
    unpack(write_official(folder, split="train"), folder)
    unpack(write_official(folder), folder / "unpacked")


def write_embedded(folder):
    write_test_split(folder, [row | {"image": cell(("test", row["task_type"]))} for row in ROWS])


def write_lettered(folder):
    write_official(folder)
    rows = [row | {"answer": "up", "gt": "A", "image_path": f"/home/omni/{row['task_type']}/7.png"} for row in ROWS]
    write_test_split(folder, rows)


@pytest.mark.parametrize("write", [write_official, write_unpacked, write_embedded, write_lettered])
def test_a_rows_photo_is_that_of_its_task_type_in_the_test_set(tmp_path, write):
    write(tmp_path)
    (sample,) = samples_of(OMNISPATIAL, "complex_logic", tmp_path)
    assert contents(sample.questions[0]) == [picture(("test", "Complex_Logic"))]
    assert sample.questions[0].prompt.endswith("information.\n\nWhich way?\nA. up\nB. down\nC. back")
    assert sample.truth == "A"
    assert sample.slices == {"task": "pattern_recognition"}


def test_training_data_is_refused(tmp_path):
    unpack(write_official(tmp_path, split="train"), tmp_path)
    with pytest.raises(DataError, match="is training data"):
        samples_of(OMNISPATIAL, "complex_logic", tmp_path)


def test_the_headline_is_the_mean_of_rows_and_silence_is_not_a(tmp_path):
    write_official(tmp_path, [*ROWS, ROWS[0] | {"id": "7_2"}])
    replies = {(f"omnispatial/{subset}", "7_1"): "" for subset in OMNISPATIAL.subsets}
    replies |= {("omnispatial/dynamic_reasoning", name): "Answer: A" for name in ("7_1", "7_2")}
    assert accuracy(replay(tmp_path, "[omnispatial.overall]", replies)["omnispatial/overall"]) == pytest.approx(2 / 5)
