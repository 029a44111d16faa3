import json
import re

import pytest

from spatialtests.benchmarks.blink import BLINK, CONFIGS
from spatialtests.benchmarks.definition import Source
from spatialtests.core.errors import DataError
from tests.support.engine import replay
from tests.support.layouts import blink_row, picture, read_lines, write_blink, write_parquet
from tests.support.recorded_blink import subset_of, write_by_subset


def test_a_row_is_its_prompt_with_every_image_in_order(tmp_path):
    row = blink_row("val_1", answer="(B)", images=[picture(1), picture(2), picture(3)])
    write_blink(tmp_path, "multi_view_reasoning", [row])
    write_parquet(tmp_path / "Multi-view_Reasoning/test-00000-of-00001.parquet", [blink_row("test_1")])
    (sample,) = BLINK.load("multi_view_reasoning", Source(tmp_path)).samples
    (question,) = sample.questions
    assert sample.id == "val_1"
    assert sample.truth == "B"
    assert question.prompt == row["prompt"]
    assert [image.open().fp.getvalue() for image in question.images] == [picture(1), picture(2), picture(3)]


@pytest.mark.parametrize(
    ("change", "message"), [({"answer": "hidden"}, "'HIDDEN' is not one of A, B"), ({"image_1": None}, "no image")]
)
def test_a_row_that_cannot_be_scored_is_an_error(tmp_path, change, message):
    write_blink(tmp_path, "counting", [blink_row("1") | change])
    with pytest.raises(DataError, match=message):
        BLINK.load("counting", Source(tmp_path))


def test_recorded_predictions_give_the_eight_official_scores(tmp_path, real_data):
    key = json.loads((real_data / "blink/val_answers.json").read_text())
    write_by_subset(tmp_path, [blink_row(idx, answer=answer, choices="wxyz") for idx, answer in key.items()])
    official = json.loads((real_data / "blink/official_scores.json").read_text())
    assert len(official) == 8
    for model, scores in official.items():
        # The official scorer compares its judge's text as it is, so any stray word makes a row wrong.
        replies = {
            (f"blink/{subset_of(line['idx'])}", line["idx"]): line["prediction"] * is_letter(line["prediction"])
            for line in read_lines(real_data / f"blink/recorded/{model}.jsonl")
        }
        results = replay(tmp_path, "".join(f"[blink.{name}]\n" for name in BLINK.gates), replies)
        assert round(100 * results["blink/overall"].metrics["accuracy"].value, 2) == scores["overall"]
        for subset, config in CONFIGS.items():
            result = results[f"blink/{subset}"]
            assert [round(result.metrics["accuracy"].value * result.n), result.n] == scores["correct_of_total"][config]
            assert not result.partial


def is_letter(text):
    return bool(re.fullmatch(r"\([A-Z]\)", text))
