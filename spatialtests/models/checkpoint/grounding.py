"""Writes out the points of Molmo 3, whose grounding head picks image patches and puts no coordinates in the text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

_POINTS = re.compile(r'(<points coords=")[^"]*+"')


def with_coordinates(text: str, elements: Sequence[Mapping[str, Any]]) -> str:
    """The reply with its points in Molmo 2's syntax. `elements` are from the processor's `post_process_grounding`."""
    lists = [element for element in elements if element["type"] == "points"]
    # Where tags and lists do not pair up, the points' bare numbers must not be left to pass for coordinates.
    written = iter(map(_coords, lists) if len(lists) == len(_POINTS.findall(text)) else ())
    return _POINTS.sub(lambda tag: f'{tag[1]}{next(written, "")}"', text)


def _coords(element: Mapping[str, Any]) -> str:
    by_image: dict[int, list[str]] = {}
    points = zip(element["image_index"].tolist(), element["points"].tolist(), strict=True)
    for number, (image, (x, y)) in enumerate(points, start=1):
        by_image.setdefault(image + 1, []).append(f"{number} {1000 * x:.1f} {1000 * y:.1f}")
    return ";".join(f"{image} {' '.join(listed)}" for image, listed in by_image.items())
