"""Where the processes of a run leave their results, for whichever one writes the report."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from spatialtests.board import WRITE_FAILED, Board
from spatialtests.drawings import Drawing
from spatialtests.gating.results import GateResult, Usage
from spatialtests.grading.judge import SECTION
from spatialtests.provenance import Tokens
from spatialtests.records import Receipt, Score
from spatialtests.reporting.gallery import Exhibit
from spatialtests.reporting.samples import sample_line


class Plan(NamedTuple):
    cached: int
    to_ask: int
    unloadable: Mapping[str, str]
    """Why a task or a gate cannot run, by its name."""


class Ledger:
    def __init__(self, board: Board) -> None:
        self._board = board

    def enter_plan(self, make: Callable[[], Plan]) -> None:
        """Only the first process counts, and the others wait for it, so that no new reply counts as cached."""
        self._board.once("plan", "", make)

    def enter_result(self, result: GateResult) -> None:
        self._board.post("result", result.name, result.model_dump())

    def enter_samples(
        self,
        task: str,
        scores: Sequence[Score],
        labels: Mapping[str, object] | None = None,
        *,
        extras: Iterable[Mapping[str, object]] | None = None,
        of_own_gate: bool = True,
    ) -> None:
        """`extras` has each sample's further keys. A task's own gate wins over `overall` and pools."""
        pairs = zip(scores, extras or [{}] * len(scores), strict=True)
        lines = (sample_line(task, score, {**(labels or {}), **extra}) for score, extra in pairs)
        self._board.write("samples" if of_own_gate else "samples-for-others", task, lines)
        if pictures := {picture.name: str(picture.held) for score in scores for picture in score.pictures}:
            self._board.post("pictures", task, pictures)

    def pictures(self, task: str) -> list[Drawing]:
        """They stay where they are, in the cache or beside a recording."""
        return [Drawing(name, Path(path)) for name, path in (self._board.note("pictures", task) or {}).items()]

    def enter_exhibit(self, exhibit: Exhibit) -> None:
        self._board.post("exhibit", exhibit.task, exhibit.model_dump())

    def exhibit(self, task: str) -> Exhibit | None:
        note = self._board.note("exhibit", task)
        return Exhibit.model_validate(note) if note else None

    @property
    def plan(self) -> Plan | None:
        note = self._board.note("plan")
        return Plan(*note) if note else None

    def result(self, gate: str) -> GateResult | None:
        note = self._board.note("result", gate)
        return GateResult.model_validate(note) if note else None

    def sample_lines(self, task: str) -> Iterator[str]:
        own = self._board.path("samples", task)
        with (own if own.exists() else self._board.path("samples-for-others", task)).open(encoding="utf-8") as lines:
            yield from lines

    def scores_of(self, task: str) -> dict[str, float]:
        return {line["id"]: line["score"] for line in map(json.loads, self.sample_lines(task))}

    @property
    def tokens(self) -> Tokens | None:
        """What this run's requests cost."""
        entries = (entry.split(":") for entry in self._board.logged("tokens"))
        return Tokens.sum_of(Receipt(int(prompt), int(completion)) for _, prompt, completion in entries)

    @property
    def judging(self) -> "Ledger":
        """The judges' own counts."""
        return Ledger(self._board.section(SECTION))

    @property
    def judge_usage(self) -> Usage | None:
        judging = self.judging
        return Usage(asked=judging.asked, reused=judging.reused, tokens=judging.tokens) if judging.planned else None

    @property
    def planned(self) -> int:
        """Distinct requests that there are for the judges, cached ones too."""
        return len(self._board.logged("planned"))

    @property
    def a_write_failed(self) -> bool:
        return self._board.is_claimed(WRITE_FAILED)

    @property
    def trouble(self) -> str | None:
        """Why a server's requests are being retried just now."""
        reason: str | None = self._board.note("trouble")
        return reason

    @property
    def estimated(self) -> int:
        """Depth maps that were made in this run."""
        return len(self._board.logged("estimated"))

    @property
    def asked(self) -> int:
        """Distinct requests that were sent to the model."""
        return len(self._board.logged("asked"))

    @property
    def settled(self) -> int:
        """Requests of the plan's `to_ask` that have a reply or a failure."""
        return self._board.tally("settled")

    @property
    def reused(self) -> int:
        """Distinct requests whose replies came from an earlier run."""
        return len(self._board.logged("used") - self._board.logged("asked"))
