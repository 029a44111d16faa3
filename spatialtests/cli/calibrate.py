"""`spatialtests calibrate REPORT`: sets the thresholds of a file and its tiers from a run that was accepted."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.output import say
from spatialtests.cli.selection import thresholds_path
from spatialtests.core.errors import UsageError
from spatialtests.core.options import MAKE_A_BASELINE, OPTIONS_BY_KEY
from spatialtests.core.printable import listed
from spatialtests.core.settings import BLOCK, IN_THE_GATE
from spatialtests.core.values import fraction
from spatialtests.gating.calibration import (
    DEFAULT_FLIP_RATE,
    Calibrated,
    Calibration,
    TooFewSamplesError,
    calibrated,
    given_margins,
    missing_pools,
    resized,
)
from spatialtests.gating.changes import Baseline
from spatialtests.gating.gate import Gate, Threshold
from spatialtests.gating.pools import acting_as_pools
from spatialtests.gating.thresholds import ThresholdsFile, load_thresholds
from spatialtests.gating.thresholds.editor import ThresholdsEditor
from spatialtests.gating.verdict import evaluate
from spatialtests.gating.waivers import known_to_fail
from spatialtests.reporting.rows import worded
from spatialtests.reporting.stored import StoredRun, read_run
from spatialtests.running.task import Task

_NAMED = 5

_NO_PART_OF_ASKING = ("limit", "inconclusive", "changed", "prompt_file")


@dataclass(frozen=True)
class _Target:
    """A file or one of its tiers, with the pools that it is to get."""

    file: ThresholdsFile
    gates: Mapping[str, Gate]
    calibration: Calibration
    with_margins: Collection[str]

    @classmethod
    def of(cls, file: ThresholdsFile, whole: ThresholdsFile, flip_rate: float) -> "_Target":
        pools = missing_pools(file.gates.values(), file.settings)
        # A tier's pool of fewer gates keeps what the team has allowed the file's pool.
        pools = [replace(pool, thresholds=whole.gates.get(pool.name, pool).thresholds) for pool in pools]
        gates = [*file.gates.values(), *pools]
        calibration = Calibration.of(
            false_alarm_rate=file.settings.false_alarm_rate,
            flip_rate=flip_rate,
            pools=len(acting_as_pools(gates)),
            subsets=sum(not gate.is_pooled for gate in gates),
        )
        return cls(file, {gate.name: gate for gate in gates}, calibration, given_margins(gates))

    def has_the_like_of(self, gate: Gate, other: "_Target") -> bool:
        """Whether it asks the same samples in the same way as `other` does for that gate, in the same role."""
        if gate.name not in self.gates or (gate.name in self.with_margins) != (gate.name in other.with_margins):
            return False
        own, theirs = ({task.name: _work(task) for task in one.tasks} for one in (self.gates[gate.name], gate))
        return own == theirs


@dataclass(frozen=True)
class _Accepted:
    """The run that the thresholds are taken from."""

    run: StoredRun
    source: ThresholdsFile
    """The file, or the tier, that it was a run of."""
    waived: Collection[str]
    """The tasks on which it is known to fail."""

    def can_set(self, gate: Gate) -> bool:
        return self.run.covers(gate) and not any(task.name in self.waived for task in gate.tasks)

    def can_set_in(self, tier: ThresholdsFile, gate: Gate) -> bool:
        """Whether it holds the very replies that a run of the tier would get."""
        if not self.can_set(gate) or any(self._asked.get(task.name) != _asking(task) for task in gate.tasks):
            return False
        return tier.tier == self.source.tier or all(map(self.run.holds_the_draw_of, gate.tasks))

    @cached_property
    def _asked(self) -> dict[str, dict[str, object]]:
        return {task.name: _asking(task) for gate in self.source.gates.values() for task in gate.tasks}


def add_arguments(parser: Parser) -> None:
    parser.add_report("accepted", "its report folder")
    parser.add_settings()
    parser.add_argument(
        "--flip-rate", metavar="SHARE", help="how many answers differ between equally good models (default: 0.3)"
    )
    parser.add_argument("--accept-failed", action="store_true", help="even if that run failed some gates")


def run(given: Arguments) -> int:
    return calibrate(
        given.accepted, given.thresholds, tier=given.tier, flip_rate=given.flip_rate, accept_failed=given.accept_failed
    )


def calibrate(report: Path, named: str | None, *, tier: str | None, flip_rate: str | None, accept_failed: bool) -> int:
    flips = DEFAULT_FLIP_RATE if flip_rate is None else fraction(flip_rate, "--flip-rate")
    run = read_run(report)
    file = load_thresholds(thresholds_path(named, of_report=run.report.thresholds), as_written=True)

    def target(name: str | None) -> _Target:
        seed = file.settings.fresh_seed
        loaded = load_thresholds(file.path, {"tier": name}, fresh_seed=seed, as_written=True) if name else file
        return _Target.of(loaded, file, flips)

    whole, source = target(None), target(run.report.tier)
    _check_accepted(
        run, [gate for gate in source.gates.values() if run.covers(gate)], file, accept_failed=accept_failed
    )
    waived = () if accept_failed else known_to_fail(run.report.gates, source.gates)
    accepted, editor = _Accepted(run, source.file, waived), ThresholdsEditor(file.path)

    sets_the_file = not tier and all(source.has_the_like_of(gate, whole) for gate in whole.gates.values())
    lines = list(_set_file(whole, accepted, editor)) if sets_the_file else []
    for name in [tier] if tier else file.tiers:
        lines += _set_tier(target(name), whole, accepted, editor, with_the_file=sets_the_file)
    editor.save()
    say(f"From {run.model}:", *lines)
    if waived:
        say(
            f"Left as they were, since their failure is only waived: {listed(sorted(waived), _NAMED)}, and the gates "
            "that take them in. If you accept that failure, pass --accept-failed."
        )
    say(
        f"Wrote {file.path}. An equally good model passes it if up to {flips:.0%} of its answers flip.",
        f"Next, unless this run is the baseline already: {MAKE_A_BASELINE}",
    )
    return 0


def _set_file(whole: _Target, accepted: _Accepted, editor: ThresholdsEditor) -> Iterator[str]:
    """Change the gates' own tables, and say how."""
    run, guessing = accepted.run, []
    for gate in filter(accepted.can_set, whole.gates.values()):
        as_run = gate.with_limits(run.limit_of)
        scores, excluded = run.scores_within(as_run), run.places_of_excluded(as_run)
        try:
            found = calibrated(
                gate, scores, whole.calibration, with_margin=gate.name in whole.with_margins, excluded=excluded
            )
        except TooFewSamplesError as error:
            raise UsageError(f"{gate.name}: {error}. Run more of the data. Nothing was changed.") from None
        editor.change(gate, [new for new in found.thresholds if new not in gate.thresholds], removed=found.removed)
        yield f"{gate.name}: {', '.join(_changes(found, gate))}"
        yield from (f"  WARNING: {doubt}" for doubt in _doubts(gate, run))
        if found.is_guessing:
            guessing.append(gate.name)
    if (inconclusive := whole.file.settings.inconclusive) != BLOCK:
        editor.set_setting("inconclusive", BLOCK)
        yield f'inconclusive = "{BLOCK}" (was {inconclusive})'
    if guessing:
        yield f"This model is no better than guessing on {', '.join(guessing)}. Such a gate shows little."
    if others := [name for name, gate in whole.gates.items() if not run.covers(gate)]:
        yield f"Not calibrated, since the run lacks them or some of their gates: {listed(others, _NAMED)}"
    if strays := [name for name in run.report.gates if name not in whole.gates]:
        yield f"Not in the file, and so not calibrated: {listed(strays, _NAMED)}"


