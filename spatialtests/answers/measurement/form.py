"""The form for a number with a unit, and the rules that find one in a reply."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import median_low

from spatialtests.answers.form import Answer, AnswerForm, Truth
from spatialtests.answers.measurement.quantities import (
    ANY_UNIT,
    UNITS,
    Quantity,
    TrueQuantity,
    Unit,
    known_unit,
    unit_named,
)
from spatialtests.answers.reading.arithmetic import is_a_term, without_working
from spatialtests.answers.reading.claims import Mention
from spatialtests.answers.reading.conclusion import Span
from spatialtests.answers.reading.prose import answer_in
from spatialtests.answers.reading.words import NUMBER_WORDS

_WORD = "|".join(NUMBER_WORDS)

_NUMBER = (
    r"(?:[0-9]{1,9} )?[0-9]{1,3}/[1-9][0-9]{0,2}|-?(?:[0-9]{1,12}(?:[.,][0-9]{1,12}){0,4}|\.[0-9]{1,12})|"
    rf"(?:{_WORD})(?:[ -](?:{_WORD}))?(?: and a half)?|half an?"
)

# "In" is a unit in "5 in." and "5 in wide", but not in "2 in the box".
_UNIT = rf"(?!in (?!wide|long|tall|high|deep|apart|away|squared)\w)(?:{ANY_UNIT})(?![\w/])"

_PRIMES = re.compile(r"(?<![\w'\"])([0-9]{1,3})['\u2019\u2032] ?([0-9]{1,2})[\"\u201d\u2033]")

_ENDS_SOMETHING_LONGER = re.compile(
    rf"(?:(?:[0-9]|\b(?:{_WORD})) ?(?:-|\u2013|\u2014|to|or|and|x|\u00d7|by|\u00b1|\+/-|e|e-)?|"
    r"\b(?:hundred|thousand|point)(?: and)?|[<>\u2264\u2265]) ?$",
    re.IGNORECASE,
)

_GOES_ON = re.compile(
    r" (?:and a (?:half|quarter)|per)\b| ?(?:-|\u2013|\u2014|to |x|\u00d7|by ) ?[0-9]| [0-9]+\.?$", re.IGNORECASE
)

_ROUGHLY = r"(?:about|approximately|roughly|around|~|\u2248)"

_LEADS_TO_THE_ANSWER = re.compile(rf"(?:^|\n|\b(?:is|are|be|thus)|[:=]|'s) ?(?:{_ROUGHLY} ?)?$", re.IGNORECASE)

_PARTS = {(UNITS["ft"], UNITS["in"]), (UNITS["m"], UNITS["cm"]), (UNITS["lb"], UNITS["oz"])}

_CONVERSION = 0.05
"""How far "1.5 m (about 5 ft)" may differ, and still be one answer."""


@dataclass(frozen=True)
class Measurement(AnswerForm):
    """The answer is a quantity of the same kind as `unit`, in any unit. A range is no answer."""

    unit: str
    question: str = ""
    unit_was_asked_for: bool = False
    """Whether the prompt names the `unit`, so that a bare number is in it."""

    def __post_init__(self) -> None:
        known_unit(self.unit)

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        return answer_in(text, self._mentions, question=self.question, cut_short=cut_short, respell=_respelt)

    def measure(self, answer: Quantity | None, truth: TrueQuantity) -> dict[str, float]:
        return {"accuracy": truth.score(answer), "relative_error": truth.relative_error(answer)}

    def guess(self, truths: Sequence[TrueQuantity]) -> Quantity:
        return Quantity(*median_low((truth.quantity.value, truth.quantity.unit) for truth in truths))

    def expected_truth(self, truth: Truth) -> str | None:
        fits = isinstance(truth, TrueQuantity) and known_unit(self.unit).base == truth.quantity.unit
        return None if fits else f'TrueQuantity.of(value, "{self.unit}")'

    def stored_truth(self, truth: TrueQuantity) -> str:
        return str(truth)

    def stored_answer(self, answer: Quantity) -> str:
        return str(answer)

    def _mentions(self, span: Span) -> list[Mention]:
        own = known_unit(self.unit)
        mentions = [*_with_units(span.text, own.base), *_bare(span.text, own if self.unit_was_asked_for else None)]
        # "5 m" may be the start of "5 mm".
        return [mention for mention in mentions if not span.cut_short or mention.end < len(span.text)]


@cache
def _measure() -> re.Pattern[str]:
    """The pattern for a number and its unit. It lists every unit, so only a run that needs it compiles it."""
    return re.compile(
        rf"(?<![\w.,/^])(?P<number>{_NUMBER})(?:[ -]?(?P<unit>{_UNIT})|(?![\w%/]|[.,][0-9]))", re.IGNORECASE | re.ASCII
    )


@cache
def _unit_word() -> re.Pattern[str]:
    return re.compile(rf"(?<![\w'])(?!in\b)(?:{ANY_UNIT})(?!\w)", re.IGNORECASE | re.ASCII)


def _respelt(text: str) -> str:
    """The text with the units spelt out that taking off the markup would lose or garble."""
    text = _PRIMES.sub(r"\1 ft \2 inches", re.sub(r"\^\{?\\circ\}?", "°", text))
    text = re.sub(r'(?<=[0-9])"?,\s*"units?":\s*"(\w+)"', r" \1", text)
    for mark, unit in (('"', "inches"), ("'", "ft")):
        if text.count(mark) % 2:  # One closes no quotation.
            text = re.sub(rf"(?<=[0-9]){mark}(?!\w)", f" {unit}", text)
    return without_working(text)


def _with_units(text: str, base: str) -> Iterator[Mention]:
    last: tuple[Mention, Unit] | None = None
    for match in _measure().finditer(text):
        unit = unit_named(match["unit"] or "")
        if not unit or unit.base != base:
            continue
        mention = _mention(text, match, unit)
        joined = _as_one(text, last[0], mention, are_parts=(last[1], unit) in _PARTS) if last else None
        if last and not joined:
            yield last[0]
        last = joined or mention, unit
    if last:
        yield last[0]


def _bare(text: str, unit: Unit | None) -> Iterator[Mention]:
    """A number that ends the text as its answer. It is in `unit` only if no other unit is spoken of."""
    for match in _measure().finditer(text, max(0, len(text) - 60)):
        is_last = not match["unit"] and text[match.end() : match.end() + 2] in ("", ".")
        if is_last and _LEADS_TO_THE_ANSWER.search(text[max(0, match.start() - 40) : match.start()]):
            is_known = unit and all(unit_named(name) == unit for name in _unit_word().findall(text))
            yield _mention(text, match, unit) if unit and is_known else Mention(*match.span(), None)


def _mention(text: str, match: re.Match[str], unit: Unit) -> Mention:
    number, before = _value(match["number"].lower()), text[max(0, match.start() - 20) : match.start()]
    is_whole = not (
        _ENDS_SOMETHING_LONGER.search(before) or _GOES_ON.match(text, match.end()) or is_a_term(text, *match.span())
    )
    return Mention(*match.span(), unit.times(number) if is_whole and number is not None else None)


def _as_one(text: str, first: Mention, second: Mention, *, are_parts: bool) -> Mention | None:
    """One mention for two that give one quantity: "5 ft 6 in", or a conversion in brackets."""
    one, other = first.answer, second.answer
    if not (isinstance(one, Quantity) and isinstance(other, Quantity)):
        return None
    gap = text[first.end : second.start].strip().lower()
    if are_parts and gap in ("", "and") and other.value < one.value:
        return Mention(first.start, second.end, Unit(one.unit, 1).times(one.value + other.value))
    converts = re.fullmatch(rf"(?:high|tall|long|wide|away|apart)?[-(=,/\s]*(?:or\b)? ?({_ROUGHLY})?", gap)
    if converts and math.isclose(one.value, other.value, rel_tol=_CONVERSION if "(" in gap or converts[1] else 1e-3):
        return replace(first, end=second.end)
    return None


def _value(number: str) -> float | None:
    if number.startswith("half"):
        return 0.5
    if number[0].isalpha():
        whole = number.removesuffix(" and a half")
        first, *more = (NUMBER_WORDS[word] for word in re.split("[ -]", whole))
        is_one_number = not more or (first >= 20 and 0 < more[0] < 10)
        return first + sum(more) + (0.5 if whole != number else 0) if is_one_number else None
    if "/" in number:
        *wholes, above, below = map(int, re.split("[ /]", number))
        return sum(wholes) + above / below
    if re.fullmatch(r"-?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?", number):
        return float(number.replace(",", ""))
    return float(number.replace(",", ".")) if len(re.findall("[.,]", number)) < 2 else None
