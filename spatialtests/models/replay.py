"""`replay:FILE`: recorded replies. They are found by gate and id, so they bypass the cache."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from spatialtests.drawings import Drawing
from spatialtests.errors import DataError, UsageError
from spatialtests.files import read_text
from spatialtests.models.interface import as_size
from spatialtests.records import NoReply, Reply, Sample
from spatialtests.settings import NO_DEPTH, PICTURE, known_name
from spatialtests.sheets import read_sheet
from spatialtests.spelling import plain_name, plain_number

_EXAMPLE = '{"gate": "sphere/size_only", "id": "2", "reply": "the blue dress"}'
_COLUMNS = (("gate",), ("id",), ("reply",))
_POINTING_KEYS = ("coordinates", "profile", "ask_for")
_SIGN_OF_PICTURES = re.compile(r'"\s*(?:picture|interface)\s*"\s*:', re.IGNORECASE)


@dataclass(frozen=True)
class _Line:
    number: int
    replies: tuple[Reply | NoReply | Path, ...]
    """A path is a picture's, relative to the file."""
    serves_every_order: bool
    pointing: tuple[tuple[str, str], ...]
    depth: str | None
    """None where the line does not say."""
    is_ours: bool
    """Whether it comes from a run's samples.jsonl."""
    judge_replies: tuple[str | None, ...]
    drawn: bool
    protocol: str | None


