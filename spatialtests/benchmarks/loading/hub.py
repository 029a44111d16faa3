"""Loads a benchmark from the Hugging Face hub."""

import re
from pathlib import Path
from typing import Any

from spatialtests.benchmarks.loading.tables import Table, class_names_in, records_of
from spatialtests.core.errors import DataError, describe

_COMMIT = re.compile("[0-9a-f]{40}")

_OFFLINE_FIX = "Check the connection to the hub, or pass a local copy with --data={}=PATH."


def download_repository(repository: str, *, benchmark: str, revision: str | None = None) -> Path:
    """Download a data set of loose files, and return its folder, which is named after its commit."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, repo_type="dataset", revision=revision))
    except Exception as cause:  # Network and disk errors share no base class.
        problem = f"cannot download {repository}: {describe(cause).rstrip('.')}"
        raise DataError(f"{problem}. {_OFFLINE_FIX.format(benchmark)}") from cause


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
        raise DataError(f"cannot load {origin}: {describe(cause).rstrip('.')}. {offline_fix}") from cause

    used = _revision_of(dataset) or revision
    # Offline, `datasets` serves whichever revision it cached last.
    if revision and _COMMIT.fullmatch(revision) and used != revision:
        raise DataError(f"{origin} is pinned to {revision}, but only {used} is in the cache. {offline_fix}")

    def fetch(column: str, row: int) -> bytes:
        content: bytes = dataset.data.column(column)[row]["bytes"].as_py()
        return content

    records = records_of(dataset.data.to_batches(max_chunksize=16), origin, fetch, keep_paths=keep_paths)
    return Table(origin, used, records, class_names=class_names_in(dataset.features.arrow_schema))


def _revision_of(dataset: Any) -> str | None:
    """The commit that was read. `datasets` keeps each download in a folder of that name."""
    folders = (Path(file["filename"]).parent.name for file in dataset.cache_files)
    return next((name for name in folders if _COMMIT.fullmatch(name)), None)
