"""`spatialtests doctor`: whether a checkpoint answers alike on the fast path, in batches and one request at a time."""

import random
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from spatialtests.answers.form import read_reply
from spatialtests.answers.sample import Question
from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.output import say
from spatialtests.cli.selection import gates_and_settings
from spatialtests.core.errors import ExitCode, ModelError, UsageError
from spatialtests.core.printable import shortened
from spatialtests.core.records import Reply, Request
from spatialtests.core.run_dir import RunDir
from spatialtests.core.values import fraction, whole_number
from spatialtests.gating.gate import Gate
from spatialtests.models.backend import Backend, InferencePath
from spatialtests.models.registry import resolve
from spatialtests.reporting.terminal import table_lines
from spatialtests.running.hosting import with_gpus
from spatialtests.running.lazy_model import LazyModel, explain
from spatialtests.running.prompts import PromptBuilder
from spatialtests.running.requests import RequestBuilder
from spatialtests.running.units import Job

_LEAST_PER_IMAGE, _MOST_PER_IMAGE = 3, 8


_REQUESTS = 48

_LISTED = 5

_ONE_AT_A_TIME = {"fast_path": "false", "batch_size": "1", "concurrency": "1"}
"""The arguments that turn batching off. A back end has some of them."""


class Trial(NamedTuple):
    """The requests that each path is asked, with their questions and the number of images in them."""

    questions: list[Question]
    requests: list[Request]
    images: int


class PathResult(NamedTuple):
    """What one inference path replied, and how long it took."""

    path: str
    seconds: float
    replies: list[Reply]
    reworded: list[int]
    """The requests, by number, whose reply is not the one that they get alone."""
    flipped: list[int]
    """The reworded ones that are read as another answer."""


def trial_of(gates: Sequence[Gate], model: Backend, *, cache: Path, count: int) -> Trial:
    with RunDir.create() as run_dir:
        jobs = list(islice(_sharing_images(_jobs(gates, PromptBuilder(model, cache=cache, run_dir=run_dir))), count))
        builder = RequestBuilder(jobs)
        requests = [builder.request(job, shared=True) for job in jobs]
    return Trial([job.question for job in jobs], requests, len({image for job in jobs for image in job.images}))


def _jobs(gates: Sequence[Gate], prompts: PromptBuilder) -> Iterator[Job]:
    tasks = {task.name: task for gate in gates for task in gate.tasks}.values()
    prompts.check(tasks)
    for task in tasks:
        for sample in prompts.build(task, task.benchmark.load(task.subset, task.source).samples):
            yield from (Job("", question, task.caps(prompts.model).max_new_tokens) for question in sample.questions)


def _sharing_images(jobs: Iterator[Job]) -> Iterator[Job]:
    """The jobs, grouped by image. One with few questions is also asked those of others: equal replies need no truth."""
    by_images: dict[tuple[str, ...], dict[str, Job]] = defaultdict(dict)
    for job in jobs:
        by_images[job.images].setdefault(job.question.prompt, job)
    groups = random.Random(0).sample(list(by_images.values()), len(by_images))
    for number, group in enumerate(groups):
        own = next(iter(group.values())).question
        asked = dict(islice(group.items(), _MOST_PER_IMAGE))
        for other in (job for later in groups[number + 1 :] for job in later.values()):
            if len(asked) >= _LEAST_PER_IMAGE:
                break
            if len(other.images) == len(own.images):
                borrowed = replace(other.question, content=(*own.images, other.question.prompt), depths=own.depths)
                asked.setdefault(borrowed.prompt, replace(other, question=borrowed))
        yield from asked.values()


def add_arguments(parser: Parser) -> None:
    parser.add_gates(default="tabletop/overall")
    asking = ("data", "max-new-tokens", "thinking-budget", "frames", "coordinates", "profile", "answers")
    parser.add_settings("model", "model-arg", *asking)
    parser.add_argument("--requests", metavar="N", help="how many to ask on each path (default: 48)")
    parser.add_argument("--max-flips", metavar="SHARE", help="exit with 1 if more answers flip")


