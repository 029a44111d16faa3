"""Pairs today's rows with the baseline's, and decides whether what has changed leaves a fair comparison."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from spatialtests.answers.sample import Score
from spatialtests.core.errors import BaselineError
from spatialtests.core.printable import listed_samples
from spatialtests.gating.baselines.same_data import Conditions, SampleData
from spatialtests.gating.changes import RowChanges
from spatialtests.gating.gate import Gate
from spatialtests.running.task import Task

_NAMED = 3

_MOST_OVERTURNED, _FEWEST_OVERTURNED = 0.25, 8
"""The share of a baseline's rows that new labels may turn from right to wrong, and the count that is never too many."""


@dataclass(frozen=True)
class CurrentRows:
    """One task's data in the run that is compared."""

    asked: Mapping[str, SampleData]
    ids: Collection[str]
    """The ids of all rows, those that are excluded or beyond the limit too."""
    prompt_version: int
    excluded: Collection[str] = ()
    limit: int | None = None


class RowMatch:
    """Which of the baseline's rows answers each of today's. A row whose label alone has changed is the same row."""

    def __init__(
        self, before: Mapping[str, SampleData], conditions: Conditions, now: CurrentRows, *, can_rescore: bool = True
    ) -> None:
        self._before, self._conditions, self._now, self._can_rescore = before, conditions, now, can_rescore
        self.pairs = {row: row for row in now.asked if row in before and self._is_alike(row, row)}
        """The baseline's id for each of today's that it has."""
        self.pairs |= self._renumbered()
        self.unmatched = [row for row in now.asked if row not in self.pairs]
        unused = before.keys() - {*self.pairs.values(), *now.excluded}
        # Under a limit, a row that has moved beyond it cannot be told from one that is gone.
        is_whole = all(row in now.asked or row in now.excluded for row in now.ids)
        labels = ((row, before[then].truth, now.asked[row].truth) for row, then in self.pairs.items())
        self.changes = RowChanges(
            relabelled={row: (old, new) for row, old, new in labels if old != new},
            altered=[row for row in self.unmatched if row in unused],
            removed=[
                row for row in before if row in unused and (row not in now.ids or (is_whole and row in self.pairs))
            ],
        )

    def _is_alike(self, then: str, row: str) -> bool:
        old, new = self._before[then], self._now.asked[row]
        if old.truth != new.truth:  # The reply counts against the new label only if the options have not moved.
            return self._can_rescore and old.question_hash is not None and old.asks_as(new)
        if self._conditions.prompt_version != self._now.prompt_version:  # The wording that changed is ours.
            old = old.model_copy(update={"question_hash": None})
        return old.asks_as(new)

    def _renumbered(self) -> dict[str, str]:
        """The rows that have only changed their id, as all later ones do when a file without ids loses a row."""
        spare = defaultdict(list)
        for then, data in self._before.items():
            if then not in self.pairs and data.images_hash and data.question_hash:
                spare[data.images_hash, data.question_hash].append(then)
        found = {}
        for row, data in self._now.asked.items():
            alike = spare.get((data.images_hash or "", data.question_hash or ""))
            if row not in self.pairs and alike and self._is_alike(alike[0], row):
                found[row] = alike.pop(0)
        return found

    def check_enough_is_left(self, name: str) -> None:
        """Refuse a baseline that was made on less of the data, or of which most has been replaced."""
        limit = self._baselines_limit
        if limit and self.unmatched and limit < (self._now.limit or len(self._now.ids)):
            raise BaselineError(
                f"the baseline of {name} was made with --limit={limit}, and has only {len(self.pairs)} of this run's "
                f"{len(self._now.asked)} samples."
            )
        replaced = min(len(self.changes.altered) + len(self.changes.removed), len(self.unmatched))
        if not self.pairs or replaced > len(self.pairs):
            raise BaselineError(f"the data of {name} is not the baseline's: {self.differences}.")

    def check_labels(self, gate: Gate, task: Task, scores: Sequence[Score], stored: Mapping[str, float | None]) -> None:
        """Refuse labels that look scrambled, against which a model that guesses is as good as the baseline.

        `scores` are the baseline's, by today's labels, and `stored` has those of its own day, by its own ids.
        Those that a judge is to grade say nothing yet.
        """
        now = {one.sample.id: one.value or 0 for one in scores if one.sample.id in self.changes.relabelled}
        lost = {row: (stored[self.pairs[row]] or 0) - value for row, value in now.items()}
        overturned = [row for row, credit in lost.items() if credit > 0]
        is_many = sum(lost[row] for row in overturned) > max(_MOST_OVERTURNED * len(scores), _FEWEST_OVERTURNED)
        if is_many and "judge" not in gate.helpers_of(task):
            raise BaselineError(
                f"the labels of {task.name} look scrambled: they turn the baseline from right to wrong on "
                f"{listed_samples(overturned, _NAMED)} of {len(scores)}."
            )

    def check_removals(self, gate: Gate, task: Task, rows: Mapping[str, int]) -> None:
        """Refuse data that has shrunk, unless the thresholds file says so. `rows` has its length, by subset."""
        removed, count = self.changes.removed, rows[task.subset]
        if not removed or (not self._baselines_limit and count >= len({*self._before, *self._now.excluded})):
            return
        # A file that was cut short lacks its last rows, and an old or rough min_samples must not let that through.
        looks_cut = list(self._before)[-len(removed) :] == removed
        stated = (task.fewest_rows, count), (gate.fewest_rows, sum(rows[own.subset] for own in gate.tasks))
        if not any(least == size if looks_cut else least <= size for least, size in stated if least is not None):
            gone = listed_samples(removed, _NAMED)
            raise BaselineError(f"{task.name} lacks {gone} of its baseline. {how_to_remove_rows(task, count)}")

    @property
    def _baselines_limit(self) -> int | None:
        """The limit that the baseline was made with, if that may have left rows out."""
        limit = self._conditions.limit
        return limit if limit and len(self._before) + len(self._conditions.excluded) >= limit else None

    @property
    def differences(self) -> str:
        """All that has changed, or "" if the data is the same."""
        changes, altered = self.changes, set(self.changes.altered)
        labels = changes.relabelled.items()
        found = {
            "the label changed": [f"{row} from {json.dumps(old)} to {json.dumps(new)}" for row, (old, new) in labels],
            "the images changed": [row for row in changes.altered if self._has_other_images(row)],
            "the question changed": [row for row in changes.altered if not self._has_other_images(row)],
            "the id changed": [row for row, then in self.pairs.items() if row != then],
            "the row is gone": changes.removed,
            "the row is new": [row for row in self.unmatched if row not in altered],
        }
        return "; ".join(f"{what} for {listed_samples(samples, _NAMED)}" for what, samples in found.items() if samples)

    def _has_other_images(self, row: str) -> bool:
        return self._before[row].images_hash not in (None, self._now.asked[row].images_hash)


def how_to_remove_rows(task: Task, rows: int) -> str:
    return (
        "Restore the data. If rows were removed on purpose, name them under exclude, or set "
        f"min_samples = {rows} in [{task.benchmark.name}.{task.label}]."
    )