def _set_tier(
    tier: _Target, whole: _Target, accepted: _Accepted, editor: ThresholdsEditor, *, with_the_file: bool
) -> Iterator[str]:
    """Write the tier's tables anew, and say how. A gate that it runs just as the file does needs none."""
    run, name = accepted.run, str(tier.file.tier)
    resized_gates, left, passes = [], [], []
    for gate in tier.gates.values():
        is_in_the_file = gate.name in whole.file.gates and gate.has_an_alarm
        if whole.has_the_like_of(gate, tier) and (is_in_the_file or (with_the_file and accepted.can_set(gate))):
            continue
        if not accepted.can_set_in(tier.file, gate):
            left.append(gate)
            continue
        gate = gate.with_limits(run.smaller_limit_of)
        scores, excluded = run.scores_within(gate), run.places_of_excluded(gate)
        try:
            found = resized(
                gate, scores, tier.calibration, with_margin=gate.name in tier.with_margins, excluded=excluded
            )
        except TooFewSamplesError as error:
            raise UsageError(f"the tier {name}, {gate.name}: {error}. Raise its limit. Nothing was changed.") from None
        gate = replace(gate, thresholds=tuple(found))
        resized_gates.append(gate)
        result = evaluate(gate, scores, total=0, baseline=Baseline("", scores), excluded=excluded)
        passes.append(result.verdict == "pass")
    editor.set_tier(name, resized_gates, kept=left)

    yield f"The tier {name}:" + ("" if resized_gates or left else " it has the file's thresholds.")
    yield from (f"  {gate.name}: {', '.join(map(worded, gate.thresholds))}" for gate in resized_gates)
    if tier.file.settings.inconclusive != BLOCK and tier.file.settings.origins["inconclusive"] != "[settings]":
        yield "  WARNING: its own settings still let an inconclusive verdict through."
    if len(passes) == len(tier.gates) and not any(passes):
        yield "  WARNING: so few samples cannot show that even this model is good enough. Raise the tier's limit."
    if lacking := [gate.name for gate in left if not any(task.name in accepted.waived for task in gate.tasks)]:
        yield (
            f"  Not calibrated, since the run did not ask them as the tier does: {listed(lacking, _NAMED)}. Run "
            f"`pytest --model=ACCEPTED_MODEL --tier={name}`, and calibrate from that report."
        )


