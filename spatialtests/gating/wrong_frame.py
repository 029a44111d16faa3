"""Blocks a gate whose replies seem to be read in the wrong frame. Its scores then say nothing about the model."""

from spatialtests.gating.gate import SAMPLES, SHARES, Threshold
from spatialtests.gating.results import Check, GateResult

MOSTLY_OFF_IMAGE = 0.5

_REASON = "its replies seem to be in another coordinate frame"


def blocked_if_misread(result: GateResult, *, updating: bool = False) -> GateResult:
    """The result, failed if it has signs of a wrong frame. A gate that only measures fails only as a new baseline.

    Two models that are both misread score alike, so every limit on change would be met however bad the second is.
    """
    frames = (asked.coordinates for asked in result.provenance.values() if asked.coordinates)
    is_off_image = any(used.off_image > MOSTLY_OFF_IMAGE for used in frames)
    is_misread = is_off_image or any(hint.is_beyond_luck for hint in result.frame_hints)
    on_scores = [check for check in result.checks if check.figure not in (*SHARES, SAMPLES)]
    if not is_misread or result.error or result.blocks or not (on_scores or updating):
        return result
    no_floor = Check.of(Threshold("accuracy", "min", 0), value=result.metrics["accuracy"].value, passed=True)
    doubted = {"cannot_pass": _REASON, "no_skill_shown": True}
    others = [check for check in result.checks if check not in on_scores]
    checks = [*(check.model_copy(update=doubted) for check in on_scores or [no_floor]), *others]
    return result.model_copy(update={"verdict": "fail", "checks": checks})
