"""IR3D-Bench's CLIP scores: how alike the names of paired objects are to a text encoder."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from spatialtests.answers.sample import Score
from spatialtests.answers.scene.matching import match
from spatialtests.answers.scene.objects import TRAITS, Scene, TrueScene

_MEASURES = tuple(f"clip_{name}" for name in (*TRAITS, "overall"))

_Wording = list[list[tuple[str, str]]]
"""For each pair of objects and each measure, the answer's words and the true ones."""


def with_clip_scores(scores: Sequence[Score], embed: Callable[[list[str]], Sequence[Any]]) -> list[Score]:
    """The scores with their CLIP measures added. `embed` gives a unit vector for each text."""
    wordings = list(map(_wording, scores))
    names = list({text for wording in wordings for pair in wording for texts in pair for text in texts})
    vectors = dict(zip(names, embed(names), strict=True))

    def alike(answered: str, true: str) -> float:
        return min(max(round(float(vectors[answered] @ vectors[true]), 5), 0), 1)

    def measures(wording: _Wording) -> dict[str, float]:
        return {
            name: fmean(alike(*pair[number]) for pair in wording) if wording else 0.0
            for number, name in enumerate(_MEASURES)
        }

    pairs = zip(scores, wordings, strict=True)
    return [replace(score, measures={**score.measures, **measures(wording)}) for score, wording in pairs]


def _wording(score: Score) -> _Wording:
    answer, truth = score.readings[0].answer, score.sample.truth
    if not (isinstance(answer, Scene) and isinstance(truth, TrueScene)):
        return []
    pairs = ((answer.objects[pair.answered], truth.objects[pair.true]) for pair in match(answer, truth))
    return [
        [*zip((trait or "none" for trait in one.traits), true.traits, strict=True), (one.name.lower(), true.name)]
        for one, true in pairs
    ]