def _asking(task: Task) -> dict[str, object]:
    keys = (key for key, option in OPTIONS_BY_KEY.items() if option.per_gate and key not in _NO_PART_OF_ASKING)
    return {key: getattr(task.settings, key) for key in keys}


def _work(task: Task) -> object:
    return _asking(task), task.settings.limit


def _check_accepted(run: StoredRun, gates: Sequence[Gate], thresholds: ThresholdsFile, *, accept_failed: bool) -> None:
    if not gates:
        raise UsageError(f"{run.folder} has none of the gates in {thresholds.path}. Pass --thresholds=FILE.")
    if broken := [gate.name for gate in gates if not run.has_scores(gate)]:
        raise UsageError(f"{run.folder} has no score for {listed(broken, _NAMED)}. Mend that, or deselect it with -k.")
    # The folder holds whichever run came last, and that may be the very model that the gates are to stop.
    names = {*thresholds.gates, *(gate.name for gate in gates)}
    failed = [name for name, result in run.report.gates.items() if result.blocks and name in names]
    failed += [test for test, outcome in run.report.tests.items() if outcome == "fail"]
    if failed and not accept_failed:
        raise UsageError(
            f"{run.model} did not pass {listed(failed, _NAMED)}, so calibrating would lower the bar to its level. "
            "If you accept that model, pass --accept-failed. Nothing was changed."
        )
    # A limit that the file itself sets is one that its thresholds are meant to fit.
    cut = (gate.name for gate in gates if any(run.limit_of(task) != task.settings.limit for task in gate.tasks))
    undersized = [name for name in cut if name in run.report.gates and run.report.gates[name].undersized]
    if undersized and not accept_failed:
        raise UsageError(
            f"--limit left {listed(undersized, _NAMED)} too few samples to pass, so calibrating would widen the "
            "margins of every later run. Calibrate from a run without it, or pass --accept-failed. Nothing was changed."
        )


def _changes(found: Calibrated, gate: Gate) -> Iterator[str]:
    for threshold in found.thresholds:
        former = (old.bound for old in gate.thresholds if _same(old, threshold) and old.bound != threshold.bound)
        yield worded(threshold) + "".join(f" (was {bound:g})" for bound in former)
    yield from (f"no longer {worded(threshold)}" for threshold in found.removed)


def _same(one: Threshold, other: Threshold) -> bool:
    return (one.figure, one.kind, one.where) == (other.figure, other.kind, other.where)


def _doubts(gate: Gate, run: StoredRun) -> Iterator[str]:
    if gate.settings.origins.get("inconclusive") == IN_THE_GATE and gate.settings.inconclusive != BLOCK:
        yield "its own settings still let an inconclusive verdict through."
    result = run.report.gates.get(gate.name)
    if result and not gate.is_pooled:
        if result.partial:
            yield f"the run is {result.partial}. Runs of that size will pass, with margins wider than a full run needs."
        yield from result.warnings
