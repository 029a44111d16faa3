"""Forms for data whose own spellings a model may echo: front_left, true and false."""

import re

from spatialtests.reading.choice import Choice
from spatialtests.reading.yes_no import YesNo
from spatialtests.records import Answer

_JOINED = re.compile(r"(?<=[a-z])_(?=[a-z])(?![^<>]*>)", re.IGNORECASE)
_NOT_TRUE = re.compile(r"\b(?:not true|untrue)\b", re.IGNORECASE)
_VERDICT = re.compile(
    r"(?:\b(?:is|'s)\s+|^\W*|\bor\s+|[:=]\W*)(true|false)\b(?=\W*(?:$|[.,;!\n]|or\b|because\b))", re.I
)


def respelt(text: str) -> str:
    def as_yes_or_no(verdict: re.Match[str]) -> str:
        return verdict[0].removesuffix(verdict[1]) + ("yes" if verdict[1].lower() == "true" else "no")

    return _VERDICT.sub(as_yes_or_no, _NOT_TRUE.sub("false", _JOINED.sub(" ", text)))


class RespeltChoice(Choice):
    """Its options are respelt already."""

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        return super().read(respelt(text), cut_short=cut_short)


class TrueOrFalse(YesNo):
    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        return super().read(respelt(text.replace(self.question, "")), cut_short=cut_short)
