"""Puts a plan's samples in a random order of their photos, and cuts that into steps."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from spatialtests.answers.sample import Sample, Score
from spatialtests.core.hashing import digest_of
from spatialtests.engine.plan import RunPlan
from spatialtests.gating.gate import Gate, members_of
from spatialtests.running.replies import TaskSamples

_STEPS = 32
"""In a round. The tests are fed after each, so a run asks about a step more than it needs."""


class OrderedSamples:
    """The samples of some gates, by the rank of their photo."""

    def __init__(self, plan: RunPlan, gates: Sequence[Gate], *, seed: str) -> None:
        self._plan = plan
        self._by_photo: dict[str, dict[str, list[Sample]]] = defaultdict(lambda: defaultdict(list))
        for name in sorted({task.name for member in members_of(gates) for task in member.all_tasks}):
            for sample in plan.data[name].samples:
                self._by_photo[sample.cluster][name].append(sample)
        self._photos = sorted(self._by_photo, key=lambda photo: digest_of(seed, photo))
        self.order = {photo: rank for rank, photo in enumerate(self._photos)}

    def steps(self, gates: Sequence[Gate], ranks: range) -> dict[int, TaskSamples]:
        """Those gates' samples on the photos of these ranks. The keys say how many photos the order has by then."""
        tasks = {task.name: task for member in members_of(gates) for task in member.all_tasks}
        size, steps = max(len(ranks) // _STEPS, 1), {}
        for start in ranks[::size]:
            stop = min(start + size, ranks.stop)
            parts = (part for photo in self._photos[start:stop] for part in self._by_photo[photo].items())
            if step := [(tasks[name], samples) for name, samples in parts if name in tasks]:
                steps[stop] = step
        return dict(steps)

    def among_the_first(self, photos: int, task: str, scores: Iterable[Score]) -> list[Score]:
        """Those of a task's scores that lie on the first photos, in the order of its data."""
        by_id = {score.sample.id: score for score in scores if self.order[score.sample.cluster] < photos}
        return [by_id[sample.id] for sample in self._plan.data[task].samples if sample.id in by_id]
