"""Follows a run's checks as the photos come in, and says which tasks are still needed and when the run may end."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from spatialtests.answers.metrics import Scores, UndefinedMetricError
from spatialtests.core.settings import BLOCK
from spatialtests.gating.gate import ALARM, DROPS, Gate
from spatialtests.gating.pools import acting_as_pools
from spatialtests.gating.sequential.betting import BettingTest
from spatialtests.gating.sequential.checks import Losses, SequentialCheck
from spatialtests.gating.verdict import why_unscored

RISK = 0.01
"""The chance that a stopped run passes where the full run would block, and again that of the reverse."""

_RISK_ON_THE_MEAN = 0.05
"""That of passing a margin on unlimited scenes. There the sequential test is the verdict, with its usual confidence."""

_SHARES_OF_BLOCKS = {"pool's max_drop": 2, f"pool's {ALARM}": 2, "drop": 4, "other": 1}

_ROUNDS, _LEAST_ROUND = 20, 128

CheckOutcome = Literal["pass", "block", "inconclusive", "needs all"]


class MonitoredGate(NamedTuple):
    """A gate with its checks."""

    gate: Gate
    checks: Sequence[SequentialCheck]
    accuracy: Losses
    """The samples behind its score."""


def rounds_of(photos: int) -> list[range]:
    """The ranks of each round. Tasks leave only between rounds, so that no batch depends on who was how quick."""
    size = max(photos // _ROUNDS, _LEAST_ROUND)
    return [range(start, min(start + size, photos)) for start in range(0, photos, size)]


class CheckProgress:
    """How far one check has come."""

    def __init__(self, check: SequentialCheck, order: Mapping[str, int], *, block_risk: float, not_before: int) -> None:
        self.check, losses = check, check.losses
        ranks = [order[losses.photos[place]] for place in losses.weights]
        self.ranks, photo_of = np.unique(ranks, return_inverse=True)
        self._photo_of = dict(zip(losses.weights, photo_of.tolist(), strict=True))
        weights = np.bincount(photo_of, list(losses.weights.values())).astype(float)
        self.losses = np.zeros(len(weights))
        """The weighted loss of each photo in `ranks`, as far as it is recorded."""
        self._tests: dict[CheckOutcome, BettingTest] = {}
        if check.to_block:
            self._tests["block"] = BettingTest(check.to_block, "fails", weights, risk=block_risk)
        if check.to_pass:
            risk = _RISK_ON_THE_MEAN if check.to_pass.is_on_the_mean else RISK
            self._tests["pass"] = BettingTest(check.to_pass, "holds", weights, risk=risk)
        self._fed, self._not_before = 0, max(not_before, _first_complete(losses, order))
        self.finding: CheckOutcome | None = None
        self.photos = len(order)
        """How many photos of the whole order the finding takes."""

    def record(self, scores: Scores) -> None:
        losses = self.check.losses
        for subset, part in scores.items():
            for score in part:
                if (place := (subset, score.sample.id)) in losses.photos and (loss := losses.of(place, score)):
                    self.losses[self._photo_of[place]] += losses.weights[place] * loss

    def advance(self, photos: int) -> None:
        """Bet on all that is recorded of the order's first `photos`."""
        known = int(np.searchsorted(self.ranks, photos))
        if self.finding or known == self._fed:
            return
        counts = {finding: test.feed(self.losses[self._fed : known]) for finding, test in self._tests.items()}
        self._fed, last = known, len(self.ranks)
        is_on_the_mean = bool(self.check.to_block and self.check.to_block.is_on_the_mean)
        proofs = {finding: count for finding, count in counts.items() if count and (count < last or is_on_the_mean)}
        if proofs:
            self.finding = min(proofs, key=proofs.__getitem__)
        elif known == last and is_on_the_mean:
            self.finding = "inconclusive" if self.check.to_pass else "pass"
        elif known == last:
            self.finding = self._on_all_photos()
        if self.finding:
            self.photos = max(int(self.ranks[proofs.get(self.finding, last) - 1]) + 1, self._not_before)

    def _on_all_photos(self) -> CheckOutcome:
        if self.check.to_block and not self.check.to_block.holds(self.losses):
            return "block"
        return "pass" if self.check.to_pass and self.check.to_pass.holds(self.losses) else "needs all"


