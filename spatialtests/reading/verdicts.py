"""What a judge said. A word counts only where it is the verdict: "No, the reference is yes" is a no."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from spatialtests.reading.literals import literals_in, plain_keys

TOP_SCORE = 5
SCENE_ASPECTS = ("appearance", "layout", "overall")

_WORDS = {"yes": True, "correct": True, "no": False, "incorrect": False, "wrong": False}
_VALUES = _WORDS | {"true": True, "1": True, "false": False, "0": False}
_VERDICT_KEYS = ("pred", "verdict")
_MARKUP = re.compile(r"```\w*|[*_`'\"#]")
_LABEL = r"(?:(?:final )?(?:verdict|pred|answer|judge?ment) *: *)?"
_ECHO = re.compile(r"[^.?\n]{0,200}\?\s*")
_ENDS = r" *(?:[.,;!(\n]|[-\u2013\u2014] |$)"
_LEADS = re.compile(rf"{_LABEL}({'|'.join(_WORDS)})(?={_ENDS})")
_ALONE = re.compile(rf"(?:^|(?<=[.?!\n])) ?{_LABEL}({'|'.join(_WORDS)})(?= ?(?:[.!\n]|$))")
_DENIES = re.compile(
    r"\b(?:incorrect|wrong|mismatch\w*|contradict\w*|differs?|but|however|or no|actually|wait"
    r"|(?:not|isnt|doesnt|dont) (?:\w+ )?(?:correct|right|match|agree|the same))\b"
)
_SCORE = re.compile(r"\bscore *[:=] *(\d+(?:\.\d+)?)(?: */ *(\d+))?")


@dataclass(frozen=True)
class Grades:
    correct: bool | None
    """None for a scene, which gets scores only."""
    scores: tuple[tuple[str, float], ...] = ()
    """By name, from 0 to 1."""


@dataclass(frozen=True)
class VerdictForm:
    """A dictionary with a verdict and a score, or a plain yes or no."""

    def grades(self, text: str, *, cut_short: bool = False) -> Grades | None:
        """None unless all that it says agrees."""
        stated = {_verdict_in(record) for record in _records(text) if record.keys() & _VERDICT_KEYS}
        plain = _plain_verdict(text)
        if not stated:
            return None if cut_short else plain
        grades = stated.pop()
        return None if stated or (grades and plain and plain.correct != grades.correct) else grades


@dataclass(frozen=True)
class SceneScoresForm:
    """A dictionary with a score for each aspect, under any key that names it, as IR3D-Bench's own judge has them."""

    def grades(self, text: str, *, cut_short: bool = False) -> Grades | None:
        stated = {_aspects_in(record) for record in _records(text) if any(map(_aspect_of, record))}
        return stated.pop() if len(stated) == 1 else None


def _records(text: str) -> Iterator[dict[str, Any]]:
    """Not a dictionary in the middle of a sentence: that is quoted, perhaps from a reply that grades itself."""
    for found in literals_in(text):
        before = text[: found.start].rpartition("\n")[2].rstrip(" `*").removesuffix("json").rstrip(" `")
        after = text[found.end :].partition("\n")[0].strip(" `*.")
        if isinstance(found.value, dict) and (not before or (before.endswith((":", ".", ">")) and after[:1] in "<")):
            yield plain_keys(found.value)


def _verdict_in(record: Mapping[str, Any]) -> Grades | None:
    verdicts = {_VALUES.get(_word(record[key])) for key in _VERDICT_KEYS if key in record}
    if len(verdicts) > 1 or (correct := verdicts.pop()) is None:
        return None
    if record.get("score") is None:
        return Grades(correct)
    return None if (score := _fraction(record["score"])) is None else Grades(correct, (("judge_score", score),))


def _word(value: object) -> str:
    if isinstance(value, str):
        return value.strip(" .\n").lower()
    return json.dumps(value) if isinstance(value, int) and value in (0, 1) else ""


def _plain_verdict(text: str) -> Grades | None:
    plain = re.sub(r"[^\S\n]+", " ", _MARKUP.sub("", text)).strip().lower()
    if echo := _ECHO.match(plain):
        plain = plain if _LEADS.match(plain) else plain[echo.end() :]
    if not (lead := _LEADS.match(plain)):
        return None
    correct, rest = _WORDS[lead[1]], plain[lead.end() :]
    if any(_WORDS[word] != correct for word in _ALONE.findall(rest)) or (correct and _DENIES.search(rest)):
        return None
    scores = {_fraction(score) if out_of in ("", str(TOP_SCORE)) else None for score, out_of in _SCORE.findall(rest)}
    score = scores.pop() if len(scores) == 1 else None
    return Grades(correct, () if score is None else (("judge_score", score),))


def _aspects_in(record: Mapping[str, Any]) -> Grades | None:
    given = [(aspect, value) for key, value in record.items() if (aspect := _aspect_of(key))]
    scores = {
        f"judge_{aspect}": score
        for aspect, value in given
        if (score := _fraction(plain_keys(value).get("score") if isinstance(value, dict) else value)) is not None
    }
    return Grades(None, tuple(sorted(scores.items()))) if len(given) == len(scores) == len(SCENE_ASPECTS) else None


def _aspect_of(key: str) -> str | None:
    return next((aspect for aspect in SCENE_ASPECTS if aspect in key), None)


def _fraction(score: object) -> float | None:
    if isinstance(score, str) and re.fullmatch(r"\s*\d(\.\d+)?\s*", score):
        score = float(score)
    if isinstance(score, bool) or not isinstance(score, int | float):
        return None
    return score / TOP_SCORE if 0 <= score <= TOP_SCORE else None
