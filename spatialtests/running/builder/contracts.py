"""Normalises a subset into a contract: what goes in, what must come out, and how that is scored."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from spatialtests.answers.drawn.meanings import Colour, Direction, Length, meanings
from spatialtests.answers.drawn.view import DrawableForm, View
from spatialtests.answers.sample import Sample
from spatialtests.core.hashing import digest_of

PLANNING_SAMPLES, SMOKE_SAMPLES = 3, 6

VIDEO = "a video"

_OPTION_KINDS = {"yes_no": bool, "counts": int, "directions": Direction, "colours": Colour, "lengths": Length}

_COUNTS = re.compile(r"\b(?:how many|number of|count)\b", re.IGNORECASE)

_METRICS = {
    "point": "point in a region",
    "path": "Fréchet distance",
    "length": "ratio to the true length",
    "other": "no metric that a picture can serve",
}


class Contract(BaseModel):
    """What a subset's questions show, which answers they take, and how those are scored."""

    input: str
    forms: list[DrawableForm]
    options: str | None
    """What every option of every sample is, if there are any."""
    metric: str


@dataclass(frozen=True)
class PlanningData:
    """A subset, split by ids and photos alone, so that no answer decides who sees what."""

    name: str
    contract: Contract
    views: Sequence[View]
    for_planning: Sequence[View]
    for_smoke: Sequence[Sample]

    @classmethod
    def of(cls, name: str, samples: Sequence[Sample]) -> "PlanningData":
        shuffled = sorted(samples, key=lambda sample: digest_of(sample.id))
        photos = list(dict.fromkeys(sample.cluster for sample in shuffled))
        planned = photos[: min(PLANNING_SAMPLES, len(photos) // 2)]
        planning = [next(sample for sample in shuffled if sample.cluster == photo) for photo in planned]
        smoke = [sample for sample in shuffled if sample.cluster not in planned][:SMOKE_SAMPLES]
        views = [View.of(sample.questions[0]) for sample in samples]
        contract = _contract(views)
        if any(sample.has_video for sample in samples):
            contract.input = VIDEO
        return cls(name, contract, views, [View.of(sample.questions[0]) for sample in planning], smoke)


def _contract(views: Sequence[View]) -> Contract:
    forms = sorted({view.form for view in views})
    return Contract(
        input="several images" if any(len(view.images) > 1 for view in views) else "one image",
        forms=forms,
        options=_options([view for view in views if view.options]),
        metric=" and ".join(dict.fromkeys(_METRICS.get(form, "exact match") for form in forms)),
    )


def _options(views: Sequence[View]) -> str | None:
    if not views:
        return None
    if all(view.option_images for view in views):
        return "pictures"
    if all(view.options.keys() <= view.anchors.keys() for view in views):
        return "marked places"
    fitting = (
        name
        for name, kind in _OPTION_KINDS.items()
        if all(len(meanings(view.options, kind)) == len(view.options) for view in views)
    )
    kind = next(fitting, "words")
    return "numbers" if kind == "counts" and not all(_COUNTS.search(view.question) for view in views) else kind
