"""Checks another package's benchmark, so that its mistakes break the run and decide no verdict."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

from spatialtests.answers.form import Answer, AnswerForm
from spatialtests.answers.metrics import Metric
from spatialtests.answers.sample import Question, Sample, Score
from spatialtests.benchmarks.definition import OVERALL, Benchmark, Rows, Source, Subset
from spatialtests.core.errors import DataError, SpatialTestsError, describe
from spatialtests.core.images import LazyImage
from spatialtests.core.printable import shortened
from spatialtests.core.spelling import plain_label

_RESERVED = (
    *("settings", "defaults", "tiers", OVERALL, "gate"),
    *("skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings", "timeout", "flaky", "xdist_group"),
)
"""Names that are taken, since a benchmark's name is a table in thresholds.toml and a pytest marker."""


def fault_in_names(name: str, subsets: Collection[str]) -> str | None:
    """What is wrong with these names, if anything. They become test ids, markers and files."""
    if name in _RESERVED or not re.fullmatch("[a-z][a-z0-9_]{0,63}", name):
        reason = "has another meaning" if name in _RESERVED else "must be a letter and then letters, digits or _"
        return f"the name {name!r} {reason}. Choose another."
    for subset in subsets:
        if subset == OVERALL or not re.fullmatch("[a-z0-9][a-z0-9_-]{0,63}", subset):
            return f"{subset!r} cannot name a subset. Use letters, digits and _, and leave {OVERALL} for their mean."
    return None if subsets else "it has no subset. Add one."


def validated(benchmark: Benchmark) -> Benchmark:
    subsets = {name: _with_checked_metrics(subset) for name, subset in benchmark.subsets.items()}
    overall = _with_checked_metrics(benchmark.overall)
    return replace(benchmark, subsets=subsets, overall=overall, load=partial(_load, benchmark))


def _with_checked_metrics(subset: Subset) -> Subset:
    metrics = dict(subset.metrics)
    for name, metric in subset.metrics.items():
        if not getattr(metric.of_sample, "__module__", "").startswith("spatialtests."):
            metrics[name] = replace(metric, of_sample=_bounded(name, metric))
    return replace(subset, metrics=metrics)


def _bounded(name: str, metric: Metric) -> Callable[[Score], float | None]:
    def of_sample(score: Score) -> float | None:
        try:
            found = metric.of_sample(score)
            value = None if found is None else float(found)
        except Exception as cause:
            raise DataError(f"the metric {name} failed on sample {score.sample.id}: {describe(cause)}") from cause
        if value is not None and not 0 <= value <= 1:
            raise DataError(f"the metric {name} is {value} on sample {score.sample.id}. Return a fraction from 0 to 1.")
        return value

    of_sample.__name__ = name  # Its key in samples.jsonl.
    return of_sample


def _load(benchmark: Benchmark, subset: str, source: Source) -> Rows:
    place = f"{benchmark.name}/{subset}"
    try:
        rows = benchmark.load(subset, source)
    except SpatialTestsError:
        raise
    except Exception as cause:
        raise DataError(f"{place}: its load() failed: {describe(cause)}") from cause
    if not isinstance(rows, Rows):
        raise DataError(f"{place}: its load() returned a {type(rows).__name__}. Return Rows(samples, origin).")
    for sample in rows.samples:
        asked = sample.questions
        if not (isinstance(asked, tuple | list) and asked and all(isinstance(item, Question) for item in asked)):
            raise DataError(
                f"{place}, sample {shortened(sample.id)}: its questions must be a tuple of one Question or more."
            )
    samples = [_plain(sample, benchmark.subsets[subset]) for sample in rows.samples]
    for sample in samples:
        if fault := _fault_in(sample, benchmark.subsets[subset]):
            raise DataError(f"{place}, sample {shortened(sample.id)}: {fault}.")
    return replace(rows, samples=samples)


def _plain(sample: Sample, subset: Subset) -> Sample:
    """The sample with Python's own numbers for numpy's, and open slices spelt as thresholds.toml's are."""
    is_count = isinstance(sample.truth, Integral) and not isinstance(sample.truth, bool)
    slices = {key: str(value) for key, value in sample.slices.items()}
    slices = {key: value if subset.slices.get(key) else plain_label(value) for key, value in slices.items()}
    truth = int(str(sample.truth)) if is_count else sample.truth
    questions = tuple(map(_with_a_form, sample.questions))
    return replace(sample, questions=questions, truth=truth, cluster=str(sample.cluster), slices=slices)


def _fault_in(sample: Sample, subset: Subset) -> str | None:
    for key, values in subset.slices.items():
        if values and key in sample.slices and sample.slices[key] not in values:
            return f"its slice {key}={sample.slices[key]} is not among the subset's: {', '.join(values)}"
    for question in sample.questions:
        form = question.form
        if not all(isinstance(image, LazyImage) for image in question.images):
            return "its images must be a tuple of LazyImage.from_file(path), LazyImage.from_image(image) or LazyClip"
        if AnswerForm not in type(form).__mro__:
            return f"{shortened(repr(form), 60)} is no answer form. Give one such as Count(), with its brackets"
        if form.needs_judge and subset.metrics["accuracy"].needs != "judge":
            return 'free text needs Subset(metrics={"accuracy": Metric(needs="judge")})'
        if form.has_coordinates and not (subset.pointing and set(subset.pointing.parts) <= question.parts.keys()):
            return 'points need Subset(pointing=Pointing(parts=("question",))), and those parts in each Question'
        if wanted := form.expected_truth(sample.truth):
            return f"no reply can match the truth {shortened(repr(sample.truth), 60)}. Give {wanted}"
    return None


@dataclass(frozen=True)
class _OnlyReads(AnswerForm):
    """The form for any object with a `read` method."""

    reader: Any

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        return self.reader.read(text, cut_short=cut_short)


def _with_a_form(question: Question) -> Question:
    form = question.form
    only_reads = AnswerForm not in type(form).__mro__ and not isinstance(form, type) and hasattr(form, "read")
    return replace(question, form=_OnlyReads(form)) if only_reads else question
