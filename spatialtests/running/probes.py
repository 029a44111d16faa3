"""Probes ask a task's samples again in ways that only a model which looks at the image can cope with."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import ClassVar, Protocol

import numpy as np
from PIL import Image

from spatialtests.answers.form import swap_sides
from spatialtests.answers.metrics import Mean, Metric, group, measure, order_agreement
from spatialtests.answers.sample import Sample, Score
from spatialtests.benchmarks.definition import OVERALL, Benchmark, Subset
from spatialtests.core.depth_maps import DepthMap
from spatialtests.core.errors import DataError
from spatialtests.core.geometry import Size
from spatialtests.core.hashing import digest_of
from spatialtests.core.images import ImageHeader, LazyImage

_GREY = (128, 128, 128)


class Probe(Protocol):
    """A way to ask samples again, which gives a metric. Add one to `PROBES`, and thresholds.toml can gate that."""

    name: ClassVar[str]
    """Its name in the setting `measure`."""
    metric_name: ClassVar[str]
    description: ClassVar[str]
    """How a sample was asked again, as a failure words it."""
    requirement: ClassVar[str] = ""
    """Why a subset may not offer it."""
    is_a_gain: ClassVar[bool] = False
    """Whether its metric is a difference in accuracy. Any other is an agreement, which takes no skill."""
    works_on_drawings: ClassVar[bool] = False

    def is_offered_by(self, subset: Subset) -> bool: ...

    def apply(self, sample: Sample) -> Sample:
        """The sample as it is asked again."""

    def compare(self, first: Score, again: Score) -> float:
        """The metric's value, from the sample's own score and that of the changed one."""

    @property
    def metric(self) -> Metric:
        gain = self.is_a_gain
        return Metric(of_sample=measure(self.metric_name), probe=self.name, signed=gain, shows_skill=gain)


class BlankImages(Probe):
    """The same questions, with every image an even grey of the same size."""

    name, metric_name, description = "blank", "blank_gain", "shown a blank"
    is_a_gain = True

    def is_offered_by(self, subset: Subset) -> bool:
        return True

    def apply(self, sample: Sample) -> Sample:
        questions = tuple(question.map_images(_blank) for question in sample.questions)
        depth = sample.depth and _flat(sample.depth, sample.questions[0].images[0].size)
        return replace(sample, questions=questions, depth=depth)

    def compare(self, first: Score, again: Score) -> float:
        return (first.value or 0) - (again.value or 0)


class OptionOrders(Probe):
    """The same question, with its options in each other rotation."""

    name, metric_name, description = "order", "order_agreement", "with the options rotated"
    requirement = "It needs options that can be reordered."

    def is_offered_by(self, subset: Subset) -> bool:
        return subset.has_options

    def apply(self, sample: Sample) -> Sample:
        question = sample.questions[0]
        rotations = question.form.rotations(question.prompt)
        if not rotations:
            raise DataError(f"the prompt of sample {sample.id} does not list its options, so they cannot be reordered.")
        questions = tuple(replace(question.map_text(rewrite), form=form) for form, rewrite in rotations)
        if any(rotated.prompt == question.prompt for rotated in questions) and question.is_interleaved:
            raise DataError(f"sample {sample.id} has images between its options, so they cannot be reordered.")
        return replace(sample, questions=questions)

    def compare(self, first: Score, again: Score) -> float:
        return order_agreement(replace(first, readings=(*first.readings, *again.readings))) or 0.0

    @property
    def metric(self) -> Metric:
        """The agreement, which a benchmark that asks each sample in several orders has without the probe."""
        return replace(super().metric, of_sample=order_agreement)


class Mirror(Probe):
    """The same scene in a mirror: left and right must swap, points must mirror, and all else must stay."""

    name, metric_name, description = "mirror", "mirror_agreement", "shown the mirrored scene"
    requirement = "Only tabletop can be mirrored."
    works_on_drawings = True

    def is_offered_by(self, subset: Subset) -> bool:
        return subset.can_be_mirrored

    def apply(self, sample: Sample) -> Sample:
        """The mirrored sample. Where a side is the answer, that changes; elsewhere the question's sides swap."""
        question = sample.questions[0].map_images(LazyImage.mirrored)
        if not question.form.asks_for_a_side:
            parts = {name: swap_sides(text) for name, text in question.parts.items()}
            question = replace(question.map_text(swap_sides), parts=parts)
        form, truth = question.form.mirrored(sample.truth, question.images[0])
        depth = sample.depth and _flipped_depth(sample.depth)
        return replace(sample, questions=(replace(question, form=form),), truth=truth, depth=depth)

    def compare(self, first: Score, again: Score) -> float:
        plain, mirror = first.readings[0].answer, again.readings[0].answer
        if plain is None or mirror is None:
            return 0.0
        return float(first.sample.form.agree_in_mirror(plain, mirror, both_right=first.value == again.value == 1))


PROBES: dict[str, Probe] = {probe.name: probe for probe in (BlankImages(), OptionOrders(), Mirror())}


@cache
def definitions_of(benchmark: Benchmark) -> dict[str, Subset]:
    """What a benchmark's gates can measure: its own metrics, and those of the probes that each subset offers."""
    definitions = {}
    for name, subset in benchmark.subsets.items():
        offered = (probe for probe in PROBES.values() if probe.is_offered_by(subset))
        added = {probe.metric_name: probe.metric for probe in offered if probe.metric_name not in subset.metrics}
        definitions[name] = replace(subset, metrics={**subset.metrics, **added})
    metrics = dict(benchmark.overall.metrics)
    for probe in PROBES.values():
        subsets = [name for name in benchmark.subsets_behind(OVERALL) if probe.metric_name in definitions[name].metrics]
        if subsets:  # A gain is averaged as accuracy is, and an agreement over the subsets that have it.
            average = metrics["accuracy"].average if probe.is_a_gain else Mean(*map(group, subsets))
            metrics[probe.metric_name] = replace(probe.metric, average=average)
    return {**definitions, OVERALL: replace(benchmark.overall, metrics=metrics)}


def with_probe(name: str, scores: Sequence[Score], again: Sequence[Score]) -> list[Score]:
    """The scores, each with the probe's metric as a further measure."""
    probe = PROBES[name]
    return [
        replace(
            first,
            measures={**first.measures, probe.metric_name: probe.compare(first, second)},
            probed={**first.probed, name: second},
        )
        for first, second in zip(scores, again, strict=True)
    ]


def _blank(image: LazyImage) -> LazyImage:
    size = image.size
    return LazyImage(
        "a blank", digest_of("blank", _GREY, size), lambda: Image.new("RGB", size, _GREY), ImageHeader(size)
    )


def _flat(depth: DepthMap, size: Size) -> DepthMap:
    digest = digest_of("flat depth", depth.unit, size)
    return DepthMap("a blank", digest, depth.unit, lambda: np.ones((size.height, size.width), np.float32))


def _flipped_depth(depth: DepthMap) -> DepthMap:
    return replace(depth, digest=digest_of("mirrored", depth.digest), load=lambda: depth.load()[:, ::-1].copy())
