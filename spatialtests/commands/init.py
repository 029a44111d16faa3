"""`spatialtests init`: a first thresholds file and a CI workflow. It overwrites nothing."""

import errno
import os
from importlib.resources import files
from pathlib import Path

from spatialtests.commands import say
from spatialtests.errors import RunError, UsageError
from spatialtests.files import replacing
from spatialtests.options import DEFAULT_REPORT, DEFAULT_THRESHOLDS, MAKE_A_BASELINE

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
WORKFLOW = Path(".github/workflows/spatialtests.yml")


def init(*, workflow_only: bool = False) -> int:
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
    if not workflow_only:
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
        raise (RunError if cause.errno in _NO_ROOM else UsageError)(
            f"cannot create {path}: {cause.strerror}."
        ) from cause
    say(f"Wrote {path}.")
