"""Masks as COCO writes them: outlines in pixels, or run lengths."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spatialtests.hashing import digest_of
from spatialtests.records import Size
from spatialtests.scoring.regions import Mask


@dataclass(frozen=True)
class Segmentation:
    """The union of some objects."""

    objects: Sequence[Any]

    def mask(self, photo: Size) -> Mask:
        """Raises ValueError, with the reason."""
        from pycocotools import mask as masks

        union = masks.merge([runs for one in self.objects for runs in _run_lengths(one, photo)])
        if not 0 < masks.area(union) < photo.width * photo.height:
            raise ValueError("its segmentation is empty, or covers the whole image")

        def load() -> NDArray[np.bool_]:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of numpy, to pycocotools.
                return np.asarray(masks.decode(union), dtype=bool)

        return Mask(digest_of(list(photo), union["counts"].decode()), load)


def without_strays(written: Any) -> Any:
    """A slip of the mouse leaves an outline of one or two corners, which has no area."""
    if not isinstance(written, list):
        return written
    return [one for one in written if not (isinstance(one, list) and len(one) in (0, 2, 4))]


def _run_lengths(written: Any, photo: Size) -> list[Any]:
    """pycocotools trusts what it is given, so sizes and numbers are checked first."""
    from pycocotools import mask as masks

    width, height = photo
    match without_strays(written):
        case {"size": size} if size != [height, width]:
            raise ValueError(
                f"its run lengths are for a height and width of {size}, and the image has {[height, width]}"
            )
        case {"counts": str(counts), "size": size} if _decoded_length(counts) == width * height:
            return [{"size": size, "counts": counts.encode()}]
        case {"counts": list(counts), "size": size} if _adds_up(counts, width * height):
            return [masks.frPyObjects({"size": size, "counts": counts}, height, width)]
        case [*outlines] if outlines and all(_is_outline(one, photo) for one in outlines):
            return list(masks.frPyObjects([list(map(float, one)) for one in outlines], height, width))
    raise ValueError(
        "its segmentation is neither outlines of 3 or more corners on the image, nor run lengths that fill it"
    )


def _adds_up(counts: Sequence[object], pixels: int) -> bool:
    runs = [one for one in counts if type(one) is int and one >= 0]
    return len(runs) == len(counts) and sum(runs) == pixels


def _decoded_length(counts: str) -> int | None:
    """How many pixels compressed run lengths cover. Each is the difference from the last but one, in 5-bit digits."""
    runs: list[int] = []
    value = shift = 0
    for digit in (ord(char) - ord("0") for char in counts):
        if not 0 <= digit < 64 or shift > 30:
            return None
        value, shift = value | (digit & 31) << shift, shift + 5
        if not digit & 32:
            runs.append(value - (1 << shift if digit & 16 else 0) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return sum(runs) if runs and min(runs) >= 0 and not shift else None


def _is_outline(outline: object, photo: Size) -> bool:
    if not isinstance(outline, list) or len(outline) < 6 or len(outline) % 2:
        return False
    sides = zip(outline, photo * (len(outline) // 2), strict=True)
    return all(isinstance(one, int | float) and -0.05 * side <= one <= 1.05 * side for one, side in sides)
