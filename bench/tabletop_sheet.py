"""Draws the pictures in docs/benchmarks/tabletop.md: the first samples of each subset, with any target outlined."""

import math
from pathlib import Path

from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.tabletop import TABLETOP
from spatialtests.benchmarks.tabletop.sequences import SEQUENCE_SUBSETS

WIDTH, HEIGHT, COLUMNS = 256, 192, 4


def scenes():
    for subset in (name for name in TABLETOP.subsets if name not in SEQUENCE_SUBSETS):
        sample = TABLETOP.load(subset, Source()).samples[0]
        scene = sample.questions[0].images[0].decode()
        if TABLETOP.subsets[subset].pointing:
            target = Image.fromarray(sample.truth.region.load()).convert("L")
            scene.paste("magenta", mask=ImageChops.subtract(target.filter(ImageFilter.MaxFilter(7)), target))
        yield subset, scene


def sequences():
    for subset, kinds in SEQUENCE_SUBSETS.items():
        samples = TABLETOP.load(subset, Source()).samples
        for kind in kinds:
            sample = next(sample for sample in samples if sample.slices["kind"] == kind)
            for number, image in enumerate(sample.questions[0].with_frames(COLUMNS).images):
                yield "" if number else f"{subset}, {kind}: {sample.truth}", image.decode()


def save(labelled, name):
    sheet = Image.new("RGB", (WIDTH * COLUMNS, HEIGHT * math.ceil(len(labelled) / COLUMNS)), "white")
    for number, (label, picture) in enumerate(labelled):
        tile = picture.resize((WIDTH - 4, HEIGHT - 3))
        ImageDraw.Draw(tile).text((6, HEIGHT - 24), label, fill="black", font=ImageFont.load_default(15))
        sheet.paste(tile, (number % COLUMNS * WIDTH + 2, number // COLUMNS * HEIGHT + 1))
    sheet.save(Path(__file__).parents[1] / "docs/benchmarks" / name, quality=88)


save(list(scenes()), "tabletop.jpg")
save(list(sequences()), "tabletop-sequences.jpg")
