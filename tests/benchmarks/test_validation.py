"""A first-timer's mistakes in a Python benchmark."""

import numpy as np
import pytest
from PIL import Image

from spatialtests import (
    Benchmark,
    Choice,
    Count,
    FreeText,
    LazyImage,
    Mask,
    Measurement,
    Metric,
    Places,
    Pointing,
    Question,
    Reply,
    Rows,
    Sample,
    Source,
    Subset,
    Target,
    TrueQuantity,
    YesNo,
)
from spatialtests.answers.form import read_reply
from spatialtests.answers.sample import score_sample
from spatialtests.benchmarks.validation import validated
from spatialtests.core.errors import DataError

IMAGE = LazyImage.from_image(Image.new("RGB", (8, 8)))
POINTING = Subset(pointing=Pointing(parts=()))


def benchmark(form, truth, subset=None, images=(IMAGE,), **slices):
    rows = Rows([Sample("1", (Question("Which?", images, form),), truth, "", slices)], "here")
    return validated(Benchmark.of("mine", {"all": subset or Subset()}, lambda *_: rows))


@pytest.mark.parametrize(
    ("form", "truth", "subset", "reply"),
    [
        (Count(), np.int64(2), None, "Two."),
        (Choice(("cup", "box"), lettered=True), "B", None, "the box"),
        (Measurement("m"), TrueQuantity.of(150, "cm", within=0.05), None, "1.55 m"),
        (Places(IMAGE), Target(Mask.of(np.ones((8, 8), bool))), POINTING, "(0.5, 0.5)"),
    ],
)
def test_what_fits_is_scored(form, truth, subset, reply):
    rows = benchmark(form, truth, subset, site="North Pole").load("all", Source())
    (sample,) = rows.samples
    assert score_sample(sample, [read_reply(Reply(reply), form)]).value == 1
    assert sample.slices == {"site": "north_pole"}
    assert rows.digest


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ((Count(), "2"), "Give an int"),
        ((YesNo(), True), 'Give "yes" or "no"'),
        ((Choice(("left", "right")), "A"), "Give one of: left, right"),
        ((Choice("left", "right"), "left"), "as one tuple"),
        ((Measurement("m"), 1.5), "Give TrueQuantity.of"),
        ((FreeText(), "red"), 'needs="judge"'),
        ((Places(IMAGE), Target(np.ones((8, 8))), POINTING), "Give Target"),
        ((Count, 2), "with its brackets"),
        ((Count(), 2, None, (Image.new("RGB", (8, 8)),)), "LazyImage.from_image"),
    ],
)
def test_what_no_reply_could_match_is_an_error(arguments, fix):
    with pytest.raises(DataError, match=f"mine/all, sample 1: .*{fix}"):
        benchmark(*arguments).load("all", Source())


@pytest.mark.parametrize("value", [55, float("nan"), "high"])
def test_a_metric_that_is_no_fraction_is_an_error(value):
    mine = benchmark(Count(), 2, Subset(metrics={"accuracy": Metric(), "near": Metric(of_sample=lambda _: value)}))
    (sample,) = mine.load("all", Source()).samples
    with pytest.raises(DataError, match="the metric near"):
        mine.gates["all"].metrics["near"].value_of(score_sample(sample, [read_reply(Reply("2"), Count())]))


def test_a_tolerance_of_many_times_the_value_is_refused():
    with pytest.raises(DataError, match="a share of the value"):
        TrueQuantity.of(150, "cm", within=5)
