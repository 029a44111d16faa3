"""`replay:FILE`: recorded replies. They are found by gate and id, so they bypass the cache."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from spatialtests.errors import UsageError
from spatialtests.files import read_json_lines
from spatialtests.models.interface import as_size
from spatialtests.records import NoReply, Reply, Sample
from spatialtests.settings import NO_DEPTH, known_name, plain_name

_EXAMPLE = '{"gate": "sphere/size_only", "id": "2", "reply": "the blue dress"}'
_POINTING_KEYS = ("coordinates", "profile", "ask_for")


@dataclass(frozen=True)
class _Line:
    number: int
    replies: tuple[Reply | NoReply, ...]
    serves_every_order: bool
    pointing: tuple[tuple[str, str], ...]
    depth: str | None
    """None where the line does not say."""
    is_ours: bool
    """Whether it comes from a run's samples.jsonl."""
    judge_reply: str | None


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
        wanted = plain_name(gate)
        lines = {line.pointing: line for (name, _), line in self._lines.items() if name == wanted}
        if len(lines) > 1:
            numbers = " and ".join(str(line.number) for line in list(lines.values())[:2])
            raise UsageError(
                f"{self.path}, lines {numbers}: they differ in one of {', '.join(_POINTING_KEYS)}. "
                f"Give all lines of {gate} the same, or none."
            )
        named = ((key, value, line.number) for line in lines.values() for key, value in line.pointing)
        return {key: known_name(key, value, f"{self.path}, line {number}, {key}") for key, value, number in named}

    def replies(self, gate: str, sample: Sample, *, depth: str = NO_DEPTH) -> tuple[Reply | NoReply, ...]:
        """One for each of the sample's questions."""
        orders = len(sample.questions)
        line = self._lines.get((plain_name(gate), sample.id.lower()))
        if line is None:
            return (NoReply(f"{self.path} has no line for this id under the gate {gate!r}. Add one."),) * orders
        if line.depth and plain_name(line.depth) != plain_name(depth):
            problem = f"was recorded with depth={line.depth}, and this gate has depth={depth}. Make them agree."
            return (NoReply(f"{self.path} {problem}"),) * orders
        if line.serves_every_order:
            return line.replies * orders
        if len(line.replies) != orders:
            problem = f"{len(line.replies)} replies for {orders} option orders. Give one per order, or a lone reply."
            return (NoReply(f"{self.path}, line {line.number}: {problem}"),) * orders
        return line.replies

    def verdict(self, gate: str, sample: Sample, graded: Reply, *, of_model: bool = False) -> Reply | NoReply:
        """As a judge. Where `reply` is the model's, as in a run's own lines, `judge_reply` holds for it alone."""
        line = self._lines.get((plain_name(gate), sample.id.lower()))
        if line is None or not (of_model or line.is_ours or line.judge_reply):
            return self.replies(gate, sample)[0]
        if line.judge_reply is None or getattr(line.replies[0], "text", None) != graded.text:
            return NoReply(f"{self.path}, line {line.number}, records no verdict on this reply. Use a live judge.")
        return Reply(line.judge_reply)

    @cached_property
    def _lines(self) -> dict[tuple[str, str], _Line]:
        lines: dict[tuple[str, str], _Line] = {}
        for number, written in read_json_lines(self.path, UsageError):
            place = f"{self.path}, line {number}"
            record = _plain_keys(written)
            gate, sample_id = record.get("gate"), record.get("id")
            if not isinstance(gate, str) or type(sample_id) not in (str, int, float):
                raise UsageError(f'{place}: it needs a "gate" and an "id", as in {_EXAMPLE}.')
            line = _line(record, number, place)
            earlier = lines.setdefault((plain_name(gate), _id_text(sample_id)), line)
            if earlier.replies != line.replies:
                raise UsageError(f"{place}: line {earlier.number} has another reply for this gate and id. Keep one.")
        return lines


def _plain_keys(record: Mapping[str, Any]) -> dict[str, Any]:
    return {plain_name(key): value for key, value in record.items()}


def _id_text(sample_id: object) -> str:
    """A spreadsheet turns the id "2" into 2 or 2.0."""
    return str(sample_id).removesuffix(".0") if isinstance(sample_id, float) else str(sample_id).strip().lower()


def _line(record: Mapping[str, Any], number: int, place: str) -> _Line:
    orders = record.get("replies")
    if not isinstance(orders, list | None):
        raise UsageError(f'{place}: "replies" must be a list, with an item per option order.')
    entries = [_plain_keys(entry) if isinstance(entry, dict) else {"reply": entry} for entry in orders or ()]
    replies = (_reply(record, place),) if orders is None else tuple(_reply(entry, place) for entry in entries)
    texts = {key: value.strip() for key, value in record.items() if isinstance(value, str) and value.strip()}
    pointing = tuple((key, plain_name(texts[key])) for key in _POINTING_KEYS if key in texts)
    # Only in a run's own lines: another tool's may mean a distance by it.
    depth = texts.get("depth") if "format" in record else None
    return _Line(number, replies, orders is None, pointing, depth, "format" in record, texts.get("judge_reply"))


def _reply(entry: Mapping[str, Any], place: str) -> Reply | NoReply:
    outcome, text = str(entry.get("outcome")).strip().lower(), entry.get("reply")
    if (outcome == "error" and "judge_error" not in entry) or (
        text is None and "reply" in entry and outcome not in ("truncated", "refused")
    ):
        return NoReply(f"{place} records no reply. Ask the model again.")
    if "reply" not in entry or type(text) not in (str, int, float, type(None)):
        raise UsageError(f'{place}: it needs a "reply" that is text, as in {_EXAMPLE}.')
    truncated = outcome == "truncated" or entry.get("truncated") is True
    size = as_size(entry.get("input_size"))
    if size is None and entry.get("input_size") is not None:
        raise UsageError(f'{place}: "input_size" must be [width, height], in whole pixels.')
    return Reply("" if text is None else str(text), truncated, outcome == "refused", size)
