"""Reads a parquet file of the hub's layout without holding its images in memory."""

import threading
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from spatialtests.benchmarks.loading.tables import Table, class_names_in, records_of
from spatialtests.core.errors import DataError

_ROWS_AT_ONCE = 16

_CURSORS_IN_USE = threading.Lock()
"""Guards the cursors, since images are loaded in the background."""


def read_parquet(path: Path, *, keep_paths: bool = False) -> Table:
    import pyarrow

    opening = object()  # A file that is read anew must not be served by a cursor on its old content.

    def fetch(column: str, row: int) -> Any:
        with _CURSORS_IN_USE:
            return _cursor(path, column, opening).cell_at(row)

    try:
        with _open(path) as file:
            batches, names = file.iter_batches(_ROWS_AT_ONCE, use_threads=False), class_names_in(file.schema_arrow)
            records = records_of(batches, str(path), fetch, keep_paths=keep_paths)
    except (OSError, ValueError, OverflowError, pyarrow.ArrowException) as cause:
        raise DataError(
            f"cannot read {path} as parquet: {cause} If it is a Git LFS pointer or a cut-off download, fetch it again."
        ) from cause
    pyarrow.default_memory_pool().release_unused()  # Pages of images can take hundreds of megabytes.
    return Table(str(path), None, records, class_names=names)


def _open(path: Path) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(path, buffer_size=2**20, pre_buffer=False)


class _Cursor:
    """A place in one image column. Parquet has no random access, but work mostly moves forward."""

    def __init__(self, path: Path, column: str) -> None:
        self._file = _open(path)
        self._column = column
        self._group_rows = self._batch_rows = range(0)
        self._batches: Iterator[Any] = iter(())
        self._batch: Any = None

    def cell_at(self, row: int) -> Any:
        if row not in self._group_rows or row < self._batch_rows.start:
            self._restart_in_group_of(row)
        while row not in self._batch_rows:
            self._batch = next(self._batches).column(0)
            self._batch_rows = range(self._batch_rows.stop, self._batch_rows.stop + len(self._batch))
        return self._batch[row - self._batch_rows.start]

    def _restart_in_group_of(self, row: int) -> None:
        group, first = 0, 0
        while row >= first + (size := self._file.metadata.row_group(group).num_rows):
            group, first = group + 1, first + size
        self._group_rows, self._batch_rows = range(first, first + size), range(first, first)
        self._batches = self._file.iter_batches(_ROWS_AT_ONCE, [group], [self._column], use_threads=False)


@lru_cache(maxsize=8)
def _cursor(path: Path, column: str, opening: object) -> _Cursor:
    return _Cursor(path, column)
