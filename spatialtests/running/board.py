"""The folder through which the processes of one run share their work. It is deleted when the run ends."""

import errno
import fcntl
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from spatialtests.files import write_atomically
from spatialtests.hashing import digest_of


class Board:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def create(cls) -> "Board":
        return cls(Path(tempfile.mkdtemp(prefix="spatialtests-")))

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
        with self.path("lock", name).open("w+") as file:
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
        try:
            self.path("claim", name).touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def post(self, topic: str, name: str, note: Any) -> None:
        write_atomically(self.path(topic, name), [json.dumps(note)])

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
        with self.path("log", topic).open("ab", buffering=0) as file:
            file.write("".join(f"{key}\n" for key in keys).encode())

    def logged(self, topic: str) -> set[str]:
        path = self.path("log", topic)
        return set(path.read_text().split()) if path.exists() else set()

    def tally(self, topic: str) -> int:
        """For keys that are logged once each. Cheap enough to watch."""
        path = self.path("log", topic)
        return path.read_bytes().count(b"\n") if path.exists() else 0

    def stop(self) -> None:
        self.post("stop", "", True)

    @property
    def stopped(self) -> bool:
        return self.path("stop", "").exists() or not self.folder.exists()

    def path(self, topic: str, name: str) -> Path:
        return self.folder / f"{topic}-{digest_of(name)[:32]}"
