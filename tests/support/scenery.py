"""Cluttered stand-ins for photos, and what generators do to a picture."""

import io
import math
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

from spatialtests.answers.drawn.catalogue import catalogue
from spatialtests.answers.drawn.form import Drawn
from spatialtests.answers.places.form import Places
from spatialtests.answers.sample import Question
from spatialtests.core.drawings import Drawing
from spatialtests.core.images import LazyImage
from spatialtests.core.records import Reply

SIZES = ((480, 360), (400, 400), (300, 420), (512, 288))
_LIKE_THE_PAINTS = ((40, 170, 50), (30, 60, 200), (200, 40, 35), (70, 190, 210), (170, 60, 170), (215, 195, 50))


def scenery(seed, size=None):
    """It has things in nearly each colour that a protocol asks for."""
    rng = Random(seed)
    size, noise = size or rng.choice(SIZES), np.random.default_rng(rng.randrange(2**32))
    ground = Image.fromarray(noise.integers(60, 190, (4, 5, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(ground)
    for colour in (*_LIKE_THE_PAINTS, *(tuple(rng.choices(range(20, 200), k=3)) for _ in range(8))):
        x, y, across, down = rng.random() * size[0], rng.random() * size[1], rng.randint(8, 40), rng.randint(8, 40)
        rng.choice((pen.ellipse, pen.rectangle))((x - across, y - down, x + across, y + down), colour)
    grain = noise.integers(-8, 9, (size[1], size[0], 1))
    return Image.fromarray((np.asarray(ground) + grain).clip(0, 255).astype(np.uint8))


def worn(picture, seed):
    """Stretched to another shape, shifted a little, off in colour, and saved as JPEG."""
    rng = Random(seed)
    width, height = size = rng.choice(((640, 640), (768, 512), (512, 768), (384, 384)))
    padded = Image.fromarray(np.pad(np.asarray(picture.convert("RGB").resize(size)), ((8, 8), (8, 8), (0, 0)), "edge"))
    left, top = 8 + rng.randint(-3, 3), 8 + rng.randint(-3, 3)
    shifted = ImageEnhance.Color(padded.crop((left, top, left + width, top + height))).enhance(rng.uniform(0.85, 1.1))
    gains, offsets = ([rng.uniform(*span) for _ in "rgb"] for span in ((0.92, 1.06), (-8, 8)))
    return as_jpeg(Image.fromarray((np.asarray(shifted) * gains + offsets).clip(0, 255).astype(np.uint8)), 65)


def as_jpeg(picture, quality):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return Image.open(file)


def star(pen, x, y, radius=14, colour="#00ff00"):
    spokes = ((radius * (0.42 if tip % 2 else 1), tip * math.pi / 5) for tip in range(10))
    pen.polygon([(x + r * math.sin(turn), y - r * math.cos(turn)) for r, turn in spokes], colour)


def dot(pen, x, y, radius=6, colour="#00ffff"):
    pen.ellipse((x - radius, y - radius, x + radius - 1, y + radius - 1), colour)


def drawn_on(source, draw):
    picture = source.copy()
    draw(ImageDraw.Draw(picture, "RGBA"))
    return picture


def lazy(image):
    return LazyImage("in memory", str(hash(image.tobytes())), lambda: image)


def drawn_form(protocol, source, form=None, encoder=None, **question):
    image = lazy(source)
    asked = Question("Which?", (image, *question.get("option_images", ())), form or Places(image), **question)
    return Drawn.of(asked, catalogue()[protocol].protocol, encoder)


def parsed(protocol, source, picture, form=None, **more):
    """The answer, or else the code of why there is none."""
    reading = drawn_form(protocol, source, form, **more).read_reply(Reply("", picture=Drawing.of(picture)))
    assert reading.outcome != "error", reading.parsing.note
    return reading.parsing.code or reading.answer
