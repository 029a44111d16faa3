"""Writes SSRBench-shaped rows about CLEVR's images, to try a real model with a real judge.

    python bench/ssr_shaped.py CLEVR_FOLDER OUT

CLEVR_FOLDER has IR3D-Bench's layout. The questions are ours, and none is from SSRBench.
"""

import json
import shutil
import sys
from pathlib import Path

from spatialtests.benchmarks.ir3d.layouts import find_scenes
from spatialtests.benchmarks.ssrbench import FILE, TASKS


def questions(objects):
    """By subset. Nothing acts in CLEVR, so there is none for `action`."""
    across = sorted(objects, key=lambda one: one.pixel_coords[0])
    nearest = min(objects, key=lambda one: one.pixel_coords[2])
    has_red = any(one.color == "red" for one in objects)
    return {
        "existence": ("Is there a red object?", "The answer is yes." if has_red else "No"),
        "attribute": ("What color is the leftmost object?", f"It is {across[0].color}."),
        "counting": ("How many objects are there?", f"I can see {len(objects)} objects."),
        "position": (
            "Is the nearest object on the left or on the right of the image?",
            "Left" if nearest.pixel_coords[0] < 240 else "The answer is right.",
        ),
        "object": ("What shape is the rightmost object?", across[-1].shape.capitalize()),
    }


def main(clevr, out):
    (out / "images").mkdir(parents=True, exist_ok=True)
    rows = []
    for image, scene in find_scenes(clevr)[0]:
        shutil.copyfile(image, out / (name := f"images/{image.name}"))
        for subset, (question, answer) in questions(scene.objects).items():
            rows.append({"question": question, "answer": answer, "task": TASKS[subset][0], "image_path": name})
    (out / FILE).write_text(json.dumps(rows))
    gates = dict.fromkeys(subset for subset, (task, _) in TASKS.items() if any(row["task"] == task for row in rows))
    (out / "thresholds.toml").write_text("".join(f"[ssrbench.{gate}]\nmin_samples = 1\n" for gate in gates))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