class Monitor:
    """The state of a run's gates, after the first `photos` of the order."""

    def __init__(self, gates: Sequence[MonitoredGate], order: Mapping[str, int]) -> None:
        self.photos = 0
        self._gates = {one.gate.name: one.gate for one in gates}
        self._shown_from = {one.gate.name: _first_complete(one.accuracy, order) for one in gates}
        risks = iter(_block_risks(gates))
        self.progress = {
            gate.name: [
                CheckProgress(check, order, block_risk=next(risks), not_before=self._shown_from[gate.name])
                for check in checks
            ]
            for gate, checks, _ in gates
        }
        self._withdrawn: set[str] = set()

    def wanted_tasks(self) -> set[str]:
        """The tasks of the next round. A gate with nothing to prove is measured for as long as the run goes on."""
        gates = (gate for name, gate in self._gates.items() if self._is_open(name) or not self._proofs(name))
        return {task.name for gate in gates if not self.needs_all(gate.name) for task in gate.tasks}

    def gates_fed_by(self, tasks: Collection[str]) -> list[Gate]:
        gates = (gate for name, gate in self._gates.items() if not self.needs_all(name))
        return [gate for gate in gates if all(task.name in tasks for task in gate.tasks)]

    def record(self, gate: Gate, scores: Scores) -> None:
        """Take a gate's scores on the next photos. One that cannot be scored is left to the ordinary verdict."""
        try:
            if why_unscored(scores):
                raise UndefinedMetricError("some samples have no score")
            for progress in self.progress[gate.name]:
                progress.record(scores)
        except UndefinedMetricError:
            self._withdrawn.add(gate.name)

    def advance(self, gates: Iterable[Gate], photos: int) -> bool:
        """Go on to that many photos, of which these gates' scores are recorded. Returns whether the run may end.

        If so, `photos` is set back to the very photo at which it could.
        """
        earlier, self.photos = self.photos, photos
        for gate in (gate for gate in gates if gate.name not in self._withdrawn):
            for progress in self.progress[gate.name]:
                progress.advance(photos)
        if blocks := [one.photos for name in self._gates for one in self._blocking(name)]:
            self.photos = min(blocks)
        elif any(map(self._is_open, self._gates)):
            return False
        elif not any(map(self.needs_all, self._gates)):
            needed = (one.photos for name in self._gates for one in self._proofs(name))
            self.photos = max(earlier, *self._shown_from.values(), *needed)
        return True

    @property
    def is_blocked(self) -> bool:
        return any(map(self._blocking, self._gates))

    def findings(self, name: str) -> list[tuple[SequentialCheck, CheckOutcome | None]]:
        return [(one.check, self._finding(one)) for one in self.progress[name]]

    def has_passed(self, name: str) -> bool:
        """Whether all that the gate needs is proven, or found inconclusive where that does not block."""
        return not (self._is_open(name) or self.needs_all(name) or self._blocking(name))

    def needs_all(self, name: str) -> bool:
        """Whether only the ordinary verdict, on all of its samples, can decide the gate."""
        return name in self._withdrawn or "needs all" in map(self._finding, self.progress[name])

    def can_be_shown(self, name: str) -> bool:
        return self._shown_from[name] <= self.photos

    def _is_open(self, name: str) -> bool:
        is_proven = self.can_be_shown(name) and all(map(self._finding, self._proofs(name)))
        return not (is_proven or self.needs_all(name))

    def _proofs(self, name: str) -> list[CheckProgress]:
        return [one for one in self.progress[name] if one.check.to_pass]

    def _blocking(self, name: str) -> list[CheckProgress]:
        blocking = ("block", "inconclusive") if self._gates[name].settings.inconclusive == BLOCK else ("block",)
        return [one for one in self.progress[name] if self._finding(one) in blocking]

    def _finding(self, progress: CheckProgress) -> CheckOutcome | None:
        return progress.finding if progress.photos <= self.photos else None


def _first_complete(losses: Losses, order: Mapping[str, int]) -> int:
    """After how many photos each group of samples has one."""
    return 1 + max(min(order[losses.photos[place]] for place in group) for group in losses.groups)


def _block_risks(gates: Sequence[MonitoredGate]) -> list[float]:
    """Each check's share of the risk of a wrong block. Passes need no shares, since all must be proven."""
    pools = acting_as_pools([one.gate for one in gates])

    def kind(gate: Gate, check: SequentialCheck) -> str:
        if check.threshold is None or check.threshold.kind not in DROPS:
            return "other"
        return f"pool's {check.threshold.kind}" if gate.name in pools and not check.threshold.where else "drop"

    checks = [(gate, check) for gate, own, _ in gates for check in own]
    counts = Counter(kind(gate, check) for gate, check in checks if check.to_block)
    total = sum(_SHARES_OF_BLOCKS[name] for name in counts)

    def risk(gate: Gate, check: SequentialCheck) -> float:
        if check.to_block is None:
            return 0
        if check.to_block.is_on_the_mean and check.to_pass is None:  # It is the alarm itself.
            return gate.alarm_level
        return RISK * _SHARES_OF_BLOCKS[kind(gate, check)] / total / counts[kind(gate, check)]

    return [risk(gate, check) for gate, check in checks]
