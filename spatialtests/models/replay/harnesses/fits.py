"""Whether a saved row can be of a sample: it must have the same question, options and truth."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase
from typing import NamedTuple

from spatialtests.answers.choice import Choice, ChoiceInOneOrder
from spatialtests.answers.form import Answer
from spatialtests.answers.places.targets import Target
from spatialtests.answers.sample import Sample
from spatialtests.core.printable import shortened
from spatialtests.core.regions import Shape
from spatialtests.models.replay.harnesses.prompts import (
    before_the_options,
    clauses,
    options_in,
    plain_option,
    without_instruction,
)
from spatialtests.models.replay.harnesses.rows import SavedRow

_LETTER = re.compile(r"(?:<answer>)?\s*\(?([A-Z])(?:[.:)].*|\s*</answer>)?", re.DOTALL)

_ROTATION = re.compile("-[123]$")
"""How 3DSRBench's ids end in the rows that rotate a question's options."""

_SAME_CORNER = 1e-3


@dataclass(frozen=True, eq=False)
class Candidate:
    """A sample that a row may be of."""

    gate: str
    position: int
    """Its place among its subset's samples."""
    sample: Sample

    def __str__(self) -> str:
        return f"{self.gate} {shortened(self.sample.id, 60)}"

    @cached_property
    def wordings(self) -> set[str]:
        """The clauses of each text that stands for its question, whatever instructions a harness puts around it."""
        asked = self.sample.questions[0]
        texts = [getattr(asked.form, "question", ""), *asked.parts.values(), before_the_options(asked.prompt)]
        found = {clauses(without_instruction(text)) for text in texts} - {clauses("")}
        return found if any(wording in self.prompts[0] for wording in found) else {*found, self.prompts[0]}

    @cached_property
    def prompts(self) -> list[str]:
        return [clauses(question.prompt) for question in self.sample.questions]

    @cached_property
    def orders(self) -> list[tuple[str, ...]]:
        """The options in each order in which they are asked. Empty unless the answer is a choice."""
        forms = (question.form for question in self.sample.questions)
        return [tuple(map(plain_option, form.options)) for form in forms if isinstance(form, Choice)]


class Fit(NamedTuple):
    """A sample that a row agrees with."""

    candidate: Candidate
    order: int | None
    """Which of the sample's questions can read the reply as it is. None if the options were lettered otherwise."""
    options: tuple[str, ...] = ()
    """As the model saw them."""


class Misfit(NamedTuple):
    """Why a row is not of a sample that has its question."""

    reason: str
    is_of_the_truth: bool = False


class Candidates:
    """A benchmark's samples, by their ids and their words."""

    def __init__(self, samples: Mapping[str, Sequence[Sample]]) -> None:
        """`samples` has those of each gate, in the data's order."""
        self.all = [Candidate(gate, *numbered) for gate, part in samples.items() for numbered in enumerate(part)]
        self._by_id, self._by_wording = defaultdict[str, list[Candidate]](list), defaultdict[str, list[Candidate]](list)
        for candidate in self.all:
            self._by_id[candidate.sample.id].append(candidate)
            for wording in candidate.wordings:
                self._by_wording[wording].append(candidate)
        uses = Counter(clause for wording in self._by_wording for clause in wording.split())
        self._by_rarest_clause = defaultdict[str, list[str]](list)
        for wording in self._by_wording:
            self._by_rarest_clause[min(wording.split(), key=uses.__getitem__, default="")].append(wording)

    def with_id(self, row_id: str | None) -> list[Candidate]:
        """Several, where each subset numbers its own rows."""
        return self._by_id.get(row_id or "") or self._by_id.get(_ROTATION.sub("", row_id or ""), [])

    def fitting(self, row: SavedRow, *, by_id: bool) -> list[Fit] | str:
        """The samples that the row agrees with, or why there is none."""
        asked = _Asked(row)
        if by_id:
            if not (named := self.with_id(row.id)):
                return f"no sample has the id {shortened(str(row.id), 60)}"
            candidates = [one for one in named if any(wording in asked.clauses for wording in one.wordings)]
            if not candidates:
                return f"{named[0]} has another question"
        elif not (candidates := self._worded_as(asked.clauses)):
            return f"no sample has the question in {shortened(row.prompt, 100)!r}"
        checked = list(map(asked.fit_of, candidates))
        if fits := [fit for fit in checked if isinstance(fit, Fit)]:
            return [fit for fit in fits if fit.candidate.gate.endswith(f"/{row.category}")] or fits
        misfits = (misfit for misfit in checked if isinstance(misfit, Misfit))
        return max(misfits, key=lambda misfit: misfit.is_of_the_truth).reason

    def _worded_as(self, prompt: str) -> list[Candidate]:
        """Those with the longest question that the prompt holds. A shorter one may be just a part of that."""
        listed = (wording for clause in prompt.split() for wording in self._by_rarest_clause.get(clause, ()))
        held = dict.fromkeys(wording for wording in listed if wording in prompt)
        longest = max(map(len, held), default=0)
        return list(dict.fromkeys(one for text in held if len(text) == longest for one in self._by_wording[text]))


