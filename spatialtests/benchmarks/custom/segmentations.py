"""Masks as COCO writes them: outlines in pixels, or run lengths."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spatialtests.core.extras import require
from spatialtests.core.geometry import Size
from spatialtests.core.hashing import digest_of
from spatialtests.core.regions import Mask


@dataclass(frozen=True)
class Segmentation:
    """The union of some objects, each as outlines or run lengths."""

    objects: Sequence[Any]

    def mask(self, photo: Size) -> Mask:
        """The union as a mask of the photo's size. Raises ValueError, with the reason."""
        require("coco", "a mask in COCO's format")
        from pycocotools import mask as masks

        union = masks.merge([runs for item in self.objects for runs in _run_lengths(item, photo)])
        if not 0 < masks.area(union) < photo.width * photo.height:
            raise ValueError("its segmentation is empty, or covers the whole image")

        def load() -> NDArray[np.bool_]:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of numpy, to pycocotools.
                return np.asarray(masks.decode(union), dtype=bool)

        return Mask(digest_of(list(photo), union["counts"].decode()), load)


def without_strays(written: Any) -> Any:
    """The outlines without those of one or two corners, which a slip of the mouse leaves."""
    if not isinstance(written, list):
        return written
    return [outline for outline in written if not (isinstance(outline, list) and len(outline) in (0, 2, 4))]


def _run_lengths(written: Any, photo: Size) -> list[Any]:
    """One object's run lengths. pycocotools trusts what it is given, so sizes and numbers are checked first."""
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
        case [*outlines] if outlines and all(_is_outline(outline, photo) for outline in outlines):
            return list(masks.frPyObjects([list(map(float, outline)) for outline in outlines], height, width))
    raise ValueError(
        "its segmentation is neither outlines of 3 or more corners on the image, nor run lengths that fill it"
    )


def _adds_up(counts: Sequence[object], pixels: int) -> bool:
    runs = [count for count in counts if type(count) is int and count >= 0]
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
    return all(isinstance(number, int | float) and -0.05 * side <= number <= 1.05 * side for number, side in sides)
