"""SPHERE's real questions, with their real pattern of shared photos, on stand-in pictures.

The pictures are crops of the BLINK and CLEVR images in SPATIALTESTS_TEST_DATA, as 640 x 480 JPEGs like COCO's.
"""

import json
import os
import random
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.sphere import SPHERE

SIZE = (640, 480)


class Ask(NamedTuple):
    task: str
    photo: str
    prompt: str


def write_sphere(folder):
    """All of it, in its authors' layout."""
    data = Path(
        os.environ.get("SPATIALTESTS_TEST_DATA") or sys.exit("Set SPATIALTESTS_TEST_DATA: see docs/contributing.md.")
    )
    shutil.copytree(data / "sphere", folder, copy_function=shutil.copyfile)
    rows = (row for path in folder.glob("*/*.json") for row in json.loads(path.read_text()))
    sources, rng = sorted([*data.glob("blink/images/*"), *data.glob("clevr/*/image/*")]), random.Random(0)
    for photo in sorted({str(row["metadata"]["source_img_id"]).strip() for row in rows}):
        with Image.open(rng.choice(sources)) as image:
            left, top, right, bottom = (rng.uniform(0, 0.1) * side for side in image.size * 2)
            crop = (left, top, image.width - right, image.height - bottom)
            image.convert("RGB").resize(SIZE, box=crop).save(folder / f"{photo:0>12}.jpg", quality=90)
    return folder


def asks_by_photo(folder):
    """The distinct requests."""
    found = defaultdict(dict)
    for subset in SPHERE.subsets:
        for sample in SPHERE.load(subset, Source(folder)).samples:
            for question in sample.questions:
                photo = question.images[0].name
                found[photo].setdefault(question.prompt, Ask(subset, photo, question.prompt))
    return [list(asks.values()) for asks in found.values()]


def workload(by_photo, *, photos, per_photo=None):
    """Photos at even steps from the least asked to the most, so that a few have the proportions of all.

    With `per_photo`, that many questions of each, chosen by a seed.
    """
    ranked = sorted((asks for asks in by_photo if len(asks) >= (per_photo or 1)), key=lambda asks: (len(asks), asks))
    chosen, rng = [ranked[int((step + 0.5) * len(ranked) / photos)] for step in range(photos)], random.Random(0)
    return sorted(ask for asks in chosen for ask in (rng.sample(asks, per_photo) if per_photo else asks))
