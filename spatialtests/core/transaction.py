"""Replaces several files of one folder, all or none, even if the process is killed halfway."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spatialtests.core.files import replacing

_WORK = ".spatialtests-update"
"""The working folder: it holds the `new` files, the `old` ones, and an empty file for each that was `absent`."""

_UNDER_WAY = "under-way"
"""While this file is in it, the folder may hold a mix."""


@contextmanager
def all_or_nothing(folder: Path, *, last: str = "") -> Iterator[Path]:
    """Yields an empty folder. The files written there replace those of the same names in `folder`. Raises OSError.

    The file named `last` is put in place after all others.
    """
    folder.mkdir(parents=True, exist_ok=True)
    work = folder / _WORK
    with _locked(folder):
        _undo(folder)
        try:
            (work / "new").mkdir(parents=True)
            yield work / "new"
            names = sorted(_names_in(work / "new"), key=lambda name: (str(name) == last, name))
            for name in names:
                _sync(work / "new" / name)
                _back_up(folder / name, work, name)
            (work / _UNDER_WAY).touch()
            _sync(work)
            for name in names:
                _move(work / "new" / name, folder / name)
            (work / _UNDER_WAY).unlink()
        finally:
            with suppress(OSError):  # `recover` tries again, and reports it.
                _undo(folder)


def recover(folder: Path) -> None:
    """Undo a replacement that was cut off. Call it before reading the folder. Raises OSError."""
    if os.path.lexists(folder / _WORK):
        with _locked(folder):
            _undo(folder)


def _undo(folder: Path) -> None:
    """Put the old files back. This can be cut off itself, and run again."""
    work = folder / _WORK
    if (work / _UNDER_WAY).exists():
        for name in _names_in(work / "old"):
            if not (work / "new" / name).exists():
                _move(work / "old" / name, folder / name)
        for name in _names_in(work / "absent"):
            (folder / name).resolve().unlink(missing_ok=True)
        (work / _UNDER_WAY).unlink()
    shutil.rmtree(work, ignore_errors=True)


def _back_up(file: Path, work: Path, name: Path) -> None:
    backup = work / ("old" if file.exists() else "absent") / name
    backup.parent.mkdir(parents=True, exist_ok=True)
    if not file.exists():
        backup.touch()
        return
    try:
        backup.hardlink_to(file.resolve())
    except OSError:  # Not every file system has links.
        shutil.copy2(file, backup)


def _move(source: Path, target: Path) -> None:
    """Move a file. If the target is a symbolic link, the file behind it is replaced."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # `source` goes first, since `_undo` takes a new file that is still there for one that was not applied.
        with replacing(target) as draft:
            shutil.copy2(source, draft)
            source.unlink()


def _names_in(folder: Path) -> list[Path]:
    return [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]


def _sync(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep one run from undoing what another is doing. Locking the folder itself leaves no file behind."""
    with _opened(folder) as descriptor:
        with suppress(OSError):  # NFS locks no folders.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