class _Asked:
    """A row, with what is worked out once for all of its candidates."""

    def __init__(self, row: SavedRow) -> None:
        self._truth, self.clauses, self._options = row.truth.strip(), clauses(row.prompt), options_in(row.prompt)
        self._read_by: dict[type, Answer | None] = {}

    def fit_of(self, candidate: Candidate) -> Fit | Misfit:
        fit = self._options_fit(candidate)
        if fit is None:
            return Misfit(f"{candidate} has its question, but other options")
        if not self._has_the_truth(fit):
            sample = candidate.sample
            ours = sample.form.labels.get(sample.truth, "") if candidate.orders else str(sample.truth)
            theirs = self._true_option(fit.options) if candidate.orders else self._truth
            truths = f"the truth {shortened(ours, 60)!r}, and the row has {shortened(theirs, 60)!r}"
            return Misfit(f"{candidate} has its question, but {truths}", is_of_the_truth=True)
        return fit

    def _options_fit(self, candidate: Candidate) -> Fit | None:
        orders, shown, form = candidate.orders, self._options, candidate.sample.questions[0].form
        reads_letters = isinstance(form, ChoiceInOneOrder) or getattr(form, "lettered", False)
        if shown in orders and reads_letters:
            return Fit(candidate, orders.index(shown), shown)
        if orders and sorted(set(shown)) == sorted(orders[0]):
            return Fit(candidate, None, shown)
        # The options may stand in a way that cannot be parsed, but in our very words.
        for order, prompt in enumerate(candidate.prompts):
            if prompt in self.clauses and (orders or shown == options_in(candidate.sample.questions[order].prompt)):
                return Fit(candidate, order, orders[order] if orders else ())
        return None if orders or shown else Fit(candidate, 0)

    def _has_the_truth(self, fit: Fit) -> bool:
        sample = fit.candidate.sample
        if fit.options:
            return self._true_option(fit.options) == plain_option(sample.form.labels[sample.truth])
        if isinstance(sample.truth, Target):
            return _is_the_region(self._truth, sample.truth)
        if type(sample.form) not in self._read_by:
            self._read_by[type(sample.form)] = sample.form.read(self._truth)
        is_as_written = plain_option(self._truth) == plain_option(str(sample.truth))
        return is_as_written or bool(self._read_by[type(sample.form)] == sample.truth)

    def _true_option(self, options: Sequence[str]) -> str:
        letter = _LETTER.fullmatch(self._truth)
        by_letter = dict(zip(ascii_uppercase, options, strict=False))
        return by_letter.get(letter[1], self._truth) if letter else plain_option(self._truth)


def _is_the_region(saved: str, target: Target) -> bool:
    """A box is saved as its corners, in fractions. No harness saves a mask, so there the question has to do."""
    if not (isinstance(target.region, Shape) and "xywh" in target.region.stored):
        return True
    with suppress(ValueError, TypeError, RecursionError):
        corners = zip(json.loads(saved), target.region.bounds or (), strict=True)
        return all(abs(theirs - ours) < _SAME_CORNER for theirs, ours in corners)
    return False
