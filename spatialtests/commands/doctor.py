"""`spatialtests doctor`: whether a checkpoint answers alike on the fast path, in batches and one request at a time."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from rich.text import Text

from spatialtests.commands import say
from spatialtests.commands.choosing import gates_and_settings
from spatialtests.commands.trial import Trial, trial_of
from spatialtests.errors import ModelError, UsageError
from spatialtests.gate import Gate
from spatialtests.models import Checkpoint, resolve
from spatialtests.printable import shortened
from spatialtests.reading import read_reply
from spatialtests.records import Reply, Request
from spatialtests.reporting.report import ExitCode
from spatialtests.reporting.terminal import table_lines
from spatialtests.running.lazy_model import LazyModel, explain
from spatialtests.values import fraction, whole_number

REQUESTS = 48
_LISTED = 5
_ONE_AT_A_TIME = "To avoid that, gate with --model-arg fast_path=false --model-arg batch_size=1."
Way = Callable[[Sequence[Request]], list[Reply]]


class Finding(NamedTuple):
    way: str
    seconds: float
    replies: list[Reply]
    reworded: list[int]
    """The requests, by number, whose reply is not the one that they get alone."""
    flipped: list[int]
    """Of those, the ones that are read as another answer."""


def doctor(
    names: Sequence[str], named: str | None, options: Mapping[str, Any], *, requests: object, max_flips: object
) -> int:
    count = REQUESTS if requests is None else whole_number(requests, "--requests", least=2)
    most = None if max_flips is None else fraction(max_flips, "--max-flips")
    gates, settings = gates_and_settings(names or ["tabletop/overall"], named, options)
    if settings.model is None:
        raise UsageError("no model to examine. Pass --model=PATH.")
    checkpoint = resolve(settings.model, version=settings.model_version, cache=settings.answers)
    if not isinstance(checkpoint, Checkpoint):
        raise UsageError(f"{checkpoint.spec} has one path only. The doctor takes a transformers folder or hub id.")
    arguments = _arguments_of(gates)
    used = checkpoint.settings(arguments)
    trial = trial_of(gates, checkpoint, cache=settings.answers, count=count)
    say(f"{checkpoint.spec} in {used['dtype']}: {len(trial.requests)} requests on {trial.images} images", "")
    findings = _examine(_ways(checkpoint, arguments), trial, arguments)
    say(*_table(findings), "", *_differences(findings, trial), *_cautions(findings))
    return _conclusion(findings, dtype=used["dtype"], most=most)


def _arguments_of(gates: Sequence[Gate]) -> Mapping[str, Any]:
    first, *others = gates
    if unlike := next((gate for gate in others if gate.settings.model_arg != first.settings.model_arg), None):
        raise UsageError(f"{first.name} and {unlike.name} have other model_arg. Name gates that agree in it.")
    return first.settings.model_arg


def _ways(checkpoint: Checkpoint, arguments: Mapping[str, Any]) -> dict[str, Way]:
    """The last is the one that a run with these arguments takes."""
    from spatialtests.models.transformers_model import FAST_PATH_FAILED, TransformersModel

    model = LazyModel(checkpoint).with_arguments(arguments)
    assert isinstance(model, TransformersModel)
    ways: dict[str, Way] = {"plain": partial(model.generate_plainly, batch_size=1), "batched": model.generate_plainly}
    if not model.shares_images:
        say(f"Runs take the batched path: {model.obstacle or 'fast_path is false'}.", "")
        return ways

    def fast(requests: Sequence[Request]) -> list[Reply]:
        replies = model.generate(requests)
        if failure := next((reason for reason in _reasons(replies) if reason.startswith(FAST_PATH_FAILED)), None):
            raise ModelError(f"{failure.removeprefix(FAST_PATH_FAILED).strip()}. A run would fall back on batches.")
        return replies

    return {**ways, "fast": fast}


def _reasons(replies: Sequence[Reply]) -> list[str]:
    return sorted({one.receipt.plain_because for one in replies if one.receipt and one.receipt.plain_because})


def _examine(ways: Mapping[str, Way], trial: Trial, arguments: Mapping[str, Any]) -> list[Finding]:
    findings: list[Finding] = []
    for name, way in ways.items():
        try:
            if not findings:
                way(trial.requests[:1])  # The first call pays for kernels and memory.
            began = time.perf_counter()
            replies = way(trial.requests)
        except Exception as cause:  # A model raises many types.
            raise ModelError(f"the {name} path failed: {explain(cause, arguments)}") from cause
        seconds, alone = time.perf_counter() - began, findings[0].replies if findings else replies
        reworded = [number for number, reply in enumerate(replies) if reply != alone[number]]
        flipped = [number for number in reworded if _read(trial, number, replies) != _read(trial, number, alone)]
        findings.append(Finding(name, seconds, replies, reworded, flipped))
    return findings


def _read(trial: Trial, number: int, replies: Sequence[Reply]) -> object:
    reading = read_reply(replies[number], trial.questions[number].form)
    return reading.answer, reading.outcome


def _table(findings: Sequence[Finding]) -> list[str]:
    plain, total = findings[0], len(findings[0].replies)
    rows = []
    for one in findings:
        counts = ["" if one is plain else f"{len(numbers)} of {total}" for numbers in (one.reworded, one.flipped)]
        rows.append(list(map(Text, [one.way, f"{one.seconds:.1f}", f"{plain.seconds / one.seconds:.1f}x", *counts])))
    return table_lines(["path", "seconds", "speed", "replies changed", "answers flipped"], rows)


def _differences(findings: Sequence[Finding], trial: Trial) -> list[str]:
    lines = []
    for one in findings:
        for number in list(dict.fromkeys([*one.flipped, *one.reworded]))[:_LISTED]:
            lines.append(shortened(trial.requests[number].prompt))
            lines += (f'  {which.way}: "{shortened(which.replies[number].text)}"' for which in (findings[0], one))
    return lines


def _cautions(findings: Sequence[Finding]) -> list[str]:
    taken = findings[-1]
    lines = [f"WARNING: requests left the {taken.way} path: {reason}." for reason in _reasons(taken.replies)]
    if len(set(findings[0].replies)) == 1:
        lines.append("WARNING: every request got the same reply, which shows little. Name other gates.")
    return lines


def _conclusion(findings: Sequence[Finding], *, dtype: str, most: float | None) -> int:
    """Of the last way, which is the one that runs take."""
    taken = findings[-1]
    share = len(taken.flipped) / len(taken.replies)
    said = f"{share:.1%} of the answers flip on the {taken.way} path"
    if most is None and dtype == "float32" and taken.reworded:
        say(f"FAILED: {said}, and in float32 not even a word should change. {_ONE_AT_A_TIME}")
    elif most is not None and share > most:
        say(f"FAILED: {said}, and {most:.1%} may. {_ONE_AT_A_TIME}")
    else:
        say(f"{said}.")
        return ExitCode.PASSED
    return ExitCode.FAILED
