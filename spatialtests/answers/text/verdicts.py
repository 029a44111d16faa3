"""Reads a judge's verdict. A word counts only where it is the verdict: "No, the reference is yes" is a no."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from spatialtests.answers.reading.literals import literals_in, plain_keys

VERDICT_READER_VERSION = 1
"""Part of a judge's cache key, since only a reply that can be read is kept."""

TOP_SCORE = 5

SCENE_ASPECTS = ("appearance", "layout", "overall")

_WORDS = {"yes": True, "correct": True, "no": False, "incorrect": False, "wrong": False}

_VALUES = _WORDS | {"true": True, "1": True, "false": False, "0": False}

_VERDICT_KEYS = ("pred", "verdict")

_MARKUP = re.compile(r"```\w*|[*_`'\"#]")

_LABEL = r"(?:(?:final )?(?:verdict|pred|judge?ment) *: *)?"

_ECHO = re.compile(r"(?:[^.?\n]{0,200} )?(?:yes or no|correct)\?\s*")

_ENDS = r" *(?:[.,;!(\n]|[-\u2013\u2014] |$)"

_LEADS = re.compile(rf"{_LABEL}({'|'.join(_WORDS)})(?={_ENDS})")

_ALONE = re.compile(rf"(?:^|(?<=[.?!\n])) ?{_LABEL}({'|'.join(_WORDS)})(?= ?(?:[.!\n]|$))")

_DENIES = re.compile(
    r"\b(?:incorrect|wrong|false|fails?|mismatch\w*|contradict\w*|(?:pred|verdict)(?: is|:) no"
    r"|(?:not|isnt|doesnt|dont) (?:\w+ )?(?:correct|right|match|agree|answer|the same))\b"
)

_HEDGES = re.compile(r"\b(?:differ\w*|but|however|or no|actually|wait)\b")

_QUOTES = re.compile(r"\b(?:says?|said|wrote|writes|contains?|includes?|quotes?|claims?|only|just)\W*\Z", re.IGNORECASE)

_EXPLAINS = re.compile("reason|justif|comment|explan")

_SCORE = re.compile(r"\bscore *[:=] *(\d+(?:\.\d+)?)(?: */ *(\d+))?")


@dataclass(frozen=True)
class Grades:
    """A judge's verdict on an answer, and the scores that it gave."""

    correct: bool | None
    """None for a scene, which gets scores only."""
    scores: tuple[tuple[str, float], ...] = ()
    """Each score's name and value, from 0 to 1."""


@dataclass(frozen=True)
class VerdictForm:
    """Reads a dictionary with a verdict and a score, or a plain yes or no."""

    def grades(self, text: str, *, cut_short: bool = False) -> Grades | None:
        """The grades in a judge's reply, or None unless all that it says agrees."""
        records, prose = _split(text)
        stated = {_verdict_in(record) for record in records if record.keys() & _VERDICT_KEYS}
        if not stated:
            return None if cut_short else _plain_verdict(_plain(text))
        grades, plain = stated.pop(), _plain(prose)
        return None if stated or (grades and _contradicts(plain, grades.correct)) else grades


@dataclass(frozen=True)
class SceneScoresForm:
    """Reads a dictionary with a score for each aspect, under any key that names it, as IR3D-Bench's judge writes."""

    def grades(self, text: str, *, cut_short: bool = False) -> Grades | None:
        stated = {_aspects_in(record) for record in _split(text)[0] if any(map(_aspect_of, record))}
        return stated.pop() if len(stated) == 1 else None


def _split(text: str) -> tuple[list[dict[str, Any]], str]:
    """The judge's own dictionaries, and its prose. One that it quotes may come from a reply that grades itself."""
    records, prose, position = [], [], 0
    for found in literals_in(text):
        before, position = text[position : found.start], found.end
        prose.append(before)
        if not _QUOTES.search(before[-40:]):
            values = found.value if isinstance(found.value, list) else [found.value]
            records += [plain_keys(value) for value in values if isinstance(value, dict)]
    return records, "\n".join([*prose, text[position:]])


def _plain(text: str) -> str:
    return re.sub(r"[^\S\n]+", " ", _MARKUP.sub("", text)).strip().lower()


def _contradicts(plain: str, correct: bool | None) -> bool:
    """Whether the prose contradicts the verdict. Any doubt of a yes does: a retry is cheap, a false pass is not."""
    words = _ALONE.findall(plain)
    if lead := _LEADS.match(plain):
        words.append(lead[1])
    return any(_WORDS[word] != correct for word in words) or bool(correct and _DENIES.search(plain))


def _verdict_in(record: Mapping[str, Any]) -> Grades | None:
    verdicts = {_VALUES.get(_word(record[key])) for key in _VERDICT_KEYS if key in record}
    correct = verdicts.pop()
    if verdicts or correct is None:
        return None
    if record.get("score") is None:
        return Grades(correct)
    score = _fraction(record["score"])
    return None if score is None else Grades(correct, (("judge_score", score),))


def _word(value: object) -> str:
    if isinstance(value, str):
        return value.strip(" .\n").lower()
    return str(value).lower() if isinstance(value, int) and value in (0, 1) else ""


def _plain_verdict(plain: str) -> Grades | None:
    echo = _ECHO.match(plain)
    if echo and not _LEADS.match(plain):
        plain = plain[echo.end() :]
    if not (lead := _LEADS.match(plain)):
        return None
    correct, rest = _WORDS[lead[1]], plain[lead.end() :]
    if _contradicts(rest, correct) or (correct and _HEDGES.search(rest)):
        return None
    scores = {_fraction(score) if out_of in ("", str(TOP_SCORE)) else None for score, out_of in _SCORE.findall(rest)}
    score = scores.pop() if len(scores) == 1 else None
    return Grades(correct, () if score is None else (("judge_score", score),))


def _aspects_in(record: Mapping[str, Any]) -> Grades | None:
    given = [key for key in record if _aspect_of(key)]
    scores = {}
    for key in given:
        score = _fraction(plain_keys(record[key]).get("score") if isinstance(record[key], dict) else record[key])
        if score is not None:
            scores[f"judge_{_aspect_of(key)}"] = score
    return Grades(None, tuple(sorted(scores.items()))) if len(given) == len(scores) == len(SCENE_ASPECTS) else None


def _aspect_of(key: str) -> str | None:
    return next((aspect for aspect in SCENE_ASPECTS if aspect in key and not _EXPLAINS.search(key)), None)


def _fraction(score: object) -> float | None:
    if isinstance(score, str):
        written = re.fullmatch(rf"(\d(?:\.\d+)?)(?: */ *{TOP_SCORE})?", score.strip())
        score = float(written[1]) if written else None
    if isinstance(score, bool) or not isinstance(score, int | float):
        return None
    return score / TOP_SCORE if 0 <= score <= TOP_SCORE else None
