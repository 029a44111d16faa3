"""Compares each RGB-D gate with the RGB gate that differs from it in nothing else."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from spatialtests.core.settings import NO_DEPTH
from spatialtests.gating.gate import Gate
from spatialtests.gating.results import DepthGain, GateResult


def with_depth_gains(
    results: Mapping[str, GateResult], gates: Mapping[str, Gate], scores_of: Callable[[str], Mapping[str, float]]
) -> dict[str, GateResult]:
    """The results, with `depth_gain` set where there is one. `scores_of` gives a task's scores by sample id."""
    results = dict(results)
    scored = [gates[name] for name, result in results.items() if "accuracy" in result.metrics and not result.stopped]
    for gate in (gate for gate in scored if gate.has_depth):
        twins = (other for other in scored if not other.has_depth and _depth_aside(other) == _depth_aside(gate))
        if (twin := next(twins, None)) is None:
            continue
        changes = []
        for with_depth, without in zip(gate.tasks, twin.tasks, strict=True):
            before = scores_of(without.name)
            changes += [score - before[sample] for sample, score in scores_of(with_depth.name).items()]
        rgb, rgbd = (results[side.name].metrics["accuracy"].value for side in (twin, gate))
        better, worse = sum(change > 0 for change in changes), sum(change < 0 for change in changes)
        gain = DepthGain(rgb_gate=twin.name, rgb=rgb, rgbd=rgbd, gain=rgbd - rgb, better=better, worse=worse)
        results[gate.name] = results[gate.name].model_copy(update={"depth_gain": gain})
    return results


def _depth_aside(gate: Gate) -> object:
    tasks = [(replace(task.settings, depth=NO_DEPTH), {one.id for one in task.exclusions}) for task in gate.tasks]
    return gate.benchmark, gate.subset, tasks
