"""Finds a benchmark's files in the folder that `--data` names, or in its download."""

import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import translate
from functools import cached_property, lru_cache
from pathlib import Path

from spatialtests.benchmarks.loading.archives import unpacked
from spatialtests.benchmarks.loading.parquet import read_parquet
from spatialtests.benchmarks.loading.tables import Records, Table
from spatialtests.benchmarks.loading.tfrecord import read_tfrecord
from spatialtests.benchmarks.loading.tsv import read_tsv
from spatialtests.core.errors import DataError
from spatialtests.core.files import parse_json, parse_json_lines, read_text
from spatialtests.core.images import LazyImage

MAX_DEPTH = 5

_READERS: dict[str, Callable[[Path], Table]] = {".parquet": read_parquet, ".tfrecord": read_tfrecord, ".tsv": read_tsv}

_ROW_PER_LINE = re.compile(r"\s*\{.*\}\s*\n\s*\{")


class DataFolder:
    """The files up to `MAX_DEPTH` folders below a root, matched in any letter case and Unicode form.

    What is not among them is looked for in those that match `archives`. The files of `name.zip` lie under `name/`.
    """

    _depth = MAX_DEPTH

    def __init__(self, root: Path, *, archives: Sequence[str] = (), revision: str | None = None) -> None:
        if not root.is_dir():
            raise DataError(f"{root} is not a folder. Point --data at the folder that holds the benchmark.")
        self.root = root
        self.revision = revision
        """The commit, if the folder is a download from the hub."""
        self._archives = archives

    @cached_property
    def _files(self) -> list[str]:
        """Relative paths, shallowest first."""
        found = []
        for parent, folders, names in os.walk(self.root, followlinks=True):
            parts = Path(parent).relative_to(self.root).parts
            folders[:] = [name for name in folders if name[0] != "." and len(parts) < self._depth]
            found += ["/".join([*parts, name]) for name in names if name[0] != "."]
        return sorted(found, key=lambda path: (path.count("/"), path))

    @cached_property
    def _by_ending(self) -> dict[str, str]:
        endings: dict[str, str] = {}
        for path in self._files:
            parts = _comparable(path).split("/")
            for first in range(len(parts)):
                endings.setdefault("/".join(parts[first:]), path)
        return endings

    @cached_property
    def _unpacked(self) -> list["DataFolder"]:
        archives = self._loose(*self._archives) if self._archives else ()
        return [_Unpacked(unpacked([path], under=path.name.partition(".")[0])) for path in archives]

    def file(self, ending: str) -> Path | None:
        """The shallowest file whose path ends in these parts. No ending leads out of the folder."""
        found = self._by_ending.get(_comparable(ending.replace("\\", "/")).removeprefix("./"))
        if found:
            return self.root / found
        return next(filter(None, (folder.file(ending) for folder in self._unpacked)), None)

    def matching(self, *patterns: str) -> list[Path]:
        """The files whose paths end in any of the patterns, shallowest first."""
        return self._loose(*patterns) or [path for folder in self._unpacked for path in folder.matching(*patterns)]

    def _loose(self, *patterns: str) -> list[Path]:
        matches = re.compile(f"(?:.*/)?(?:{'|'.join(map(translate, patterns))})", re.IGNORECASE).match
        return [self.root / path for path in self._files if matches(path)]

    def table(self, *patterns: str) -> Table:
        """The rows of the files that match the first pattern to match any: one file, or its shards."""
        return replace(read_table(self._first_matching(patterns)), revision=self.revision)

    def shared_table(self, *patterns: str) -> Table:
        """Like `table`, for one that holds the rows and images of several subsets. It is read once for all of them."""
        paths = self._first_matching(patterns)
        return replace(_latest_table(tuple(paths), tuple(map(_stamp, paths))), revision=self.revision)

    def _first_matching(self, patterns: Sequence[str]) -> list[Path]:
        for find in (self._loose, self.matching):  # Nothing is unpacked if any layout lies loose.
            for pattern in patterns:
                if paths := find(pattern):
                    return paths
        raise self.lacks(" or ".join(patterns))

    def lacks(self, wanted: str) -> DataError:
        files = [*self._files, *(name for folder in self._unpacked for name in folder._files)]
        sample = ", ".join(files[:8]) + (", ..." if len(files) > 8 else "")
        return DataError(
            f"{self.root} has no {wanted}. It holds: {sample or 'no files'}. "
            "Point --data at a copy of the benchmark's repository."
        )


class _Unpacked(DataFolder):
    """An archive's files. The user cannot name a folder within it, so they are found at any likely depth."""

    _depth = 2 * MAX_DEPTH


def _comparable(path: str) -> str:
    return unicodedata.normalize("NFC", path).lower()


def find_files(names: Sequence[str], folders: Sequence[DataFolder], *, kind: str, fix: str) -> dict[str, Path]:
    """Each named file, from the first folder that has it. All that are missing make one error."""
    paths = {name: next(filter(None, (folder.file(name) for folder in folders)), None) for name in names}
    if missing := [name for name, path in paths.items() if path is None]:
        listed = ", ".join(missing[:5]) + (", ..." if len(missing) > 5 else "")
        raise DataError(f"{len(missing)} of {len(paths)} {kind} are not under {folders[0].root}: {listed}. {fix}")
    return {name: path for name, path in paths.items() if path}


def images_from_files(names: Sequence[str], folders: Sequence[DataFolder], *, fix: str) -> list[LazyImage]:
    paths = find_files(names, folders, kind="images", fix=fix)
    images = {name: LazyImage.from_file(path) for name, path in paths.items()}
    return [images[name] for name in names]


def read_table(paths: Sequence[Path]) -> Table:
    depth = len(paths[0].parts)
    paths = [path for path in paths if len(path.parts) == depth]
    if len({path.parent for path in paths}) > 1:
        raise DataError(f"found both {paths[0]} and {paths[-1]}. Point --data at the copy to use.")
    tables = [_read_file(path) for path in paths]
    if len(tables) == 1:
        return Table(tables[0].origin, None, tables[0].records)
    records = Records(record for table in tables for record in table.records)
    return Table(", ".join(table.origin for table in tables), None, records)


@lru_cache(maxsize=1)
def _latest_table(paths: tuple[Path, ...], stamps: object) -> Table:
    return read_table(paths)


def _stamp(path: Path) -> object:
    """What changes when the file does."""
    try:
        status = path.stat()
    except OSError as cause:
        raise DataError(f"cannot read {path}: {cause.strerror}. Fetch it again.") from cause
    return status.st_ino, status.st_size, status.st_ctime_ns


def _read_file(path: Path) -> Table:
    if read := _READERS.get(path.suffix.lower()):
        return read(path)
    text = read_text(path, DataError)
    if path.suffix.lower() == ".jsonl" or _ROW_PER_LINE.match(text):
        return Table(str(path), None, [record for _, record in parse_json_lines(text, path, DataError)])
    records = parse_json(text, path, DataError, fix="Fetch it again.")
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise DataError(f"{path} must hold a JSON list of objects, one per row.")
    return Table(str(path), None, records)
