"""`spatialtests check-data`: checks every row and file, and shows what a model would be sent. No model loads."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from spatialtests.answers.form import plainly
from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.custom.forms import FORMS
from spatialtests.benchmarks.custom.keys import read_declaration
from spatialtests.benchmarks.custom.samples import UnusableRowsError
from spatialtests.benchmarks.custom.tables import declarations_in, own_benchmark
from spatialtests.benchmarks.definition import Rows, slice_values
from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.decoding import MediaDecoder, described, media_of
from spatialtests.cli.output import say
from spatialtests.cli.selection import gates_named, thresholds_for
from spatialtests.core.clips import LazyClip
from spatialtests.core.errors import DataError, ExitCode, UsageError
from spatialtests.core.printable import listed, shortened
from spatialtests.core.run_dir import RunDir
from spatialtests.core.values import one_of, user_path, whole_number
from spatialtests.engine.plan import check_excluded_ids, check_rows, check_samples
from spatialtests.gating.gate import Gate, every_gate
from spatialtests.gating.thresholds import ThresholdsFile, tables_in
from spatialtests.models.backend import Backend
from spatialtests.models.python.backend import PythonFactory
from spatialtests.models.registry import resolve
from spatialtests.running.prompts import PromptBuilder
from spatialtests.running.task import Task

_LISTED = 20

_ANY_MODEL = PythonFactory("any:model", None)
"""A model of no known family, so that it gets the generic prompts."""


def add_arguments(parser: Parser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="*", help="a benchmark, gate or file (default: your own gates)")
    asking = ("depth", "coordinates", "profile", "prompt", "interface", "protocols", "frames")
    parser.add_settings("model", "data", *asking)
    parser.add_argument("--form", help="the kind of answer, for a file that no table names")
    parser.add_argument("--show", metavar="N", help="how many samples to show (default: 3)")


def run(given: Arguments) -> int:
    """Check the named benchmarks, gates or files, or else the thresholds file's benchmarks that are not ours."""
    count = 3 if given.show is None else whole_number(given.show, "--show", least=0)
    thresholds = thresholds_for(given.names, given.thresholds, given.options)
    gates = [gate for name in given.names for gate in _gates_of(name, thresholds, given.form)] or _own_gates(thresholds)
    settings, broken = thresholds.settings, set[str]()
    model: Backend = _ANY_MODEL
    if settings.model and given.model:
        model = resolve(settings.model, version=settings.model_version, cache=settings.answers)

    tasks = {task.name: task for gate in gates for task in gate.tasks}
    samples: dict[str, Sequence[Sample]] = {}
    with RunDir.create() as run_dir:
        prompts = PromptBuilder(model, cache=settings.answers, run_dir=run_dir)
        prompts.check(tasks.values())
        decoder = MediaDecoder()
        for task in tasks.values():
            with _reporting(task.name, broken):
                rows = _checked_rows(task, decoder)
                say(*_findings(task, rows, prompts, count), "")
                samples[task.name] = rows.samples
    for gate in (one for one in gates if not one.is_pooled and all(task.name in samples for task in one.tasks)):
        with _reporting(gate.name, broken):
            if gate.name in thresholds.gates:
                ids = {task.name: {sample.id for sample in samples[task.name]} for task in gate.tasks}
                rows_of = {task.subset: {*ids[task.name], *task.excluded_among(ids[task.name])} for task in gate.tasks}
                check_rows(gate, {subset: len(own) for subset, own in rows_of.items()})
                check_excluded_ids(settings, gate.tasks, ids)
            check_samples(gate, {task.subset: samples[task.name] for task in gate.tasks})
    total = len({*tasks, *(gate.name for gate in gates)})
    say(f"FAILED: {len(broken)} of {total} cannot be run." if broken else "Every row and image can be used.")
    return ExitCode.BROKEN if broken else ExitCode.PASSED


@contextmanager
def _reporting(name: str, broken: set[str]) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        broken.add(name)
        say(f"{name}: {error}", "")


def _own_gates(thresholds: ThresholdsFile) -> list[Gate]:
    gates = [gate for gate in thresholds.gates.values() if not (gate.definition.size or gate.is_pooled)]
    if not gates:
        raise UsageError(f"no table in {thresholds.path} has file or hub. Add one, or name a benchmark or a file.")
    return gates


