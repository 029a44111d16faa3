"""Benchmarks that are written in Python."""

import pytest

from spatialtests import Benchmark, Count, Question, Rows, Sample, Subset
from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.benchmarks.validation import validated
from tests.support.engine import WATCHER, run
from tests.support.reports import packed_in, write_report


class Anything:
    def read(self, text, *, cut_short):
        return text


def install(monkeypatch, form, truth, prepare=validated):
    sample = Sample("1", (Question("How many legs has a cat?", (), form),), truth, "1")
    benchmark = Benchmark.of("words", {"legs": Subset()}, lambda subset, source: Rows([sample], "here"))
    monkeypatch.setitem(all_benchmarks(), "words", prepare(benchmark))


def test_a_sample_without_an_image_has_its_row(tmp_path, monkeypatch):
    install(monkeypatch, Count(), 4)
    (tmp_path / "thresholds.toml").write_text("[words.legs]")
    assert "How many legs has a cat?" in str(packed_in(write_report(tmp_path, "report", WATCHER), "samples"))


@pytest.mark.parametrize(
    ("form", "prepare"),
    [(Anything(), validated), (Count(), lambda benchmark: benchmark)],
    ids=["validated", "as it is"],
)
@pytest.mark.parametrize("truth", [("4",), 4.5, b"4"])
def test_a_truth_of_an_unknown_type_is_an_error(tmp_path, monkeypatch, truth, form, prepare):
    install(monkeypatch, form, truth, prepare)
    assert "Give a str or an int" in run(tmp_path, "[words.legs]", WATCHER)["words/legs"].error
