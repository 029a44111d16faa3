"""Chats, as LLaVA, ShareGPT and OpenAI's fine-tuning files hold them. Each question with its reply is a sample."""

import re
from collections.abc import Iterator
from typing import Any

from spatialtests.own.cells import is_empty, unpacked
from spatialtests.own.layouts.records import Layout, Record
from spatialtests.own.options import options_listed_in
from spatialtests.reading import Choice, Count, YesNo
from spatialtests.records import AnswerForm
from spatialtests.spelling import plain_id, plain_label

COLUMNS = ("conversations", "messages", "conversation")
_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}
_IMAGE_MARK = re.compile(r"<image>\s?|<img>(.*?)</img>\s?")


def holds_one(record: Record) -> bool:
    return "question" not in record.cells and any(
        isinstance(unpacked(record.cells.get(name)), list) for name in COLUMNS
    )


def layout(given: Layout) -> Layout:
    return given._replace(records=[one for record in given.records for one in _records(record, given.declared.form)])


def _records(record: Record, form: str) -> Iterator[Record]:
    try:
        exchanges = list(_exchanges(record))
    except ValueError as error:
        yield record._replace(problem=str(error))
        return
    for number, (question, reply, images) in enumerate(exchanges, start=1):
        cells = {**record.cells, "question": question, "answer": _answer_in(reply, question, form)}
        cells |= {"image": images} if images else {}
        if number > 1 and not is_empty(cells.get("id")):
            cells["id"] = f"{plain_id(cells['id'])}/{number}"
        yield Record(f"{record.place}, question {number}" if len(exchanges) > 1 else record.place, cells)


def _exchanges(record: Record) -> Iterator[tuple[str, str, list[Any]]]:
    """Each question, its reply, and the images that the chat has shown by then. A system turn opens each question."""
    turns = next((cell for name in COLUMNS if isinstance(cell := unpacked(record.cells.get(name)), list)), [])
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
        match _ROLES.get(role := plain_label(speaker), role):
            case "system":
                system.append(text)
            case "user":
                asked.append(text)
                images += shown
            case "assistant" if asked:
                yield "\n".join([*system, *asked]).strip(), text, list(images)
                asked, replies = [], replies + 1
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
                images += filter(None, _IMAGE_MARK.findall(text))
            case int() | float():
                texts.append(str(part))
            case {"image_url": {"url": str(image)} | str(image)} | {"image": str(image)} | {"url": str(image)}:
                images.append(image)
            case {"type": "image"}:
                pass  # The image is in a column of its own.
            case _:
                raise ValueError("a turn holds something other than text and images")
    return "\n".join(texts).strip(), images


def _answer_in(reply: str, question: str, form: str) -> str:
    """The truth is a reply, such as "Yes, it is.", and is read as a model's would be."""
    forms: dict[str, AnswerForm] = {"yes_no": YesNo(question), "count": Count(question)}
    if options := options_listed_in(question):
        forms["choice"] = Choice(options, lettered=True)
    answer = forms[form].read(reply) if form in forms else None
    if answer is None:
        return reply
    return f"({answer}) {options[ord(str(answer)) - ord('A')]}" if form == "choice" else str(answer)
