"""A row's options, wherever it keeps them, and which of them its answer means."""

import re
from string import ascii_uppercase
from typing import NamedTuple

from spatialtests.benchmarks.spatialgen.rows import GenRow
from spatialtests.reading.respelt import RespeltChoice, respelt

DIRECTIONS = ("front", "front right", "right", "back right", "back", "back left", "left", "front left")
_USUAL = {
    "depth": ("point A", "point B"),
    "orientation": DIRECTIONS,
    "perspective": DIRECTIONS,
    **dict.fromkeys(("size", "feasibility"), ("A", "B")),
    **dict.fromkeys(("mental_modeling", "multihop", "navigation"), ("A", "B", "C", "D")),
}
_HOLES = tuple(str(hole) for hole in range(1, 13))
_LEADING_LETTER = re.compile(r"\(?([A-Za-z])[.):]\s*")
_END_OF_AN_OPTION = re.compile(r"\n|[.?] | (?=Answer|Please|Select|Choose)")
_TRUTHS = {"yes": "yes", "no": "no", "1": "yes", "0": "no"}


class Options(NamedTuple):
    labels: tuple[str, ...]
    texts: tuple[str, ...]
    listed: bool
    """Whether the prompt must list them, since the question does not."""

    @property
    def lettered(self) -> bool:
        return self.labels == tuple(ascii_uppercase[: len(self.labels)])

    def form(self, question: str) -> RespeltChoice:
        return RespeltChoice(tuple(map(respelt, self.texts if self.lettered else self.labels)), self.lettered, question)

    def meant_by(self, answer: object) -> int:
        """Labels come first, then texts, and only then is a whole number an index."""
        said, letter = _plain(answer), _LEADING_LETTER.match(written := str(answer).strip())
        spellings = [(said, self.labels), (said, self.texts), (_TRUTHS.get(said), self.texts)]
        for wanted, among in [*spellings, (_hole(said), map(_hole, self.texts))]:
            if wanted and len(found := [index for index, one in enumerate(among) if _plain(one) == wanted]) == 1:
                return found[0]
        if letter and letter[1].upper() in self.labels:
            index, rest = self.labels.index(letter[1].upper()), _plain(written[letter.end() :])
            if rest != _plain(self.texts[index]) and rest in map(_plain, self.texts):
                raise ValueError(f"the answer {answer!r} has the letter of one option and the text of another")
            return index
        if self.lettered and type(answer) is int and 0 <= answer < len(self.labels):
            return answer
        listed = ", ".join(f"{label} ({text})" for label, text in zip(self.labels, self.texts, strict=True))
        raise ValueError(f"the answer {answer!r} is not one of {listed}")


def options_of(row: GenRow, task: str) -> Options | None:
    """None where the answer is a count, or true or false."""
    if row.choices:
        return _declared(row)
    if task == "prediction":
        return Options(_HOLES, _HOLES, listed=False)
    if task == "counting":
        return None
    if task != "depth" and (texts := _in_the_question(row.question)):
        return Options(tuple(ascii_uppercase[: len(texts)]), texts, listed=False)
    if task == "relationship" or (task in ("size", "feasibility") and _plain(row.answer) in ("yes", "no")):
        return None
    if task == "perspective" and _LEADING_LETTER.match(f"{row.answer}."):
        raise ValueError(
            f"the answer {row.answer!r} has a letter, and neither choices nor the question say its meaning"
        )
    texts = _USUAL[task]
    return Options(tuple(ascii_uppercase[: len(texts)]), texts, listed=texts[0] != "A")


def true_or_false(answer: object) -> str:
    if (truth := _TRUTHS.get(_plain(answer))) is None:
        raise ValueError(f"the answer {answer!r} is neither true nor false")
    return truth


def without_label(text: str) -> str:
    return re.sub(r"^\(?[A-Z][.):] +", "", text.strip())


def _declared(row: GenRow) -> Options:
    labels, texts = [], []
    for letter, option in zip(ascii_uppercase, row.choices, strict=False):
        label = (option.label or letter).strip().strip("().:")
        label = label.upper() if len(label) == 1 else label
        leading = _LEADING_LETTER.match(text := option.text.strip())
        labels.append(label)
        texts.append((text[leading.end() :] if leading and leading[1] == label else text) or label)
    if len(set(labels)) < max(len(labels), 2):
        raise ValueError(f"its choices need two or more different labels, and have {', '.join(labels)}")
    if set(labels) == set(ascii_uppercase[: len(labels)]) and labels != sorted(labels):
        raise ValueError(f"its choices are labelled {', '.join(labels)}, which is not their order")
    return Options(tuple(labels), tuple(texts), listed=_in_the_question(row.question) != tuple(texts))


def _in_the_question(question: str) -> tuple[str, ...]:
    """The last run of "A. ... B. ..." in it."""
    marks = list(re.finditer(r"(?<![\w'])\(?([A-Z])[.):]\s*", question))
    for first in reversed([index for index, mark in enumerate(marks) if mark[1] == "A"]):
        run = [marks[first]]
        for mark in marks[first + 1 :]:
            run += [mark] if ord(mark[1]) == ord(run[-1][1]) + 1 else []
        if len(run) > 1:
            spans = (question[one.end() : after.start() if after else None] for one, after in _with_next(run))
            texts = tuple(_END_OF_AN_OPTION.split(span)[0].strip(" \t,;.?") for span in spans)
            return texts if all(texts) else ()  # In prose, a sentence may end in a letter.
    return ()


def _hole(text: str) -> str:
    return found[1] if (found := re.fullmatch(r"(?:hole )?([0-9]+)", text.strip().lower())) else ""


def _with_next(marks: list[re.Match[str]]) -> list[tuple[re.Match[str], re.Match[str] | None]]:
    return list(zip(marks, [*marks[1:], None], strict=True))


def _plain(value: object) -> str:
    text = str(value).strip().removesuffix(".0").strip("().").lower()
    return " ".join(respelt(text).replace("-", " ").split())
