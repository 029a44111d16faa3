"""Unpacks the needed part of a benchmark's archives into the user's cache folder, once."""

import fcntl
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from platformdirs import user_cache_path

from spatialtests.core.errors import DataError, describe
from spatialtests.core.files import MEGABYTE
from spatialtests.core.hashing import digest_of

ARCHIVES = ("*.zip", "*.tar", "*.tar.gz", "*.tgz", "*.tar.xz", "*.tar.bz2")

MAX_MEGABYTES = 2048

_MAX_GROWTH = 2
"""A large archive may unpack to this many times its size. Photos and videos hardly grow at all."""

_NAME_IS_UTF_8 = 0x800

_DAMAGED = (OSError, EOFError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def unpacked(archives: Sequence[Path], is_needed: Callable[[str], bool] = bool, *, under: str = "") -> Path:
    """A folder with the needed plain files, in its subfolder `under`. It appears whole or not at all."""
    # Resolved, since each revision in the hub's cache has its own link to the same file.
    stamps = [(str(one.resolve()), one.stat().st_size, one.stat().st_mtime_ns) for one in archives if one.exists()]
    folder = user_cache_path("spatialtests") / "unpacked" / digest_of(stamps, under)[:32]
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _lock_of(folder), tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as name:
            if folder.is_dir():
                return folder
            draft = Path(name, "draft")
            draft.mkdir()
            for archive in archives:
                _unpack(archive, draft / under, is_needed)
            with suppress(OSError):  # Another worker was quicker.
                draft.rename(folder)
    except _DAMAGED as cause:
        problem = f"cannot unpack {', '.join(map(str, archives))} into {folder.parent}: {describe(cause)}"
        raise DataError(f"{problem}. Unpack it yourself, and point --data at the result.") from cause
    return folder


@contextmanager
def _lock_of(folder: Path) -> Iterator[None]:
    """Makes the other workers wait, or each would unpack gigabytes of its own."""
    with folder.with_name(f".{folder.name}.lock").open("w") as file:
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.lockf(file, fcntl.LOCK_EX)
        yield


def _unpack(archive: Path, folder: Path, is_needed: Callable[[str], bool]) -> None:
    limit = max(MAX_MEGABYTES, _MAX_GROWTH * archive.stat().st_size // MEGABYTE)
    bytes_left = limit * MEGABYTE
    for name, size, open_member in _files_in(archive):
        path = PurePosixPath(name.replace("\\", "/"))
        if not is_needed(path.name):
            continue
        if path.is_absolute() or ".." in path.parts:
            raise DataError(f"{archive} holds {name}, which leads out of its folder. Fetch it again.")
        bytes_left -= size
        if bytes_left < 0:
            raise DataError(f"{archive} unpacks to more than the limit of {limit} MB. Is it the right file?")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if member := open_member():
            with member, (folder / path).open("wb") as file:
                shutil.copyfileobj(member, file)


def _files_in(archive: Path) -> Iterator[tuple[str, int, Callable[[], IO[bytes] | None]]]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            files = (info for info in zipped.infolist() if not info.is_dir())
            yield from ((_name_of(info), info.file_size, partial(zipped.open, info)) for info in files)
    else:
        with tarfile.open(archive) as tarred:
            yield from ((info.name, info.size, partial(tarred.extractfile, info)) for info in tarred if info.isfile())


def _name_of(member: zipfile.ZipInfo) -> str:
    """Its name. macOS writes UTF-8 without saying so, which `zipfile` then reads as the code page 437."""
    if not member.flag_bits & _NAME_IS_UTF_8:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename
