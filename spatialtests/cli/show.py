"""`spatialtests show REPORT GATE ID`: one sample, as its run saw it."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from spatialtests.answers.stored import StoredPicture
from spatialtests.benchmarks.registry import stored_id
from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.decoding import described
from spatialtests.cli.output import say
from spatialtests.cli.sample_media import find_question, save_images
from spatialtests.cli.selection import thresholds_if_any, thresholds_path
from spatialtests.core.errors import ExitCode, SpatialTestsError, UsageError, first_problem, unknown
from spatialtests.core.files import read_json_lines
from spatialtests.core.printable import listed, shortened
from spatialtests.core.spelling import plain_name
from spatialtests.gating.results import GateResult
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.reporting.report import Report
from spatialtests.reporting.stored import read_report

_NAMED = 5

_WIDTH = 10


class _Turn(BaseModel):
    """The prompt for one order of the options, and what came of it."""

    prompt: str
    reply: str | StoredPicture | None
    answer: Any = None
    outcome: str
    truncated: bool = False
    error: str | None = None
    parsing: str | None = None
    judge_reply: str | None = None


class _Before(BaseModel):
    """The baseline's first reply to a sample."""

    reply: str
    answer: Any = None
    score: float


class _Line(_Turn):
    """A line of samples.jsonl, that of a sample without a reply too."""

    gate: str
    id: str
    score: float | None
    truth: Any = None
    images_hash: str | None = None
    measures: dict[str, float] = {}
    slices: dict[str, str] = {}
    replies: list[_Turn] = []
    judge_error: str | None = None
    change: str | None = None
    baseline: _Before | None = None


def add_arguments(parser: Parser) -> None:
    parser.add_report("folder", "a report folder")
    parser.add_argument("gate", metavar="GATE", help="a gate, a benchmark, or a probe such as blink/counting+blank")
    parser.add_argument("id", metavar="ID", help="the sample's id, as the report gives it")
    parser.add_argument("--save", metavar="DIR", type=Path, help="write its images or frames there, as PNG files")
    parser.add_settings("data", "tabletop-seed", "tabletop-scenes")


def run(given: Arguments) -> int:
    path, report, model = read_report(given.folder)
    line = _find(path.with_name("samples.jsonl"), report, plain_name(given.gate), given.id)
    say(f"{line.gate}, sample {shortened(line.id)}, from {shortened(str(model))}", "")
    turns = line.replies or [line]
    for number, turn in enumerate(turns, start=1):
        heading = [f"order {number} of {len(turns)}"] if len(turns) > 1 else []
        say(*heading, *_turn(turn, path.parent), "")
    say(*_field("truth", _value(line.truth)), *_score(line), *_field("slices", _pairs(line.slices)), "")
    say(*_baseline(line, report, len(turns)), "")
    say(*_media(line, report, given))  # Last, since reading the data may take a while.
    return ExitCode.PASSED


def _find(path: Path, report: Report, gate: str, wanted: str) -> _Line:
    """The line of that id. Within `overall` or a pool, reports put a sample's subset before it."""
    result = report.gates.get(gate)
    tasks = {gate, *(result.provenance if result else ())}
    gates, ids, found = set(report.gates), [], {}
    for number, record in read_json_lines(path, UsageError):
        task = str(record.get("gate"))
        gates.add(task)
        if task in tasks or (task.partition("/")[0] == gate and "+" not in task):
            row, subset = stored_id(task, str(record.get("id"))), task.partition("/")[2].partition("@")[0]
            ids.append(row)
            if wanted in (row, f"{subset}/{row}", f"{task}/{row}"):
                found[f"{task}/{row}"] = number, record
    if len(found) > 1:
        raise UsageError(f"{wanted} is the id of several samples. Name one of: {listed(list(found), _NAMED)}.")
    if not found:
        raise UsageError(f"{path.parent}: {_why_absent(gate, wanted, result, ids, sorted(gates))}")
    ((number, record),) = found.values()
    try:
        return _Line.model_validate(record)
    except ValidationError as error:
        raise UsageError(f"{path}, line {number} is damaged ({first_problem(error)}). Run the gates again.") from None


