"""The answer forms of a team's data: how a row is asked, what its truth is, and what can be gated."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from spatialtests.answers.count import Count
from spatialtests.answers.form import AnswerForm, Truth
from spatialtests.answers.measurement.form import Measurement
from spatialtests.answers.measurement.quantities import Quantity, TrueQuantity, known_unit
from spatialtests.answers.metrics import Metric, measure
from spatialtests.answers.reading.words import NUMBER_WORDS
from spatialtests.answers.sample import Question
from spatialtests.answers.text.form import FreeText
from spatialtests.answers.yes_no import YesNo
from spatialtests.benchmarks.custom.cells import number_of, quantity_in, text_in
from spatialtests.benchmarks.custom.choices import ask_choice
from spatialtests.benchmarks.custom.declaration import DataDeclaration
from spatialtests.benchmarks.custom.regions import REGIONS, ask_box, ask_point
from spatialtests.benchmarks.custom.row import CustomRow
from spatialtests.benchmarks.definition import Pointing, Subset


@dataclass(frozen=True)
class CustomForm:
    """One value of the key `form`: how a row becomes a question and its truth."""

    ask: Callable[[CustomRow], tuple[Question, Truth]]
    needs: tuple[tuple[str, ...], ...] = (("question",), ("answer",))
    """The roles that it cannot do without, each with the others that would do."""
    keys: tuple[str, ...] = ()
    """The keys that it takes beyond those of every form."""
    optional_roles: tuple[str, ...] = ()
    subset: Subset = field(default_factory=Subset)

    @classmethod
    def of(cls, form: type[AnswerForm], subset: Subset | None = None) -> "CustomForm":
        """Wrap an answer form that is made from its `question` alone, and whose truth is one cell."""

        def ask(row: CustomRow) -> tuple[Question, Truth]:
            prompt = f"{row.question} {form.instruction}" if form.instruction else row.question
            question = Question(prompt, row.media, form(question=row.question))  # type: ignore[call-arg]
            return question, row.read("answer", lambda cell: form.parse_truth(text_in(cell)))

        return cls(ask, subset=subset or Subset())

    @property
    def roles(self) -> tuple[str, ...]:
        return (*(role for roles in self.needs for role in roles if role != "question"), *self.optional_roles)

    def subset_of(self, declared: DataDeclaration) -> Subset:
        pointing = self.subset.pointing
        if pointing and "object" in declared.columns:
            pointing = replace(pointing, parts=("question", "object"))
        return replace(self.subset, slices=dict.fromkeys(declared.slices, ()), pointing=pointing)


def _ask_count(row: CustomRow) -> tuple[Question, int]:
    def truth(cell: object) -> int:
        text = text_in(cell).lower()
        count = NUMBER_WORDS[text] if text in NUMBER_WORDS else number_of(cell, row.marks, whole=True)
        if count % 1 or not 0 <= count < 10**9:
            raise ValueError(f"{text!r} is not a count")
        return int(count)

    question = Question(f"{row.question} {Count.instruction}", row.media, Count(row.question))
    return question, row.read("answer", truth)


def _ask_measurement(row: CustomRow) -> tuple[Question, TrueQuantity]:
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
    return Question(prompt, row.media, form), TrueQuantity(truth, within)


_JUDGED = {"accuracy": Metric(needs="judge"), "judge_score": Metric(of_sample=measure("judge_score"), needs="judge")}

_MEASURED = {"accuracy": Metric(), "relative_error": Metric(of_sample=measure("relative_error"), lower_is_better=True)}

_OF_SHAPES = ("truth_coordinates", "box_format")

FORMS = {
    "choice": CustomForm(
        ask_choice,
        (("question",), ("answer",), ("options",)),
        ("options", "answer_is"),
        subset=Subset(has_options=True),
    ),
    "yes_no": CustomForm.of(YesNo),
    "count": CustomForm(_ask_count),
    "measurement": CustomForm(
        _ask_measurement, keys=("unit", "tolerance"), optional_roles=("unit",), subset=Subset(metrics=_MEASURED)
    ),
    "point": CustomForm(
        ask_point,
        (("question", "object"), REGIONS),
        _OF_SHAPES,
        subset=Subset(pointing=Pointing(parts=("question",)), max_new_tokens=512),
    ),
    "box": CustomForm(
        ask_box,
        (("object", "question"), ("box",)),
        _OF_SHAPES,
        subset=Subset(pointing=Pointing(has_boxes=True, always_box=True)),
    ),
    "text": CustomForm.of(FreeText, Subset(metrics=_JUDGED, max_new_tokens=512)),
}
