"""The exit codes, and the errors that end a run without a verdict. A model that scores badly is no error."""

import difflib
from collections.abc import Iterable
from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class ExitCode(IntEnum):
    """How a run ended, as the process's exit code."""

    PASSED = 0
    FAILED = 1
    INTERRUPTED = 2
    BROKEN = 3
    USAGE = 4
    NOTHING_CHECKED = 5


class SpatialTestsError(Exception):
    """An error whose message is all that the user needs: it is shown without a traceback."""


class UsageError(SpatialTestsError):
    """The command line or the thresholds file is wrong (exit code 4)."""


class NotFetchedError(UsageError):
    """A hub model is not in the cache, and the hub is not to be asked."""


class RunError(SpatialTestsError):
    """The run broke (exit code 3)."""


class DataError(RunError):
    """A benchmark's rows or images are missing or malformed."""


class DownloadError(DataError):
    """A benchmark's data is not in the cache, and cannot be downloaded."""


class VideoError(DataError):
    """A video is broken, too short or too large."""


class BaselineError(RunError):
    """A baseline cannot be read, compared with this run, or replaced by it."""


class ModelError(RunError):
    """The model could not be loaded, or did not reply."""


class NotFiniteError(ModelError):
    """A model computed NaN or infinity, so whatever it would write is garbage."""

    def __init__(self, dtype: object) -> None:
        fix = "pass --model-arg dtype=bfloat16 or float32" if "torch.float16" in str(dtype) else "gate an earlier one"
        super().__init__(
            f"the model's logits are NaN or infinite in {str(dtype).removeprefix('torch.')}. "
            f"Check whether its training diverged, or {fix}."
        )


class HungError(ModelError):
    """A model took longer than `--model-timeout`. Nothing more is asked of it."""


class DeviceError(ModelError):
    """A model spoilt its GPU's context, so its process can compute nothing more."""


class ClusterError(RunError):
    """No actor is left to run the model."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is no `kind`, with the likeliest fix."""
    choices = list(known)
    # testA is test_a, although it has as many letters in common with test_b.
    alike = [choice for choice in choices if _letters(choice) == _letters(name)]
    closest = alike or difflib.get_close_matches(name, choices, n=1)
    guess = f" Did you mean {closest[0]!r}?" if closest else ""
    return f"unknown {kind} {name!r}.{guess} Choose from: {', '.join(choices) or 'none'}."


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower().replace("+", "plus")))


def describe(error: BaseException) -> str:
    """An exception as a message: ours as they are, others with their type."""
    return str(error) if isinstance(error, SpatialTestsError) else f"{type(error).__name__}: {error}"


def first_problem(error: "ValidationError") -> str:
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc'])) or 'its content'}: {problem['msg']}"
