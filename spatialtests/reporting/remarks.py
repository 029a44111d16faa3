"""What a reader must know beside the scores: frames, depth, and notes on the data."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from spatialtests.gating.results import DepthGain, FrameHint, GateResult
from spatialtests.printable import printable

_GATES_NAMED = 3


def on_failure(result: GateResult) -> Iterator[str]:
    pointing = (one.coordinates for one in result.provenance.values() if one.coordinates)
    yield from dict.fromkeys(f"  read in the frame {one.frame}, from {one.source}" for one in pointing)
    yield from map(_frame_hint, result.frame_hints)
    if (truncated := result.shares.get("truncated")) and truncated.value:
        yield "  For replies that hit the token cap, raise --thinking-budget or --max-new-tokens."


def on_run(results: Collection[GateResult]) -> Iterator[str]:
    """For every gate: one that only measures, or has a low floor, can be in a wrong frame too."""
    yield from dict.fromkeys(_frame_hint(hint) for result in results for hint in result.frame_hints)
    yield from (_depth_gain(result.name, result.depth_gain) for result in results if result.depth_gain)
    tasks = defaultdict(list)
    for task, provenance in {task: one for result in results for task, one in result.provenance.items()}.items():
        for note in provenance.notes:
            tasks[note].append(task)
    for note, names in tasks.items():
        yield printable(f"note on {', '.join(names) if len(names) <= _GATES_NAMED else f'{len(names)} gates'}: {note}")


def _frame_hint(hint: FrameHint) -> str:
    return (
        f"WRONG FRAME? {hint.task} has {hint.metric} {hint.value:.3f} as {hint.frame}, and would have "
        f"{hint.better_value:.3f} as {hint.better_frame}. If that is the model's frame, pass "
        f"--coordinates={hint.better_frame}, or set it for the gate."
    )


def _depth_gain(gate: str, gain: DepthGain) -> str:
    return (
        f"depth gained {gain.gain:+.3f} on {gate}: {gain.rgbd:.3f} against {gain.rgb:.3f} on {gain.rgb_gate} "
        f"({gain.better} samples better, {gain.worse} worse)"
    )
