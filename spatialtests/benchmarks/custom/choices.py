"""A team's multiple-choice rows: their options, and which one is right."""

import re
from itertools import dropwhile
from string import ascii_uppercase

from spatialtests.answers.choice import Choice, lettered_prompt, option_spans
from spatialtests.answers.sample import Question
from spatialtests.benchmarks.custom.cells import is_empty, items_in, options_listed_in, text_in
from spatialtests.benchmarks.custom.row import CustomRow
from spatialtests.benchmarks.loading.tables import decoded
from spatialtests.core.printable import listed, shortened
from spatialtests.core.spelling import plain_number

_LABEL = re.compile(r"\(?([A-Z])[.):]\s+(.+)", re.DOTALL)


def ask_choice(row: CustomRow) -> tuple[Question, str]:
    try:
        given = row.declared.options or (() if row.has("options") else options_listed_in(row.question))
        options = _options(list(given)) if given else row.read("options", _options)
    except ValueError as error:
        raise row.problem(str(error)) from None
    is_listed = option_spans(row.question, Choice(options, lettered=True)) is not None
    form = Choice(options, lettered=True, question=row.question.partition("\n")[0] if is_listed else row.question)
    prompt = lettered_prompt(row.question, () if is_listed else options)
    truth = row.read("answer", lambda cell: _index(cell, options, row.declared.answer_is))
    if list(map(_plain, options)).count(_plain(options[truth])) > 1:
        raise row.problem(f"its right option stands twice: {listed(options, 8)}", "options")
    return Question(prompt, row.media, form), form.answers[truth]


def _options(cell: object) -> tuple[str, ...]:
    cell = decoded(cell)
    items = _by_key(cell) if isinstance(cell, dict) else items_in(cell)
    if len(items) == 1 and isinstance(cell, str):
        items = [*cell.split(";" if ";" in cell else "\n")]
        if len(items) == 1 and re.match(r"\s*\(?A[.):]", cell):
            items = [*options_listed_in(cell)] or items
    items = list(dropwhile(is_empty, reversed(items)))[::-1]
    if any(map(is_empty, items)):
        raise ValueError("an option is empty, which would shift the letters of those after it")
    options = tuple(map(text_in, items))
    if not 2 <= len(options) <= len(ascii_uppercase):
        raise ValueError(f"it needs 2 to 26 options, and has {len(options)}. Write them as left|right")
    labelled = dict(sorted((match[1], match[2]) for match in map(_LABEL.fullmatch, options) if match))
    if "".join(labelled) == ascii_uppercase[: len(options)]:
        options = tuple(labelled.values())
    return options


def _by_key(options: dict[str, object]) -> list[object]:
    """The options in the order of their keys, since the answer names a key."""
    keyed = {key.strip("(). ").upper(): option for key, option in options.items()}
    for keys in (ascii_uppercase, "0123456789", "123456789"):
        if sorted(keyed) == list(keys[: len(options)]):
            return [keyed[key] for key in sorted(keyed)]
    raise ValueError(f"its keys are {listed(list(options), 8)}. Call them A, B, C and so on, or give a list")


def _index(cell: object, options: tuple[str, ...], answer_is: str | None) -> int:
    written = text_in(cell)
    said, letters = _plain(written), list(ascii_uppercase[: len(options)].lower())
    spellings = {"text": list(map(_plain, options)), "letter": letters}
    spellings |= {f"index_from_{first}": [str(first + index) for index in range(len(options))] for first in (0, 1)}
    if isinstance(cell, bool) and said not in spellings["text"]:
        said = str(cell).lower()
    label = _LABEL.fullmatch(written)
    if label and (label[1].lower(), _plain(label[2])) in zip(letters, spellings["text"], strict=True):
        return letters.index(label[1].lower())

    found = []
    for kind in [answer_is] if answer_is else ["text", "letter"]:
        spelling = said.strip("().") if kind == "letter" else said
        if spelling in spellings[kind]:
            found.append(spellings[kind].index(spelling))
    if len(set(found)) > 1:
        raise ValueError(f'{written!r} is one option\'s text and another\'s letter. Set answer_is = "text" or "letter"')
    if not found:
        fix = '. If it counts them, set answer_is = "index_from_0" or "index_from_1"' if said.isdecimal() else ""
        raise ValueError(f"{shortened(written, 60)!r} is none of the options: {listed(options, 8)}{fix}")
    return found[0]


def _plain(text: str) -> str:
    return plain_number(" ".join(text.casefold().split()).removesuffix("."))
