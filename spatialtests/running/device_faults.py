"""Deals with the errors after which a process cannot use its GPU again, such as an illegal memory access.

Such a process would fail all that it takes, and fast. So a worker ends itself, and xdist replaces it. Where no
replacement can come, nothing more is asked in the run.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from spatialtests.core.errors import ClusterError, DeviceError, ExitCode, ModelError
from spatialtests.core.run_dir import RunDir
from spatialtests.models.devices import device_fault
from spatialtests.running.lazy_model import MAX_ATTEMPTS, explain


def why_spoilt(error: BaseException, arguments: Mapping[str, Any]) -> str | None:
    """The error that spoilt the GPU's context and where, or None if the context is sound."""
    fault = device_fault(error)
    return (
        None if fault is None else explain(fault.with_traceback(fault.__traceback__ or error.__traceback__), arguments)
    )


def spoilt_every_time(cause: str) -> str:
    return f"it spoilt the GPU's context in each of {MAX_ATTEMPTS} attempts: {cause}"


class DeviceFaults:
    """The faults of one run, by the keys of the work that was on the GPU. `arguments` may hold secrets."""

    def __init__(self, run_dir: RunDir, arguments: Mapping[str, Any], *, is_remote: bool = False) -> None:
        """What a server says of its own GPU is an error like any other."""
        self._run_dir, self._arguments, self._is_remote = run_dir, arguments, is_remote

    @property
    def have_occurred(self) -> bool:
        return self._run_dir.restarts.additions() > 0

    def causes(self, key: str) -> list[str]:
        """The error of each attempt at this work that spoilt a context."""
        return self._run_dir.device_faults.get(key) or []

    @contextmanager
    def noting(self, keys: Sequence[str] = ()) -> Iterator[None]:
        """Turn an error that spoils the context into a DeviceError, and count it against the keys."""
        try:
            yield
        except (ClusterError, DeviceError):  # The first is about another process's GPU.
            raise
        except Exception as error:
            cause = None if self._is_remote else why_spoilt(error, self._arguments)
            if cause is None:
                raise
            for key in keys:
                self._run_dir.device_faults.put([*self.causes(key), cause], key)
            raise DeviceError(cause) from None

    def end_worker(self, error: DeviceError) -> str:
        """End this process if it is going to be replaced. Otherwise stop the run's asking, and return the reason."""
        run_dir = self._run_dir
        with run_dir.restarts.lock():
            if run_dir.restarts.additions() < run_dir.max_restarts:
                run_dir.last_device_fault.put(str(error))
                run_dir.restarts.add([str(os.getpid())])
                os._exit(ExitCode.BROKEN)  # Cleaning up would call CUDA, which may hang by now.
        advice = "Raise --max-worker-restart" if run_dir.max_restarts else "With -n, such a process is replaced"
        reason = (
            f"the GPU's context is spoilt, so nothing more was asked: {error}\n"
            f"Replies that were cached are kept, and the same command resumes. {advice}."
        )
        return run_dir.spoilt.once(lambda: reason)

    @contextmanager
    def guarding(self, key: str) -> Iterator[None]:
        """All of the above for work that cannot be split. Raises ModelError if that is not to be tried again."""
        if reason := self._run_dir.spoilt.get():
            raise ModelError(reason)
        if len(causes := self.causes(key)) >= MAX_ATTEMPTS:
            raise ModelError(spoilt_every_time(causes[-1]))
        try:
            with self.noting([key]):
                yield
        except DeviceError as error:
            raise ModelError(self.end_worker(error)) from None
