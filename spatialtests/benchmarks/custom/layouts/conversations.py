"""Chats, as LLaVA, ShareGPT and OpenAI's fine-tuning files hold them. Each question with its reply is a sample."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from spatialtests.answers.choice import Choice
from spatialtests.answers.count import Count
from spatialtests.answers.form import AnswerForm
from spatialtests.answers.measurement.form import Measurement
from spatialtests.answers.measurement.quantities import UNITS
from spatialtests.answers.places.syntaxes import places_in
from spatialtests.answers.yes_no import YesNo
from spatialtests.benchmarks.custom.cells import is_empty, items_in, options_listed_in
from spatialtests.benchmarks.custom.declaration import DataDeclaration
from spatialtests.benchmarks.custom.layouts.records import IMAGE_COLUMNS, Layout, Record, numbered
from spatialtests.benchmarks.loading.tables import decoded
from spatialtests.core.spelling import plain_label

COLUMNS = ("conversations", "messages", "conversation")

_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}

_IMAGE_MARK = re.compile(r"<image>\s?|<img>(.*?)</img>\s?")

_REQUEST = re.compile(
    r"(?:\b(?:describes|description|expression): *|\b(?:box|bbox|coordinates) (?:of|for|around) (?!the region\b)|"
    r"^(?:please )?(?:locate|find|detect|where is) )(.+?)(?: in (?:the|this) (?:image|photo|picture))?"
    r"(?:,? and (?:give|output|return|provide)\b|[.?](?!\S)|$)",
    re.IGNORECASE | re.MULTILINE,
)

_ASKS = re.compile(r"\?|\b(?:bounding|bbox|coordinates?)\b", re.IGNORECASE)

_IN_A_COLUMN = ""
"""Stands for an image that a turn marks, and does not name."""


class _Exchange(NamedTuple):
    """A question of a chat, and its reply."""

    question: str
    reply: str
    images: list[Any]
    """The images of its own turns."""
    is_true: bool
    """False for a reply with a weight of 0, which the model should not learn."""


def holds_a_chat(record: Record) -> bool:
    return "question" not in record.cells and any(isinstance(decoded(record.cells.get(name)), list) for name in COLUMNS)


def layout(given: Layout) -> Layout:
    records = (split for record in given.records for split in _records(record, given.declared))
    return given._replace(records=list(numbered(records, given.declared)))


def _records(record: Record, declared: DataDeclaration) -> Iterator[Record]:
    columns = declared.columns.get("image") or [next((name for name in IMAGE_COLUMNS if name in record.cells), "image")]
    listed = [item for column in columns for item in items_in(record.cells.get(column)) if not is_empty(item)]
    try:
        exchanges = list(_exchanges(record))
        if not any(exchange.is_true for exchange in exchanges):
            raise ValueError("each of its replies has a weight of 0, so none is a truth. Remove the row")
        shown = list(_shown(exchanges, listed))
    except ValueError as error:
        yield record._replace(problem=str(error))
        return
    for number, ((question, reply, _, is_true), images) in enumerate(zip(exchanges, shown, strict=True), start=1):
        if not is_true:
            continue
        cells = {**record.cells, "question": question, "answer": _answer_in(reply, question, declared.form)}
        if listed or images:
            cells |= {**dict.fromkeys(columns), columns[0]: images}
        place, problem = f"{record.place}, question {number}" if len(exchanges) > 1 else record.place, None
        if declared.form == "box":
            cells = {"box": _box_in(reply), "object": _object_in(question), **cells}
            if "object" not in declared.columns and is_empty(cells["object"]):
                problem = 'its question does not show what to find. Word it as "Locate the red cup.", or add an object'
        yield Record(place, cells, problem)


def _shown(exchanges: Sequence[_Exchange], listed: Sequence[Any]) -> Iterator[list[Any]]:
    """Each question's own images, or else those that were shown last, since each is asked on its own."""
    marks = [exchange.images.count(_IN_A_COLUMN) for exchange in exchanges]
    is_one_each = sum(marks) == len(listed)
    if not is_one_each and len(listed) > 1 and any(marks[1:]):
        raise ValueError(f"it has {sum(marks)} <image> marks and {len(listed)} images. Give each image one mark")
    unused, shown = iter(listed), [] if any(marks) and len(listed) > 1 else list(listed)
    for exchange, count in zip(exchanges, marks, strict=True):
        if is_one_each:
            own = [image or next(unused) for image in exchange.images]
        else:
            own = [*(listed if count else ()), *filter(None, exchange.images)]
        shown = own or shown
        yield shown


def _exchanges(record: Record) -> Iterator[_Exchange]:
    """A chat's questions with their replies. A system turn opens each question."""
    cells = (decoded(record.cells.get(name)) for name in COLUMNS)
    turns = next((cell for cell in cells if isinstance(cell, list)), [])
    images: list[Any] = []
    system: list[str] = []
    asked: list[str] = []
    replies = 0
    for turn in turns:
        match turn:
            case {"from": str(speaker), "value": content} | {"role": str(speaker), "content": content}:
                text, shown = _parts(content)
            case _:
                raise ValueError('each turn needs "from" and "value", or "role" and "content"')
        role = plain_label(speaker)
        match _ROLES.get(role, role):
            case "system":
                system.append(text)
            case "user":
                asked.append(text)
                images += shown
            case "assistant" if asked:
                yield _Exchange("\n".join([*system, *asked]).strip(), text, images, turn.get("weight") != 0)
                asked, images, replies = [], [], replies + 1
            case _:
                raise ValueError(f"it has a turn of {speaker!r} where a question or its reply should be")
    if asked or not replies:
        raise ValueError("its chat does not end in a reply, which would be the truth. Add one")


def _parts(content: object) -> tuple[str, list[Any]]:
    texts: list[str] = []
    images: list[str] = []
    for part in content if isinstance(content, list) else [content]:
        match part:
            case {"text": str(text)} | str(text):
                texts.append(_IMAGE_MARK.sub("", text))
                images += _IMAGE_MARK.findall(text)
            case int() | float():
                texts.append(str(part))
            case {"image_url": {"url": str(image)} | str(image)} | {"image": str(image)} | {"url": str(image)}:
                images.append(image)
            case {"type": "image"}:
                images.append(_IN_A_COLUMN)
            case _:
                raise ValueError("a turn holds something other than text and images")
    return "\n".join(texts).strip(), images


def _answer_in(reply: str, question: str, form: str) -> str:
    """The answer in a true reply such as "Yes, it is.", which is read as a model's would be."""
    if form == "measurement":
        found = {Measurement(base, question).read(reply) for base in {unit.base for unit in UNITS.values()}} - {None}
        return str(found.pop()) if len(found) == 1 else reply
    forms: dict[str, AnswerForm] = {"yes_no": YesNo(question), "count": Count(question)}
    if options := options_listed_in(question):
        forms["choice"] = Choice(options, lettered=True)
    answer = forms[form].read(reply) if form in forms else None
    if answer is None:
        return reply
    return f"({answer}) {options[ord(str(answer)) - ord('A')]}" if form == "choice" else str(answer)


def _object_in(question: str) -> str | None:
    """What a question asks to find, without the chat's request: a box is asked for in each model's own words."""
    request = _REQUEST.search(question)
    phrase = request[1] if request else question
    return None if _ASKS.search(phrase) else phrase


def _box_in(reply: str) -> object:
    """The numbers of a reply's only box, as they are written. The table says what they mean."""
    match list(places_in(reply, boxes=True)):
        case [box] if box.is_box and not (box.x_first or box.out_of):
            return list(box.numbers)
    return reply