def _gates_of(name: str, thresholds: ThresholdsFile, form: str | None) -> list[Gate]:
    path = user_path(name.replace("\\", "/")).absolute()
    if not (path.is_file() or (path.suffix and "@" not in name)):
        if form:
            raise UsageError(f"--form is for a file, and there is none at {path}.")
        return gates_named(name, thresholds)
    if not form:
        if declaring := [gate for label in _gates_reading(path, thresholds) for gate in gates_named(label, thresholds)]:
            return declaring
        raise UsageError(
            f"no table in {thresholds.path} names {path}. Add one, or pass --form with one of: {', '.join(FORMS)}."
        )
    place = f"--form={form} is not enough for {path.name}. Give it a table in thresholds.toml, and there"
    form = one_of(FORMS, form, "--form")
    benchmark = own_benchmark("file", {"rows": read_declaration({"file": path, "form": form}, place, Path.cwd())})
    return [gate for gate in every_gate(thresholds.settings, own=[benchmark]) if gate.name == "file/rows"]


def _gates_reading(path: Path, thresholds: ThresholdsFile) -> Iterator[str]:
    tables = tables_in(thresholds.path) if thresholds.own else {}
    for name, subsets in declarations_in(tables, thresholds.path).items():
        files = {subset: declared.base / declared.file for subset, declared in subsets.items() if declared.file}
        yield from (f"{name}/{subset}" for subset, file in files.items() if file.resolve() == path.resolve())


def _checked_rows(task: Task, decoder: MediaDecoder) -> Rows:
    try:
        rows = task.benchmark.load(task.subset, task.source).with_targets_checked()
    except UnusableRowsError as error:
        faults = decoder.faults_in(error.others, task.settings.frames)
        raise DataError("\n".join([error.in_full, *faults])) from None
    if not task.benchmark.generated and (found := list(decoder.faults_in(rows.samples, task.settings.frames))):
        raise DataError("\n".join(found))
    return rows


def _findings(task: Task, rows: Rows, prompts: PromptBuilder, count: int) -> list[str]:
    media = media_of(rows.samples)
    clips = [medium for medium in media if isinstance(medium, LazyClip)]
    counts = {"images": len(media) - len(clips), "videos": len(clips)}
    shown = " and ".join(f"{number} {noun}" for noun, number in counts.items() if number) or "0 images"
    notes = (*rows.notes, *_doubts(rows.samples), *_short_ones(clips, task.settings.frames))
    return [
        f"{task.name}: {len(rows.samples)} samples on {shown}, from {rows.origin}",
        *(f"  {line}" for line in _composition(task, rows.samples)),
        *(f"  WARNING: {note}" for note in notes),
        *(line for sample in prompts.build(task, rows.samples)[:count] for line in _as_sent(sample)),
    ]


def _composition(task: Task, samples: Sequence[Sample]) -> Iterator[str]:
    for key in task.definition.slices:
        counts = Counter(sample.slices.get(key) for sample in samples)
        yield f"{key}: {listed([f'{value} ({counts[value]})' for value in slice_values(samples, key)], _LISTED)}"
    if truths := Counter(sample.truth for sample in samples if isinstance(sample.truth, str | int)):
        ((commonest, times),) = truths.most_common(1)
        yield f"the commonest answer, {shortened(str(commonest), 40)}, is right for {times / len(samples):.0%}"


def _doubts(samples: Sequence[Sample]) -> Iterator[str]:
    first: dict[object, Sample] = {}
    for sample in samples:
        question = sample.questions[0]
        twin = first.setdefault((*question.layout, *(medium.digest for medium in question.media)), sample)
        if twin is not sample and str(twin.truth) != str(sample.truth):
            yield f"the samples {twin.id} and {sample.id} ask the same, and have different truths."
            return


def _short_ones(clips: Sequence[LazyClip], frames: int) -> Iterator[str]:
    for clip in clips:
        if (count := len(clip.sampled(frames).frames)) < frames:
            yield f"the video {clip.name} has only {count} of the {frames} frames that are asked for. All are shown."


def _as_sent(sample: Sample) -> Iterator[str]:
    question, truth = sample.questions[0], plainly(sample.truth)
    label = sample.form.labels.get(str(truth), truth)
    if label != truth:
        truth = f"({truth}) {label}"
    yield f"  sample {shortened(sample.id)}"
    yield from (f"    {described(medium)}" for medium in sample.original_questions[0].media)
    yield from (f"    depth: {depth.name}" for depth in question.depths)
    yield from (f"    > {line}" for line in _with_marks(question).split("\n"))
    yield f"    truth, which is not sent: {shortened(str(truth))}"


def _with_marks(question: Question) -> str:
    """Its text, and the places of its images and videos unless they all come first."""
    if not question.is_interleaved:
        return question.prompt
    return "".join(
        part if isinstance(part, str) else "[video]" if isinstance(part, LazyClip) else "[image]"
        for part in question.content
    )
