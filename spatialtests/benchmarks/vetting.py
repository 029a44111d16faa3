"""Holds another package's benchmark to the interface, so that its mistakes break the run and decide no verdict."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral

from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.errors import DataError, SpatialTestsError, describe
from spatialtests.images import LazyImage
from spatialtests.printable import shortened
from spatialtests.reading import Choice, Count, FreeText, Measurement, Places, SceneForm, YesNo
from spatialtests.reading.units import known_unit
from spatialtests.records import Question, Sample, Score
from spatialtests.scoring.metrics import Metric
from spatialtests.scoring.paths import TruePath
from spatialtests.scoring.quantities import TrueQuantity
from spatialtests.scoring.regions import Mask, Shape
from spatialtests.scoring.scenes.truth import TrueScene
from spatialtests.scoring.targets import Target
from spatialtests.spelling import plain_label


def vetted(benchmark: Benchmark) -> Benchmark:
    subsets = {name: _with_vetted_metrics(subset) for name, subset in benchmark.subsets.items()}
    overall = _with_vetted_metrics(benchmark.overall)
    return replace(benchmark, subsets=subsets, overall=overall, load=partial(_load, benchmark))


def _with_vetted_metrics(subset: Subset) -> Subset:
    def is_ours(metric: Metric) -> bool:
        return getattr(metric.of_sample, "__module__", "").startswith("spatialtests.")

    theirs = {
        name: replace(one, of_sample=_bounded(name, one)) for name, one in subset.metrics.items() if not is_ours(one)
    }
    return replace(subset, metrics={**subset.metrics, **theirs})


def _bounded(name: str, metric: Metric) -> Callable[[Score], float | None]:
    def of_sample(score: Score) -> float | None:
        try:
            value = None if (found := metric.of_sample(score)) is None else float(found)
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
    samples = [_plain(sample, benchmark.subsets[subset]) for sample in rows.samples]
    for sample in samples:
        if fault := _fault_in(sample, benchmark.subsets[subset]):
            raise DataError(f"{place}, sample {shortened(sample.id)}: {fault}.")
    return replace(rows, samples=samples)


def _plain(sample: Sample, subset: Subset) -> Sample:
    """With Python's own numbers for numpy's, and open slices spelt as thresholds.toml's are."""
    is_count = isinstance(sample.truth, Integral) and not isinstance(sample.truth, bool)
    slices = {key: str(one) if subset.slices.get(key) else plain_label(str(one)) for key, one in sample.slices.items()}
    truth = int(str(sample.truth)) if is_count else sample.truth
    return replace(sample, truth=truth, cluster=str(sample.cluster), slices=slices)


def _fault_in(sample: Sample, subset: Subset) -> str | None:
    questions = sample.questions
    if not (isinstance(questions, tuple | list) and questions and all(isinstance(one, Question) for one in questions)):
        return "its questions must be a tuple of one Question or more"
    for key, values in subset.slices.items():
        if values and key in sample.slices and sample.slices[key] not in values:
            return f"its slice {key}={sample.slices[key]} is not among the subset's: {', '.join(values)}"
    for question in questions:
        images, form = question.images, question.form
        if not (isinstance(images, tuple | list) and all(isinstance(one, LazyImage) for one in images)):
            return "its images must be a tuple of LazyImage.from_file(path) or LazyImage.from_image(image)"
        if isinstance(form, type) or not callable(getattr(form, "read", None)):
            return f"{shortened(repr(form), 60)} is no answer form. Give one such as Count(), with its brackets"
        if isinstance(form, Choice) and (isinstance(form.options, str) or len(form.options) < 2):
            return 'give a Choice its options as one tuple: Choice(("left", "right"))'
        if isinstance(form, FreeText) and subset.metrics["accuracy"].needs != "judge":
            return 'free text needs Subset(metrics={"accuracy": Metric(needs="judge")})'
        if isinstance(form, Places) and not (subset.pointing and set(subset.pointing.parts) <= question.parts.keys()):
            return 'points need Subset(pointing=Pointing(parts=("question",))), and those parts in each Question'
        if wanted := _truth_wanted(form, sample.truth):
            return f"no reply can match the truth {shortened(repr(sample.truth), 60)}. Give {wanted}"
    return None


def _truth_wanted(form: object, truth: object) -> str | None:
    """None if it fits."""
    match form:
        case Choice():
            fits, wanted = isinstance(truth, str) and truth in form.answers, f"one of: {', '.join(form.answers)}"
        case YesNo():
            fits, wanted = isinstance(truth, str) and truth in ("yes", "no"), '"yes" or "no"'
        case Count():
            fits, wanted = type(truth) is int and truth >= 0, "an int"
        case Measurement():
            fits = isinstance(truth, TrueQuantity) and known_unit(form.unit).base == truth.quantity.unit
            wanted = f'TrueQuantity.of(value, "{form.unit}")'
        case Places():
            fits = isinstance(truth, TruePath) or (isinstance(truth, Target) and isinstance(truth.region, Mask | Shape))
            wanted = "Target(Mask.of(array))"
        case SceneForm():
            fits, wanted = isinstance(truth, TrueScene), "a TrueScene"
        case _:
            fits, wanted = isinstance(truth, str | int), "a str or an int"
    return None if fits else wanted
