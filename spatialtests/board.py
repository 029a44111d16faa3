"""The folder through which the processes of one run share their work. It is deleted when the run ends."""

import errno
import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from spatialtests.errors import RunError
from spatialtests.files import write_atomically
from spatialtests.hashing import digest_of

WRITE_FAILED = "a write failed"
"""Claimed once a file of the run could not be written. A claim is an empty file, which even a full disk may take."""


class BoardError(RunError):
    """The processes of the run cannot leave word for one another."""


class Board:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def create(cls) -> "Board":
        with _in_the_temporary_folder():
            return cls(Path(tempfile.mkdtemp(prefix="spatialtests-")))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def section(self, name: str) -> "Board":
        """For work that is counted apart."""
        with suppress(OSError):  # The run may have ended.
            (self.folder / name).mkdir(exist_ok=True)
        return Board(self.folder / name)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def lock(self, name: str, *, wait: bool = True, shared: bool = False) -> Iterator[bool]:
        """Yields whether the lock was got. It ends with its process, however that dies."""
        with _in_the_temporary_folder():
            file = self.path("lock", name).open("w+")
        with file:
            # Not flock(), which would outlive a killed worker in that worker's children.
            try:
                fcntl.lockf(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
                held = True
            except OSError as error:
                if error.errno not in (errno.EACCES, errno.EAGAIN):
                    raise
                held = False
            yield held

    def claim(self, name: str) -> bool:
        """True for the first process that asks."""
        with _in_the_temporary_folder(), suppress(FileExistsError):
            self.path("claim", name).touch(exist_ok=False)
            return True
        return False

    def is_claimed(self, name: str) -> bool:
        return self.path("claim", name).exists()

    def note_failed_write(self) -> None:
        with suppress(BoardError):
            self.claim(WRITE_FAILED)

    def post(self, topic: str, name: str, note: Any) -> None:
        self.write(topic, name, [json.dumps(note)])

    def write(self, topic: str, name: str, lines: Iterable[str]) -> None:
        with _in_the_temporary_folder():
            write_atomically(self.path(topic, name), lines, durable=False)

    def note(self, topic: str, name: str = "") -> Any:
        """What was posted, or None."""
        try:
            return json.loads(self.path(topic, name).read_bytes())
        except FileNotFoundError:
            return None

    def once(self, topic: str, name: str, make: Callable[[], Any]) -> Any:
        """What the first process made, so that all work with the same."""
        with self.lock(f"{topic} {name}"):
            if self.note(topic, name) is None:
                self.post(topic, name, make())
        return self.note(topic, name)

    def log(self, topic: str, keys: Iterable[str]) -> None:
        """Add to a set that all processes share. One appending write, so that lines never interleave."""
        lines = "".join(f"{key}\n" for key in keys).encode()
        with _in_the_temporary_folder(), self.path("log", topic).open("ab", buffering=0) as file:
            if file.write(lines) < len(lines):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def logged(self, topic: str) -> set[str]:
        path = self.path("log", topic)
        return set(path.read_text().rpartition("\n")[0].split()) if path.exists() else set()

    def tally(self, topic: str) -> int:
        """For keys that are logged once each. Cheap enough to watch."""
        path = self.path("log", topic)
        return path.read_bytes().count(b"\n") if path.exists() else 0

    def stop(self) -> None:
        with suppress(OSError):  # An empty file, which even a full disk may take.
            self.path("stop", "").touch()

    @property
    def stopped(self) -> bool:
        return self.path("stop", "").exists() or not self.folder.exists()

    def path(self, topic: str, name: str) -> Path:
        return self.folder / f"{topic}-{digest_of(name)[:32]}"


@contextmanager
def _in_the_temporary_folder() -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise BoardError(
            f"cannot write to the temporary folder: {cause.strerror}. Make room there, or set TMPDIR to another. "
            "Replies that were cached are kept."
        ) from cause
