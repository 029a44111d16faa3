"""The answer forms of a team's data: how a row is asked, what its truth is, and what can be gated."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from spatialtests.benchmarks import Pointing, Subset
from spatialtests.own.cells import number_of, quantity_in, text_in
from spatialtests.own.choices import ask_choice
from spatialtests.own.declaration import Declaration
from spatialtests.own.regions import REGIONS, ask_box, ask_point
from spatialtests.own.row import OwnRow
from spatialtests.printable import shortened
from spatialtests.reading import Count, FreeText, Measurement, YesNo
from spatialtests.reading.units import known_unit
from spatialtests.reading.words import NUMBER_WORDS
from spatialtests.records import Quantity, Question
from spatialtests.scoring.metrics import Metric
from spatialtests.scoring.quantities import TrueQuantity
from spatialtests.scoring.samples import Truth, measure
from spatialtests.spelling import plain_id

_YES_OR_NO = {  # A spreadsheet writes true and false in its own language.
    **dict.fromkeys(("yes", "y", "true", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), "yes"),
    **dict.fromkeys(("no", "n", "false", "0", "falsch", "faux", "falso", "onwaar"), "no"),
}


@dataclass(frozen=True)
class Form:
    ask: Callable[[OwnRow], tuple[Question, Truth]]
    needs: tuple[tuple[str, ...], ...] = (("question",), ("answer",))
    """The roles that it cannot do without, each with the others that would do."""
    keys: tuple[str, ...] = ()
    """Those that not every form takes."""
    optional_roles: tuple[str, ...] = ()
    subset: Subset = field(default_factory=Subset)

    @property
    def roles(self) -> tuple[str, ...]:
        return (*(role for roles in self.needs for role in roles if role != "question"), *self.optional_roles)

    def subset_of(self, declared: Declaration) -> Subset:
        pointing = self.subset.pointing
        if pointing and "object" in declared.columns:
            pointing = replace(pointing, parts=("question", "object"))
        return replace(self.subset, slices=dict.fromkeys(declared.slices, ()), pointing=pointing)


def _ask_yes_no(row: OwnRow) -> tuple[Question, str]:
    def truth(cell: object) -> str:
        if (answer := _YES_OR_NO.get(plain_id(text_in(cell)).lower().removesuffix("."))) is None:
            raise ValueError(
                f"{shortened(text_in(cell), 60)!r} is neither yes nor no. Write yes, no, true, false, 1 or 0"
            )
        return answer

    return Question(f"{row.question} Answer yes or no.", row.photos, YesNo(row.question)), row.read("answer", truth)


def _ask_count(row: OwnRow) -> tuple[Question, int]:
    def truth(cell: object) -> int:
        text = text_in(cell).lower()
        count = NUMBER_WORDS[text] if text in NUMBER_WORDS else number_of(cell, row.marks, whole=True)
        if count % 1 or not 0 <= count < 10**9:
            raise ValueError(f"{text!r} is not a count")
        return int(count)

    question = Question(f"{row.question} Answer with a number.", row.photos, Count(row.question))
    return question, row.read("answer", truth)


def _ask_measurement(row: OwnRow) -> tuple[Question, TrueQuantity]:
    """Only the table's unit is asked for: a row's own may tell the answer's size."""
    asked_in, tolerance = row.declared.unit, row.declared.tolerance
    unit = row.read("unit", text_in) if row.has("unit") else asked_in
    truth = row.read("answer", lambda cell: quantity_in(cell, unit, row.marks))
    if asked_in and known_unit(asked_in).base != truth.unit:
        raise row.problem(f"{truth} cannot be given in {asked_in}, the table's unit", "answer")
    if isinstance(tolerance, Quantity) and tolerance.unit != truth.unit:
        raise row.problem(f"{truth} is of another kind than the tolerance, {tolerance}", "answer")
    within = tolerance.value if isinstance(tolerance, Quantity) else tolerance * abs(truth.value)
    prompt = f"{row.question} Answer with a number and its unit{f', in {asked_in}' if asked_in else ''}."
    form = Measurement(asked_in or truth.unit, row.question, unit_was_asked_for=bool(asked_in))
    return Question(prompt, row.photos, form), TrueQuantity(truth, within)


def _ask_text(row: OwnRow) -> tuple[Question, str]:
    return Question(row.question, row.photos, FreeText()), row.read("answer", text_in)


_JUDGED = {"accuracy": Metric(needs="judge"), "judge_score": Metric(of_sample=measure("judge_score"), needs="judge")}
_MEASURED = {"accuracy": Metric(), "relative_error": Metric(of_sample=measure("relative_error"), lower_is_better=True)}
_OF_SHAPES = ("truth_coordinates", "box_format")
FORMS = {
    "choice": Form(
        ask_choice,
        (("question",), ("answer",), ("options",)),
        ("options", "answer_is"),
        subset=Subset(has_options=True),
    ),
    "yes_no": Form(_ask_yes_no),
    "count": Form(_ask_count),
    "measurement": Form(
        _ask_measurement, keys=("unit", "tolerance"), optional_roles=("unit",), subset=Subset(metrics=_MEASURED)
    ),
    "point": Form(
        ask_point,
        (("question", "object"), REGIONS),
        _OF_SHAPES,
        subset=Subset(pointing=Pointing(parts=("question",)), max_new_tokens=512),
    ),
    "box": Form(
        ask_box,
        (("object", "question"), ("box",)),
        _OF_SHAPES,
        subset=Subset(pointing=Pointing(has_boxes=True, always_box=True)),
    ),
    "text": Form(_ask_text, subset=Subset(metrics=_JUDGED, max_new_tokens=512)),
}
