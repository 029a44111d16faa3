import shutil

import pytest

from spatialtests.answers.drawn.catalogue import catalogue
from spatialtests.answers.drawn.synthetic import drawn
from spatialtests.answers.drawn.view import View
from spatialtests.answers.measurement.quantities import Quantity
from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.q_spatial import Q_SPATIAL
from spatialtests.core.errors import DataError
from tests.support.embodied import q_spatial_row, write_q_spatial
from tests.support.engine import accuracy, replay


def test_a_distance_is_right_within_a_factor_of_two_in_any_unit(tmp_path):
    write_q_spatial(tmp_path, [*map(q_spatial_row, range(3)), q_spatial_row(3, 2.5, "feet")])
    (tmp_path / "data/QSpatial_scannet-00000-of-00001.parquet").write_text("never read")
    said = (r"\scalar{0.99} \distance_unit{meters}", r"\scalar{100} \distance_unit{cm}", "It is 60 yards.", "80 cm")
    replies = {("q_spatial/plus", str(number)): reply for number, reply in enumerate(said)}
    (result,) = replay(tmp_path, "[q_spatial.overall]", replies).values()
    assert accuracy(result) == 0.5
    assert result.partial == "partial: 4 of 101"


def test_the_official_instruction_comes_before_the_question(tmp_path):
    write_q_spatial(tmp_path, [q_spatial_row(0)])
    (sample,) = Q_SPATIAL.load("plus", Source(tmp_path)).samples
    assert sample.questions[0].prompt.endswith(
        '"""\\scalar{scalar} \\distance_unit{distance unit}""" at the end of your response.\n'
        "Question: How far is cup 0 from the lamp?"
    )


@pytest.mark.parametrize(("value", "unit", "message"), [(0, "cm", "answer_value"), (3, "kg", "no unit of length")])
def test_bad_truths_are_named(tmp_path, value, unit, message):
    write_q_spatial(tmp_path, [q_spatial_row(0, value, unit)])
    with pytest.raises(DataError, match=f"row 1, .*{message}"):
        Q_SPATIAL.load("plus", Source(tmp_path))


@pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")
def test_a_model_that_draws_answers_with_a_tag(tmp_path, command):
    write_q_spatial(tmp_path, [q_spatial_row(0), q_spatial_row(1)])
    code, printed = command("build-protocol", "q_spatial", "--data=q_spatial=.")
    assert code == 0, printed
    replies = {}
    for sample, metres in zip(Q_SPATIAL.load("plus", Source(tmp_path)).samples, (0.6, 3), strict=True):
        picture = drawn(catalogue()["grounded_dimension"].protocol, View.of(sample.questions[0]), Quantity(metres, "m"))
        picture.save(tmp_path / f"{sample.id}.png")
        replies["q_spatial/plus", sample.id] = {"reply": {"picture": f"{sample.id}.png"}}
    (result,) = replay(tmp_path, "[q_spatial.plus]", replies, interface="picture").values()
    assert accuracy(result) == 0.5
    assert result.shares["unparsed"].value == 0
