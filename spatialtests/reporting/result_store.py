"""Where the processes of a run leave their results, for whichever one writes the report."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from spatialtests.answers.sample import Score
from spatialtests.core.drawings import Drawing
from spatialtests.core.records import Receipt
from spatialtests.core.run_dir import RunDir, SharedFiles, SharedValues
from spatialtests.gating.results import EarlyStop, GateResult, Usage
from spatialtests.reporting.page.gallery import Gallery
from spatialtests.reporting.samples import sample_line
from spatialtests.running.judging.judge import JUDGE
from spatialtests.running.provenance import Tokens


class Workload(NamedTuple):
    """What a run has to do, as the progress line needs it."""

    cached: int
    to_ask: int
    unloadable: dict[str, str]
    """Why a task or a gate cannot run, by its name."""


class ResultStore:
    """The results in a run's temporary folder."""

    def __init__(self, run_dir: RunDir) -> None:
        self.run_dir, folder = run_dir, run_dir.folder
        self.workload = SharedValues(folder, "workload", Workload)
        self.early_stop = SharedValues(folder, "early-stop", EarlyStop)
        self.results = SharedValues(folder, "result", GateResult)
        """Each gate's result."""
        self.galleries = SharedValues(folder, "gallery", Gallery)
        """Each task's gallery."""
        self.counted = SharedValues(folder, "counted", dict[str, list[str]])
        """For each gate, the ids of the samples that count in it, by task."""
        self._samples, self._samples_for_others = (SharedFiles(folder, name) for name in ("samples", "others-samples"))
        self._pictures = SharedValues(folder, "pictures", dict[str, str])

    def add_samples(
        self, task: str, scores: Sequence[Score], keys: Iterable[Mapping[str, object]], *, of_own_gate: bool = True
    ) -> None:
        """Store a task's lines, each with its further `keys`. A task's own gate wins over `overall` and pools."""
        lines = (sample_line(task, score, more) for score, more in zip(scores, keys, strict=True))
        (self._samples if of_own_gate else self._samples_for_others).write(lines, task)
        if pictures := {picture.name: str(picture.held) for score in scores for picture in score.pictures}:
            self._pictures.put(pictures, task)

    def pictures(self, task: str) -> list[Drawing]:
        """The pictures drawn for a task. They stay where they are, in the cache or beside a recording."""
        return [Drawing(name, Path(path)) for name, path in (self._pictures.get(task) or {}).items()]

    def sample_lines(self, task: str) -> Iterator[str]:
        own = self._samples.path(task)
        with (own if own.exists() else self._samples_for_others.path(task)).open(encoding="utf-8") as lines:
            yield from lines

    def scores_of(self, task: str) -> dict[str, float]:
        return {line["id"]: line["score"] for line in map(json.loads, self.sample_lines(task))}

    @property
    def usage(self) -> Usage:
        return _usage(self.run_dir)

    @property
    def judge_usage(self) -> Usage | None:
        judging = self.run_dir.section(JUDGE)
        return _usage(judging) if judging.planned.members() else None


def _usage(run_dir: RunDir) -> Usage:
    """Distinct requests that were sent, those whose replies came from an earlier run, and what the former cost."""
    entries = (entry.split(":") for entry in run_dir.tokens.members())
    tokens = Tokens.sum_of(Receipt(int(prompt), int(completion)) for _, prompt, completion in entries)
    keys = run_dir.asked.members()
    asked = len(keys)
    keys.update(run_dir.used.words())
    return Usage(asked=asked, reused=len(keys) - asked, tokens=tokens)
