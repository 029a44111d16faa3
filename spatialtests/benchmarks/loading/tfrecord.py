"""Reads a TFRecord file of `tf.train.Example`s, without TensorFlow and without holding its images in memory."""

import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from spatialtests.benchmarks.loading.tables import Records, Table
from spatialtests.core.errors import DataError, describe
from spatialtests.core.images import LazyImage

IMAGES = "image/encoded"

_HEADER = struct.Struct("<QI")
"""A record's length, and the checksum of that."""

_CHECKSUM_BYTES = 4

_VARINT, _SIZED = 0, 2
"""The two of Protocol Buffers' wire types that texts, images and whole numbers need."""

_BYTES_LIST, _INT64_LIST = 1, 3


def read_tfrecord(path: Path) -> Table:
    """Each feature is a list of images or of whole numbers, or else a text."""
    try:
        return Table(str(path), None, Records(_records(path)))
    except (OSError, ValueError, LookupError, TypeError, struct.error) as cause:
        raise DataError(
            f"cannot read {path} as a TFRecord: {describe(cause)}. "
            "If it is a Git LFS pointer or a cut-off download, fetch it again."
        ) from cause


def _records(path: Path) -> Iterator[dict[str, Any]]:
    start, row = 0, 1
    while start < path.stat().st_size:
        features, end = _example_at(path, start)
        record: dict[str, Any] = {}
        for name, values in features.items():
            if name == IMAGES:
                record[name] = [
                    LazyImage.from_content(f"{path}, row {row}, image {n + 1}", one, partial(_image_at, path, start, n))
                    for n, one in enumerate(values)
                ]
            else:
                record[name] = values[0].decode() if values and isinstance(values[0], bytes) else values
        yield record
        start, row = end, row + 1


def _image_at(path: Path, start: int, number: int) -> bytes:
    content: bytes = _example_at(path, start)[0][IMAGES][number]
    return content


def _example_at(path: Path, start: int) -> tuple[dict[str, list[Any]], int]:
    """The features of the record that starts there, and where it ends."""
    with path.open("rb") as file:
        file.seek(start)
        length, _ = _HEADER.unpack(file.read(_HEADER.size))
        end = file.tell() + length + _CHECKSUM_BYTES
        if end > path.stat().st_size:
            raise ValueError("a record runs past the end of the file")
        entries = [dict(_fields(entry)) for _, entry in _fields(dict(_fields(file.read(length)))[1])]
    return {entry[1].decode(): list(_values(entry.get(2, b""))) for entry in entries}, end


def _values(feature: bytes) -> Iterator[bytes | int]:
    for kind, values in _fields(feature):
        for _, value in _fields(values) if kind in (_BYTES_LIST, _INT64_LIST) else ():
            if kind == _BYTES_LIST or isinstance(value, int):
                yield value
                continue
            place = 0
            while place < len(value):  # Whole numbers are usually packed into one field.
                number, place = _varint(value, place)
                yield number


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """The number and the value of each field in a Protocol Buffers message."""
    place = 0
    while place < len(message):
        key, place = _varint(message, place)
        value, place = _varint(message, place)
        if key & 7 == _VARINT:
            yield key >> 3, value
        elif key & 7 == _SIZED and place + value <= len(message):
            yield key >> 3, message[place : place + value]
            place += value
        else:
            raise ValueError("a record is no tf.train.Example")


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """The number that starts there, and where it ends."""
    value = 0
    for count, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise ValueError("a record is no tf.train.Example")
