"""`spatialtests init`: a first thresholds file and a CI workflow. It overwrites nothing."""

import errno
import os
from importlib.resources import files
from pathlib import Path

from spatialtests.cli.output import say
from spatialtests.core.errors import RunError, UsageError
from spatialtests.core.files import replacing
from spatialtests.core.options import DEFAULT_REPORT, DEFAULT_THRESHOLDS, MAKE_A_BASELINE

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

WORKFLOW = Path(".github/workflows/spatialtests.yml")


def init(*, workflow_only: bool) -> int:
    first, starter = (WORKFLOW, "workflow.yml") if workflow_only else (Path(DEFAULT_THRESHOLDS), DEFAULT_THRESHOLDS)
    if os.path.lexists(first):
        advice = "" if os.path.lexists(WORKFLOW) else " For the workflow alone, pass --workflow-only."
        raise UsageError(f"{first} exists. Nothing was changed.{advice}")
    _create(first, starter)
    if not workflow_only:
        if os.path.lexists(WORKFLOW):
            say(f"Kept {WORKFLOW}.")
        else:
            _create(WORKFLOW, "workflow.yml")
        say(
            "Its floors show only that a model beats guessing. For real ones, take a release that you accept:",
            f"  {MAKE_A_BASELINE}",
            f"  spatialtests calibrate {DEFAULT_REPORT}",
        )
    say("For CI, set the two variables that the workflow names.")
    return 0


def _create(path: Path, starter: str) -> None:
    try:
        with replacing(path) as draft:
            draft.write_bytes((files(__package__) / "starter" / starter).read_bytes())
    except OSError as cause:
        error = RunError if cause.errno in _DISK_FULL else UsageError
        raise error(f"cannot create {path}: {cause.strerror}.") from cause
    say(f"Wrote {path}.")