def _why_absent(gate: str, wanted: str, result: GateResult | None, ids: list[str], gates: list[str]) -> str:
    if result and wanted in result.excluded:
        return f"the sample {wanted} of {gate} is excluded: {result.excluded[wanted]}"
    if result and result.error and not ids:
        return f"{gate} has no samples, since it ended in an error: {result.error}"
    if not (result or ids):
        return unknown("gate", gate, gates)
    extent = f" The run was {result.partial}." if result and result.partial else ""
    return f"{gate} has no sample {wanted!r}.{extent} It has: {listed(ids, _NAMED) or 'none'}."


def _media(line: _Line, report: Report, given: Arguments) -> list[str]:
    """A report does not hold the images, so they are looked for in the data. All else can be shown without."""
    try:
        path = thresholds_path(given.thresholds, of_report=report.thresholds)
        has_file = given.thresholds or path.exists()
        thresholds = load_thresholds(path, given.options) if has_file else thresholds_if_any(None, given.options)
        question = find_question(line.gate, line.id, line.images_hash, report, thresholds)
        lines = [shortened(described(medium), 400) for medium in question.media]
    except SpatialTestsError as error:
        if given.save:
            raise
        return _field("media", f"not found, with the hash {line.images_hash}: {shortened(str(error), 400)}")
    saved = [f"saved: {path}" for path in save_images(question, given.save)] if given.save else []
    return _field("media", *(lines or ["none"]), *saved)


def _turn(turn: _Turn, folder: Path) -> Iterator[str]:
    yield from _field("prompt", *_quoted(turn.prompt))
    if turn.reply is None:
        yield from _field("reply", f"none: {shortened(turn.error or 'the run broke', 1000)}")
        return
    if isinstance(turn.reply, StoredPicture):
        yield from _field("reply", f"the picture {folder / shortened(turn.reply.picture)}")
    else:
        yield from _field("reply", *_quoted(turn.reply), *(["(it met the token cap)"] if turn.truncated else []))
    yield from _field("read as", _value(turn.answer) if turn.answer is not None else f"nothing ({turn.outcome})")
    yield from _field("parser", shortened(turn.parsing or ""))
    yield from _field("judge", *(_quoted(turn.judge_reply) if turn.judge_reply else ()))


def _score(line: _Line) -> Iterator[str]:
    if line.judge_error:
        yield from _field("judge", f"no verdict: {shortened(line.judge_error, 1000)}")
    yield from _field("score", "none" if line.score is None else f"{line.score:.3g}")
    yield from _field("measures", _pairs({name: f"{value:.3g}" for name, value in line.measures.items()}))


def _baseline(line: _Line, report: Report, orders: int) -> Iterator[str]:
    if (before := line.baseline) is None:
        yield from _field("baseline", "none was compared with on this sample")
        return
    holding = (result.baseline for result in report.gates.values() if line.gate in result.provenance)
    own = report.gates[line.gate].baseline if line.gate in report.gates else None
    model = next((shortened(one.model) for one in (own, *holding) if one), "unknown")
    yield from _field("baseline", model + (", on the first order" if orders > 1 else ""))
    yield from _field("reply", *_quoted(before.reply))
    yield from _field("read as", "nothing" if before.answer is None else _value(before.answer))
    yield from _field("score", f"{before.score:.3g}")
    yield from _field("change", shortened(line.change or ""))


def _field(name: str, *lines: str) -> list[str]:
    """The lines in a column beside their name, or nothing if they are empty."""
    return [f"{'' if number else name:<{_WIDTH}}{line}" for number, line in enumerate(filter(None, lines))]


def _quoted(text: str) -> list[str]:
    """Each line is marked, so that nothing in a reply can pass for a line of ours."""
    return [f"| {line}".rstrip(" ") for line in text.split("\n")]


def _value(value: object) -> str:
    return shortened(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 2000)


def _pairs(values: Mapping[str, str]) -> str:
    return shortened(", ".join(f"{key}={value}" for key, value in values.items()), 2000)
