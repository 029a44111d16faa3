"""The temporary folder through which the processes of one run share their work. It is deleted when the run ends."""

import errno
import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, cast

from pydantic import TypeAdapter

from spatialtests.core.errors import RunError
from spatialtests.core.files import write_atomically
from spatialtests.core.hashing import digest_of

Value = TypeVar("Value")

_WORDS_PER_WRITE = 1024


class RunDirError(RunError):
    """The run's temporary folder cannot be written."""


@dataclass(frozen=True)
class SharedFiles:
    """A file for each key of one topic."""

    folder: Path
    topic: str

    def path(self, key: str = "") -> Path:
        return self.folder / f"{self.topic}-{digest_of(key)[:32]}"

    def write(self, lines: Iterable[str], key: str = "") -> None:
        with _as_run_dir_error():
            write_atomically(self.path(key), lines, durable=False)

    @contextmanager
    def lock(self, key: str = "", *, wait: bool = True, shared: bool = False) -> Iterator[bool]:
        """Lock a key, and yield whether that worked. The lock ends with its process, however that dies."""
        with _as_run_dir_error():
            file = self.path(key).with_suffix(".lock").open("w+")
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


class SharedFlags(SharedFiles):
    """Flags that stay set. Each is an empty file, which even a full disk may take."""

    def set(self, key: str = "") -> bool:
        """Set the flag, and return whether this process was the first to."""
        with _as_run_dir_error(), suppress(FileExistsError):
            self.path(key).touch(exist_ok=False)
            return True
        return False

    def is_set(self, key: str = "") -> bool:
        return self.path(key).exists()


@dataclass(frozen=True)
class SharedValues(SharedFiles, Generic[Value]):
    """A value of one type for each key."""

    kind: type[Value]

    def put(self, value: Value, key: str = "") -> None:
        self.write([json.dumps(_adapter(self.kind).dump_python(value), default=str)], key)

    def get(self, key: str = "") -> Value | None:
        try:
            return cast(Value, _adapter(self.kind).validate_python(json.loads(self.path(key).read_bytes())))
        except FileNotFoundError:
            return None

    def clear(self, key: str = "") -> None:
        self.path(key).unlink(missing_ok=True)

    def once(self, make: Callable[[], Value], key: str = "") -> Value:
        """The value that the first process made, so that all work with the same."""
        with self.lock(key):
            if not self.path(key).exists():
                self.put(make(), key)
        return cast(Value, self.get(key))


class SharedSet(SharedFiles):
    """A set of words that only grows."""

    def add(self, words: Iterable[str]) -> None:
        """Add the words in appending writes of whole lines, so that lines never interleave."""
        in_turn = iter(words)
        while lines := "".join(f"{word}\n" for word in islice(in_turn, _WORDS_PER_WRITE)).encode():
            with _as_run_dir_error(), self.path().open("ab", buffering=0) as file:
                if file.write(lines) < len(lines):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def words(self) -> Iterator[str]:
        """All that were added, repeats included."""
        with suppress(FileNotFoundError), self.path().open(encoding="utf-8") as lines:
            yield from (line[:-1] for line in lines if line.endswith("\n"))

    def members(self) -> set[str]:
        return set(self.words())

    def additions(self) -> int:
        """How many words were added, repeats included. This is cheap enough to poll."""
        with suppress(FileNotFoundError), self.path().open("rb") as file:
            return sum(block.count(b"\n") for block in iter(partial(file.read, 2**16), b""))
        return 0


class RunDir:
    """Everything that workers share while they ask a model. `ResultStore` adds the results."""

    def __init__(self, folder: Path, *, max_restarts: int = 0, root: Path | None = None) -> None:
        """`max_restarts` is how many workers xdist replaces, if this process is one. A section has the run's `root`."""
        self.folder, self.max_restarts, self._root = folder, max_restarts, root or folder
        self.locks = SharedFiles(folder, "lock")
        self._stop, self._write_failed = SharedFlags(folder, "stop"), SharedFlags(folder, "write-failed")

        # Requests, by their cache keys.
        self.planned = SharedSet(folder, "planned")
        self.asked = SharedSet(folder, "asked")
        self.settled = SharedSet(folder, "settled")
        """The requests that got a reply or failed."""
        self.used = SharedSet(folder, "used")
        """The requests whose replies were scored, cached ones too."""
        self.tokens = SharedSet(folder, "tokens")
        """KEY:PROMPT:COMPLETION, for each request that was sent."""
        self.batches = SharedSet(folder, "batches")
        """A line of JSON for each batch that was answered: see running/costs.py."""
        self.failures = SharedValues(folder, "failure", str)
        self.any_failed = SharedFlags(folder, "any-failed")

        # Units of work, by name.
        self.claimed = SharedFlags(folder, "claimed")
        self.done = SharedFlags(folder, "done")
        self.deaths = SharedValues(folder, "deaths", int)

        # Models.
        self.found_models = SharedValues(folder, "model", str)
        """Helper models as JSON, so that all workers use the same weights."""
        self.abandoned = SharedValues(folder, "abandoned", str)
        """Why a model cannot be asked at all, by its identity."""
        self.hung = SharedValues(folder, "hung", str)
        """Why a process had to end itself."""
        self.retrying = SharedValues(folder, "retrying", str)
        """Why requests are being retried just now."""
        self.paused_until = SharedValues(folder, "paused-until", float)
        self.last_reply = SharedValues(folder, "last-reply", float)
        """This and `paused_until` are times, by server."""
        self.estimated = SharedSet(folder, "estimated")
        """The depth maps that were made."""

        # Spoilt GPU contexts. A process has the same for all of its models.
        self.device_faults = SharedValues(folder, "device-faults", list[str])
        """The errors, by the key of each request or depth map that was being worked on."""
        self.restarts = SharedSet(self._root, "restarts")
        """The workers that ended themselves."""
        self.last_device_fault = SharedValues(self._root, "last-device-fault", str)
        self.spoilt = SharedValues(self._root, "spoilt", str)
        """Why nothing more is asked, once a process could not be replaced."""

        # The run as a whole.
        self.usage_error = SharedValues(folder, "usage-error", str)
        """A usage error that only the data could show."""
        self.refused = SharedFlags(folder, "refused")
        self.fingerprints = SharedValues(folder, "fingerprint", str)
        """A hash of all that a gate's pass rests on, by its name."""

    @classmethod
    def create(cls) -> "RunDir":
        with _as_run_dir_error():
            return cls(Path(tempfile.mkdtemp(prefix="spatialtests-")))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def section(self, name: str) -> "RunDir":
        """A folder of its own, for work that is counted apart."""
        with suppress(OSError):  # The run may have ended.
            (self.folder / name).mkdir(exist_ok=True)
        return RunDir(self.folder / name, max_restarts=self.max_restarts, root=self._root)

    def stop(self) -> None:
        with suppress(RunDirError):
            self._stop.set()

    @property
    def stopped(self) -> bool:
        return self._stop.is_set() or not self.folder.exists()

    def note_failed_write(self) -> None:
        with suppress(RunDirError):
            self._write_failed.set()

    @property
    def a_write_failed(self) -> bool:
        return self._write_failed.is_set()


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@contextmanager
def _as_run_dir_error() -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise RunDirError(
            f"cannot write to the temporary folder: {cause.strerror}. Make room there, or set TMPDIR to another. "
            "Replies that were cached are kept."
        ) from cause
