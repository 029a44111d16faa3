"""Unpacks the needed part of a benchmark's archives into the user's cache folder, once."""

import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from platformdirs import user_cache_path

from spatialtests.core.errors import DataError, describe
from spatialtests.core.files import MEGABYTE
from spatialtests.core.hashing import digest_of

ARCHIVES = ("*.zip", "*.tar", "*.tar.gz", "*.tgz", "*.tar.xz", "*.tar.bz2")

MAX_MEGABYTES = 2048

_DAMAGED = (OSError, EOFError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def unpacked(archives: Sequence[Path], is_needed: Callable[[str], bool]) -> Path:
    """A folder with the plain files whose names are needed. It appears whole or not at all."""
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in archives if path.exists()]
    folder = user_cache_path("spatialtests") / "unpacked" / digest_of(stamps)[:32]
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as name:
            draft = Path(name, "draft")
            draft.mkdir()
            for archive in archives:
                _unpack(archive, draft, is_needed)
            with suppress(OSError):  # Another worker was quicker.
                draft.rename(folder)
    except _DAMAGED as cause:
        problem = f"cannot unpack {', '.join(map(str, archives))} into {folder.parent}: {describe(cause)}"
        raise DataError(f"{problem}. Unpack it yourself, and point --data at the result.") from cause
    return folder


def _unpack(archive: Path, folder: Path, is_needed: Callable[[str], bool]) -> None:
    bytes_left = MAX_MEGABYTES * MEGABYTE
    for name, size, open_member in _files_in(archive):
        path = PurePosixPath(name.replace("\\", "/"))
        if not is_needed(path.name):
            continue
        if path.is_absolute() or ".." in path.parts:
            raise DataError(f"{archive} holds {name}, which leads out of its folder. Fetch it again.")
        bytes_left -= size
        if bytes_left < 0:
            raise DataError(f"{archive} unpacks to more than the limit of {MAX_MEGABYTES} MB. Is it the right file?")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if member := open_member():
            with member, (folder / path).open("wb") as file:
                shutil.copyfileobj(member, file)


def _files_in(archive: Path) -> Iterator[tuple[str, int, Callable[[], IO[bytes] | None]]]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            files = (info for info in zipped.infolist() if not info.is_dir())
            yield from ((info.filename, info.file_size, partial(zipped.open, info)) for info in files)
    else:
        with tarfile.open(archive) as tarred:
            yield from ((info.name, info.size, partial(tarred.extractfile, info)) for info in tarred if info.isfile())
