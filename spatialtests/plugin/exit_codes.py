"""Ends a run that cannot begin with the exit code of its error."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from spatialtests.errors import RunError, UsageError
from spatialtests.printable import printable
from spatialtests.reporting.report import ExitCode


@contextmanager
def as_exit_codes() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(printable(str(error))) from None
    except RunError as error:
        pytest.exit(printable(str(error)), returncode=ExitCode.BROKEN)
