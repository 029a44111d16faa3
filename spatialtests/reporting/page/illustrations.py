"""A sample's pictures, and the layers that go over the first: the truth, and each model's answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import PurePath

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from spatialtests.answers.form import Overlay
from spatialtests.answers.sample import Medium, Score
from spatialtests.core.clips import LazyClip
from spatialtests.core.errors import DataError
from spatialtests.core.geometry import Place
from spatialtests.core.printable import shortened
from spatialtests.core.records import Reply
from spatialtests.core.regions import Shape
from spatialtests.reporting.page.picture_files import BLUE, FRAMES_SHOWN, GREEN, Picture, PictureFiles

MAX_MARKS = 50

_PATH_UNITS = 10_000


class Illustration(BaseModel):
    """What the page shows of a sample beside its row. Layers have the names in scripts/picture.js."""

    pictures: list[Picture] = []
    is_interleaved: bool = False
    """Whether the pictures stand within the first prompt."""
    drawn: dict[str, Picture] = {}
    """The replies that are pictures, by model and turn, as in `now-0`."""
    masks: dict[str, str] = {}
    """By layer, the path of a see-through picture."""
    paths: dict[str, str] = {}
    """By layer, an SVG path in `_PATH_UNITS` of the picture's width and height."""
    marks: dict[str, list[list[float]]] = {}
    """By layer, points and boxes in fractions of those."""
    note: str | None = None

    @property
    def small_files(self) -> list[str]:
        """The files that the page holds itself, if it has room."""
        return [*(one.small for one in (*self.pictures, *self.drawn.values()) if one.small), *self.masks.values()]

    @property
    def files(self) -> list[str]:
        return [*self.small_files, *(one.full for one in (*self.pictures, *self.drawn.values()) if one.full)]


def frame_sheets(scores: Iterable[Score], files: PictureFiles, *, most: int) -> dict[str, Picture]:
    """The frames of the first few videos, by the video's digest."""
    clips = {clip.digest: clip for score in scores for clip in score.sample.original_questions[0].clips}
    sheets = {}
    for digest, clip in islice(clips.items(), most):
        try:
            sheets[digest] = sheet = files.frame_sheet(clip)
            sheet.caption = f"{_name_of(clip)}: {min(FRAMES_SHOWN, len(clip.frames))} of {len(clip.frames)} frames"
        except DataError as error:
            sheets[digest] = Picture(caption=shortened(str(error), 400))
    return sheets


def illustrate(
    before: Score | None, score: Score, files: PictureFiles, sheets: Mapping[str, Picture], *, with_thumbnails: bool
) -> Illustration:
    def picture_of(medium: Medium) -> Picture:
        if not isinstance(medium, LazyClip):
            return files.picture(medium, with_thumbnail=with_thumbnails)
        return sheets.get(medium.digest) or Picture(caption=f"{_name_of(medium)}: this video's frames are left out")

    question, media = score.sample.questions[0], score.sample.original_questions[0].media
    try:
        shown = Illustration(
            pictures=list(map(picture_of, media)),
            is_interleaved=question.is_interleaved and question.media[: len(media)] == media,
            drawn={key: picture_of(image) for key, image in (*_drawn("now", score), *_drawn("before", before))},
            # Estimating one again would load the depth model.
            note="The model was also shown the depth." if question.depths else None,
        )
        if media and not isinstance(media[0], LazyClip):
            _add_layers(shown, before, score, files)
    except DataError as error:
        return Illustration(note=shortened(str(error), 400))
    return shown


def _drawn(model: str, score: Score | None) -> Iterator[tuple[str, Medium]]:
    for turn, reading in enumerate(score.readings if score else ()):
        if isinstance(reading.reply, Reply) and reading.reply.picture:
            yield f"{model}-{turn}", reading.reply.picture.image


def _add_layers(shown: Illustration, before: Score | None, score: Score, files: PictureFiles) -> None:
    sample, size, parsing = score.sample, shown.pictures[0].size, score.readings[0].parsing
    now = sample.form.overlay(score.readings[0].answer, sample.truth)
    then = sample.form.overlay(before.readings[0].answer, sample.truth) if before else Overlay()
    lines = {"truth": now.true_lines, "now": now.answered_lines, "before": then.answered_lines}
    shown.paths = {layer: _path(some) for layer, some in {**lines, "errors": now.error_lines}.items() if some}
    shown.marks = {layer: _marks(some) for layer, some in (("now", now.marks), ("before", then.marks)) if some}
    if isinstance(now.target, Shape):
        shown.paths["truth"] = _path(now.target.rings, end="Z")
    elif now.target:
        shown.masks["truth"] = files.mask(now.target, size, GREEN)
    if parsing and parsing.found:
        shown.masks["found"] = files.mask(parsing.found, size, BLUE)


def _marks(places: Sequence[Place]) -> list[list[float]]:
    """The places to mark. One that lies far off the image is brought nearer, and stays off it."""
    return [[round(min(max(number, -9), 10), 5) for number in place] for place in places[:MAX_MARKS]]


def _path(lines: Iterable[ArrayLike], end: str = "") -> str:
    points = ((np.asarray(line).clip(-100, 100) * _PATH_UNITS).round().astype(int).tolist() for line in lines)
    return "".join("M" + "L".join(f"{x} {y}" for x, y in line) + end for line in points)


def _name_of(clip: LazyClip) -> str:
    path = PurePath(clip.name)
    return shortened(path.name if path.is_absolute() else clip.name, 100)
