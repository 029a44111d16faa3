"""The metrics that show whether a model looks. Each needs the model asked again, in another way."""

from collections.abc import Mapping
from dataclasses import replace

from spatialtests.scoring.metrics import Mean, Metric, pool
from spatialtests.scoring.samples import measure, order_agreement

LOOKING = {
    "blank_gain": Metric(of_sample=measure("blank_gain"), probe="blank", signed=True),
    "order_agreement": Metric(of_sample=order_agreement, probe="order", shows_skill=False),
    "mirror_agreement": Metric(of_sample=measure("mirror_agreement"), probe="mirror", shows_skill=False),
}


def looking_overall(accuracy: Metric, parts: Mapping[str, Mapping[str, Metric]]) -> dict[str, Metric]:
    """`parts` has each subset's metrics. The gain is averaged as accuracy is, and the others over their subsets."""
    metrics = {"blank_gain": replace(LOOKING["blank_gain"], average=accuracy.average)}
    for name in ("order_agreement", "mirror_agreement"):
        if subsets := [subset for subset, offered in parts.items() if name in offered]:
            metrics[name] = replace(LOOKING[name], average=Mean(*map(pool, subsets)))
    return metrics
