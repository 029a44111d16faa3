"""A team's pointing rows: where the truth lies, as a mask, a polygon or a box."""

from functools import partial

import shapely

from spatialtests.answers.places.form import Places
from spatialtests.answers.places.frames import FRAMES
from spatialtests.answers.places.prompts import SUFFIX, point_out
from spatialtests.answers.places.targets import Target, boxes_overlapping, share_inside
from spatialtests.answers.sample import Question
from spatialtests.benchmarks.custom.cells import numbers_in, text_in
from spatialtests.benchmarks.custom.row import CustomRow
from spatialtests.benchmarks.custom.segmentations import Segmentation
from spatialtests.benchmarks.loading.masks import mask_pixels
from spatialtests.benchmarks.loading.tables import decoded
from spatialtests.core.geometry import Point
from spatialtests.core.regions import Mask, Region, Shape

REGIONS = ("mask", "polygon", "box")

_OVERHANG = 0.05
"""A shape that leaves the photo by more than this share of a side is in another format, or of another photo."""


def ask_point(row: CustomRow) -> tuple[Question, Target]:
    roles = [role for role in REGIONS if row.has(role)]
    if len(roles) != 1:
        raise row.problem(f"it needs one of {', '.join(REGIONS)}, and has {' and '.join(roles) or 'none'}")
    return _question(row), Target(_region(row, roles[0]), share_inside)


def ask_box(row: CustomRow) -> tuple[Question, Target]:
    """The prompt is worded later, for the model's own way of giving boxes."""
    phrase, photo = row.read("object", text_in) if row.has("object") else row.question, row.photos[0]
    parts = {"question": row.question if row.has("question") else phrase, "object": phrase}
    question = Question(phrase, row.media, Places(photo, wanted="box", question=phrase), parts)
    return question, Target(_region(row, "box"), boxes_overlapping)


def _question(row: CustomRow) -> Question:
    parts = {"object": row.read("object", text_in)} if row.has("object") or "object" in row.declared.columns else {}
    asked = point_out(parts["object"], row.photos[0]).parts["question"] if parts and not row.has("question") else None
    question = parts["question"] = asked or row.question
    return Question(f"{question} {SUFFIX}", row.media, Places(row.photos[0], question=question), parts)


def _region(row: CustomRow, role: str) -> Region:
    if problem := row.declared.lacks_for(role):
        raise row.problem(f"its table must {problem}", role)
    if role != "mask":
        return row.read(role, partial(_box if role == "box" else _polygon, row))
    if segmentation := row.read(role, _segmentation):
        return row.read(role, lambda _: segmentation.mask(row.photos[0].size))
    mask, *others = row.images("mask")
    if others:
        raise row.problem("it names several masks. Join them into one", role)
    return Mask(mask.digest, partial(mask_pixels, mask, row.photos[0]))


def _segmentation(cell: object) -> Segmentation | None:
    match decoded(cell):
        case Segmentation() as found:
            return found
        case ({"counts": _} | [[int() | float(), *_], *_]) as written:
            return Segmentation([written])
    return None


def _box(row: CustomRow, cell: object) -> Shape:
    numbers = numbers_in(cell, row.marks, count=4)
    if len(numbers) != 4:
        raise ValueError(f"expected 4 numbers, and it has {len(numbers)}")
    (x, y), (across, down) = _points(row, numbers)
    left, top, right, bottom = {
        "xyxy": (x, y, across, down),
        "xywh": (x, y, x + across, y + down),
        "cxcywh": (x - across / 2, y - down / 2, x + across / 2, y + down / 2),
    }[str(row.declared.box_format)]
    if not (left < right and top < bottom):
        raise ValueError(f"as {row.declared.box_format} it has no area. Correct it, or box_format")
    return _shape(row, [Point(left, top), Point(right, top), Point(right, bottom), Point(left, bottom)])


def _polygon(row: CustomRow, cell: object) -> Shape:
    cell = decoded(cell)
    if isinstance(cell, list) and all(isinstance(item, dict) and item.keys() >= {"x", "y"} for item in cell):
        y_first = FRAMES[str(row.declared.truth_coordinates)].y_first
        cell = [[item[axis] for axis in ("yx" if y_first else "xy")] for item in cell]
    if isinstance(cell, list) and len(cell) > 1 and all(isinstance(item, list) and len(item) > 2 for item in cell):
        raise ValueError("it holds several outlines. Give one, or a mask")
    numbers = numbers_in(cell, row.marks)
    if len(numbers) < 6 or len(numbers) % 2:
        raise ValueError(f"expected x and y of 3 or more corners, and it has {len(numbers)} numbers")
    return _shape(row, _points(row, numbers))


def _points(row: CustomRow, numbers: list[float]) -> list[Point]:
    frame = FRAMES[str(row.declared.truth_coordinates)]
    span = frame.span(row.photos[0].size, None)
    assert span
    return [frame.to_unit(first, second, span) for first, second in zip(numbers[::2], numbers[1::2], strict=True)]


def _shape(row: CustomRow, corners: list[Point]) -> Shape:
    width, height = row.photos[0].size
    frame = f"read as {row.declared.truth_coordinates} on an image of {width} x {height}"
    if not all(-_OVERHANG <= number <= 1 + _OVERHANG for corner in corners for number in corner):
        raise ValueError(f"{frame}, it leaves the image. Correct it, or truth_coordinates")
    polygon = shapely.Polygon(corners)
    if not polygon.is_valid:
        raise ValueError("its outline crosses itself, or has no area. List the corners in order")
    if polygon.area * width * height < 1:
        raise ValueError(f"{frame}, it is smaller than a pixel. Correct it, or truth_coordinates")
    return Shape({"polygon": [[round(number, 6) for number in corner] for corner in corners]}, lambda: polygon)
