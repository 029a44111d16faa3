"""Invented rows for SpatialGen-Bench's 14 subtasks, each with its right answer in words and as a picture.

The pictures follow the protocols' descriptions, and share no code with the parsers or the builder's drawings.
"""

import json
import math
from pathlib import Path
from random import Random
from typing import ClassVar, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from spatialtests.benchmarks.spatialgen import SIZES
from tests.support.layouts import write_lines
from tests.support.scenery import dot, drawn_on, scenery, star, worn

PAINTER = "python:tests.support.spatialgen:Painter"
COPIER = "python:tests.support.spatialgen:Copier"
READER = "python:tests.support.spatialgen:Reader"
GRID = (("back left", "back", "back right"), ("left", None, "right"), ("front left", "front", "front right"))
DIRECTIONS = ("front", "front right", "right", "back right", "back", "back left", "left", "front left")
EVERY_GATE = "".join(f"[spatialgen.{task}]\n" for task in (*SIZES, "overall"))


class Item(NamedTuple):
    fields: dict
    words: str
    picture: Image.Image
    more: tuple = ()
    """Further images, each with its role."""
    mask: Image.Image | None = None


def lettered(*texts):
    return [{"label": label, "text": text} for label, text in zip("ABCDEFGH", texts, strict=False)]


def _place(rng, image):
    return rng.uniform(0.15, 0.85) * image.width, rng.uniform(0.15, 0.85) * image.height


def counting(rng, image):
    cells = rng.sample([(x, y) for x in range(1, 6) for y in range(1, 5)], rng.randint(2, 10))
    picture = drawn_on(image, lambda pen: [star(pen, x * image.width / 6, y * image.height / 5) for x, y in cells])
    return Item({"question": "How many cups are there?", "answer": len(cells)}, f"{len(cells)}.0", picture)


def depth(rng, image):
    marks, nearer = [[rng.uniform(0.1, 0.4), rng.random()], [rng.uniform(0.6, 0.9), rng.random()]], rng.choice("AB")
    ramp = np.linspace(40, 220, image.width)[:: 1 if nearer == "B" else -1]
    picture = Image.fromarray(np.tile(ramp, (image.height, 1)).astype(np.uint8))
    fields = {"question": "Which mark is nearer?", "answer": f"({nearer})", "choices": lettered("spot A", "spot B")}
    return Item(fields | {"evaluation": {"metric": "depth_ab", "coordinates": marks}}, nearer, picture)


def _cell(image, direction):
    row, column = next((y, x) for y in range(3) for x in range(3) if GRID[y][x] == direction)
    box = [side * at / 3 for at, side in zip((column, row, column + 1, row + 1), image.size * 2, strict=True)]
    return drawn_on(image, lambda pen: pen.rectangle(box, "#0000ff"))


def orientation(rng, image):
    direction = rng.choice(DIRECTIONS)
    options = " ".join(f"{one['label']}.{one['text']}" for one in lettered(*DIRECTIONS))
    fields = {"question": f"Which way does it face? {options}", "answer": direction.replace(" ", "_")}
    return Item(fields | {"metadata": {"category_name": "cat"}}, direction.replace(" ", "-"), _cell(image, direction))


def perspective(rng, image):
    options = lettered(*rng.sample(DIRECTIONS, 4))
    right = rng.choice(options)
    fields = {"question": "Where is the book for the cat?", "answer": f"{right['label']}. {right['text']}"}
    return Item(fields | {"choices": options}, right["text"], _cell(image, right["text"]))


def size(rng, image):
    side = rng.randrange(2)
    box = [(0.1 + side / 2) * image.width, 60, (0.4 + side / 2) * image.width, 220]
    fields = {"question": "Which is taller?", "answer": "AB"[side], "choices": lettered("left box", "right box")}
    return Item(fields, "AB"[side], drawn_on(image, lambda pen: pen.rectangle(box, outline="#ff00ff", width=8)))


