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
from spatialtests.benchmarks.custom.placeholders import IMAGE, VIDEO, miscounted, misfit
from spatialtests.benchmarks.custom.video_cells import videos_listed_in
from spatialtests.benchmarks.loading.tables import decoded
from spatialtests.core.spelling import plain_label

COLUMNS = ("conversations", "messages", "conversation")

_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}

_MARK = re.compile(r"(?:(<image>|<video>)|<img>(.*?)</img>)(\s?)")

_REQUEST = re.compile(
    r"(?:\b(?:describes|description|expression): *|\b(?:box|bbox|coordinates) (?:of|for|around) (?!the region\b)|"
    r"^(?:please )?(?:locate|find|detect|where is) )(.+?)(?: in (?:the|this) (?:image|photo|picture))?"
    r"(?:,? and (?:give|output|return|provide)\b|[.?](?!\S)|$)",
    re.IGNORECASE | re.MULTILINE,
)

_ASKS = re.compile(r"\?|\b(?:bounding|bbox|coordinates?)\b", re.IGNORECASE)

_OF_PLACES = ("point", "box")

_IN_A_COLUMN = ""
"""Stands for an image or a video that a turn marks, and does not name."""

_SHOWN_VIDEOS = "video_of_the_turn"
"""The column for each question's videos, since a file's own `video` may mean something else."""


class _Said(NamedTuple):
    """What one turn or several say and show."""

    text: str
    marked: str
    """The text with a mark in the place of each image and video."""
    shown: list[tuple[str, Any]]
    """Each mark, with the image or video that it names."""
    has_a_line: bool = True
    """False for a part that is only an image or a video."""

    def of_kind(self, mark: str) -> list[Any]:
        return [item for kind, item in self.shown if kind == mark]


class _Exchange(NamedTuple):
    """A question of a chat, and its reply."""

    question: _Said
    reply: str
    has_places: bool
    """Whether its marks say more than that it has images, or videos."""
    is_true: bool
    """False for a reply with a weight of 0, which the model should not learn."""


def holds_a_chat(record: Record) -> bool:
    return "question" not in record.cells and any(isinstance(decoded(record.cells.get(name)), list) for name in COLUMNS)


def layout(given: Layout) -> Layout:
    declared = given.declared
    records = list(numbered((split for record in given.records for split in _records(record, declared)), declared))
    chats = given._replace(records=records)
    return chats.with_roles(video=(_SHOWN_VIDEOS,)) if _SHOWN_VIDEOS in chats.columns else chats


def _records(record: Record, declared: DataDeclaration) -> Iterator[Record]:
    video_columns = declared.columns.get("video", ())
    usual = (name for name in IMAGE_COLUMNS if name in record.cells and name not in video_columns)
    columns = declared.columns.get("image") or [next(usual, "image")]
    listed = [item for column in columns for item in items_in(record.cells.get(column)) if not is_empty(item)]
    listed_videos = [video for column in video_columns for video in videos_listed_in(record.cells.get(column))]
    try:
        exchanges = list(_exchanges(record, images_mean_videos=bool(listed_videos) and not listed))
        if not any(exchange.is_true for exchange in exchanges):
            raise ValueError("each of its replies has a weight of 0, so none is a truth. Remove the row")
        marked_videos = sum(exchange.question.of_kind(VIDEO).count(_IN_A_COLUMN) for exchange in exchanges)
        if marked_videos and video_columns and not listed_videos:
            raise ValueError(miscounted(marked_videos, VIDEO, 0))
        shown = list(zip(_shown(exchanges, IMAGE, listed), _shown(exchanges, VIDEO, listed_videos), strict=True))
    except ValueError as error:
        yield record._replace(problem=str(error))
        return
    for number, (exchange, (images, videos)) in enumerate(zip(exchanges, shown, strict=True), start=1):
        if not exchange.is_true:
            continue
        question, marked, reply = exchange.question.text, exchange.question.marked, exchange.reply
        has_places = exchange.has_places and not misfit(marked, images=len(images), videos=len(videos))
        cells = {**record.cells, "question": marked if has_places and declared.form not in _OF_PLACES else question}
        cells["answer"] = _answer_in(reply, question, declared.form)
        if listed or images:
            cells |= {**dict.fromkeys(columns), columns[0]: images}
        if videos:
            cells[_SHOWN_VIDEOS] = videos
        place, problem = f"{record.place}, question {number}" if len(exchanges) > 1 else record.place, None
        if declared.form == "box":
            cells = {"box": _box_in(reply), "object": _object_in(question), **cells}
            if "object" not in declared.columns and is_empty(cells["object"]):
                problem = 'its question does not show what to find. Word it as "Locate the red cup.", or add an object'
        yield Record(place, cells, problem)


