"""Follows a drawn line from end to end."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from skimage.graph import MCP_Geometric
from skimage.morphology import skeletonize

from spatialtests.answers.drawn.canvas import SIDE, Canvas
from spatialtests.answers.drawn.colours import Bits
from spatialtests.answers.drawn.faults import DrawingError
from spatialtests.answers.drawn.operators.paint import Patches
from spatialtests.answers.drawn.operators.registry import operator
from spatialtests.answers.places.targets import DRAWN_POINTS
from spatialtests.core.geometry import Point

_WIDEST_GAP = 0.05 * SIDE
"""The widest gap that is bridged, as where the line crosses something of its own colour."""

_WIDEST_LINE = 0.08 * SIDE

_LEAST_LENGTH = 0.02 * SIDE

_ON_THE_PATH = 0.8
"""The share of all the ink that must lie along the path. A fan of guesses has less, as has a loop."""

_Indices = NDArray[np.intp]
"""Rows and columns."""


@dataclass(frozen=True)
class Path:
    points: tuple[Point, ...]

    def __str__(self) -> str:
        return f"a line from {self.points[0]} to {self.points[-1]}"


@operator("start")
def trace(canvas: Canvas, patches: Patches) -> Path:
    """Evenly spaced points along one line, from the end that is nearer to the given start."""
    if not patches.pixels.any():
        raise DrawingError("no_answer_drawn", "there is no new line in that colour")
    stroke = _joined(patches.pixels)
    # Thinning that keeps the line in one piece, and then its longest route.
    spine = np.asarray(skeletonize(np.pad(stroke, 1)))[1:-1, 1:-1]  # type: ignore[no-untyped-call]
    one_end = _route_to_farthest(spine, np.argwhere(spine)[0])[-1]
    route = _route_to_farthest(spine, one_end)
    along = np.r_[0, np.linalg.norm(np.diff(route, axis=0), axis=1).cumsum()]
    depth = cv2.distanceTransform(np.pad(stroke, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    width = 2 * float(np.median(depth[tuple(route.T)]))
    if along[-1] < max(_LEAST_LENGTH, width) or width > _WIDEST_LINE:
        raise DrawingError("wrong_shape", "the paint is no line")
    if np.mean(KDTree(route).query(np.argwhere(patches.pixels))[0] <= 2 * width + 6) < _ON_THE_PATH:
        raise DrawingError("ambiguous_marks", "there are several lines where one was asked for")
    start = canvas.pixel_at(canvas.view.anchors["start"])[::-1]
    rows, columns = (np.interp(np.linspace(0, along[-1], DRAWN_POINTS), along, route[:, axis]) for axis in (0, 1))
    points = tuple(map(canvas.point_at, columns.tolist(), rows.tolist()))
    backwards = np.linalg.norm(route[-1] - start) < np.linalg.norm(route[0] - start)
    return Path(points[::-1] if backwards else points)


def _joined(pixels: Bits) -> Bits:
    """The largest piece, with each piece that a short bridge reaches."""
    joined = pixels.astype(np.uint8)
    while True:
        _, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
        main = np.asarray(labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax())
        inside, outside = np.argwhere(main), np.argwhere((labels > 0) & ~main)
        if not len(outside):
            return main
        gaps, nearest = KDTree(inside).query(outside, distance_upper_bound=_WIDEST_GAP)
        if np.isinf(gaps.min()):
            return main
        pieces = labels[tuple(outside.T)]
        for piece in np.unique(pieces[np.isfinite(gaps)]):
            closest = int(np.where(pieces == piece, gaps, np.inf).argmin())
            cv2.line(joined, outside[closest][::-1].tolist(), inside[nearest[closest]][::-1].tolist(), (1,), 3)


def _route_to_farthest(spine: Bits, start: _Indices) -> _Indices:
    search = MCP_Geometric(np.where(spine, 1.0, np.inf))
    distances, _ = search.find_costs([tuple(start)])
    farthest = np.unravel_index(np.where(np.isfinite(distances), distances, -1).argmax(), spine.shape)
    return np.array(search.traceback(farthest))
