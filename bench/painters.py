"""Scores painters that draw the truth, and a model that returns its input: python -m bench.painters [CLIP_MODEL]

SpatialGen-Bench is stood in for by invented rows, 40 for each subtask. Without a CLIP_MODEL, a tiny one is built.
"""

import sys
import tempfile
import time
from pathlib import Path

from tests.answers.test_drawn_round_trips import is_traced_to_its_end
from tests.support.checkpoints import save_tiny_clip
from tests.support.engine import accuracy, run
from tests.support.spatialgen import COPIER, EVERY_GATE, PAINTER, READER, write_spatialgen

if __name__ == "__main__":
    print(f"arcs and lines traced to their end: {sum(map(is_traced_to_its_end, range(200)))} of 200")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_spatialgen(folder, per_task=40)
        clip = sys.argv[1] if len(sys.argv) > 1 else str(save_tiny_clip(folder / "clip"))
        models = {"truth": (PAINTER, {"folder": name}), "input": (COPIER, {})}
        for label, (model, arguments) in models.items():
            for wear in (False, True):
                options = {"interface": "picture", "judge": READER, "clip_model": clip}
                began = time.monotonic()
                results = run(folder, EVERY_GATE, model, model_arg=arguments | {"wear": wear}, **options)
                scores = (f"{gate.partition('/')[2]} {accuracy(result):.3f}" for gate, result in results.items())
                print(f"{label}{', worn' * wear}: {', '.join(scores)}; {time.monotonic() - began:.0f} s", flush=True)
