"""The form for points, boxes and paths. It reads them into fractions of the image's width and height."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from spatialtests.answers.form import AnswerForm, Overlay, Reading, Truth, is_cut_short
from spatialtests.answers.places.coordinates import concluded_places
from spatialtests.answers.places.frames import FRAMES, UNIT, Frame
from spatialtests.answers.places.syntaxes import WrittenPlace
from spatialtests.answers.places.targets import Area, Target, TruePath, boxes_overlapping
from spatialtests.answers.reading.reasoning import after_reasoning
from spatialtests.core.geometry import Box, Place, Point, Size
from spatialtests.core.hashing import digest_of
from spatialtests.core.images import LazyImage
from spatialtests.core.printable import shortened
from spatialtests.core.records import NoReply, Reply
from spatialtests.core.regions import Mask, Shape

_NEAR = 0.05
"""In fractions of the image: two points as near as this are the same answer."""
_NO_SIZE = NoReply(
    "the frame `resized` needs the size at which the model saw the image, and this reply does not tell it. Give "
    "each Reply, or each replayed line, an input_size of [width, height], or pass another --coordinates. "
    "llama.cpp resizes an image again unless its --image-min-tokens and --image-max-tokens allow for max_pixels."
)
Pointed = tuple[Place, ...] | Area
"""An area is what a model that draws may answer with."""


@dataclass(frozen=True)
class Places(AnswerForm):
    """The answer is one or more points, or one or more boxes. None is moved onto the image."""

    image: LazyImage
    wanted: Literal["point", "box"] = "point"
    """In a reply that has both, the other kind is passed over."""
    boxes_count: bool = True
    frame: Frame = UNIT
    input_size: Size | None = None
    """The image's size as the model saw it, which only a reply can tell."""
    is_path: bool = False
    """Whether the points are the steps of a path, in order."""
    question: str = ""
    has_coordinates: ClassVar[bool] = True

    def read_reply(self, reply: Reply) -> Reading:
        sized = replace(self, input_size=Size(*reply.input_size) if reply.input_size else None)
        reading = AnswerForm.read_reply(sized, reply)
        if self.frame.scale != "resized" or sized.input_size or reading.outcome in ("error", "refused"):
            return reading
        is_only_reasoning = after_reasoning(reply.text, cut_short=is_cut_short(reply)) is None
        return reading if is_only_reasoning else Reading(_NO_SIZE, None, "error")

    def read(self, text: str, *, cut_short: bool = False) -> tuple[Place, ...] | None:
        found = concluded_places(text, self.question, self.wanted, cut_short=cut_short, boxes=self.boxes_count)
        chosen = _as_a_box(found) if self.wanted == "box" else found
        span = self.frame.span(self.image.size, self.input_size)
        if not chosen or span is None or any(place.is_inverted for place in chosen):
            return None
        return tuple(self._in_unit_frame(place, span) for place in chosen)

    def measure(self, answer: Pointed | None, truth: Target | TruePath) -> dict[str, float]:
        places = answer if isinstance(answer, tuple) else ()
        if isinstance(truth, TruePath):
            return {"accuracy": truth.score(places) if places else 0.0, **truth.measures(places)}
        if isinstance(answer, Area):
            return dict(zip(("accuracy", "mask_recall", "mask_iou"), truth.overlap(answer), strict=True))
        return {"accuracy": truth.score(places) if places else 0.0}

    def guess(self, truths: Sequence[Truth]) -> None:
        return None

    def chance(self, truth: Target | TruePath, guess: None) -> dict[str, float]:
        """The score of a point at random, or of a path that never leaves its start."""
        if isinstance(truth, Target):
            return {"accuracy": 0 if truth.rule is boxes_overlapping else truth.region.area}
        still = truth.measures(truth.points[:1])
        return {"accuracy": still["stand_still"], "frechet_distance": still["frechet_distance"]}

    def expected_truth(self, truth: Truth) -> str | None:
        fits = isinstance(truth, TruePath) or (isinstance(truth, Target) and isinstance(truth.region, Mask | Shape))
        return None if fits else "Target(Mask.of(array))"

    def truth_warning(self, truth: Target | TruePath) -> str | None:
        return truth.truth_warning(self.image.size) if isinstance(truth, Target) else None

    def stored_truth(self, truth: Target | TruePath) -> Any:
        return truth.region.stored if isinstance(truth, Target) else {"path": truth.points}

    def stored_answer(self, answer: Pointed) -> Any:
        if isinstance(answer, Area):
            return {"mask": answer.digest, "share": answer.mask.area, "bounds": answer.mask.bounds}
        return answer

    def rounded(self, answer: Pointed, digits: int) -> Any:
        return answer if isinstance(answer, Area) else rounded_places(answer, digits)

    def describe(self, answer: Pointed) -> str:
        return str(answer) if isinstance(answer, Area) else listed_places(answer)

    def is_approximate(self, answer: Pointed) -> bool:
        return isinstance(answer, Area)

    def overlay(self, answer: Pointed | None, truth: Target | TruePath) -> Overlay:
        places = answer if isinstance(answer, tuple) else ()
        if isinstance(truth, Target):
            return Overlay(truth.region, places)
        route = [place.centre for place in places]
        return Overlay(None, places, true_lines=[truth.points], answered_lines=[route] if route else [])

    @property
    def name(self) -> str:
        if self.wanted == "box":
            return "other"
        return "path" if self.is_path else "point"

    def in_frame(self, frame: str, wanted: Literal["point", "box"]) -> AnswerForm:
        return replace(self, frame=FRAMES[frame], wanted=wanted)

    def mirrored(self, truth: Target, image: LazyImage) -> tuple[AnswerForm, Target]:
        region = truth.region
        flipped = Mask(digest_of("mirrored", region.stored), lambda: region.raster(image.size)[:, ::-1])
        return replace(self, image=image), replace(truth, region=flipped)

    def agree_in_mirror(self, plain: Pointed, mirror: Pointed, *, both_right: bool) -> bool:
        if isinstance(plain, Area) or isinstance(mirror, Area):
            return plain == mirror
        here, there = (Point(*np.mean([place.centre for place in places], axis=0)) for places in (plain, mirror))
        # A model that always points at the middle would agree with its own mirror image.
        return both_right or math.dist((1 - here.x, here.y), there) <= _NEAR < math.dist(here, there)

    def _in_unit_frame(self, place: WrittenPlace, span: Size) -> Place:
        frame = Frame(self.frame.scale) if place.x_first else self.frame
        span = Size(place.out_of, place.out_of) if place.out_of else span
        first = frame.to_unit(place.numbers[0], place.numbers[1], span)
        return Box(*first, *frame.to_unit(place.numbers[2], place.numbers[3], span)) if place.is_box else first


def _as_a_box(places: Sequence[WrittenPlace]) -> Sequence[WrittenPlace]:
    """The places, with two corners joined into a box. A model that was asked for a box may give them as points."""
    if len(places) != 2 or places[0].is_box:
        return places
    corners = places[0]._replace(numbers=places[0].numbers + places[1].numbers)
    return places if corners.is_inverted else [corners]


def rounded_places(places: Sequence[Place], digits: int) -> list[list[float]]:
    return [[round(number, digits) for number in place] for place in places]


def listed_places(places: Sequence[Place]) -> str:
    return shortened(", ".join(map(str, places[:20])))
