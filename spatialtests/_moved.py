"""Keeps the released names of modules that have moved. Nothing in the package uses them."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "spatialtests.baselines.changes": "spatialtests.scoring.changes",
    "spatialtests.depth.maps": "spatialtests.depth_maps",
    "spatialtests.gating.gate": "spatialtests.gate",
    "spatialtests.grading.text_encoder": "spatialtests.encoders.text_encoder",
    "spatialtests.posing.profiles": "spatialtests.prompts.profiles",
    "spatialtests.posing.templates": "spatialtests.prompts.templates",
    "spatialtests.running.board": "spatialtests.board",
    "spatialtests.running.task": "spatialtests.task",
}


class Forwarder:
    """A finder and loader that gives the very same module under its old name."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])
