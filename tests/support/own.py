"""A team's own data, and models that do or do not look at it."""

import colorsys
import re
import shutil
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.tabletop.scene import COLOURS
from spatialtests.gating.thresholds import load_thresholds

FIXTURES = Path(__file__).parents[2] / "fixtures"
SEER, GUESSER, FIRST = (f"python:tests.support.own:{name}" for name in ("Seer", "Guesser", "FirstOption"))


def copy_example(folder):
    shutil.copytree(FIXTURES / "own", folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__*", ".*"))


def write_photos(folder, *names, size=(200, 100)):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size, (number * 9, 0, 0)).save(folder / name)


def loaded(folder, table, content=None, name="rows.csv"):
    """The samples of [shop.shelves], whose `table` need not name the file."""
    if content is not None:
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (folder / "thresholds.toml").write_text(f'[shop.shelves]\nfile = "{name}"\n{table}')
    return load_thresholds(folder / "thresholds.toml").own["shop"].load("shelves", Source()).samples


def balls_in(image):
    """Each patch of a ball's colour from left to right: its middle in fractions, and its name."""
    hue, saturation, value = np.asarray(image.convert("HSV")).astype(int).transpose(2, 0, 1)
    masks = {"black": value < 45, "white": (saturation < 15) & (value > 130)}
    for name in COLOURS.keys() - masks.keys():
        distance = abs(hue - 255 * colorsys.rgb_to_hsv(*COLOURS[name])[0])
        masks[name] = (saturation > 140) & (np.minimum(distance, 255 - distance) < 12)
    middles = {name: ndimage.center_of_mass(mask) for name, mask in masks.items() if mask.sum() > 400}
    return sorted((x / image.width, y / image.height, name) for name, (y, x) in middles.items())


class Seer:
    """Answers simple questions on coloured balls from the pixels."""

    def generate(self, requests):
        return [self._answer(one.prompt, balls_in(one.images[0])) for one in requests]

    def _answer(self, prompt, balls):
        if prompt.startswith("How many"):
            return str(len(balls))
        named = [ball for ball in balls if f"the {ball[2]} " in prompt]
        if prompt.startswith("What color") and balls:
            return balls[0][2]
        if prompt.startswith("Please point") and named:
            return f"[({named[0][0]:.3f}, {named[0][1]:.3f})]"
        return ("left" if named[0][0] < 0.5 else "right") if named else "I see nothing."


class Guesser:
    """Ignores the image. Of several options, it takes the first in the alphabet, wherever that stands."""

    def generate(self, requests):
        return ["(0.5, 0.5)" if "point" in one.prompt else min(_options(one.prompt), default="2") for one in requests]


class FirstOption:
    def generate(self, requests):
        return ["A" if "(A)" in one.prompt else _options(one.prompt)[0] for one in requests]


def _options(prompt):
    return re.findall(r"\([A-Z]\) (.*)", prompt) or re.findall(r"\b(left|right)\b", prompt.lower())
