"""`spatialtests init`: a first thresholds file and a CI workflow. It overwrites nothing."""

import errno
import os
from importlib.resources import files
from pathlib import Path

from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.output import say
from spatialtests.core.errors import RunError, UsageError
from spatialtests.core.files import replacing
from spatialtests.core.options import DEFAULT_REPORT, DEFAULT_THRESHOLDS, MAKE_A_BASELINE

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

WORKFLOW = Path(".github/workflows/spatialtests.yml")


_FETCH_STEP = "      - name: Fetch the data\n"

_VIDEO_STEP = """\
      - name: Install the video decoder
        run: python -m pip install "spatialtests[video]"
"""


def add_arguments(parser: Parser) -> None:
    sets = "quick (the default): no download; robotics: pointing and embodied; model-card: those commonly reported"
    parser.add_argument("set", nargs="?", choices=("quick", "robotics", "model-card"), default="quick", help=sets)
    parser.add_argument("--workflow-only", action="store_true", help="where thresholds.toml exists already")


def run(given: Arguments) -> int:
    thresholds, workflow = _starter(f"{given.set}.toml"), _starter("workflow.yml")
    needs_video = "[vsi_bench." in thresholds
    if needs_video:
        workflow = workflow.replace(_FETCH_STEP, _VIDEO_STEP + _FETCH_STEP)
    first, text = (WORKFLOW, workflow) if given.workflow_only else (Path(DEFAULT_THRESHOLDS), thresholds)
    if os.path.lexists(first):
        advice = "" if os.path.lexists(WORKFLOW) else " For the workflow alone, pass --workflow-only."
        raise UsageError(f"{first} exists. Nothing was changed.{advice}")
    _create(first, text)
    if not given.workflow_only:
        if os.path.lexists(WORKFLOW):
            say(f"Kept {WORKFLOW}.")
        else:
            _create(WORKFLOW, workflow)
        say(
            "Its floors show only that a model beats guessing. For real ones, take a release that you accept:"
            if "\naccuracy = " in thresholds
            else "Its gates only measure. To set their thresholds, take a release that you accept:",
            f"  {MAKE_A_BASELINE}",
            f"  spatialtests calibrate {DEFAULT_REPORT}",
        )
        if needs_video:
            say("VSI-Bench needs a video decoder: pip install 'spatialtests[video]'")
    if given.workflow_only:
        say("Its job for pull requests needs a table [tiers.smoke] in your thresholds file, such as with limit = 32.")
    say("For CI, set the two variables that the workflow names.")
    return 0


def _starter(name: str) -> str:
    return (files(__package__) / "starter" / name).read_text(encoding="utf-8")


def _create(path: Path, text: str) -> None:
    try:
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")
    except OSError as cause:
        error = RunError if cause.errno in _DISK_FULL else UsageError
        raise error(f"cannot create {path}: {cause.strerror}.") from cause
    say(f"Wrote {path}.")
