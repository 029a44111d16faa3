"""`spatialtests bisect`: the first of several checkpoints that blocks on a gate, and the samples that broke there."""

from collections.abc import Iterator
from typing import Any

from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.model_names import models_named
from spatialtests.cli.output import say, write_json
from spatialtests.cli.selection import thresholds_path
from spatialtests.core.errors import ExitCode, UsageError
from spatialtests.core.printable import listed, shortened
from spatialtests.core.settings import Settings
from spatialtests.engine.bisection import Bisection, bisect_models
from spatialtests.gating.gate import SAMPLES, Gate
from spatialtests.gating.results import GateResult, Miss
from spatialtests.gating.thresholds import ThresholdsFile, load_thresholds
from spatialtests.gating.thresholds.choosing import listed_gates
from spatialtests.reporting.failures import main_finding
from spatialtests.reporting.rows import ScoreRow
from spatialtests.reporting.terminal import table_lines

_SAMPLES_SHOWN = 5


def add_arguments(parser: Parser) -> None:
    parser.add_argument("gate", metavar="GATE", help="a gate of the thresholds file, such as blink/counting")
    parser.add_models()
    parser.add_argument("--all", action="store_true", help="try every model on all samples, and assume nothing")
    parser.add_settings(
        *("model-arg", "model-version", "data", "limit", "baseline", "changed", "inconclusive", "answers"),
        *("judge", "judge-arg", "judge-version", "gpus-per-worker", "ray", "ray-actors"),
    )
    parser.add_json()


def run(given: Arguments) -> int:
    path, seed = thresholds_path(given.thresholds), Settings().fresh_seed  # All get the same fresh scenes.
    runs = {}
    for spec in models_named(given.models):
        thresholds = load_thresholds(path, {**given.options, "model": spec}, fresh_seed=seed)
        runs[spec] = thresholds, _gate(given.gate, thresholds)
    gate = next(gate.name for _, gate in runs.values())
    found = bisect_models(runs, try_all=given.all, on_result=_show_progress)
    say("", *_table(found), "", *_samples(found), f"requests: {found.asked} asked, {found.reused} reused")
    say(*_conclusion(found, gate))
    if given.json:
        write_json(given.json, _as_json(found, gate))
    if _errors(found):
        return ExitCode.BROKEN
    return ExitCode.FAILED if found.blocking else ExitCode.PASSED


def _gate(name: str, thresholds: ThresholdsFile) -> Gate:
    gate, *others = gates = listed_gates(thresholds, [name])
    if others:
        raise UsageError(f"{name} has {len(gates)} gates. Name one of: {', '.join(one.name for one in gates)}.")
    if all(threshold.figure == SAMPLES for threshold in gate.thresholds):
        raise UsageError(
            f"{thresholds.path} sets no threshold on {gate.name}, so no model can block. Add one, such as "
            "accuracy = 0.6, or compare the scores with `spatialtests rank`."
        )
    return gate


def _show_progress(model: str, result: GateResult) -> None:
    extent = f"settled after {result.n} samples" if result.stopped else f"on all {result.n} samples"
    say(f"{model}: error" if result.error else f"{model}: {result.verdict}, {extent}")


def _errors(found: Bisection) -> dict[str, str]:
    return {model: result.error for model, result in found.results.items() if result and result.error}


def _table(found: Bisection) -> list[str]:
    def cells(model: str, result: GateResult | None) -> list[str]:
        if result is None:
            return [model, "not tried"]
        row = ScoreRow(result, figure=result.main)
        return [model, row.verdict, row.score, row.interval, row.needs, row.size]

    rows = (cells(*pair) for pair in found.results.items())
    return table_lines(["model", "verdict", "score", "95% interval", "needs", "n"], rows)


def _samples(found: Bisection) -> Iterator[str]:
    result = found.results[found.blocking] if found.blocking else None
    if result is None:
        return
    yield main_finding(result)
    if found.before or result.baseline:
        count = f"{len(found.broke)} sample{'' if len(found.broke) == 1 else 's'}"
        shown = f", and these are the first {_SAMPLES_SHOWN}" if len(found.broke) > _SAMPLES_SHOWN else ""
        yield f"Against {found.before or 'the baseline'}, {count} broke{shown}{':' if found.broke else '.'}"
    for miss in found.broke[:_SAMPLES_SHOWN]:
        yield f"  {miss.subset} {shortened(miss.id)}: {miss.prompt}"
        yield f'    replied "{miss.reply}", and before "{miss.reply_before}"; the truth is {shortened(str(miss.truth))}'
    yield ""


def _conclusion(found: Bisection, gate: str) -> Iterator[str]:
    yield from (f"ERROR: {model} has no verdict: {error}" for model, error in _errors(found).items())
    if assumed := found.untried_earlier:
        yield (
            f"Not tried, and assumed not to block since a later model does not: {', '.join(assumed)}. "
            "To try every model, add --all."
        )
    if later := [model for model, result in found.results.items() if not result and model not in assumed]:
        yield f"Not tried, since they come after one that blocks: {listed(later, 3)}. With --all they are."
    if found.broken_earlier:
        known = f"{found.blocking} blocks" if found.blocking else "No other model blocks"
        yield f"{known} on {gate}, but the first is not known: {listed(found.broken_earlier, 3)} could not be scored."
    elif found.blocking:
        yield f"The first {'that was found ' if assumed else ''}to block on {gate} is {found.blocking}."
    else:
        yield f"No model blocks on {gate}."


def _as_json(found: Bisection, gate: str) -> dict[str, Any]:
    return {
        "first_bad": found.first_bad,
        "asked": found.asked,
        "reused": found.reused,
        "gate": gate,
        "before": found.before,
        "assumed_good": found.untried_earlier,
        "models": [{"model": model, **_stored_result(result)} for model, result in found.results.items()],
        "broke": list(map(_stored_sample, found.broke)),
    }


def _stored_result(result: GateResult | None) -> dict[str, Any]:
    if result is None:
        return {"verdict": None}
    score = result.metrics.get(result.main)
    stated = result.model_dump(include={"verdict", "n", "stopped", "error"})
    return {**stated, "blocks": result.blocks, "score": score.value if score else None}


def _stored_sample(miss: Miss) -> dict[str, Any]:
    return {"gate": miss.subset, **miss.model_dump(include={"id", "prompt", "reply", "reply_before", "truth"})}
