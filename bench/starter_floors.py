"""Writes the shipped thresholds.toml: floors just above what a blind model gets.

    python bench/starter_floors.py [SPHERE_FOLDER [CLEVR_VAL_SCENES_JSON]] > thresholds.toml

SPHERE's rows come from the hub, or from a folder as for --data. So do IR3D-Bench's, or from CLEVR's file of scenes.
"""

import json
import math
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from spatialtests.answers.sample import Sample, Score
from spatialtests.answers.scene.form import SceneForm
from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.ir3d.clevr import ClevrScene
from spatialtests.benchmarks.registry import all_benchmarks

HEADER = """\
# Each table is a gate, and `pytest --model=PATH` runs them all. Scores are fractions.
#
# These floors catch a model that is not using the image, and no more. For real ones, take a release that you accept:
#   pytest --model=ACCEPTED_MODEL --snapshot-update
#   spatialtests calibrate spatialtests-report
#
# Each floor is the blind score beside it plus 1.645 standard errors of guessing, rounded up, so that a blind model
# clears a full gate in about 1 run of 20 at most. A blind score is:
#   tabletop   chance, since every prompt has each answer equally often; for pointing, the best fixed point
#   sphere     the commonest count; else the offered option that is most often true in the subset, among
#              options that recur 10 times or more ("the same size" in any words is one); else chance
#   cv_bench   chance with the fewest options that a row has
#   blink      the best constant letter on the val split's answer key
# On RoboSpatial's two yes-or-no categories it is "Yes", which is true in 165 of their 228 rows.
# The blind scores of RefSpatial, RoboSpatial's context and RefCOCO are not known, so those gates only measure.
# Blind SPHERE scores know the subset's answer statistics, so some floors lie above small models' published scores.
# For a 3D scene, it is that of naming every object rightly and piling all up at the origin.
# bench/starter_floors.py writes this file.
#
# Left out, since they cannot run unattended: BLINK's test split, whose answers only its authors hold, and SSRBench,
# which needs a judge and images that you collect (see docs/benchmarks/ssrbench.md). So is SpatialGen-Bench, on which
# a blind model's score is not known. For the benchmarks that are not here, see docs/benchmarks/index.md."""

BEST_BLINK_LETTER = {
    "art_style": 0.530,
    "counting": 0.258,
    "forensic_detection": 0.265,
    "functional_correspondence": 0.331,
    "iq_test": 0.267,
    "jigsaw": 0.527,
    "multi_view_reasoning": 0.556,
    "object_localization": 0.566,
    "relative_depth": 0.516,
    "relative_reflectance": 0.388,
    "semantic_correspondence": 0.324,
    "spatial_relation": 0.538,
    "visual_correspondence": 0.297,
    "visual_similarity": 0.526,
}
NOTES = {"relative_reflectance": ", on the key from before the hub's correction of 2025-09-03"}
WITH_UNKNOWN_TARGETS = ("refspatial", "refspatial_expand", "robospatial", "refcoco", "refcoco_plus", "refcocog")
CV_BENCH_SOURCES = {"count": {"ADE20K": 342, "COCO": 446}, "relation": {"ADE20K": 291, "COCO": 359}}


def kind_of(option):
    return "same" if re.search(r"\b(same|equal|equally|similar|similarly|difference)\b", option) else option


def blind_chances(samples):
    """How likely the best blind strategy is to get each sample right."""
    if isinstance(samples[0].truth, int):
        return [max(Counter(sample.truth for sample in samples).values()) / len(samples)] * len(samples)
    offers = [[kind_of(answer) for answer in sample.questions[0].form.answers] for sample in samples]
    offered = Counter(kind for kinds in offers for kind in kinds)
    true = Counter(kind_of(sample.truth) for sample in samples)
    chances = []
    for sample, kinds in zip(samples, offers, strict=True):
        rates = [true[kind] / offered[kind] if offered[kind] >= 10 else 1 / len(kinds) for kind in kinds]
        picks = [kind for kind, rate in zip(kinds, rates, strict=True) if rate == max(rates)]
        chances.append(picks.count(kind_of(sample.truth)) / len(picks))
    return chances