def feasibility(rng, image):
    fits = rng.random() < 0.5

    def attempt(pen):
        pen.rectangle((80, 80, 200, 200), outline="#00ff00", width=8)
        if not fits:
            pen.rectangle((180, 110, 240, 170), "#ff0000")

    fields = {"question": "Can the box go there?", "answer": "AB"[fits], "choices": lettered("no", "yes")}
    return Item(fields, ("No.", "Yes.")[fits], drawn_on(image, attempt))


def relationship(rng, image):
    holds, (x, y) = rng.random() < 0.5, _place(rng, image)

    def tint(pen):
        pen.rectangle((x - 50, y - 40, x + 20, y), (0, 255, 0, 128))
        pen.rectangle((x - 20, y, x + 50, y + 40), (0, 0, 255, 128))

    fields = {"question": "Is this so?", "answer": holds, "metadata": {"caption": "The cup is on the tray."}}
    return Item(
        fields, f"The statement is {str(holds).lower()}.", drawn_on(image, tint) if holds else image.convert("L")
    )


def _square(image, x, y):
    x, y = x * image.width, y * image.height
    return drawn_on(image, lambda pen: pen.rectangle((x - 9, y - 9, x + 9, y + 9), "#ff00ff"))


def multihop(rng, image):
    index, inset = rng.randrange(4), rng.uniform(0.02, 0.15)
    corner = [1 - inset if far else inset for far in (index % 2, index // 2)]
    fields = {"question": "What is left after the edits?", "answer": "ABCD"[index]}
    fields |= {"choices": lettered("a cube", "a ball", "a cone", "a ring")}
    return Item(fields, f"Not {'BCDA'[index]}. The answer is {'ABCD'[index]}", _square(image, *corner))


def mental_modeling(rng, image):
    return multihop(rng, image)._replace(more=tuple((scenery(rng.random()), "view") for _ in range(3)))


def prediction(rng, image):
    hole = rng.randint(1, 12)
    fields = {"question": "Which hole does the ball enter?", "answer": hole}
    return Item(fields, f"Hole {hole}", _square(image, (hole - 0.5) / 12, 0.92))


def _region(rng, image, question, metric):
    (x, y), mask = _place(rng, image), Image.new("L", image.size)
    ImageDraw.Draw(mask).ellipse((x - 60, y - 45, x + 60, y + 45), 255)
    words = json.dumps({"points": [[x / image.width, y / image.height]]})
    fields = {"question": question, "evaluation": {"metric": metric}}
    return Item(fields, words, drawn_on(image, lambda pen: dot(pen, x, y)), mask=mask)


def grounding(rng, image):
    return _region(rng, image, "Point to the vase. Your answer should be formatted as a list.", "point_in_mask")


def affordance(rng, image):
    item = _region(rng, image, "Where is it held?", "mask_precision")
    return item._replace(picture=item.mask)


def navigation(rng, image):
    casts = rng.sample([(200, 30, 30), (30, 200, 30), (30, 30, 200), (230, 230, 230)], 4)
    views = [Image.blend(scenery(rng.random(), image.size), Image.new("RGB", image.size, one), 0.7) for one in casts]
    index = rng.randrange(4)
    fields = {"question": "What is seen after the move?", "answer": "ABCD"[index], "choices": lettered(*"ABCD")}
    return Item(fields, "ABCD"[index], views[index], tuple((view, "option") for view in views))


def trajectory(rng, image):
    turn, reach = rng.uniform(0, 2 * math.pi), rng.uniform(0.15, 0.4)
    bends = [(reach, turn), (0.1, turn + math.pi / 2), (reach, turn + math.pi)]
    unit = [[0.5 + r * math.cos(angle), 0.5 + r * math.sin(angle)] for r, angle in bends]
    path = [(round(x * image.width), round(y * image.height)) for x, y in unit]
    fields = {"question": "Move the arm to the cup.", "answer": json.dumps(path), "evaluation": {"metric": "dfd"}}
    return Item(
        fields, json.dumps({"points": unit}), drawn_on(image, lambda pen: pen.line(path, "#ff0000", 4, "curve"))
    )


def write_spatialgen(folder, per_task=2, tasks=SIZES):
    """A package, with the right replies beside it in words.jsonl and drawn.jsonl. Returns its rows."""
    (folder / "assets").mkdir(parents=True, exist_ok=True)
    (folder / "drawn").mkdir(exist_ok=True)
    rows, words, drawn = [], [], []

    def saved(image, name):
        image.save(folder / name, compress_level=1)
        return name

    for task, name in ((task, f"{task}_{number}") for task in tasks for number in range(per_task)):
        image = scenery(name)
        item = globals()[task](Random(name), image)
        images = enumerate([(image, "primary"), *item.more])
        media = [
            {"type": "image", "path": saved(one, f"assets/{name}_{n}.png"), "role": role} for n, (one, role) in images
        ]
        row = {"schema_version": "genbench.v1", "id": name, "benchmark": "spatialgen_bench", "task": task}
        row |= {"input": {"type": "image", "media": media}, "evaluation": {"metric": "accuracy"}, **item.fields}
        if item.mask:
            path = row["evaluation"]["mask_path"] = saved(item.mask, f"assets/{name}_mask.png")
            row["answer"] = {"type": "evaluation_target", "metric": row["evaluation"]["metric"], "path": path}
        rows.append(row)
        line = {"gate": f"spatialgen/{task}", "id": name}
        words.append(line | {"reply": item.words})
        drawn.append(line | {"reply": {"picture": saved(item.picture, f"drawn/{name}.png")}})
    (folder / "benchmark.yaml").write_text(
        "schema_version: provise.benchmark.v1\nbenchmark: spatialgen_bench\ndata_file: data.jsonl\nbenchmark_root: .\n"
    )
    for name, lines in (("data", rows), ("words", words), ("drawn", drawn)):
        write_lines(folder / f"{name}.jsonl", lines)
    return rows


class Painter:
    """Knows each row by its first image, and returns its right picture."""

    def __init__(self, folder, wear=False):
        self._wear = wear
        self._pictures = {
            hash(Image.open(path).tobytes()): Path(folder, "drawn", f"{path.stem.removesuffix('_0')}.png")
            for path in Path(folder, "assets").glob("*_0.png")
        }

    def generate(self, requests):
        paths = [self._pictures[hash(request.images[0].tobytes())] for request in requests]
        return [worn(Image.open(path), path.name) if self._wear else Image.open(path) for path in paths]


class Copier:
    def __init__(self, wear=False, index=0):
        self._wear, self._index = wear, index

    def generate(self, requests):
        copies = [request.images[self._index] for request in requests]
        return [worn(copy, copy.size[0] + copy.getpixel((9, 9))[0]) if self._wear else copy for copy in copies]


class Reader:
    """A fallback parser that goes by the picture's colours alone."""

    requests: ClassVar[list] = []

    def __init__(self, always=None):
        self._always = always

    def generate(self, requests):
        self.requests.extend(requests)
        return [self._always or json.dumps(self._verdict(request)) for request in requests]

    @staticmethod
    def _verdict(request):
        pixels = np.asarray(request.images[0]).astype(int)
        magenta, green, red = (
            np.abs(pixels - one).max(axis=2) < 48 for one in ((255, 0, 255), (0, 255, 0), (255, 0, 0))
        )
        if "a red ring around the left or the right square" in request.prompt:  # The self-check.
            found, prediction = red, ("left", "right")[int(red[:, red.shape[1] // 2 :].any())]
        elif "Red marks show collisions" in request.prompt:
            found, prediction = green, bool(red.mean() < 0.012)
        else:
            found, prediction = (
                magenta,
                ("left box", "right box")[int(np.median(np.nonzero(magenta)[1]) > magenta.shape[1] / 2)]
                if magenta.any()
                else None,
            )
        if found.mean() < 0.005:
            return {"status": "invalid", "prediction": None, "evidence": "nothing is marked"}
        return {
            "status": "valid",
            "prediction": prediction,
            "evidence": "one thing has an outline",
            "confidence": "high",
        }
