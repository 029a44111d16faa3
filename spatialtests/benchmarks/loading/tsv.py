"""Reads VLMEvalKit's TSV files, whose `image` column is base64, without holding their images in memory."""

import base64
import csv
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from spatialtests.benchmarks.loading.tables import Records, Table
from spatialtests.core.errors import DataError, describe
from spatialtests.core.images import LazyImage
from spatialtests.core.sheets import MAX_CELL_CHARACTERS

_BASE64 = re.compile(r"[A-Za-z0-9+/]{64,}={0,2}")
"""An image, alone or in a list. A shorter cell holds the `index` of the row that has the image."""


def read_tsv(path: Path) -> Table:
    """Each cell is text, but for `image`, which is a list of images."""
    try:
        with path.open("rb") as file:
            records = list(_records(file, path))
    except (OSError, ValueError, csv.Error) as cause:
        raise DataError(f"cannot read {path} as a TSV file: {describe(cause)}. Fetch it again.") from cause
    images = {record.get("index"): record.get("image") for record in records}
    for record in records:
        if isinstance(record.get("image"), str):
            record["image"] = images.get(record["image"], record["image"])
    return Table(str(path), None, Records(records))


def _records(file: IO[bytes], path: Path) -> Iterator[dict[str, Any]]:
    rows = _rows(file)
    columns = [name.removeprefix("\ufeff") for name in next(rows, [])]
    start = file.tell()
    for row, cells in enumerate(rows, start=1):
        if len(cells) != len(columns):
            raise ValueError(f"row {row} has {len(cells)} cells for {len(columns)} columns")
        record: dict[str, Any] = dict(zip(columns, cells, strict=True))
        if contents := _images_in(record.get("image", "")):
            fetch = partial(_image_at, path, start, columns.index("image"))
            record["image"] = [
                LazyImage.from_content(f"{path}, row {row}, image {number + 1}", content, partial(fetch, number))
                for number, content in enumerate(contents)
            ]
        yield record
        start = file.tell()


def _image_at(path: Path, start: int, column: int, number: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return _images_in(next(_rows(file))[column])[number]


def _rows(file: IO[bytes]) -> Iterator[list[str]]:
    """The rows from here on. The file's position is always the end of the last one."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    return filter(None, csv.reader((line.decode() for line in file), delimiter="\t"))


def _images_in(cell: str) -> list[bytes]:
    return [base64.b64decode(text) for text in _BASE64.findall(cell)]
