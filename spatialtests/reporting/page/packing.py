"""Fits a run's samples and thumbnails into the page's size."""

import gzip
import heapq
import io
import json
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, repeat
from pathlib import Path
from typing import NamedTuple

from pydantic_core import to_json

from spatialtests.reporting.page.gallery import Gallery
from spatialtests.reporting.page.sample_rows import with_shorter_texts

MAX_ROWS = 100_000

MAX_PACKED_MEGABYTES = 18
"""The most that the rows take of the page. Thumbnails get what they leave, and can also lie beside it."""

MAX_UNPACKED_MEGABYTES = 50
"""This keeps the page quick to open and to search."""

_SHORTER_LENGTHS = (1000, 300, 100, 30)

_LONGER_IF_FEATURED = 20


class PackedRows(NamedTuple):
    """The page's rows."""

    content: str
    """JSON, compressed and in Base64."""
    left_out: str
    """What had to give way, in words."""


def packed_rows(galleries: Sequence[Gallery]) -> PackedRows:
    """The rows, with their texts cut as far as it takes to fit."""
    total = sum(len(gallery.ids) for gallery in galleries)
    kept = Counter(gallery.task for gallery, _ in islice(_most_telling_first(galleries), MAX_ROWS))
    notes = [f"The page holds the {MAX_ROWS:,} most telling of {total:,} samples."] if total > MAX_ROWS else []
    for length in (None, *_SHORTER_LENGTHS):
        parts = (part for one in galleries for part in _json_of(one, kept[one.task], length))
        if content := _compressed(parts, must_fit=length != _SHORTER_LENGTHS[-1]):
            break
    assert content
    if length:
        notes.append(f"To fit the page, most prompts and replies are cut to {length:,} characters, also for a search.")
    return PackedRows(b64encode(content).decode(), " ".join([*notes, "samples.jsonl has it all."] if notes else []))


def embedded_pictures(galleries: Sequence[Gallery], run_folder: Path, *, room: int) -> dict[str, str]:
    """The data URLs of as many thumbnails and masks as fit into `room` bytes, by their paths."""
    embedded: dict[str, str] = {}
    for gallery, place in _most_telling_first(galleries):
        shown = gallery.illustrations.get(gallery.ids[place]) if place < gallery.featured else None
        with suppress(OSError):
            paths = [path for path in shown.small_files if path not in embedded] if shown else []
            urls = {path: _data_url(run_folder / path) for path in paths}
            room -= len(json.dumps(urls)) if urls else 0
            if room < 0:
                break
            embedded |= urls
    return embedded


def _most_telling_first(galleries: Sequence[Gallery]) -> Iterator[tuple[Gallery, int]]:
    """Each sample's gallery and its place there. Among samples of one rank, the galleries take turns."""
    ranked = (zip(one.ranks, range(len(one.ranks)), repeat(number)) for number, one in enumerate(galleries))
    return ((galleries[number], place) for _, place, number in heapq.merge(*ranked))


def _json_of(gallery: Gallery, rows: int, length: int | None) -> Iterator[str]:
    """The gallery as a JSON object, in parts, with a comma before it."""
    yield f',{{"subset":{json.dumps(gallery.task)},"illustrations":'
    yield to_json(gallery.illustrations, inf_nan_mode="null").decode()
    yield ',"rows":['
    for place, row in enumerate(islice(gallery.rows(), rows)):
        if length and len(row) > length:
            row = with_shorter_texts(row, length * (_LONGER_IF_FEATURED if place < gallery.featured else 1))
        yield f",{row}" if place else row
    yield "]}"


def _compressed(parts: Iterator[str], *, must_fit: bool) -> bytes | None:
    """The galleries' parts as a compressed array, or None as soon as that turns out too large."""
    file = io.BytesIO()
    with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=6, mtime=0) as stream:
        stream.write(f"[{next(parts, ',')[1:]}".encode())
        while batch := "".join(islice(parts, 500)):
            stream.write(batch.encode())
            is_too_large = file.tell() * 4 / 3 > MAX_PACKED_MEGABYTES * 10**6
            if must_fit and (is_too_large or stream.tell() > MAX_UNPACKED_MEGABYTES * 10**6):
                return None
        stream.write(b"]")
    return file.getvalue()


def _data_url(path: Path) -> str:
    return f"data:image/{path.suffix[1:]};base64,{b64encode(path.read_bytes()).decode()}"
