"""Reads the lines of a recording, whether a run of ours or a person wrote it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spatialtests.answers.places.prompts import POINTING_NAMES
from spatialtests.answers.sample import Sample
from spatialtests.core.errors import UsageError
from spatialtests.core.records import NoReply, Reply
from spatialtests.core.settings import PICTURE
from spatialtests.core.sheets import read_sheet
from spatialtests.core.spelling import plain_name, plain_number
from spatialtests.models.model import as_size

_EXAMPLE = '{"gate": "sphere/size_only", "id": "2", "reply": "the blue dress"}'

_OF_THE_DATA = ("images_hash", "question_hash", "prompt_version")

_COLUMNS = (("gate",), ("id",), ("reply",))


@dataclass(frozen=True)
class RecordedLine:
    """One line of a recording: a sample's replies, and how they were asked for."""

    number: int
    replies: tuple[Reply | NoReply | Path, ...]
    """A path is a picture's, relative to the file."""
    serves_every_order: bool
    pointing: tuple[tuple[str, str], ...]
    depth: str | None
    """The depth setting, or None where the line does not say."""
    is_ours: bool
    """Whether it comes from a run's samples.jsonl."""
    judge_replies: tuple[str | None, ...]
    drawn: bool
    protocol: str | None
    asked: Mapping[str, Any]
    """What a run's own line says of its sample's images and question."""
    prompts: tuple[str, ...]
    """What another harness asked, for each reply. Empty unless `spatialtests import` wrote the line."""

    def other_data(self, sample: Sample, prompt_version: int) -> str | None:
        """What the line was asked on, if not this sample. Under another prompt version, a new wording is ours."""
        if "images_hash" in self.asked and self.asked["images_hash"] != sample.images_hash:
            return "other images"
        is_comparable = "question_hash" in self.asked and self.asked.get("prompt_version", 1) == prompt_version
        return "another question" if is_comparable and self.asked["question_hash"] != sample.question_hash else None


def read_lines(path: Path) -> dict[tuple[str, str], RecordedLine]:
    """A recording's lines, by gate and id."""
    lines: dict[tuple[str, str], RecordedLine] = {}
    for number, written in read_sheet(path, _COLUMNS, UsageError).rows:
        place = f"{path}, line {number}"
        record = _plain_keys(written)
        gate, sample_id = record.get("gate"), record.get("id")
        if not isinstance(gate, str) or type(sample_id) not in (str, int, float):
            raise UsageError(f'{place}: it needs a "gate" and an "id", as in {_EXAMPLE}.')
        line = _line(record, number, place)
        earlier = lines.setdefault((gate_name(gate), _id_text(sample_id)), line)
        if earlier.replies != line.replies:
            raise UsageError(f"{place}: line {earlier.number} has another reply for this gate and id. Keep one.")
    return lines


def _plain_keys(record: Mapping[str, Any]) -> dict[str, Any]:
    return {plain_name(key): value for key, value in record.items()}


def gate_name(gate: str) -> str:
    return plain_name(re.sub(r"\s*([/@+])\s*", r"\1", gate.replace("\\", "/")))


def loose_id(sample_id: str) -> str:
    """An id in a form that survives a spreadsheet, which makes 7 or 7,0 of 007, and 2,1 of 2.1."""
    return re.sub(r"^0+(?=[0-9]+$)", "", plain_number(sample_id.strip().lower()))


def _id_text(sample_id: object) -> str:
    """An id as text. A spreadsheet turns the id "2" into 2 or 2.0."""
    return str(sample_id).removesuffix(".0") if isinstance(sample_id, float) else str(sample_id).strip()


def _line(record: Mapping[str, Any], number: int, place: str) -> RecordedLine:
    orders = record.get("replies")
    if not isinstance(orders, list | None):
        raise UsageError(f'{place}: "replies" must be a list, with an item per option order.')
    entries = [_plain_keys(entry) if isinstance(entry, dict) else {"reply": entry} for entry in orders or ()]
    entries = [{"reply": entry} if entry.keys() == {"picture"} else entry for entry in entries]
    entries = [dict(record)] if orders is None else entries
    replies = tuple(_reply(entry, place) for entry in entries)
    texts = {key: value.strip() for key, value in record.items() if isinstance(value, str) and value.strip()}
    pointing = tuple((key, plain_name(texts[key])) for key in POINTING_NAMES if key in texts)
    said = (entry.get("judge_reply", record.get("judge_reply") if len(entries) == 1 else None) for entry in entries)
    verdicts = tuple(verdict.strip() if isinstance(verdict, str) else None for verdict in said)
    # Only in a run's own lines: another tool's may mean a distance by depth.
    depth, protocol = (texts.get(key) if "format" in record else None for key in ("depth", "protocol"))
    drawn = texts.get("interface", "").lower() == PICTURE or any(isinstance(reply, Path) for reply in replies)
    asked = {key: record[key] for key in _OF_THE_DATA if "format" in record and record.get(key)}
    prompts = tuple(str(entry["prompt"]) for entry in entries if "harness" in record and "prompt" in entry)
    return RecordedLine(
        number, replies, orders is None, pointing, depth, "format" in record, verdicts, drawn, protocol, asked, prompts
    )


def _reply(entry: Mapping[str, Any], place: str) -> Reply | NoReply | Path:
    outcome, text = str(entry.get("outcome")).strip().lower(), entry.get("reply")
    picture = _plain_keys(text).get("picture") if isinstance(text, dict) else None
    if isinstance(picture, str):
        return Path(picture.strip().replace("\\", "/"))
    is_null = text is None and "reply" in entry and outcome not in ("truncated", "refused")
    if is_null or (outcome == "error" and "judge_error" not in entry):
        return NoReply(f"{place} records no reply. Ask the model again.")
    if "reply" not in entry or type(text) not in (str, int, float, type(None)):
        raise UsageError(f'{place}: it needs a "reply" that is text, as in {_EXAMPLE}, or {{"picture": PATH}}.')
    truncated = outcome == "truncated" or str(entry.get("truncated")).strip().lower() == "true"
    size = as_size(entry.get("input_size"))
    if size is None and entry.get("input_size") not in (None, ""):
        raise UsageError(f'{place}: "input_size" must be [width, height], in whole pixels.')
    return Reply("" if text is None else str(text), truncated, outcome == "refused", size)
