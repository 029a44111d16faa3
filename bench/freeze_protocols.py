"""Writes the frozen protocols that ship: python -m bench.freeze_protocols

The builder's rules make them, on generated scenes and on invented rows in each benchmark's layout. Protocols that
SpatialGen-Bench defines, and tabletop's one label code, are assigned.
"""

import tempfile
from functools import partial
from pathlib import Path

from spatialtests.answers.drawn.catalogue import catalogue
from spatialtests.answers.drawn.frozen import SHIPPED, FrozenFile, FrozenTask
from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.running.builder.contracts import PlanningData
from spatialtests.running.builder.routing import Router
from spatialtests.running.builder.smoke import SmokeTest
from tests.support.layouts import refspatial_row, robospatial_row, write_split

ASSIGNED = {
    "tabletop": {"size_hard": "label_code"},
    "spatialgen": {
        "counting": "instance_marks",
        "depth": "depth_map",
        "orientation": "direction_grid",
        "size": "visible_evidence",
        "relationship": "colour_presence",
        "perspective": "direction_grid",
        "mental_modeling": "label_code",
        "grounding": "point_mark",
        "multihop": "label_code",
        "prediction": "label_strip",
        "feasibility": "attempted_placement",
        "affordance": "region_mask",
        "navigation": "state_match",
        "trajectory": "trajectory",
    },
}
BENCHMARKS = ("tabletop", "refspatial", "refspatial_expand", "robospatial", "spatialgen")


def write_invented_rows(folder):
    for name in ("refspatial", "refspatial_expand", "robospatial"):
        for subset in all_benchmarks()[name].subsets:
            row = partial(robospatial_row, category=subset) if name == "robospatial" else refspatial_row
            write_split(folder / name, subset, [row(number) for number in range(9)])


def frozen(name, data):
    benchmark, tasks = all_benchmarks()[name], {}
    for subset in benchmark.subsets:
        if assigned := ASSIGNED.get(name, {}).get(subset):
            protocol = catalogue()[assigned].protocol
            route = "fallback" if protocol.fallback else "reuse"
            tasks[subset] = FrozenTask(route=route, reason="assigned", protocol=protocol)
        else:
            samples = benchmark.load(subset, Source(data / name)).samples
            tasks[subset] = Router(PlanningData.of(f"{name}/{subset}", samples), SmokeTest(None, None, None)).route()
    return FrozenFile(benchmark=name, tasks=tasks)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_invented_rows(Path(folder))
        for name in BENCHMARKS:
            content = frozen(name, Path(folder))
            (SHIPPED / f"{name}.json").write_text(content.text())
            for subset, task in content.tasks.items():
                print(f"{name}/{subset}: {task.route}, {task.protocol.name if task.protocol else task.reason}")
