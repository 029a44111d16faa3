import json

import pytest
from PIL import Image

from spatialtests.benchmarks.embspatial import EMBSPATIAL
from spatialtests.core.errors import DataError
from tests.support.choice_layouts import contents, in_base64, samples_of, write_test_split
from tests.support.layouts import encoded

PHOTO = encoded(Image.new("RGB", (24, 16), "teal"), "JPEG")

ROW = {
    "question_id": "mp3d_1",
    "data_source": "mp3d",
    "relation": "close",
    "question": "Which is nearest?",
    "answer_options": ["bed", "sink", "door", "lamp"],
    "answer": 2,
    "objects": [{"name": "SECRET", "bbox": [1, 2, 3, 4]}],
}


def write_official(folder, rows):
    (folder / "embspatial_bench.json").write_text(json.dumps([{"image": in_base64(PHOTO)} | row for row in rows]))
    (folder / "embspatial_sft.json").write_text("[]")


def write_copy(folder, rows):
    write_test_split(folder, [row | {"image": {"bytes": PHOTO, "path": "1.jpg"}} for row in rows])


@pytest.mark.parametrize("write", [write_official, write_copy])
def test_the_answer_counts_from_0_and_a_photos_questions_belong_together(tmp_path, write):
    write(tmp_path, [ROW, ROW | {"question_id": "mp3d_2", "relation": "far", "answer": 0}])
    (close,), (far,) = (samples_of(EMBSPATIAL, subset, tmp_path) for subset in ("close", "far"))
    assert [close.truth, far.truth] == ["C", "A"]
    assert close.questions[0].prompt.endswith("information.\nWhich is nearest?\nA) bed\nB) sink\nC) door\nD) lamp")
    assert contents(close.questions[0]) == [PHOTO]
    assert close.cluster == far.cluster
    assert close.slices == {"source": "mp3d"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"answer": 4}, "'4' is none of the options"),
        ({"answer": -1}, "'-1' is none of the options"),
        ({"image": "photos/1.jpg"}, "'photos/1.jpg' is not an image"),
        ({"image": "/9j/4"}, "column image"),
    ],
)
def test_a_row_that_cannot_be_asked_or_scored_is_an_error(tmp_path, change, message):
    write_official(tmp_path, [ROW | change])
    with pytest.raises(DataError, match=message):
        samples_of(EMBSPATIAL, "close", tmp_path)
