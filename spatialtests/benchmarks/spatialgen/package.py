"""Finds the rows and the images in a copy of the benchmark."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from spatialtests.benchmarks.spatialgen.rows import GenRow
from spatialtests.errors import DataError, unknown
from spatialtests.files import read_text
from spatialtests.images import LazyImage
from spatialtests.loading.folders import DataFolder, read_table
from spatialtests.reading.literals import plain_keys

_OLD_PREFIXES = re.compile(r"\A(?:\./)?(?:(?:benchmarks_full|benchmarks|subbenchmarks)/)+", re.IGNORECASE)


class Package:
    def __init__(self, folder: Path) -> None:
        self._folder = DataFolder(Path(os.path.normpath(folder.absolute())))
        if manifests := self._folder.matching("benchmark.yaml", "benchmark.yml"):
            self._files, root = self._declared_in(manifests[0])
        else:
            self._files = self._data_files()
            root = self._files[0].parent
        self._roots = list(dict.fromkeys([root, *(file.parent for file in self._files), self._folder.root]))

    @property
    def origin(self) -> str:
        return ", ".join(map(str, self._files))

    def rows(self, task: str, *, known: Collection[str]) -> Iterator[tuple[str, GenRow]]:
        """Each with its place. A row of no known task is an error, since it would leave some denominator."""
        for table in (read_table([file]) for file in self._files):
            for number, row in enumerate(table.rows(GenRow), start=1):
                place = f"{table.origin}, row {number} (id {row.id})"
                if row.task not in known:
                    raise DataError(f"{place}: {unknown('task', row.task, known)}")
                if row.task == task:
                    yield place, row

    def image(self, *spellings: str) -> LazyImage:
        """The first of these paths that leads to a file."""
        for written in spellings:
            path = written.strip().replace("\\", "/")
            plain = _OLD_PREFIXES.sub("", path)
            for name in dict.fromkeys([path, plain, re.sub(r"(?<![^/])mask/", "masks/", plain)]):
                if found := next(filter(None, (self._file(root / name) for root in self._roots)), None):
                    return LazyImage.from_file(found)
        self._inside(self._roots[0] / spellings[0])
        raise DataError(f"there is no image {spellings[0]} under {self._roots[0]}")

    def _file(self, wanted: Path) -> Path | None:
        """In any letter case. None outside the folder, so that a row cannot have other files sent to a server."""
        path, root = Path(os.path.normpath(wanted)), self._folder.root
        if not path.is_relative_to(root):
            return None
        found = path if path.is_file() else self._folder.file(str(PurePosixPath(path.relative_to(root))))
        return found if found and len(found.parts) == len(path.parts) else None

    def _inside(self, wanted: Path) -> Path:
        if not (path := Path(os.path.normpath(wanted))).is_relative_to(self._folder.root):
            raise DataError(f"{path} lies outside {self._folder.root}. Point --data at a folder that holds both.")
        return path

    def _declared_in(self, manifest: Path) -> tuple[list[Path], Path]:
        import yaml

        try:
            written = yaml.safe_load(read_text(manifest, DataError, max_megabytes=1))
        except (yaml.YAMLError, RecursionError) as cause:
            raise DataError(f"{manifest} is not valid YAML: {cause}. Correct it, or delete it.") from None
        if not isinstance(written, dict):
            raise DataError(f"{manifest} must hold keys such as data_file: data.jsonl. Correct it, or delete it.")
        keys = {key: str(value).strip().replace("\\", "/") for key, value in plain_keys(written).items() if value}
        name, root = (
            keys.get("data_file", "data.jsonl"),
            self._inside(manifest.parent / keys.get("benchmark_root", ".")),
        )
        if not (file := self._file(self._inside(manifest.parent / name)) or self._file(root / name)):
            raise self._folder.lacks(f"{name}, which {manifest.name} names as data_file")
        return [file], root

    def _data_files(self) -> list[Path]:
        """Those nearest to the top, of which a file with one of the usual names is the only one."""
        found = self._folder.matching("*.jsonl") or self._folder.matching("*.parquet")
        if not found:
            raise self._folder.lacks("benchmark.yaml, *.jsonl or *.parquet")
        topmost = [path for path in found if len(path.parts) == len(found[0].parts)]
        for stem in ("data", self._folder.root.name.lower()):
            if named := [path for path in topmost if path.stem.lower() == stem]:
                return named
        return topmost
