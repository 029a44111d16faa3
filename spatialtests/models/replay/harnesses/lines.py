"""Turns matched rows into the lines of a recording."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from spatialtests.answers.choice import Choice
from spatialtests.answers.form import read_reply
from spatialtests.benchmarks.definition import Benchmark
from spatialtests.core.errors import UsageError
from spatialtests.core.records import Reply
from spatialtests.core.settings import NO_DEPTH
from spatialtests.models.replay.harnesses.fits import Candidate, Fit
from spatialtests.models.replay.harnesses.matching import refusal
from spatialtests.models.replay.harnesses.prompts import asks_for_a_box, frame_in
from spatialtests.models.replay.harnesses.rows import SavedRow

_RELETTERED = "[The reply is kept as the answer that it is in the benchmark's own order of the options.]"

_Matched = tuple[SavedRow, Fit]


@dataclass(frozen=True)
class ImportedSample:
    """A sample, with a saved row for each of its questions."""

    candidate: Candidate
    matched: Sequence[_Matched]
    unused: int
    """How many more rows asked it, with the options in other orders."""

    @property
    def has_failed(self) -> bool:
        return any(row.reply is None for row, _ in self.matched)

    @property
    def is_relettered(self) -> bool:
        return any(fit.order is None for _, fit in self.matched)

    @property
    def has_another_prompt(self) -> bool:
        pairs = zip(self.matched, self.candidate.sample.questions, strict=True)
        return self.is_relettered or any(row.prompt != question.prompt for (row, _), question in pairs)

    def line(self, benchmark: Benchmark, *, coordinates: str | None) -> dict[str, Any]:
        """Its line. `coordinates` is the frame of its places, if not the one that the prompt asks for."""
        sample, (first, _) = self.candidate.sample, self.matched[0]
        orders = [_order(*matched) for matched in self.matched]
        line = {"format": 1, "harness": first.harness, "gate": self.candidate.gate, "id": sample.id}
        line |= orders[0] if len(orders) == 1 else {"replies": orders}
        if sample.form.has_coordinates:
            line |= _pointing(first, coordinates)
        data = {"images_hash": sample.images_hash, "question_hash": sample.question_hash}
        return line | {"depth": NO_DEPTH, **data, "prompt_version": benchmark.prompt_version}


def imported_samples(matches: Mapping[SavedRow, Fit]) -> list[ImportedSample]:
    """The matches by sample. Raises unless each of a sample's questions has just one row."""
    by_sample = defaultdict[tuple[str, int], dict[tuple[str, ...], _Matched]](dict)
    repeats = {}
    for row, fit in matches.items():
        first, _ = by_sample[fit.candidate.gate, fit.candidate.position].setdefault(fit.options, (row, fit))
        if first is not row:
            repeats[row] = f"{fit.candidate} has its reply from {first.place}"
    if repeats:
        raise refusal(f"{len(repeats)} rows repeat another", repeats, "Name the files of one run of one model.")
    samples = [_imported(list(by_sample[key].values())) for key in sorted(by_sample)]
    if lacking := [one for one in samples if len(one.matched) < len(one.candidate.sample.questions)]:
        raise refusal(
            f"{len(lacking)} samples are scored on every rotation of their options, and lack some",
            dict(map(_why_incomplete, lacking)),
            "Only a circular run can be imported, such as lmms-eval's 3dsrbench_circular.",
        )
    return samples


def _imported(rows: Sequence[_Matched]) -> ImportedSample:
    candidate = rows[0][1].candidate
    by_order = {fit.order: (row, fit) for row, fit in rows}
    orders = range(len(candidate.sample.questions))
    used = [by_order[order] for order in orders if order in by_order] or [rows[0]]
    return ImportedSample(candidate, used, unused=len(rows) - len(used))


def _why_incomplete(sample: ImportedSample) -> tuple[SavedRow, str]:
    count = len(sample.candidate.sample.questions)
    return sample.matched[0][0], f"{sample.candidate} has replies to {len(sample.matched)} of its {count} orders"


def _order(row: SavedRow, fit: Fit) -> dict[str, Any]:
    if fit.order is not None or row.reply is None:
        return {"prompt": row.prompt, "reply": row.reply, "source": row.place}
    prompt = f"{row.prompt}\n{_RELETTERED}"
    return {"prompt": prompt, "reply": _in_our_order(row.reply, fit), "saved_reply": row.reply, "source": row.place}


def _in_our_order(reply: str, fit: Fit) -> str:
    """The answer that a reply to otherwise lettered options stands for. An empty one if it gives none."""
    ours = fit.candidate.sample.questions[0].form
    assert isinstance(ours, Choice)
    places = [fit.candidate.orders[0].index(option) for option in fit.options]
    shown = Choice(tuple(ours.options[place] for place in places), lettered=True, question=ours.question)
    letter = read_reply(Reply(reply), shown).answer
    return "" if letter is None else ours.answers[places[ascii_uppercase.index(letter)]]


def _pointing(row: SavedRow, coordinates: str | None) -> dict[str, str]:
    if not (frame := coordinates or frame_in(row.prompt)):
        raise UsageError(
            f"{row.place}: the file does not tell in which frame the model gave its places. Pass --coordinates=FRAME. "
            "Nothing was written."
        )
    return {"coordinates": frame, "ask_for": "box" if asks_for_a_box(row.prompt) else "point"}
