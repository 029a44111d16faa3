"""Finds the rows, and each row's images and true mask, in any layout of a copy of the benchmark."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from spatialtests.answers.reading.literals import plain_keys
from spatialtests.benchmarks.loading.folders import DataFolder, read_table
from spatialtests.benchmarks.loading.tables import decoded
from spatialtests.benchmarks.spatialgen.choices import without_label
from spatialtests.benchmarks.spatialgen.rows import GenRow
from spatialtests.core.errors import DataError, unknown
from spatialtests.core.extras import require
from spatialtests.core.files import read_text
from spatialtests.core.images import LazyImage

_OLD_PREFIXES = re.compile(r"\A(?:\./)?(?:(?:benchmarks_full|benchmarks|subbenchmarks)/)+", re.IGNORECASE)


_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp")


class Package:
    """A copy of the benchmark in a folder."""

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
        """A task's rows, each with its place. A row of no known task is an error, since no score would count it."""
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
        """The file in any letter case. None outside the folder, so that no row can have others sent to a server."""
        path, root = Path(os.path.normpath(wanted)), self._folder.root
        if not path.is_relative_to(root):
            return None
        found = path if path.is_file() else self._folder.file(str(PurePosixPath(path.relative_to(root))))
        return found if found and len(found.parts) == len(path.parts) else None

    def _inside(self, wanted: Path) -> Path:
        path = Path(os.path.normpath(wanted))
        if not path.is_relative_to(self._folder.root):
            raise DataError(f"{path} lies outside {self._folder.root}. Point --data at a folder that holds both.")
        return path

    def _declared_in(self, manifest: Path) -> tuple[list[Path], Path]:
        require("spatialgen", "a copy of SpatialGen-Bench with YAML files")
        import yaml

        try:
            written = yaml.safe_load(read_text(manifest, DataError, max_megabytes=1))
        except (yaml.YAMLError, RecursionError) as cause:
            raise DataError(f"{manifest} is not valid YAML: {cause}. Correct it, or delete it.") from None
        if not isinstance(written, dict):
            raise DataError(f"{manifest} must hold keys such as data_file: data.jsonl. Correct it, or delete it.")
        keys = {key: str(value).strip().replace("\\", "/") for key, value in plain_keys(written).items() if value}
        name = keys.get("data_file", "data.jsonl")
        root = self._inside(manifest.parent / keys.get("benchmark_root", "."))
        file = self._file(self._inside(manifest.parent / name)) or self._file(root / name)
        if not file:
            raise self._folder.lacks(f"{name}, which {manifest.name} names as data_file")
        return [file], root

    def _data_files(self) -> list[Path]:
        """The data files nearest to the top. If one has a usual name, it alone is taken."""
        found = self._folder.matching("*.jsonl") or self._folder.matching("*.parquet")
        if not found:
            raise self._folder.lacks("benchmark.yaml, *.jsonl or *.parquet")
        topmost = [path for path in found if len(path.parts) == len(found[0].parts)]
        for stem in ("data", self._folder.root.name.lower()):
            if named := [path for path in topmost if path.stem.lower() == stem]:
                return named
        return topmost


class RowImages(NamedTuple):
    """The images that a row shows: its scene, and one for each option where those are pictures."""

    scene: tuple[LazyImage, ...]
    options: tuple[LazyImage, ...]


def images_of(row: GenRow, package: Package) -> RowImages:
    media = [item for item in row.input.media if item.role.strip().lower() != "option"]
    listed = [item for item in row.input.media if item.role.strip().lower() == "option"]
    if all(item.label for item in listed):
        listed.sort(key=lambda item: (item.label or "").strip("(). ").upper())
    names = [item.media.path if item.media else without_label(item.text) for item in row.choices]
    named = [name for name in names if name.lower().endswith(_IMAGE_SUFFIXES)]
    options = [_near(row, package, name) for name in named or [item.path for item in listed]]
    scene = [package.image(item.path) for item in media] or _older_images(row, package)
    if row.task == "navigation" and not options:
        scene, options = scene[:1], scene[1:]
    digests = {option.digest for option in options}
    return RowImages((scene[0], *(image for image in scene[1:] if image.digest not in digests)), tuple(options))


def mask_of(row: GenRow, package: Package) -> LazyImage:
    answer = decoded(row.answer)
    in_answer = answer.get("path") if isinstance(answer, dict) else answer
    in_answer = in_answer if str(in_answer).lower().endswith(_IMAGE_SUFFIXES) else None
    name = row.evaluation.mask_path or in_answer or row.metadata.mask or row.target.mask_path
    if not name:
        raise ValueError("it names no mask, in evaluation.mask_path, answer.path, metadata.mask or target.mask_path")
    return _near(row, package, name)


def _older_images(row: GenRow, package: Package) -> list[LazyImage]:
    if names := row.metadata.images or row.metadata.file_names:
        return [_near(row, package, name) for name in names]
    if isinstance(row.image, LazyImage):
        return [row.image]
    name = row.image_path or row.image
    if not name:
        raise ValueError("it names no image, in input.media or image_path")
    return [package.image(name)]


def _near(row: GenRow, package: Package, name: str) -> LazyImage:
    """The named image. Older rows give its path from the main image's folder, or from its task's."""
    if not row.image_path:
        return package.image(name)
    main, name = PurePosixPath(row.image_path.replace("\\", "/")), name.replace("\\", "/")
    folders = [part for part in main.parent.parts if not part.startswith(("benchmarks", "subbenchmarks"))]
    in_task = (PurePosixPath(*folders[:2], path) for path in (name.removeprefix("image/"), name))
    return package.image(*map(str, [main.parent / name, *in_task, name]))
