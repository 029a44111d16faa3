"""Looks recorded replies up by gate and id."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from spatialtests.answers.places.prompts import POINTING_NAMES
from spatialtests.answers.sample import Sample
from spatialtests.core.drawings import Drawing
from spatialtests.core.errors import DataError, UsageError
from spatialtests.core.files import read_text
from spatialtests.core.records import NoReply, Reply
from spatialtests.core.settings import NO_DEPTH
from spatialtests.core.sheets import WORKBOOKS
from spatialtests.core.spelling import plain_name
from spatialtests.core.values import one_of
from spatialtests.models.replay.lines import RecordedLine, gate_name, loose_id, read_lines

_SIGN_OF_PICTURES = re.compile(r'"\s*(?:picture|interface)\s*"\s*:', re.IGNORECASE)


class Recording:
    """A file of replies. It is read when the first is needed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._ids: dict[str, Mapping[str, int]] = {}

    def check(self) -> None:
        """Refuse a malformed file."""
        self._lines  # noqa: B018 - Reading it is the check.

    def pointing(self, gate: str) -> dict[str, str]:
        """The settings under which the gate's points were asked and read, where its lines name them."""
        wanted = gate_name(gate)
        lines = {line.pointing: line for (name, _), line in self._lines.items() if name == wanted}
        if len(lines) > 1:
            numbers = " and ".join(str(line.number) for line in list(lines.values())[:2])
            raise UsageError(
                f"{self.path}, lines {numbers}: they differ in one of {', '.join(POINTING_NAMES)}. "
                f"Give all lines of {gate} the same, or none."
            )
        named = ((key, value, line.number) for line in lines.values() for key, value in line.pointing)
        return {
            key: one_of(POINTING_NAMES[key], value, f"{self.path}, line {number}, {key}")
            for key, value, number in named
        }

    def draws(self, gate: str) -> bool:
        """Whether the gate's replies were asked for as pictures."""
        return gate_name(gate) in self._drawn_gates

    def as_asked(self, gate: str, sample: Sample) -> Sample:
        """The sample in the words of the harness that asked it, so that no baseline passes those off as ours."""
        line = self._lines.get((gate_name(gate), sample.id.strip()))
        if line is None or len(line.prompts) != len(sample.questions):
            return sample
        pairs = zip(sample.questions, line.prompts, strict=True)
        questions = tuple(
            one if one.prompt == text else replace(one, content=(*one.media, text)) for one, text in pairs
        )
        return replace(sample, questions=questions, original=sample.original or sample)

    def replies(
        self, gate: str, sample: Sample, *, depth: str = NO_DEPTH, protocol: str | None = None, prompt_version: int = 1
    ) -> tuple[Reply | NoReply, ...]:
        """The recorded reply to each of the sample's questions."""
        orders = len(sample.questions)
        line = self._line_of(gate, sample)
        if line is None:
            return (NoReply(f"{self.path} has no line for this id under the gate {gate!r}. Add one."),) * orders
        if line.depth and plain_name(line.depth) != plain_name(depth):
            problem = f"was recorded with depth={line.depth}, and this gate has depth={depth}. Make them agree."
            return (NoReply(f"{self.path} {problem}"),) * orders
        if line.protocol and protocol and line.protocol != protocol:
            problem = f"was drawn under the protocol {line.protocol}, and this gate has {protocol}. Pass --protocols."
            return (NoReply(f"{self.path} {problem}"),) * orders
        if other := line.other_data(sample, prompt_version):
            problem = f"holds the reply to {other}. Use the data or the seed of that run, or ask the model again."
            return (NoReply(f"{self.path} {problem}"),) * orders
        if line.serves_every_order:
            return (self._reply(line, 0),) * orders
        if len(line.replies) != orders:
            problem = f"{len(line.replies)} replies for {orders} option orders. Give one per order, or a lone reply."
            return (NoReply(f"{self.path}, line {line.number}: {problem}"),) * orders
        return tuple(self._reply(line, order) for order in range(orders))

    def verdict(
        self, gate: str, sample: Sample, graded: Reply, *, of_model: bool = False, order: int = 0
    ) -> Reply | NoReply:
        """A judge's recorded verdict. Where a line's `reply` is the model's, `judge_reply` holds for that alone."""
        line = self._line_of(gate, sample)
        if line is None or not (of_model or line.is_ours or any(line.judge_replies)):
            return self.replies(gate, sample)[order]
        order = min(order, len(line.replies) - 1)
        said, recorded = line.judge_replies[order], self._reply(line, order)
        if not (said and isinstance(recorded, Reply) and _content(recorded) == _content(graded)):
            return NoReply(f"{self.path}, line {line.number}, records no verdict on this reply. Use a live judge.")
        return Reply(said)

    def expect(self, gate: str, ids: Collection[str]) -> None:
        """Make known all the ids that a gate's data has. Call before looking its samples up."""
        self._ids[gate_name(gate)] = Counter(map(loose_id, ids))

    def _line_of(self, gate: str, sample: Sample) -> RecordedLine | None:
        name, loose = gate_name(gate), loose_id(sample.id)
        if line := self._lines.get((name, sample.id.strip())):
            return line
        # Where the data has both 7 and 007, the line of one is no stand-in for the other.
        return self._by_loose_id.get((name, loose)) if self._ids.get(name, {}).get(loose, 1) == 1 else None

    @cached_property
    def _by_loose_id(self) -> dict[tuple[str, str], RecordedLine]:
        """The lines whose ids a spreadsheet may have rewritten. An id that two lines could mean is left out."""
        keys = {(gate, sample_id): (gate, loose_id(sample_id)) for gate, sample_id in self._lines}
        counts = Counter(keys.values())
        # A run's own lines have been through no spreadsheet.
        rewritten = (written for written, line in self._lines.items() if not line.is_ours)
        return {keys[written]: self._lines[written] for written in rewritten if counts[keys[written]] == 1}

    def _reply(self, line: RecordedLine, order: int) -> Reply | NoReply:
        reply = line.replies[order]
        if not isinstance(reply, Path):
            return reply
        try:
            return Reply("", picture=Drawing.from_file(self.path.parent / reply))
        except DataError as error:
            return NoReply(f"{self.path}, line {line.number}: {error}")

    @cached_property
    def _drawn_gates(self) -> set[str]:
        # Far quicker than reading each line.
        if self.path.suffix.lower() not in WORKBOOKS and not _SIGN_OF_PICTURES.search(read_text(self.path, UsageError)):
            return set()
        return {gate for (gate, _), line in self._lines.items() if line.drawn}

    @cached_property
    def _lines(self) -> dict[tuple[str, str], RecordedLine]:
        return read_lines(self.path)


def _content(reply: Reply) -> Drawing | str:
    return reply.picture or reply.text
