"""Loads a benchmark from the Hugging Face hub."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from spatialtests.benchmarks.loading.archives import ARCHIVES
from spatialtests.benchmarks.loading.folders import DataFolder
from spatialtests.benchmarks.loading.tables import Table, class_names_in, records_of
from spatialtests.core.errors import DownloadError, describe

_COMMIT = re.compile("[0-9a-f]{40}")

_OFFLINE_FIX = "Check the connection to the hub, or pass a local copy with --data={}=PATH."


def folder_or_download(
    folder: Path | None, repository: str, *files: str, benchmark: str, revision: str | None = None
) -> DataFolder:
    """The user's folder, or else a download of the repository's `files`, which are patterns. With none, it is whole.

    The archives among those files are unpacked once something is looked for that does not lie loose.
    """
    archives = [name for name in files if any(fnmatchcase(name, kind) for kind in ARCHIVES)] if files else ARCHIVES
    if folder:
        return DataFolder(folder, archives=archives)
    download = download_repository(repository, *files, benchmark=benchmark, revision=revision)
    return DataFolder(download, archives=archives, revision=download.name)


def download_repository(repository: str, *files: str, benchmark: str, revision: str | None = None) -> Path:
    """Download a data set's `files`, or all of them, and return its folder, which is named after its commit."""
    from huggingface_hub import snapshot_download

    try:
        patterns = list(files) or None
        folder = Path(snapshot_download(repository, repo_type="dataset", revision=revision, allow_patterns=patterns))
    except Exception as cause:  # Network and disk errors share no base class.
        problem = f"cannot download {repository}: {describe(cause).rstrip('.')}"
        raise DownloadError(f"{problem}. {_OFFLINE_FIX.format(benchmark)}") from cause
    # Offline, the folder comes back with whichever files an earlier download wanted.
    found = [path.relative_to(folder).as_posix() for path in folder.rglob("*")] if files else []
    if missing := [pattern for pattern in files if not any(fnmatchcase(name, pattern) for name in found)]:
        raise DownloadError(f"the download of {repository} has no {missing[0]}. {_OFFLINE_FIX.format(benchmark)}")
    return folder


def load_from_hub(
    repository: str, config: str | None, split: str, *, revision: str | None, benchmark: str, keep_paths: bool = False
) -> Table:
    """One split, at the pinned `revision` or else the latest. The table names the revision that was read."""
    import datasets

    origin = f"{repository} ({config or 'default'}, {split})"
    offline_fix = _OFFLINE_FIX.format(benchmark)
    try:
        dataset = datasets.load_dataset(repository, config, split=split, revision=revision)
    except Exception as cause:  # Network, disk and format errors share no base class.
        raise DownloadError(f"cannot load {origin}: {describe(cause).rstrip('.')}. {offline_fix}") from cause

    used = _revision_of(dataset) or revision
    # Offline, `datasets` serves whichever revision it cached last.
    if revision and _COMMIT.fullmatch(revision) and used != revision:
        raise DownloadError(f"{origin} is pinned to {revision}, but only {used} is in the cache. {offline_fix}")

    def fetch(column: str, row: int) -> Any:
        return dataset.data.column(column)[row]

    records = records_of(dataset.data.to_batches(max_chunksize=16), origin, fetch, keep_paths=keep_paths)
    return Table(origin, used, records, class_names=class_names_in(dataset.features.arrow_schema))


def _revision_of(dataset: Any) -> str | None:
    """The commit that was read. `datasets` keeps each download in a folder of that name."""
    folders = (Path(file["filename"]).parent.name for file in dataset.cache_files)
    return next((name for name in folders if _COMMIT.fullmatch(name)), None)
