"""Reads the files in which lmms-eval and VLMEvalKit save their replies."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from spatialtests.answers.choice import lettered_lines
from spatialtests.core.errors import UsageError
from spatialtests.core.printable import listed
from spatialtests.core.sheets import WORKBOOKS, read_sheet
from spatialtests.core.spelling import plain_id, plain_name

LMMS_EVAL, VLMEVALKIT = "lmms-eval", "VLMEvalKit"

_ID_KEYS = ("qid", "question_id", "idx", "id")

_FAILURES = ("[LMMS_EVAL_REQUEST_FAILED", "Failed to obtain answer")
"""What each harness saves as the reply when a request fails, and then scores as a wrong answer."""

_FULL_CELL = 32_767
"""A workbook cuts a longer reply here, and its conclusion is lost."""

_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


@dataclass(frozen=True, eq=False)
class SavedRow:
    """One question that another harness asked, and the reply."""

    harness: str
    place: str
    """Its file and line."""
    prompt: str
    """All that the file tells of what was asked. Any options are in it, with their letters."""
    truth: str
    reply: str | None
    """None where the request failed."""
    id: str | None
    """The benchmark's own id, if the harness saved it."""
    number: int | None
    """The harness's count of the rows, which may or may not be ours."""
    category: str = ""
    """What may be the name of its subset."""


def read_rows(path: Path) -> list[SavedRow]:
    """The file's rows, in the order in which the harness's data had them."""
    if path.suffix.lower() in (".pkl", ".pickle"):
        raise UsageError(f"{path} is a pickle, which could run code. Name the sheet that VLMEvalKit wrote beside it.")
    records = read_sheet(path, [["prediction"], ["question"]], UsageError).rows
    if not records:
        raise UsageError(f"{path} has no rows.")
    rows = [_row({plain_name(key): one[key] for key in one}, path, f"{path}, line {line}") for line, one in records]
    # With several GPUs, lmms-eval writes each one's rows in turn.
    return sorted(rows, key=lambda row: row.number or 0)


def _row(record: Mapping[str, Any], path: Path, place: str) -> SavedRow:
    if record.keys() >= {"doc_id", "input", "target", "filtered_resps"}:
        return _of_lmms_eval(record, place)
    if record.keys() >= {"question", "prediction"}:
        return _of_vlmevalkit(record, place, is_in_a_workbook=path.suffix.lower() in WORKBOOKS)
    raise UsageError(
        f"{place} is of neither harness: it has {listed(list(record), 8)}. Name a *_samples_TASK.jsonl that lmms-eval "
        "wrote under --log_samples, or a sheet of VLMEvalKit's with the columns question and prediction."
    )


def _of_lmms_eval(record: Mapping[str, Any], place: str) -> SavedRow:
    # `resps` stands only where it differs, as before a filter or with the reasoning.
    reply = record.get("resps", record["filtered_resps"])
    while isinstance(reply, list) and len(reply) == 1:
        reply = reply[0]
    if not isinstance(reply, str):
        raise UsageError(f"{place} has several replies, or likelihoods. Only a task with one generated reply is read.")
    # The data's own columns are not saved, but many a task copies the id into what it gives its metrics.
    metrics = [value for value in record.values() if isinstance(value, dict)]
    row_id = next((plain_id(metric[key]) for key in _ID_KEYS for metric in metrics if key in metric), None)
    category = next((plain_name(str(metric["category"])) for metric in metrics if "category" in metric), "")
    truth = str(record["target"])
    if "embspatial_acc" in record and truth in ("0", "1", "2", "3"):  # This task alone counts its options.
        truth = ascii_uppercase[int(truth)]
    number = record["doc_id"] if type(record["doc_id"]) is int else None
    return SavedRow(LMMS_EVAL, place, str(record["input"]), truth, _unless_failed(reply), row_id, number, category)


def _of_vlmevalkit(record: Mapping[str, Any], place: str, *, is_in_a_workbook: bool) -> SavedRow:
    cells = {key: _text(value) for key, value in record.items()}
    options, reply, index = _options(cells), cells["prediction"], plain_id(cells.get("index", ""))
    prompt = "\n".join(filter(None, [cells["question"], lettered_lines(options)]))
    truth = next((cells[key] for key in ("answer", "gt_answer", "ground_truth") if key in cells), "")
    number = int(index) if re.fullmatch("[0-9]{1,18}", index) else None
    ids = [*(plain_id(cells.get(key, "")) for key in _ID_KEYS), index if number is None else ""]
    was_cut = is_in_a_workbook and len(reply) >= _FULL_CELL
    kept = None if was_cut else _unless_failed(reply)
    row_id, category = next(filter(None, ids), None), plain_name(cells.get("category", ""))
    return SavedRow(VLMEVALKIT, place, prompt, truth, kept, row_id, number, category)


def _text(cell: object) -> str:
    """A workbook holds the reply "2" as the number 2.0, and pandas writes an empty cell as NaN."""
    if isinstance(cell, float):
        return "" if cell != cell else plain_id(cell)
    return "" if cell is None else str(cell)


def _options(cells: Mapping[str, str]) -> list[str]:
    """From the columns A, B, ..., or else from a list in one cell."""
    options = [cells.get(letter, "") for letter in ascii_lowercase]
    if set(options[2:]) <= {"", "None", "nan"} and options[2] == options[3]:  # As 3DSRBench fills C and D.
        options = options[:2]
    options = options[: [*options, ""].index("")]
    if not options:
        quoted = ("".join(found) for found in _QUOTED.findall(cells.get("options") or cells.get("candidates", "")))
        options = [one.removeprefix(f"{letter}. ") for letter, one in zip(ascii_uppercase, quoted, strict=False)]
    return [" ".join(option.split()) for option in options]


def _unless_failed(reply: str) -> str | None:
    """Both harnesses also save an empty reply for some requests that they never sent."""
    return reply if reply.strip() and not any(failure in reply for failure in _FAILURES) else None
