"""A row's options, which of them its answer means, and the forms that read replies in the data's own spellings."""

import re
from string import ascii_uppercase
from typing import NamedTuple

from spatialtests.answers.choice import Choice
from spatialtests.answers.form import Answer
from spatialtests.answers.yes_no import YesNo
from spatialtests.benchmarks.spatialgen.rows import GenRow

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


_JOINED = re.compile(r"(?<=[a-z])_(?=[a-z])(?![^<>]*>)", re.IGNORECASE)

_NOT_TRUE = re.compile(r"\b(?:not true|untrue)\b", re.IGNORECASE)

_VERDICT = re.compile(
    r"(?:\b(?:is|'s)\s+|^\W*|\bor\s+|[:=]\W*)(true|false)\b(?=\W*(?:$|[.,;!\n]|or\b|because\b))", re.I
)


class Options(NamedTuple):
    """A row's options, each with a label and a text."""

    labels: tuple[str, ...]
    texts: tuple[str, ...]
    listed: bool
    """Whether the prompt must list them, since the question does not."""

    @property
    def lettered(self) -> bool:
        return self.labels == tuple(ascii_uppercase[: len(self.labels)])

    def form(self, question: str) -> "RespeltChoice":
        return RespeltChoice(tuple(map(respelt, self.texts if self.lettered else self.labels)), self.lettered, question)

    def meant_by(self, answer: object) -> int:
        """The index of the option that an answer means: by label, else by text, and only then as an index."""
        written = str(answer).strip()
        said, letter = _plain(answer), _LEADING_LETTER.match(written)
        spellings = [(said, self.labels), (said, self.texts), (_TRUTHS.get(said), self.texts)]
        for wanted, among in [*spellings, (_hole(said), map(_hole, self.texts))]:
            found = [index for index, text in enumerate(among) if _plain(text) == wanted]
            if wanted and len(found) == 1:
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
    """A row's options, or None where the answer is a count, or true or false."""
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
    truth = _TRUTHS.get(_plain(answer))
    if truth is None:
        raise ValueError(f"the answer {answer!r} is neither true nor false")
    return truth


def without_label(text: str) -> str:
    return re.sub(r"^\(?[A-Z][.):] +", "", text.strip())


def _declared(row: GenRow) -> Options:
    labels, texts = [], []
    for letter, option in zip(ascii_uppercase, row.choices, strict=False):
        label = (option.label or letter).strip().strip("().:")
        label = label.upper() if len(label) == 1 else label
        text = option.text.strip()
        leading = _LEADING_LETTER.match(text)
        labels.append(label)
        texts.append((text[leading.end() :] if leading and leading[1] == label else text) or label)
    if len(set(labels)) < max(len(labels), 2):
        raise ValueError(f"its choices need two or more different labels, and have {', '.join(labels)}")
    if set(labels) == set(ascii_uppercase[: len(labels)]) and labels != sorted(labels):
        raise ValueError(f"its choices are labelled {', '.join(labels)}, which is not their order")
    return Options(tuple(labels), tuple(texts), listed=_in_the_question(row.question) != tuple(texts))


def _in_the_question(question: str) -> tuple[str, ...]:
    """The options of the last run of "A. ... B. ..." in the question."""
    marks = list(re.finditer(r"(?<![\w'])\(?([A-Z])[.):]\s*", question))
    for first in reversed([index for index, mark in enumerate(marks) if mark[1] == "A"]):
        run = [marks[first]]
        for mark in marks[first + 1 :]:
            if ord(mark[1]) == ord(run[-1][1]) + 1:
                run.append(mark)
        if len(run) > 1:
            ends = [*(mark.start() for mark in run[1:]), len(question)]
            spans = (question[mark.end() : end] for mark, end in zip(run, ends, strict=True))
            texts = tuple(_END_OF_AN_OPTION.split(span)[0].strip(" \t,;.?") for span in spans)
            return texts if all(texts) else ()  # In prose, a sentence may end in a letter.
    return ()


def _hole(text: str) -> str:
    found = re.fullmatch(r"(?:hole )?([0-9]+)", text.strip().lower())
    return found[1] if found else ""


def _plain(value: object) -> str:
    text = str(value).strip().removesuffix(".0").strip("().").lower()
    return " ".join(respelt(text).replace("-", " ").split())


def respelt(text: str) -> str:
    """The text without the data's own spellings, which a model may echo: front_left, true and false."""

    def as_yes_or_no(verdict: re.Match[str]) -> str:
        return verdict[0].removesuffix(verdict[1]) + ("yes" if verdict[1].lower() == "true" else "no")

    return _VERDICT.sub(as_yes_or_no, _NOT_TRUE.sub("false", _JOINED.sub(" ", text)))


class RespeltChoice(Choice):
    """A choice that respells each reply before reading it. Its options are respelt already."""

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        return super().read(respelt(text), cut_short=cut_short)


class TrueOrFalse(YesNo):
    """A yes-or-no answer that may also be given as true or false."""

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        return super().read(respelt(text.replace(self.question, "")), cut_short=cut_short)