class Recording(BaseModel):
    backend: Literal["replay"] = "replay"
    path: Path
    version: str | None

    @classmethod
    def find(cls, path: Path, *, version: str | None) -> "Recording":
        recording = cls(path=path, version=version)
        recording._lines  # noqa: B018 - A malformed file is refused before the run starts.
        return recording

    @property
    def spec(self) -> str:
        return f"replay:{self.path}"

    def settings(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return {}

    def pointing(self, gate: str) -> dict[str, str]:
        """The settings under which the gate's points were asked and read, where its lines name them."""
        wanted = _gate_name(gate)
        lines = {line.pointing: line for (name, _), line in self._lines.items() if name == wanted}
        if len(lines) > 1:
            numbers = " and ".join(str(line.number) for line in list(lines.values())[:2])
            raise UsageError(
                f"{self.path}, lines {numbers}: they differ in one of {', '.join(_POINTING_KEYS)}. "
                f"Give all lines of {gate} the same, or none."
            )
        named = ((key, value, line.number) for line in lines.values() for key, value in line.pointing)
        return {key: known_name(key, value, f"{self.path}, line {number}, {key}") for key, value, number in named}

    def draws(self, gate: str) -> bool:
        """Whether the gate's replies were asked for as pictures."""
        return _gate_name(gate) in self._drawn_gates

    def replies(
        self, gate: str, sample: Sample, *, depth: str = NO_DEPTH, protocol: str | None = None
    ) -> tuple[Reply | NoReply, ...]:
        """One for each of the sample's questions."""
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
        if line.serves_every_order:
            return (self._reply(line, 0),) * orders
        if len(line.replies) != orders:
            problem = f"{len(line.replies)} replies for {orders} option orders. Give one per order, or a lone reply."
            return (NoReply(f"{self.path}, line {line.number}: {problem}"),) * orders
        return tuple(self._reply(line, order) for order in range(orders))

    def verdict(
        self, gate: str, sample: Sample, graded: Reply, *, of_model: bool = False, order: int = 0
    ) -> Reply | NoReply:
        """As a judge. Where `reply` is the model's, as in a run's own lines, `judge_reply` holds for it alone."""
        line = self._line_of(gate, sample)
        if line is None or not (of_model or line.is_ours or any(line.judge_replies)):
            return self.replies(gate, sample)[order]
        order = min(order, len(line.replies) - 1)
        said, recorded = line.judge_replies[order], self._reply(line, order)
        if not (said and isinstance(recorded, Reply) and _content(recorded) == _content(graded)):
            return NoReply(f"{self.path}, line {line.number}, records no verdict on this reply. Use a live judge.")
        return Reply(said)

    def _line_of(self, gate: str, sample: Sample) -> _Line | None:
        name, sample_id = _gate_name(gate), sample.id.lower()
        return self._lines.get((name, sample_id)) or self._by_number.get((name, _as_a_number(sample_id)))

    @cached_property
    def _by_number(self) -> dict[tuple[str, str], _Line]:
        """For ids that a spreadsheet has rewritten. One that two lines could mean is left out."""
        keys = {(gate, sample_id): (gate, _as_a_number(sample_id)) for gate, sample_id in self._lines}
        counts = Counter(keys.values())
        return {key: self._lines[written] for written, key in keys.items() if counts[key] == 1}

    def _reply(self, line: _Line, order: int) -> Reply | NoReply:
        if not isinstance(reply := line.replies[order], Path):
            return reply
        try:
            return Reply("", picture=Drawing.from_file(self.path.parent / reply))
        except DataError as error:
            return NoReply(f"{self.path}, line {line.number}: {error}")

    @cached_property
    def _drawn_gates(self) -> set[str]:
        if not _SIGN_OF_PICTURES.search(read_text(self.path, UsageError)):  # Far quicker than reading each line.
            return set()
        return {gate for (gate, _), line in self._lines.items() if line.drawn}

    @cached_property
    def _lines(self) -> dict[tuple[str, str], _Line]:
        lines: dict[tuple[str, str], _Line] = {}
        for number, written in read_sheet(self.path, _COLUMNS, UsageError).rows:
            place = f"{self.path}, line {number}"
            record = _plain_keys(written)
            gate, sample_id = record.get("gate"), record.get("id")
            if not isinstance(gate, str) or type(sample_id) not in (str, int, float):
                raise UsageError(f'{place}: it needs a "gate" and an "id", as in {_EXAMPLE}.')
            line = _line(record, number, place)
            earlier = lines.setdefault((_gate_name(gate), _id_text(sample_id)), line)
            if earlier.replies != line.replies:
                raise UsageError(f"{place}: line {earlier.number} has another reply for this gate and id. Keep one.")
        return lines


def _content(reply: Reply) -> Drawing | str:
    return reply.picture or reply.text


def _plain_keys(record: Mapping[str, Any]) -> dict[str, Any]:
    return {plain_name(key): value for key, value in record.items()}


def _gate_name(gate: str) -> str:
    return plain_name(re.sub(r"\s*([/@+])\s*", r"\1", gate.replace("\\", "/")))


def _as_a_number(sample_id: str) -> str:
    """It makes 7 or 7,0 of 007, and 2,1 of 2.1."""
    return re.sub(r"^0+(?=[0-9]+$)", "", plain_number(sample_id))


def _id_text(sample_id: object) -> str:
    """A spreadsheet turns the id "2" into 2 or 2.0."""
    return str(sample_id).removesuffix(".0") if isinstance(sample_id, float) else str(sample_id).strip().lower()


def _line(record: Mapping[str, Any], number: int, place: str) -> _Line:
    orders = record.get("replies")
    if not isinstance(orders, list | None):
        raise UsageError(f'{place}: "replies" must be a list, with an item per option order.')
    entries = [_plain_keys(entry) if isinstance(entry, dict) else {"reply": entry} for entry in orders or ()]
    entries = [{"reply": entry} if entry.keys() == {"picture"} else entry for entry in entries]
    entries = [dict(record)] if orders is None else entries
    replies = tuple(_reply(entry, place) for entry in entries)
    texts = {key: value.strip() for key, value in record.items() if isinstance(value, str) and value.strip()}
    pointing = tuple((key, plain_name(texts[key])) for key in _POINTING_KEYS if key in texts)
    said = (entry.get("judge_reply", record.get("judge_reply") if len(entries) == 1 else None) for entry in entries)
    verdicts = tuple(one.strip() if isinstance(one, str) else None for one in said)
    # Only in a run's own lines: another tool's may mean a distance by depth.
    depth, protocol = (texts.get(key) if "format" in record else None for key in ("depth", "protocol"))
    drawn = texts.get("interface", "").lower() == PICTURE or any(isinstance(reply, Path) for reply in replies)
    return _Line(number, replies, orders is None, pointing, depth, "format" in record, verdicts, drawn, protocol)


def _reply(entry: Mapping[str, Any], place: str) -> Reply | NoReply | Path:
    outcome, text = str(entry.get("outcome")).strip().lower(), entry.get("reply")
    if isinstance(text, dict) and isinstance(picture := _plain_keys(text).get("picture"), str):
        return Path(picture.strip().replace("\\", "/"))
    if (outcome == "error" and "judge_error" not in entry) or (
        text is None and "reply" in entry and outcome not in ("truncated", "refused")
    ):
        return NoReply(f"{place} records no reply. Ask the model again.")
    if "reply" not in entry or type(text) not in (str, int, float, type(None)):
        raise UsageError(f'{place}: it needs a "reply" that is text, as in {_EXAMPLE}, or {{"picture": PATH}}.')
    truncated = outcome == "truncated" or str(entry.get("truncated")).strip().lower() == "true"
    size = as_size(entry.get("input_size"))
    if size is None and entry.get("input_size") not in (None, ""):
        raise UsageError(f'{place}: "input_size" must be [width, height], in whole pixels.')
    return Reply("" if text is None else str(text), truncated, outcome == "refused", size)
