"""Asks a task's samples again in ways that a model which looks can cope with, and one that does not cannot."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from spatialtests.gate import Gate
from spatialtests.probes import blank, mirror, orders
from spatialtests.records import Sample, Score
from spatialtests.scoring.metrics import Probe, Scores


class Method(NamedTuple):
    changed: Callable[[Sample], Sample]
    metric: str
    compare: Callable[[Score, Score], float]
    """The metric's value, from the sample's own score and that of the changed one."""


METHODS: dict[Probe, Method] = {
    "blank": Method(blank.blanked, "blank_gain", blank.gain),
    "order": Method(orders.reordered, "order_agreement", orders.agreement),
    "mirror": Method(mirror.mirrored, "mirror_agreement", mirror.agreement),
}


def folded(gate: Gate, scores: Scores) -> Scores:
    """The scores of the gate's own tasks, with what each probe among `scores` found as a further measure."""
    own: dict[str, Sequence[Score]] = {task.subset: scores[task.subset] for task in gate.tasks}
    for task in gate.probes:
        if task.probe and task.part in scores:
            _, metric, compare = METHODS[task.probe]
            own[task.subset] = [
                replace(
                    one,
                    measures={**one.measures, metric: compare(one, other)},
                    probed={**one.probed, task.probe: other},
                )
                for one, other in zip(own[task.subset], scores[task.part], strict=True)
            ]
    return own