def _shown(exchanges: Sequence[_Exchange], mark: str, listed: Sequence[Any]) -> Iterator[list[Any]]:
    """Each question's own images or videos, or else those that were shown last, since each is asked on its own."""
    marked = [exchange.question.of_kind(mark) for exchange in exchanges]
    marks = [items.count(_IN_A_COLUMN) for items in marked]
    is_one_each = sum(marks) == len(listed)
    if not is_one_each and len(listed) > 1 and any(marks[1:]):
        raise ValueError(miscounted(sum(marks), mark, len(listed)))
    opens_with_another_kind = any(kind != mark for kind, _ in exchanges[0].question.shown)
    waits_for_its_mark = any(marks) and (len(listed) > 1 or opens_with_another_kind)
    unused, shown = iter(listed), [] if waits_for_its_mark else list(listed)
    for items, count in zip(marked, marks, strict=True):
        if is_one_each:
            own = [item or next(unused) for item in items]
        else:
            own = [*(listed if count else ()), *filter(None, items)]
        shown = own or shown
        yield shown


def _exchanges(record: Record, *, images_mean_videos: bool) -> Iterator[_Exchange]:
    """A chat's questions with their replies. A system turn opens each question."""
    cells = (decoded(record.cells.get(name)) for name in COLUMNS)
    turns = next((cell for cell in cells if isinstance(cell, list)), [])
    system: list[str] = []
    asked: list[_Said] = []
    replies = 0
    for turn in turns:
        match turn:
            case {"from": str(speaker), "value": content} | {"role": str(speaker), "content": content}:
                parts = content if isinstance(content, list) else [content]
                said = _joined([_part(part, VIDEO if images_mean_videos else IMAGE) for part in parts])
            case _:
                raise ValueError('each turn needs "from" and "value", or "role" and "content"')
        role = plain_label(speaker)
        match _ROLES.get(role, role):
            case "system":
                system.append(said.text)
            case "user":
                asked.append(said)
            case "assistant" if asked:
                question = _joined([*(_Said(text, text, []) for text in system), *asked])
                yield _Exchange(question, said.text, _has_places(_joined(asked)), turn.get("weight") != 0)
                asked, replies = [], replies + 1
            case _:
                raise ValueError(f"it has a turn of {speaker!r} where a question or its reply should be")
    if asked or not replies:
        raise ValueError("its chat does not end in a reply, which would be the truth. Add one")


def _has_places(said: _Said) -> bool:
    """Marks that all stand at one end place nothing: LLaVA's files have either, and it trains with images first."""
    runs = re.split(rf"(?:(?:{IMAGE}|{VIDEO})\s*)+", said.marked)
    return len(runs) > 2 or (len(runs) == 2 and all(runs)) or len({kind for kind, _ in said.shown}) > 1


def _joined(parts: Sequence[_Said]) -> _Said:
    text = "\n".join(part.text for part in parts if part.has_a_line).strip()
    return _Said(text, "\n".join(part.marked for part in parts).strip(), [one for part in parts for one in part.shown])


def _part(part: object, bare_image: str) -> _Said:
    """One part of a turn. `bare_image` is what an image without a name stands for: LLaVA marks videos so too."""
    match part:
        case {"text": str(text)} | str(text):
            kinds = {IMAGE: bare_image, VIDEO: VIDEO, None: IMAGE}
            marked = _MARK.sub(lambda found: kinds[found[1]] + found[3], text)
            shown = [(kinds[found[1]], found[2] or _IN_A_COLUMN) for found in _MARK.finditer(text)]
            return _Said(_MARK.sub("", text), marked, shown)
        case int() | float():
            return _Said(str(part), str(part), [])
        case {"video_url": {"url": str(video)} | str(video)} | {"video": str(video) | list(video)}:
            mark, item = VIDEO, video
        case {"type": "video", "path": str(video)} | {"type": "video", "url": str(video)}:
            mark, item = VIDEO, video
        case {"type": "video"}:
            mark, item = VIDEO, _IN_A_COLUMN
        case {"image_url": {"url": str(image)} | str(image)} | {"image": str(image)} | {"url": str(image)}:
            mark, item = IMAGE, image
        case {"type": "image"}:
            mark, item = bare_image, _IN_A_COLUMN
        case _:
            raise ValueError("a turn holds something other than text, images and videos")
    return _Said("", mark, [(mark, item)], has_a_line=False)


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