def best_fixed_point(samples):
    """Whether each sample's target holds the pixel that most of the targets hold."""
    masks = np.array([sample.truth.region.load().ravel() for sample in samples])
    return masks[:, masks.sum(axis=0).argmax()].astype(float).tolist()


def known_rate(rate, sources):
    rows = [{"source": source} for source, count in sources.items() for _ in range(count)]
    return [Score(Sample(str(number), (), "", "", slices), (), rate) for number, slices in enumerate(rows)]


def blind_scores(benchmark, subset, sphere_folder):
    size = benchmark.subsets[subset].size
    if benchmark.name == "blink":
        return known_rate(BEST_BLINK_LETTER[subset], {"": size})
    if benchmark.name == "cv_bench":
        return known_rate(0.25 if subset == "count" else 0.5, CV_BENCH_SOURCES.get(subset, {"Omni3D": size}))
    if benchmark.name in WITH_UNKNOWN_TARGETS:
        return None if benchmark.subsets[subset].pointing else known_rate(165 / 228, {"": size})
    samples = benchmark.load(subset, Source(sphere_folder)).samples
    chances = best_fixed_point(samples) if benchmark.subsets[subset].pointing else blind_chances(samples)
    return [Score(sample, (), chance) for sample, chance in zip(samples, chances, strict=True)]


def table(benchmark, gate, scores):
    if None in scores.values():
        return f"[{benchmark.name}.{gate}]"
    terms = benchmark.gates[gate].metrics["accuracy"].terms(scores)
    blind = round(math.fsum(term.value * term.weight for term in terms), 9)
    error = math.sqrt(blind * (1 - blind) * math.fsum(term.weight**2 for term in terms))
    floor = math.ceil(100 * (blind + 1.645 * error)) / 100
    return f"[{benchmark.name}.{gate}]\naccuracy = {floor:.2f}  # blind: {blind:.3f}{NOTES.get(gate, '')}"


def scene_table(gate, truths):
    """Distances vary far less than right-or-wrong scores, so the standard error is their own."""
    blind = [SceneForm(truth.shape_camera).chance(truth, None)["pixel_distance"] for truth in truths]
    ceiling = math.floor(100 * (np.mean(blind) - 1.645 * np.std(blind) / math.sqrt(len(blind)))) / 100
    return (
        f"[{gate}]\naccuracy = {1 - ceiling:.2f}  # blind: {1 - np.mean(blind):.3f}\n"
        f"pixel_distance = {{ max = {ceiling:.2f} }}"
    )


def true_scenes(name, subset, clevr_file=None):
    if clevr_file:
        return [ClevrScene.model_validate(one).truth() for one in json.loads(Path(clevr_file).read_text())["scenes"]]
    return [sample.truth for sample in all_benchmarks()[name].load(subset, Source()).samples]


def main(sphere_folder=None, clevr_file=None):
    tables = [HEADER]
    for name in ("tabletop", "sphere", "cv_bench", "blink", *WITH_UNKNOWN_TARGETS):
        benchmark = all_benchmarks()[name]
        subsets = [one for one in benchmark.subsets if one != "reconstruction"]
        scores = {one: blind_scores(benchmark, one, sphere_folder and Path(sphere_folder)) for one in subsets}
        tables += [table(benchmark, subset, {subset: part}) for subset, part in scores.items()]
        tables.append(table(benchmark, "overall", scores))
    tables.append(scene_table("tabletop.reconstruction", true_scenes("tabletop", "reconstruction")))
    tables.append(scene_table("ir3d.test", true_scenes("ir3d", "test", clevr_file)))
    print("\n\n".join(tables))


if __name__ == "__main__":
    main(*sys.argv[1:])
