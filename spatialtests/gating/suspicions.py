"""Signs that a score is not what it seems. They are shown beside it, whatever the verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from spatialtests.gate import Gate
from spatialtests.gating.misses import shown
from spatialtests.gating.passing import FEWEST_SAMPLES, NEARLY_ALL
from spatialtests.printable import shortened
from spatialtests.records import Score
from spatialtests.scoring.changes import Baseline, change_of, text_of
from spatialtests.scoring.metrics import Scores

_LITTLE = 0.2


def suspicions(gate: Gate, scores: Scores, baseline: Baseline | None) -> Iterator[str]:
    if gate.is_pooled:  # Its members have them.
        return
    for task in gate.tasks:
        if sameness := _one_answer(scores[task.subset]):
            yield f"{task.name}: the model gave one answer to nearly everything: {sameness}. Does it see the images?"
    if len({task.draws for task in gate.tasks}) > 1:
        yield f"{gate.name} mixes subsets that were answered in words with subsets that were drawn."
    yield from filter(None, (_lax_score(task.name, scores[task.subset]) for task in gate.tasks))
    if baseline and baseline.other_weights and all(change_of(*pair[1:]) == "same" for pair in baseline.pairs(scores)):
        yield (
            f"{gate.name}: every reply is identical to the baseline's, though the weights differ. "
            "Were the new weights loaded?"
        )


def _lax_score(name: str, scores: Sequence[Score]) -> str | None:
    """Fréchet success can be had by hardly moving, and a mask's precision by painting next to nothing."""
    means = {key: fmean(one.measures.get(key, 0) for one in scores) for key in scores[0].measures}
    accuracy = fmean(one.value or 0 for one in scores)
    if 0 < accuracy <= means.get("stand_still", 0):
        return f"{name}: never leaving the start scores {means['stand_still']:.3f}, and the model {accuracy:.3f}."
    if means.get("mask_recall", 1) < _LITTLE * accuracy:
        return f"{name}: the masks cover only {means['mask_recall']:.1%} of the true regions. Gate mask_iou too."
    return None


def _one_answer(scores: Sequence[Score]) -> str | None:
    """One answer in many wordings, or one wording that is an answer only to some questions."""
    if len(scores) < FEWEST_SAMPLES:
        return None
    readings = [reading for score in scores for reading in score.readings]
    answers = Counter(shown(reading.answer) for reading in readings if reading.answer is not None)
    for counts in (answers, Counter(text_of(reading).strip() for reading in readings)):
        for said, times in counts.most_common(1):
            if times >= NEARLY_ALL * len(readings):
                return f'"{shortened(str(said), 60)}" in {times} of {len(readings)} replies'
    return None
