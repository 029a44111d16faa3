"""Draws the picture in docs/benchmarks/tabletop.md: the first scene of each subset, with any target outlined."""

import math
from pathlib import Path

from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.tabletop import TABLETOP

WIDTH, HEIGHT, COLUMNS = 256, 192, 4

sheet = Image.new("RGB", (WIDTH * COLUMNS, HEIGHT * math.ceil(len(TABLETOP.subsets) / COLUMNS)), "white")
for number, subset in enumerate(TABLETOP.subsets):
    sample = TABLETOP.load(subset, Source()).samples[0]
    scene = sample.questions[0].images[0].decode()
    if TABLETOP.subsets[subset].pointing:
        target = Image.fromarray(sample.truth.region.load()).convert("L")
        scene.paste("magenta", mask=ImageChops.subtract(target.filter(ImageFilter.MaxFilter(7)), target))
    tile = scene.resize((WIDTH - 4, HEIGHT - 3))
    ImageDraw.Draw(tile).text((6, HEIGHT - 24), subset, fill="black", font=ImageFont.load_default(15))
    sheet.paste(tile, (number % COLUMNS * WIDTH + 2, number // COLUMNS * HEIGHT + 1))
sheet.save(Path(__file__).parents[1] / "docs/benchmarks/tabletop.jpg", quality=88)
