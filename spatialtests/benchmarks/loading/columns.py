"""Kinds of column that the copies of one benchmark store in different ways."""

import base64
import re
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from spatialtests.core.images import LazyImage
from spatialtests.core.printable import shortened

_BASE64_START = ("/9j/", "iVBORw0KGgo", "UklGR")
"""How a JPEG, PNG or WebP file begins."""


def _embedded(cell: object) -> LazyImage:
    if isinstance(cell, list) and len(cell) == 1:
        return _embedded(cell[0])
    if isinstance(cell, LazyImage):
        return cell
    if isinstance(cell, str) and cell.startswith(_BASE64_START):
        decode = partial(base64.b64decode, cell)
        return LazyImage.from_content(f"in base64 that ends in {cell[-24:]}", decode(), decode)
    raise ValueError(f"{shortened(repr(cell), 60)} is not an image")


def _embedded_or_named(cell: object) -> LazyImage | str:
    return cell if isinstance(cell, str) and cell and not cell.startswith(_BASE64_START) else _embedded(cell)


def _listed(cell: object) -> object:
    return [cell] if isinstance(cell, LazyImage | str) else cell


Image = Annotated[LazyImage, PlainValidator(_embedded)]
"""An image that the table holds, as bytes or in base64."""

ImageOrPath = Annotated[LazyImage | str, PlainValidator(_embedded_or_named)]

Images = Annotated[tuple[Image, ...], BeforeValidator(_listed), Field(min_length=1)]

ImagesOrPaths = Annotated[tuple[ImageOrPath, ...], BeforeValidator(_listed), Field(min_length=1)]

Text = Annotated[str, Field(min_length=1)]


def named_as(names: Mapping[str, str]) -> Any:
    """A validator that turns one of a few labels into our name for it. Only its letters and digits must match."""
    by_letters = {_letters(label): name for label, name in names.items()}

    def name_of(label: str) -> str:
        if _letters(label) not in by_letters:
            raise ValueError(f"{shortened(label, 80)!r} is not one of {', '.join(names)}")
        return by_letters[_letters(label)]

    return AfterValidator(name_of)


def _letters(label: str) -> str:
    return re.sub("[^a-z0-9]", "", label.lower())
