"""Gets the table that a declaration names, and the folders of its images and videos."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spatialtests.benchmarks.custom.declaration import DataDeclaration
from spatialtests.benchmarks.loading.folders import DataFolder
from spatialtests.benchmarks.loading.hub import download_repository, load_from_hub
from spatialtests.benchmarks.loading.parquet import read_parquet
from spatialtests.benchmarks.loading.tables import Table
from spatialtests.core.errors import DataError
from spatialtests.core.sheets import Wanted, read_sheet

_SUFFIXES = ("parquet", "jsonl", "csv")


class Fetched(NamedTuple):
    """A table for each file, and the folders that their paths start from."""

    tables: list[Table]
    images: Path
    videos: Path


def fetch_tables(declared: DataDeclaration, copy: Path | None, wanted: Wanted, *, benchmark: str) -> Fetched:
    """`copy` is from `--data`, and stands in for the hub or for the thresholds file's folder."""
    base, revision = copy or declared.base, None
    if declared.hub and not copy:
        if declared.file is None:
            return _from_the_hub(declared.hub, declared, benchmark)
        base = download_repository(declared.hub, benchmark=benchmark, revision=declared.revision)
        revision = base.name
    for path in (declared.file, declared.images, declared.videos) if declared.hub else ():
        if path and (path.is_absolute() or ".." in path.parts):
            raise DataError(f"{path} leads out of {declared.hub}. Write it from the top of that repository.")
    paths = [_in_any_case(base / declared.file)] if declared.file else _split_in(DataFolder(base), declared)
    tables = [replace(_read(path, wanted, declared), revision=revision) for path in paths]
    images = _in_any_case(base / declared.images) if declared.images else paths[0].parent
    return Fetched(tables, images, _in_any_case(base / declared.videos) if declared.videos else images)


def _from_the_hub(repository: str, declared: DataDeclaration, benchmark: str) -> Fetched:
    from huggingface_hub.constants import HF_HUB_CACHE

    table = load_from_hub(
        repository, declared.config, declared.split, revision=declared.revision, benchmark=benchmark, keep_paths=True
    )
    downloads = Path(HF_HUB_CACHE, f"datasets--{repository.replace('/', '--')}")
    images = declared.base / declared.images if declared.images else downloads
    return Fetched([table], images, declared.base / declared.videos if declared.videos else images)


def _split_in(folder: DataFolder, declared: DataDeclaration) -> list[Path]:
    within = f"{declared.config}/" if declared.config not in (None, "default") else ""
    stems = (f"{within}{declared.split}{ending}" for ending in ("", "-*", "/metadata"))
    patterns = [f"{stem}.{suffix}" for stem in stems for suffix in _SUFFIXES]
    paths = next(filter(None, map(folder.matching, patterns)), None)
    if not paths:
        raise folder.lacks(f"{within}{declared.split}.parquet, .jsonl or .csv")
    if len({path.parent for path in paths}) > 1:
        raise DataError(f"found both {paths[0]} and {paths[-1]}. Set config to the folder that you mean.")
    return paths


def _in_any_case(path: Path) -> Path:
    """The path as it was written, unless it is missing and exactly one other letter case exists."""
    if os.path.lexists(path) or path == path.parent:
        return path
    folder = _in_any_case(path.parent)
    alike = [other for other in folder.glob("*") if other.name.casefold() == path.name.casefold()]
    return alike[0] if len(alike) == 1 else folder / path.name


def _read(path: Path, wanted: Wanted, declared: DataDeclaration) -> Table:
    if path.suffix.lower() == ".parquet":
        return read_parquet(path, keep_paths=True)
    rows, delimiter = read_sheet(path, wanted, DataError, sheet=declared.sheet, encoding=declared.encoding)
    return Table(str(path), None, [record for _, record in rows], [line for line, _ in rows], delimiter)