def run(given: Arguments) -> int:
    count = _REQUESTS if given.requests is None else whole_number(given.requests, "--requests", least=2)
    most = None if given.max_flips is None else fraction(given.max_flips, "--max-flips")
    gates, settings = gates_and_settings(given.names or ["tabletop/overall"], given.thresholds, given.options)
    if settings.model is None:
        raise UsageError("no model to examine. Pass --model=PATH.")
    arguments = _arguments_of(gates)
    checkpoint = resolve(
        settings.model, version=settings.model_version, cache=settings.answers, argument_sets=[arguments]
    )
    if not checkpoint.has_several_paths:
        raise UsageError(f"{checkpoint.spec} has one path only. The doctor takes a transformers folder or hub id.")
    checkpoint.check(arguments)
    used = checkpoint.settings(arguments)
    trial = trial_of(gates, checkpoint, cache=settings.answers, count=count)
    say(f"{checkpoint.spec} in {used['dtype']}: {len(trial.requests)} requests on {trial.images} images", "")
    with RunDir.create() as run_dir, ExitStack() as loaded:
        host = LazyModel(with_gpus(checkpoint, settings.gpus_per_worker).with_run_dir(run_dir.folder))
        loaded.callback(host.unload)
        paths, obstacle = checkpoint.inference_paths(host.with_arguments(arguments))
        if obstacle:
            say(f"Runs take the batched path: {obstacle}.", "")
        findings = _examine(paths, trial, arguments)
    say(*_table(findings), "", *_differences(findings, trial), *_cautions(findings))
    return _conclusion(findings, checkpoint, dtype=used["dtype"], most=most)


def _arguments_of(gates: Sequence[Gate]) -> Mapping[str, Any]:
    first, *others = gates
    if unlike := next((gate for gate in others if gate.settings.model_arg != first.settings.model_arg), None):
        raise UsageError(f"{first.name} and {unlike.name} have other model_arg. Name gates that agree in it.")
    return first.settings.model_arg


def _examine(paths: Mapping[str, InferencePath], trial: Trial, arguments: Mapping[str, Any]) -> list[PathResult]:
    findings: list[PathResult] = []
    for name, ask in paths.items():
        try:
            if not findings:
                ask(trial.requests[:1])  # The first call pays for kernels and memory.
            began = time.perf_counter()
            replies = ask(trial.requests)
        except Exception as cause:  # A model raises many types.
            raise ModelError(f"the {name} path failed: {explain(cause, arguments)}") from cause
        seconds, alone = time.perf_counter() - began, findings[0].replies if findings else replies
        reworded = [number for number, reply in enumerate(replies) if reply != alone[number]]
        flipped = [number for number in reworded if _read(trial, number, replies) != _read(trial, number, alone)]
        findings.append(PathResult(name, seconds, replies, reworded, flipped))
    return findings


def _read(trial: Trial, number: int, replies: Sequence[Reply]) -> object:
    reading = read_reply(replies[number], trial.questions[number].form)
    return reading.answer, reading.outcome


def _table(findings: Sequence[PathResult]) -> list[str]:
    plain, total = findings[0], len(findings[0].replies)
    rows = []
    for result in findings:
        counts = ["" if result is plain else f"{len(found)} of {total}" for found in (result.reworded, result.flipped)]
        rows.append([result.path, f"{result.seconds:.1f}", f"{plain.seconds / result.seconds:.1f}x", *counts])
    return table_lines(["path", "seconds", "speed", "replies changed", "answers flipped"], rows)


def _differences(findings: Sequence[PathResult], trial: Trial) -> list[str]:
    lines = []
    for result in findings:
        for number in list(dict.fromkeys([*result.flipped, *result.reworded]))[:_LISTED]:
            lines.append(shortened(trial.requests[number].prompt))
            lines += (f'  {which.path}: "{shortened(which.replies[number].text)}"' for which in (findings[0], result))
    return lines


def _cautions(findings: Sequence[PathResult]) -> list[str]:
    taken = findings[-1]
    reasons = {reply.receipt.plain_because for reply in taken.replies if reply.receipt and reply.receipt.plain_because}
    lines = [f"WARNING: requests left the {taken.path} path: {reason}." for reason in sorted(reasons)]
    if len(set(findings[0].replies)) == 1:
        lines.append("WARNING: every request got the same reply, which shows little. Name other gates.")
    return lines


def _conclusion(findings: Sequence[PathResult], model: Backend, *, dtype: str, most: float | None) -> int:
    """Print the verdict on the last path, which is the one that runs take, and return the exit code."""
    taken = findings[-1]
    share = len(taken.flipped) / len(taken.replies)
    said = f"{share:.1%} of the answers flip on the {taken.path} path"
    unbatched = (f"--model-arg {name}={to}" for name, to in _ONE_AT_A_TIME.items() if name in model.engine_arguments)
    fix = f"To avoid that, gate with {' '.join(unbatched)}."
    if most is None and dtype == "float32" and taken.reworded:
        say(f"FAILED: {said}, and in float32 not even a word should change. {fix}")
    elif most is not None and share > most:
        say(f"FAILED: {said}, and {most:.1%} may. {fix}")
    else:
        say(f"{said}.")
        return ExitCode.PASSED
    return ExitCode.FAILED
