"""A scene or a path as SVG paths to lay over its picture, in thousandths of the picture's width and height."""

from collections.abc import Iterable

import numpy as np
import shapely
from numpy.typing import ArrayLike
from pydantic import BaseModel

from spatialtests.records import Scene, Score, Size
from spatialtests.scoring.paths import TruePath
from spatialtests.scoring.scenes.matching import match
from spatialtests.scoring.scenes.silhouettes import visible_parts
from spatialtests.scoring.scenes.truth import TrueScene


class Sketch(BaseModel):
    truth: str
    now: str
    before: str
    errors: str
    """From each answered centre to the true one that it is paired with: what `pixel_distance` measures."""


def sketch(score: Score, before: Score | None) -> Sketch | None:
    if isinstance(truth := score.sample.truth, TruePath):
        return Sketch(truth=_path(truth.points, Size(1, 1)), now=_route_in(score), before=_route_in(before), errors="")
    if not isinstance(truth, TrueScene):
        return None
    size, now, then = truth.shape_camera.size, _scene_in(score), _scene_in(before)
    errors = (
        (truth.centre_camera.project(now.objects[pair.answered].location), truth.centres[pair.true])
        for pair in match(now, truth)
    )
    return Sketch(
        truth=_outlines(visible_parts(truth.objects, truth.camera), size),
        now=_outlines(visible_parts(now.objects, truth.shape_camera), size),
        before=_outlines(visible_parts(then.objects, truth.shape_camera), size),
        errors="".join(_path(np.array(ends), size) for ends in errors),
    )


def _route_in(score: Score | None) -> str:
    places = answer if score and isinstance(answer := score.readings[0].answer, tuple) else ()
    return _path([place.centre for place in places], Size(1, 1)) if places else ""


def _scene_in(score: Score | None) -> Scene:
    return answer if score and isinstance(answer := score.readings[0].answer, Scene) else Scene(())


def _outlines(shapes: Iterable[shapely.Geometry], size: Size) -> str:
    rings = (ring for shape in shapes for ring in shapely.get_rings(shapely.get_parts(shape)))
    return "".join(_path(ring.simplify(0.3).coords, size) for ring in rings)


def _path(pixels: ArrayLike, size: Size) -> str:
    points = (np.divide(pixels, size).clip(-100, 100) * 1000).round().astype(int)
    return "M" + "L".join(f"{x} {y}" for x, y in points)
